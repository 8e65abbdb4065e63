//! Reduces a BatchNormalization after a convolution to a Mul and an Add, which fuse into it.

use opweave_kernels::registry::Attribute;
use opweave_kernels::{DataType, Shape, Tensor, trace};

use crate::graph::Node;
use crate::rewrite::pattern::Upstream;
use crate::rewrite::replacement::{Operand, Replacement};

pub(super) fn rule(graph: &Upstream, node: &Node) -> Option<Replacement> {
    let is_inference = node.outputs.len() == 1 && node.integer("training_mode").unwrap_or(0) == 0;
    let x = node.input(0).filter(|_| node.is("BatchNormalization") && is_inference)?;

    // The convolution's weights tell the rank and type, which the new constants must have.
    let weights = graph.module.constant(graph.made_by(x, "Conv")?.input(1)?)?;
    let is_plain = weights.dtype() == DataType::Float32 && weights.rank() > 2;
    let channels = *weights.shape().first().filter(|_| is_plain)?;
    let parameter = |position| {
        let value = node.input(position)?;
        let is_vector = graph.module.constant(value)?.shape()[..] == [channels];
        let numbers = graph.numbers(value, channels).filter(|_| is_vector)?;
        Some(numbers.iter().map(|number| number.to_f64()).collect::<Vec<_>>())
    };
    let [scale, bias, mean, variance] =
        [parameter(1)?, parameter(2)?, parameter(3)?, parameter(4)?];
    let epsilon = match node.attribute("epsilon") {
        Some(Attribute::Float(epsilon)) => f64::from(*epsilon),
        _ => 1e-5,
    };

    let constant = |value: &dyn Fn(usize) -> f64| {
        let shape: Shape =
            (1..weights.rank()).map(|axis| if axis == 1 { channels } else { 1 }).collect();
        let values: Vec<f32> = (0..channels).map(|channel| value(channel) as f32).collect();
        Some(Operand::Constant(trace::as_weight(&Tensor::from_slice(shape, &values).ok()?)?.into()))
    };
    let factor = |channel: usize| scale[channel] / (variance[channel] + epsilon).sqrt();
    let shift = |channel: usize| bias[channel] - mean[channel] * factor(channel);
    let replacement =
        Replacement::default().then("Mul", [Operand::Value(Some(x)), constant(&factor)?]);
    Some(replacement.then("Add", [Operand::Previous, constant(&shift)?]))
}
