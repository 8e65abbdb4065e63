//! ONNX Runtime's forms of operators that ONNX has since taken in, under the same or another name.

use crate::host::Scalar;
use crate::ops::image::sample::{GridPadding, grid_sample};
use crate::ops::nn::conv::conv_transpose;
use crate::ops::tensor::gather::gather_nd;
use crate::ops::tensor::generate::{range, trilu};
use crate::ops::tensor::pad::{PadMode, pad};
use crate::ops::tensor::select::unique;
use crate::primitives::{AutoPad, matmul};
use crate::record::prelude::*;

#[kernel(domain = "com.microsoft", op = "GridSample", since = 1)]
fn microsoft_grid_sample(
    cx: &mut Context,
    x: Tensor,
    grid: Tensor,
    #[attr(default = false)] align_corners: bool,
    #[attr(default = "linear")] mode: &str,
    #[attr(default = GridPadding::Zeros)] padding_mode: GridPadding,
) -> Result<Tensor> {
    grid_sample(cx, x, grid, align_corners, mode, padding_mode)
}

#[kernel(domain = "com.microsoft", op = "Trilu", since = 1)]
fn microsoft_trilu(
    cx: &mut Context,
    x: Tensor,
    k: Option<Host<i64>>,
    #[attr(default = true)] upper: bool,
) -> Result<Tensor> {
    trilu(cx, x, k, upper)
}

#[kernel(domain = "com.microsoft", op = "Range", since = 1, types = [floats, i16, i32, i64])]
fn microsoft_range(
    cx: &mut Context,
    start: Tensor,
    limit: Host<Scalar>,
    delta: Option<Host<Scalar>>,
) -> Result<Tensor> {
    range(cx, start, limit, delta.unwrap_or(Host(1.into())), None)
}

#[kernel(domain = "com.microsoft", op = "GatherND", since = 1)]
fn microsoft_gather_nd(cx: &mut Context, data: Tensor, indices: Tensor) -> Result<Tensor> {
    gather_nd(cx, data, indices, 0)
}

#[kernel(domain = "com.microsoft", op = "Pad", since = 1)]
fn microsoft_pad(
    cx: &mut Context,
    data: Tensor,
    pads: Host<Vec<i64>>,
    value: Option<Tensor>,
    #[attr(default = PadMode::Constant)] mode: PadMode,
) -> Result<Tensor> {
    pad(cx, data, pads, value, None, mode)
}

#[kernel(domain = "com.microsoft", op = "Unique", since = 1)]
fn microsoft_unique(cx: &mut Context, x: Tensor) -> Result<Vec<Tensor>> {
    // ONNX's operator has the place of each first occurrence as its second output.
    let mut outputs = unique(cx, x, None, false)?;
    outputs.remove(1);
    Ok(outputs)
}

#[kernel(domain = "com.microsoft", since = 1)]
fn expand_dims(_: &mut Context, x: Tensor, axis: Host<i64>) -> Result<Tensor> {
    x.unsqueeze(&[*axis])
}

#[kernel(domain = "com.microsoft", since = 1, types = [i16, u16])]
fn mat_mul_integer16(cx: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    let is_unsigned = [a.dtype(), b.dtype()] == [DataType::Uint16; 2];
    let wide = if is_unsigned { DataType::Uint32 } else { DataType::Int32 };
    let (a, b) = (cx.map(a.expr().cast(wide))?, cx.map(b.expr().cast(wide))?);
    matmul(cx, &a, &b)
}

#[kernel(domain = "com.microsoft", since = 1, types = [floats])]
fn conv_transpose_with_dynamic_pads(
    cx: &mut Context,
    x: Tensor,
    w: Tensor,
    pads: Option<Host<Vec<i64>>>,
    b: Option<Tensor>,
    #[attr(default = AutoPad::Notset)] auto_pad: AutoPad,
    #[attr(default = &[])] dilations: &[i64],
    #[attr(default = 1)] group: usize,
    #[attr] kernel_shape: Option<&[i64]>,
    #[attr(name = "output_padding", default = &[])] extra: &[i64],
    #[attr(default = &[])] strides: &[i64],
) -> Result<Tensor> {
    let pads = pads.map(|pads| pads.0).unwrap_or_default();
    conv_transpose(
        cx,
        x,
        w,
        b,
        auto_pad,
        dilations,
        group,
        kernel_shape,
        extra,
        &[],
        &pads,
        strides,
    )
}
