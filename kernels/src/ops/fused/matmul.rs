//! Matrix products together with what surrounds them: transposes, activations, a choice of weights.

use crate::ops::legacy::withdrawn::{parametric_softplus, scaled_tanh};
use crate::ops::math::activation::{
    elu_of, hard_sigmoid, leaky_relu, selu, softplus_of, softsign, thresholded_relu,
};
use crate::ops::math::gelu::fast_gelu;
use crate::ops::math::matmul::gemm;
use crate::primitives::{Reduction, concat, matmul, reduce, softmax};
use crate::record::prelude::*;
use crate::types::mark_axes;

/// The most products that one reduction sums, well within the 32 bits that index them.
pub(crate) const MAX_PRODUCTS: usize = 1 << 30;

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn fused_mat_mul(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = 1.0)] alpha: f32,
    #[attr(name = "transA", default = false)] transpose_a: bool,
    #[attr(name = "transB", default = false)] transpose_b: bool,
    #[attr(name = "transBatchA", default = false)] a_rows_lead: bool,
    #[attr(name = "transBatchB", default = false)] b_rows_lead: bool,
) -> Result<Tensor> {
    let oriented = |x: Tensor, rows_lead: bool, transpose: bool| {
        let x = if rows_lead { x.move_axis(0, -2)? } else { x };
        if transpose && x.rank() > 1 { x.move_axis(-1, -2) } else { Ok(x) }
    };
    let (a, b) = (oriented(a, a_rows_lead, transpose_a)?, oriented(b, b_rows_lead, transpose_b)?);
    let product = matmul(cx, &a, &b)?;
    if alpha == 1.0 { Ok(product) } else { cx.map(product.expr() * alpha) }
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn fused_gemm(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    c: Option<Tensor>,
    #[attr(default = 1.0)] alpha: f32,
    #[attr(default = 1.0)] beta: f32,
    #[attr(name = "transA", default = false)] transpose_a: bool,
    #[attr(name = "transB", default = false)] transpose_b: bool,
    #[attr(default = "")] activation: &str,
    #[attr] activation_alpha: Option<f32>,
    #[attr] activation_beta: Option<f32>,
    #[attr] activation_gamma: Option<f32>,
) -> Result<Tensor> {
    let y = gemm(cx, a, b, c, alpha, beta, transpose_a, transpose_b)?;
    activate(cx, y, activation, [activation_alpha, activation_beta, activation_gamma])
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn fused_mat_mul_activation(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = 1.0)] alpha: f32,
    #[attr(name = "transA", default = false)] transpose_a: bool,
    #[attr(name = "transB", default = false)] transpose_b: bool,
    #[attr(name = "transBatchA", default = false)] a_rows_lead: bool,
    #[attr(name = "transBatchB", default = false)] b_rows_lead: bool,
    #[attr] activation: &str,
    #[attr] activation_alpha: Option<f32>,
    #[attr] activation_beta: Option<f32>,
    #[attr] activation_gamma: Option<f32>,
    #[attr(default = -1)] activation_axis: i64,
) -> Result<Tensor> {
    let y = fused_mat_mul(cx, a, b, alpha, transpose_a, transpose_b, a_rows_lead, b_rows_lead)?;
    match activation {
        "Softmax" => softmax(cx, &y, &mark_axes(&[activation_axis], y.rank())?),
        _ => activate(cx, y, activation, [activation_alpha, activation_beta, activation_gamma]),
    }
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn transpose_mat_mul(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    #[attr(default = 1.0)] alpha: f32,
    #[attr(name = "transA", default = false)] transpose_a: bool,
    #[attr(name = "transB", default = false)] transpose_b: bool,
) -> Result<Tensor> {
    fused_mat_mul(cx, a, b, alpha, transpose_a, transpose_b, false, false)
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn gemm_fast_gelu(cx: &mut Context, x: Tensor, w: Tensor, bias: Option<Tensor>) -> Result<Tensor> {
    let product = matmul(cx, &x, &w)?;
    fast_gelu(cx, product, bias)
}

/// Applies the operator `activation`, whose attributes are `alpha`, `beta` and `gamma`.
fn activate(
    cx: &mut Context,
    y: Tensor,
    activation: &str,
    [alpha, beta, gamma]: [Option<f32>; 3],
) -> Result<Tensor> {
    let alpha = |default| alpha.unwrap_or(default);
    let beta = |default| beta.unwrap_or(default);
    match activation {
        "" => Ok(y),
        "Relu" => cx.map(y.expr().max(0)),
        "Tanh" => cx.map(y.expr().tanh()),
        "Sigmoid" => cx.map(y.expr().sigmoid()),
        "Softplus" => cx.map(softplus_of(&y.expr())),
        "Softsign" => softsign(cx, y),
        "Elu" => cx.map(elu_of(&y.expr(), alpha(1.0))),
        "Selu" => selu(cx, y, alpha(1.673_263_2), gamma.unwrap_or(1.050_701)),
        "LeakyRelu" => leaky_relu(cx, y, alpha(0.01)),
        "ThresholdedRelu" => thresholded_relu(cx, y, alpha(1.0)),
        "HardSigmoid" => hard_sigmoid(cx, y, alpha(0.2), beta(0.5)),
        "ScaledTanh" => scaled_tanh(cx, y, alpha(1.0), beta(1.0)),
        "ParametricSoftplus" => parametric_softplus(cx, y, alpha(1.0), beta(1.0)),
        _ => bail!(Unsupported, "the activation {activation:?} is not supported"),
    }
}

#[kernel(domain = "ai.onnx", since = 29, types = [floats], note = "not tiled: slow for many rows")]
fn grouped_mat_mul(
    cx: &mut Context,
    input: Tensor,
    weights: Tensor,
    group_indices: Tensor,
    bias: Option<Tensor>,
    #[attr(name = "transB", default = false)] transposed: bool,
) -> Result<Tensor> {
    let weights = if transposed { weights.move_axis(-1, -2)? } else { weights };
    let mismatch = || format!("cannot multiply {input:?} by {weights:?} at {group_indices:?}");
    let (&[rows, selections], &[groups, depth, columns]) =
        (&group_indices.shape()[..], &weights.shape()[..])
    else {
        bail!("{}", mismatch())
    };
    ensure!(input.shape()[..] == [rows, depth], "{}", mismatch());
    let bias = bias.map(|bias| bias.broadcast_to(&[groups, columns])).transpose()?;

    let row_products = Shape::from([selections, depth, columns]);
    let [k, column] = [1, 2].map(|axis| Expr::coordinate(&row_products, axis));
    let step = (MAX_PRODUCTS / row_products.elements().max(1)).max(1);
    let mut parts = Vec::new();
    for first in (0..rows.max(1)).step_by(step) {
        let own_rows = |x: &Tensor| x.narrow(0, first, step.min(rows - first));
        let group = own_rows(&group_indices)?.padded_rank(0, 2).expr().checked_id(groups);
        let chosen = weights.at(&[group.clone(), k.clone(), column.clone()]);
        let products = own_rows(&input)?.unsqueeze(&[1, 3])?.expr().widened() * chosen.widened();
        let mut sums = reduce(cx, products, &[false, false, true, false], Reduction::Sum)?.expr();
        if let Some(bias) = &bias {
            sums = sums + bias.at(&[group, column.clone()]).widened();
        }
        parts.push(cx.map(sums.cast(input.dtype()))?.pick(2, 0)?);
    }
    concat(cx, &parts, 0)
}
