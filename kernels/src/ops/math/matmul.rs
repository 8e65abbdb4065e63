//! Matrix products.

use crate::primitives::matmul;
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", since = 1, types = [numbers])]
fn mat_mul(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    matmul(cx, &a, &b)
}

#[kernel(domain = "ai.onnx", since = 7, types = [numbers])]
pub(crate) fn gemm(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    c: Option<Tensor>,
    #[attr(default = 1.0)] alpha: f32,
    #[attr(default = 1.0)] beta: f32,
    #[attr(name = "transA", default = false)] transpose_a: bool,
    #[attr(name = "transB", default = false)] transpose_b: bool,
) -> Result<Tensor> {
    ensure!(b.rank() == 2, "B is {b:?}, which is no matrix");
    let oriented = |x: &Tensor, transpose: bool| {
        if transpose && x.rank() > 1 { x.move_axis(-1, -2) } else { Ok(x.clone()) }
    };
    let product = matmul(cx, &oriented(&a, transpose_a)?, &oriented(&b, transpose_b)?)?;

    // Integers stay exact unless a factor is a fraction.
    let dtype = a.dtype();
    let is_fractional = dtype.is_integer() && (alpha.fract() != 0.0 || beta.fract() != 0.0);
    let scaled = |x: &Tensor, factor: f32| {
        let x = if is_fractional { x.expr().cast(DataType::Float64) } else { x.expr() };
        if factor == 1.0 { x } else { x * factor }
    };
    let mut y = scaled(&product, alpha);
    if let Some(c) = c.filter(|_| beta != 0.0) {
        y = y + scaled(&c.broadcast_to(product.shape())?, beta);
    }
    cx.map(y.cast(dtype))
}
