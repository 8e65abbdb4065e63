//! The activation functions that a recurrent layer names.

use crate::primitives::Unit;
use crate::record::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum Function {
    Relu,
    Tanh,
    Sigmoid,
    Softsign,
    Softplus,
    LeakyRelu(f32),
    ThresholdedRelu(f32),
    Elu(f32),
    Affine(f32, f32),
    ScaledTanh(f32, f32),
    HardSigmoid(f32, f32),
}

impl Function {
    fn apply(self, x: &Expr) -> Expr {
        match self {
            Self::Relu => x.max(0),
            Self::Tanh => x.tanh(),
            Self::Sigmoid => x.sigmoid(),
            Self::Softsign => x / (x.abs() + 1),
            Self::Softplus => x.max(0) + (-x.abs()).exp().ln_1p(),
            Self::LeakyRelu(alpha) => x.lt(0).select(x * alpha, x),
            Self::ThresholdedRelu(alpha) => x.gt(alpha).select(x, 0),
            Self::Elu(alpha) => x.lt(0).select(x.exp_m1() * alpha, x),
            Self::Affine(alpha, beta) => x * alpha + beta,
            Self::ScaledTanh(alpha, beta) => (x * beta).tanh() * alpha,
            Self::HardSigmoid(alpha, beta) => (x * alpha + beta).clamp(0, 1),
        }
    }
}

/// The attributes `activations`, `activation_alpha` and `activation_beta`.
#[derive(Clone, Copy)]
pub(super) struct Choice<'a> {
    pub names: &'a [String],
    pub alphas: &'a [f32],
    pub betas: &'a [f32],
}

impl Choice<'_> {
    /// The `N` activations of a cell. Only a function that has a parameter takes one off its list.
    pub fn resolve<const N: usize>(
        self,
        defaults: [&str; N],
        directions: usize,
    ) -> Result<[Activation; N]> {
        let names: Vec<_> = match self.names {
            [] => defaults.repeat(directions),
            names => names.iter().map(String::as_str).collect(),
        };
        let count = N * directions;
        ensure!(
            names.len() >= count,
            InvalidModel,
            "expected {count} activations, found {names:?}"
        );
        let (mut alphas, mut betas) = (self.alphas.iter().copied(), self.betas.iter().copied());
        let mut alpha = |default| alphas.next().unwrap_or(default);
        let mut beta = |default| betas.next().unwrap_or(default);
        let mut functions = Vec::with_capacity(count);
        for name in &names[..count] {
            functions.push(match name.to_ascii_lowercase().as_str() {
                "relu" => Function::Relu,
                "tanh" => Function::Tanh,
                "sigmoid" => Function::Sigmoid,
                "softsign" => Function::Softsign,
                "softplus" => Function::Softplus,
                "leakyrelu" => Function::LeakyRelu(alpha(0.01)),
                "thresholdedrelu" => Function::ThresholdedRelu(alpha(1.0)),
                "elu" => Function::Elu(alpha(1.0)),
                "affine" => Function::Affine(alpha(1.0), beta(0.0)),
                "scaledtanh" => Function::ScaledTanh(alpha(1.0), beta(1.0)),
                "hardsigmoid" => Function::HardSigmoid(alpha(0.2), beta(0.5)),
                _ => bail!(InvalidModel, "unknown activation {name:?}"),
            });
        }
        Ok(std::array::from_fn(|at| Activation([functions[at], functions[count - N + at]])))
    }
}

/// One function for each direction.
#[derive(Clone, Copy)]
pub(super) struct Activation([Function; 2]);

impl Activation {
    pub fn apply(self, unit: &Unit, x: &Expr) -> Expr {
        let [first, second] = self.0;
        if first == second {
            return first.apply(x);
        }
        unit.direction.eq(0).select(first.apply(x), second.apply(x))
    }
}
