//! The activations that ONNX Runtime's optimizer folds into other operators.

use opweave_macros::Named;

use crate::ops::math::activation::{elu_of, softplus_of, swish_of};
use crate::ops::math::gelu::{fast_gelu_of, gelu_of};
use crate::record::prelude::*;

/// The attribute `activation` of a fused operator. Its `activation_params` follow the operator's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
pub(crate) enum Activation {
    /// `max(x, 0)`.
    #[named(rename = "Relu")]
    Relu = 0,
    /// `1 / (1 + exp(-x))`.
    #[named(rename = "Sigmoid")]
    Sigmoid = 1,
    /// The hyperbolic tangent.
    #[named(rename = "Tanh")]
    Tanh = 2,
    /// The error function.
    #[named(rename = "Erf")]
    Erf = 3,
    /// `ln(1 + exp(x))`.
    #[named(rename = "Softplus")]
    Softplus = 4,
    /// `x` times a hard sigmoid of it.
    #[named(rename = "HardSwish")]
    HardSwish = 5,
    /// Takes the slope below zero.
    #[named(rename = "LeakyRelu")]
    LeakyRelu = 6,
    /// Takes the threshold.
    #[named(rename = "ThresholdedRelu")]
    ThresholdedRelu = 7,
    /// Takes the factor below zero.
    #[named(rename = "Elu")]
    Elu = 8,
    /// Takes the slope and the offset.
    #[named(rename = "HardSigmoid")]
    HardSigmoid = 9,
    /// Takes the two bounds.
    #[named(rename = "Clip")]
    Clip = 10,
    /// Takes 1 for the tanh approximation.
    #[named(rename = "Gelu")]
    Gelu = 11,
    /// Gelu's tanh approximation.
    #[named(rename = "FastGelu")]
    FastGelu = 12,
    /// `x * sigmoid(alpha * x)`. Takes `alpha`, by default 1.702.
    #[named(rename = "QuickGelu")]
    QuickGelu = 13,
    /// The same, with 1 by default.
    #[named(rename = "Swish")]
    Swish = 14,
}

impl Activation {
    /// Applies `activation`, if there is one. Missing `parameters` take their operator's defaults.
    pub(crate) fn apply(
        cx: &mut Context,
        x: Tensor,
        activation: Option<Self>,
        parameters: &[f32],
    ) -> Result<Tensor> {
        let Some(activation) = activation else { return Ok(x) };
        let parameter = |position: usize, default| *parameters.get(position).unwrap_or(&default);
        let x = x.expr();
        let hard_sigmoid = |slope: f32, offset: f32| (&x * slope + offset).clamp(0, 1);
        cx.map(match activation {
            Self::Relu => x.max(0),
            Self::Sigmoid => x.sigmoid(),
            Self::Tanh => x.tanh(),
            Self::Erf => x.erf(),
            Self::Softplus => softplus_of(&x),
            Self::HardSwish => &x * hard_sigmoid(1.0 / 6.0, 0.5),
            Self::LeakyRelu => x.lt(0).select(&x * parameter(0, 0.01), &x),
            Self::ThresholdedRelu => x.gt(parameter(0, 1.0)).select(&x, 0),
            Self::Elu => elu_of(&x, parameter(0, 1.0)),
            Self::HardSigmoid => hard_sigmoid(parameter(0, 0.2), parameter(1, 0.5)),
            Self::Clip => x.clamp(parameter(0, f32::MIN), parameter(1, f32::MAX)),
            Self::Gelu if parameter(0, 0.0) == 0.0 => gelu_of(&x),
            Self::Gelu | Self::FastGelu => fast_gelu_of(&x),
            Self::QuickGelu => swish_of(&x, parameter(0, 1.702)),
            Self::Swish => swish_of(&x, parameter(0, 1.0)),
        })
    }
}
