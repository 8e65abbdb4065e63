//! Short chains that ONNX Runtime's optimizer joins for its GPU providers.

use crate::ops::math::activation::swish_of;
use crate::ops::nn::normalization::Layer;
use crate::ops::quantized::block_quantized::mat_mul_n_bits;
use crate::ops::tensor::random::dropout;
use crate::primitives::softmax;
use crate::record::Off;
use crate::record::prelude::*;

/// Each row of the bias serves adjacent rows of the data if `is_inner_broadcast`. If not, the
/// whole bias repeats.
#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn bias_softmax(
    cx: &mut Context,
    data: Tensor,
    bias: Tensor,
    #[attr(default = 1)] axis: i64,
    #[attr] is_inner_broadcast: bool,
) -> Result<Tensor> {
    let width: usize = data.shape()[data.shape().axis(axis)?..].iter().product();
    let rows = bias.shape().elements().checked_div(width).unwrap_or(0);
    let repeats = data.shape().elements().checked_div(bias.shape().elements()).unwrap_or(0);
    let (all, own) = match is_inner_broadcast {
        true => ([rows, repeats, width], [rows, 1, width]),
        false => ([repeats, rows, width], [1, rows, width]),
    };
    let scores = cx.reshape(&data, all)?.expr() + cx.reshape(&bias, own)?;
    let scores = cx.map(scores)?;
    let weights = softmax(cx, &scores, &[false, false, true])?;
    cx.reshape(&weights, data.shape())
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats], pure = false)]
fn bias_dropout(
    cx: &mut Context,
    data: Tensor,
    bias: Tensor,
    residual: Option<Tensor>,
    ratio: Option<Tensor>,
    training_mode: Option<Host<bool>>,
    #[attr] seed: Option<i64>,
) -> Result<(Tensor, Tensor)> {
    let biased = cx.map(data.expr() + bias)?;
    let (kept, mask) = dropout(cx, biased, ratio, training_mode, seed)?;
    Ok((cx.map(residual.map_or(kept.expr(), |residual| kept.expr() + residual))?, mask))
}

#[kernel(domain = "com.microsoft", op = "MatMulNBitsQkv", since = 1, types = [f16, bf16, f32])]
fn mat_mul_n_bits_qkv(
    cx: &mut Context,
    a: Tensor,
    skip: Option<Tensor>,
    norm_scale: Tensor,
    q_codes: Tensor,
    q_scales: Tensor,
    q_bias: Option<Tensor>,
    k_codes: Tensor,
    k_scales: Tensor,
    k_bias: Option<Tensor>,
    v_codes: Tensor,
    v_scales: Tensor,
    v_bias: Option<Tensor>,
    #[attr(name = "K")] depth: usize,
    #[attr(name = "Nq")] q_columns: usize,
    #[attr(name = "Nkv")] kv_columns: usize,
    #[attr(default = 4)] bits: usize,
    #[attr] block_size: usize,
    #[attr(default = 1e-6)] epsilon: f32,
    #[attr] _accuracy_level: Option<i64>,
) -> Result<(Tensor, Tensor, Tensor, Tensor)> {
    let (x, sum) = normalized_sum(cx, a, skip, Some(norm_scale), epsilon)?;
    let input = SharedInput { x, depth, bits, block_size };
    let q = input.project(cx, q_codes, q_scales, q_bias, q_columns)?;
    let k = input.project(cx, k_codes, k_scales, k_bias, kv_columns)?;
    Ok((q, k, input.project(cx, v_codes, v_scales, v_bias, kv_columns)?, sum))
}

#[kernel(domain = "com.microsoft", op = "MatMulNBitsMlp", since = 1, types = [f16, bf16, f32], note = "silu")]
fn mat_mul_n_bits_mlp(
    cx: &mut Context,
    a: Tensor,
    skip: Option<Tensor>,
    norm_scale: Option<Tensor>,
    gate_codes: Tensor,
    gate_scales: Tensor,
    gate_bias: Option<Tensor>,
    up_codes: Tensor,
    up_scales: Tensor,
    up_bias: Option<Tensor>,
    #[attr] activation: &str,
    #[attr(name = "K")] depth: usize,
    #[attr(name = "N")] columns: usize,
    #[attr(default = 4)] bits: usize,
    #[attr] block_size: usize,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr] _accuracy_level: Option<i64>,
) -> Result<(Tensor, Tensor)> {
    ensure!(activation == "silu", Unsupported, "the activation {activation:?} is not supported");
    let (x, sum) = normalized_sum(cx, a, skip, norm_scale, epsilon)?;
    let input = SharedInput { x, depth, bits, block_size };
    let gate = input.project(cx, gate_codes, gate_scales, gate_bias, columns)?;
    let up = input.project(cx, up_codes, up_scales, up_bias, columns)?;
    Ok((cx.map(swish_of(&gate.expr(), 1.0) * up)?, sum))
}

/// `a + skip`, normalized if there is a `scale`, and as it is.
fn normalized_sum(
    cx: &mut Context,
    a: Tensor,
    skip: Option<Tensor>,
    scale: Option<Tensor>,
    epsilon: f32,
) -> Result<(Tensor, Tensor)> {
    let sum = cx.map(skip.map_or(a.expr(), |skip| a.expr() + skip))?;
    let Some(scale) = scale else { return Ok((sum.clone(), sum)) };
    Ok((Layer::new(sum.clone(), -1, false, epsilon)?.apply(cx, &scale, None)?, sum))
}

/// The input of several products whose weights are quantized alike.
struct SharedInput {
    x: Tensor,
    depth: usize,
    bits: usize,
    block_size: usize,
}

impl SharedInput {
    fn project(
        &self,
        cx: &mut Context,
        codes: Tensor,
        scales: Tensor,
        bias: Option<Tensor>,
        columns: usize,
    ) -> Result<Tensor> {
        let (x, &Self { depth, bits, block_size, .. }) = (self.x.clone(), self);
        mat_mul_n_bits(
            cx, x, codes, scales, None, None, bias, depth, columns, bits, block_size, Off, None,
        )
    }
}
