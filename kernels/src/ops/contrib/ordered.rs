//! The `int8` operators that ONNX Runtime's optimizer writes for cuBLASLt, in the orders that it
//! writes: values by rows, and weights by columns. No tensor has a zero point.

use crate::ops::language::multi_head_attention::{MASK_FILTER, visible_keys};
use crate::ops::math::gelu::gelu_of;
use crate::ops::nn::normalization::Layer;
use crate::ops::quantized::integer_matmul::mat_mul_integer_to_float;
use crate::ops::quantized::qlinear::dequantize;
use crate::primitives::{Attention, Quantization, matmul, merge_heads, softmax, split_heads};
use crate::record::prelude::*;
use crate::record::{Attribute, FromAttribute, Off};

/// One of cuBLASLt's orders of a matrix, which must be `ORDER`.
struct Order<const ORDER: i64>;

type ByColumns = Order<0>;
type ByRows = Order<1>;

impl<const ORDER: i64> FromAttribute<'_> for Order<ORDER> {
    fn from_attribute(attribute: &Attribute) -> Result<Self> {
        let order = i64::from_attribute(attribute)?;
        ensure!(order == ORDER, Unsupported, "the order {order} is not supported, only {ORDER}");
        Ok(Self)
    }
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8])]
fn q_ordered_gelu(
    cx: &mut Context,
    x: Tensor,
    x_scale: Tensor,
    y_scale: Tensor,
    #[attr(name = "order_X")] _x_order: Option<ByRows>,
    #[attr(name = "order_Y")] _y_order: Option<ByRows>,
) -> Result<Tensor> {
    let x = dequantize(cx, &x, &x_scale, None)?;
    quantize(cx, gelu_of(&x.expr()), &y_scale)
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8])]
fn q_ordered_layer_normalization(
    cx: &mut Context,
    x: Tensor,
    x_scale: Tensor,
    scale: Tensor,
    b: Option<Tensor>,
    y_scale: Tensor,
    #[attr(default = -1)] axis: i64,
    #[attr(default = 1e-5)] epsilon: f32,
    #[attr(name = "order_X")] _x_order: Option<ByRows>,
    #[attr(name = "order_Y")] _y_order: Option<ByRows>,
) -> Result<Tensor> {
    let layer = Layer::new(dequantize(cx, &x, &x_scale, None)?, axis, true, epsilon)?;
    let scale = cx.map(scale.expr().widened())?;
    let y = layer.apply(cx, &scale, b.as_ref())?;
    quantize(cx, y.expr(), &y_scale)
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8])]
fn q_ordered_mat_mul(
    cx: &mut Context,
    a: Tensor,
    a_scale: Tensor,
    b: Tensor,
    b_scale: Tensor,
    y_scale: Tensor,
    bias: Option<Tensor>,
    c: Option<Tensor>,
    c_scale: Option<Tensor>,
    #[attr(name = "order_A")] _a_order: ByRows,
    #[attr(name = "order_B")] _b_order: ByColumns,
    #[attr(name = "order_Y")] _y_order: ByRows,
) -> Result<Tensor> {
    let product = project(cx, [&a, &a_scale], [b, b_scale], bias)?.expr();
    let sum = match (c, c_scale) {
        (Some(c), Some(scale)) => product + dequantize(cx, &c, &scale, None)?,
        (Some(_), None) => bail!("C has no scale"),
        (None, _) => product,
    };
    quantize(cx, sum, &y_scale)
}

#[kernel(domain = "com.microsoft", since = 1, types = [i8], note = "no past or attention_bias")]
fn q_ordered_attention(
    cx: &mut Context,
    input: Tensor,
    input_scale: Tensor,
    q_scale: Tensor,
    k_scale: Tensor,
    v_scale: Tensor,
    q_weight: Tensor,
    k_weight: Tensor,
    v_weight: Tensor,
    q_weight_scale: Tensor,
    k_weight_scale: Tensor,
    v_weight_scale: Tensor,
    q_bias: Tensor,
    k_bias: Tensor,
    v_bias: Tensor,
    score_scale: Tensor,
    softmax_scale: Tensor,
    output_scale: Tensor,
    mask_index: Option<Tensor>,
    #[attr] num_heads: usize,
    #[attr] _unidirectional: Off,
    #[attr] _qkv_hidden_sizes: Option<&[i64]>,
    #[attr] _order_input: ByRows,
    #[attr] _order_weight: ByColumns,
    #[attr] _order_output: ByRows,
) -> Result<Tensor> {
    let mut heads = |weights, bias, scale: &Tensor| {
        let projected = project(cx, [&input, &input_scale], weights, Some(bias))?;
        let rounded = round(cx, &projected, scale)?;
        split_heads(cx, &rounded, num_heads)
    };
    let q = heads([q_weight, q_weight_scale], q_bias, &q_scale)?;
    let k = heads([k_weight, k_weight_scale], k_bias, &k_scale)?;
    let v = heads([v_weight, v_weight_scale], v_bias, &v_scale)?;

    let products = matmul(cx, &q, &k.move_axis(3, 2)?)?;
    let mut scores = round(cx, &products, &score_scale)?.expr() / (q.shape()[3] as f32).sqrt();
    if let Some(mask) = mask_index {
        // Heads that share no keys make one group, so its masks have a spare axis in front of them.
        let attention = Attention::new(cx, [&q, &k, &v], None)?;
        let bias = visible_keys(cx, &attention, &mask)?.select(0.0, MASK_FILTER);
        scores = scores + cx.map(bias)?.pick(1, 0)?;
    }
    let scores = cx.map(scores)?;
    let weights = softmax(cx, &scores, &[false, false, false, true])?;
    let weights = round(cx, &weights, &softmax_scale)?;
    let y = matmul(cx, &weights, &v)?;
    let y = merge_heads(cx, &y)?;
    quantize(cx, y.expr(), &output_scale)
}

/// The real product of codes and weights, each with its scale. The weights are declared as
/// `[depth, columns]`, and lie column after column.
fn project(
    cx: &mut Context,
    [x, x_scale]: [&Tensor; 2],
    [weights, scale]: [Tensor; 2],
    bias: Option<Tensor>,
) -> Result<Tensor> {
    let &[depth, columns] = &weights.shape()[..] else { bail!("{weights:?} is no matrix") };
    let weights = cx.reshape(&weights, [columns, depth])?.move_axis(0, 1)?;
    mat_mul_integer_to_float(cx, x.clone(), weights, x_scale.clone(), scale, None, None, bias)
}

fn quantize(cx: &mut Context, x: Expr, scale: &Tensor) -> Result<Tensor> {
    cx.map(Quantization::per_tensor(scale, None)?.quantize(x, DataType::Int8))
}

/// The nearest values that codes at `scale` stand for.
fn round(cx: &mut Context, x: &Tensor, scale: &Tensor) -> Result<Tensor> {
    let codes = quantize(cx, x.expr(), scale)?;
    dequantize(cx, &codes, scale, None)
}
