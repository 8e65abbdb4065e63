//! One step of an optimizer. The inputs after the first two are groups of equal length: the
//! weights, their gradients, and each kind of state. The outputs are those without the gradients.

use opweave_macros::Named;

use crate::record::prelude::*;

/// Which way Momentum moves the weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "lowercase")]
pub(crate) enum MomentumMode {
    /// Along the velocity.
    Standard = 0,
    /// Along the velocity of one step ahead.
    Nesterov = 1,
}

#[kernel(domain = "ai.onnx.preview.training", since = 1, types = [floats])]
fn adagrad(
    cx: &mut Context,
    rate: Host<f64>,
    step: Host<f64>,
    inputs: &[Tensor],
    #[attr(default = 0.0)] decay_factor: f32,
    #[attr(default = 1e-6)] epsilon: f32,
    #[attr(default = 0.0)] norm_coefficient: f32,
) -> Result<Vec<Tensor>> {
    let rate = *rate / (1.0 + *step * f64::from(decay_factor));
    optimize(cx, inputs, norm_coefficient, |[x, squares], gradient| {
        let squares = squares + gradient.square();
        [x - gradient * rate / (squares.sqrt() + epsilon), squares]
    })
}

#[kernel(domain = "ai.onnx.preview.training", since = 1, types = [floats])]
fn adam(
    cx: &mut Context,
    rate: Host<f64>,
    step: Host<f64>,
    inputs: &[Tensor],
    #[attr(default = 0.9)] alpha: f32,
    #[attr(default = 0.999)] beta: f32,
    #[attr(default = 1e-6)] epsilon: f32,
    #[attr(default = 0.0)] norm_coefficient: f32,
    #[attr(default = 0.0)] norm_coefficient_post: f32,
) -> Result<Vec<Tensor>> {
    let filled = |decay: f32| if *step > 0.0 { 1.0 - f64::from(decay).powf(*step) } else { 1.0 };
    let rate = *rate * filled(beta).sqrt() / filled(alpha);
    optimize(cx, inputs, norm_coefficient, |[x, mean, squares], gradient| {
        let mean = mean * alpha + &gradient * (1.0 - alpha);
        let squares = squares * beta + gradient.square() * (1.0 - beta);
        let x = x - &mean * rate / (squares.sqrt() + epsilon);
        [x * (1.0 - norm_coefficient_post), mean, squares]
    })
}

#[kernel(domain = "ai.onnx.preview.training", since = 1, types = [floats])]
fn momentum(
    cx: &mut Context,
    rate: Host<f64>,
    step: Host<f64>,
    inputs: &[Tensor],
    #[attr] alpha: f32,
    #[attr] beta: f32,
    #[attr] mode: MomentumMode,
    #[attr] norm_coefficient: f32,
) -> Result<Vec<Tensor>> {
    let beta = if *step > 0.0 { beta } else { 1.0 };
    optimize(cx, inputs, norm_coefficient, |[x, velocity], gradient| {
        let velocity = velocity * alpha + &gradient * beta;
        let change = match mode {
            MomentumMode::Standard => velocity.clone(),
            MomentumMode::Nesterov => gradient + &velocity * alpha,
        };
        [x - change * *rate, velocity]
    })
}

/// `update` takes a weight with its states, and its regularized gradient.
fn optimize<const N: usize>(
    cx: &mut Context,
    inputs: &[Tensor],
    norm_coefficient: f32,
    update: impl Fn([Expr; N], Expr) -> [Expr; N],
) -> Result<Vec<Tensor>> {
    let (total, groups) = (inputs.len(), N + 1);
    ensure!(total % groups == 0, InvalidModel, "{total} tensors do not form {groups} equal groups");
    let count = total / groups;
    let mut outputs = [&inputs[..count], &inputs[2 * count..]].concat();
    for at in 0..count {
        let gradient = inputs[at].expr() * norm_coefficient + &inputs[count + at];
        let old = std::array::from_fn(|group| outputs[group * count + at].expr());
        for (group, new) in update(old, gradient).into_iter().enumerate() {
            outputs[group * count + at] = cx.map(new)?;
        }
    }
    Ok(outputs)
}
