//! Operators that add a border to a tensor, or cut one off.

use opweave_macros::Named;

use crate::record::prelude::*;
use crate::types::PerAxis;

/// What a border is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
pub(crate) enum PadMode {
    /// One value.
    Constant = 0,
    /// The mirror image, which does not repeat the outermost element.
    Reflect = 1,
    /// The outermost element.
    Edge = 2,
    /// The other end of the axis.
    Wrap = 3,
}

#[kernel(domain = "ai.onnx", op = "Pad", since = 2, note = "pads are an attribute")]
pub(crate) fn pad_2(
    cx: &mut Context,
    data: Tensor,
    #[attr] pads: &[i64],
    #[attr(default = PadMode::Constant)] mode: PadMode,
    #[attr(default = 0.0)] value: f32,
) -> Result<Tensor> {
    let value = Tensor::full(&[], data.dtype(), value)?;
    pad(cx, data, Host(pads.to_vec()), Some(value), None, mode)
}

#[kernel(domain = "ai.onnx", since = 11)]
pub(crate) fn pad(
    cx: &mut Context,
    data: Tensor,
    pads: Host<Vec<i64>>,
    constant_value: Option<Tensor>,
    axes: Option<Host<Vec<i64>>>,
    #[attr(default = PadMode::Constant)] mode: PadMode,
) -> Result<Tensor> {
    let axes = listed_or_all(&data, axes.as_ref().map(|axes| &axes[..]))?;
    ensure!(pads.len() == 2 * axes.len(), "the pads {:?} do not fit {} axes", *pads, axes.len());
    let mut borders = PerAxis::from_elem([0, 0], data.rank());
    for (at, &axis) in axes.iter().enumerate() {
        borders[axis] = [pads[at], pads[axes.len() + at]];
    }
    let fill = match constant_value.filter(|value| value.shape().elements() > 0) {
        Some(value) => cx.reshape(&value, [])?,
        None => Tensor::zero(data.dtype())?,
    };
    with_borders(cx, &data, &borders, mode, &fill)
}

#[kernel(domain = "ai.onnx", since = 18)]
fn center_crop_pad(
    cx: &mut Context,
    data: Tensor,
    shape: Host<Shape>,
    #[attr] axes: Option<&[i64]>,
) -> Result<Tensor> {
    let axes = listed_or_all(&data, axes)?;
    ensure!(shape.rank() == axes.len(), "the shape {} does not fit {} axes", *shape, axes.len());
    let mut borders = PerAxis::from_elem([0, 0], data.rank());
    for (&axis, &size) in axes.iter().zip(shape.iter()) {
        let growth = size as i64 - data.shape()[axis] as i64;
        borders[axis] = [growth / 2, growth - growth / 2];
    }
    with_borders(cx, &data, &borders, PadMode::Constant, &Tensor::zero(data.dtype())?)
}

fn listed_or_all(data: &Tensor, axes: Option<&[i64]>) -> Result<PerAxis<usize>> {
    match axes {
        Some(axes) => axes.iter().map(|&axis| data.shape().axis(axis)).collect(),
        None => Ok((0..data.rank()).collect()),
    }
}

/// Adds so many elements before and after each axis. Negative borders are cut off first.
fn with_borders(
    cx: &mut Context,
    data: &Tensor,
    borders: &[[i64; 2]],
    mode: PadMode,
    fill: &Tensor,
) -> Result<Tensor> {
    let (mut kept, mut shape) = (data.clone(), data.shape().clone());
    for (axis, &[before, after]) in borders.iter().enumerate() {
        let [size, before, after] = [shape[axis] as i64, before, after].map(i128::from);
        let Ok(padded) = usize::try_from(size + before + after) else {
            bail!("cannot pad axis {axis} of {} by {before} and {after}", data.shape())
        };
        shape.offset_axis(axis, padded);
        let length = (size + before.min(0) + after.min(0)).max(0);
        kept = kept.narrow(axis, (-before).clamp(0, size) as usize, length as usize)?;
    }
    if shape == *kept.shape() {
        return Ok(kept);
    }
    if kept.shape().elements() == 0 {
        let needs_no_data = mode == PadMode::Constant || shape.elements() == 0;
        ensure!(needs_no_data, "cannot make a border from the empty tensor {kept:?}");
        return fill.broadcast_to(&shape);
    }

    let mut coordinates = Expr::coordinates(&shape);
    let mut is_inside = Expr::literal(true, DataType::Bool);
    for axis in (0..shape.rank()).filter(|&axis| shape[axis] != kept.shape()[axis]) {
        let (position, size) = (&coordinates[axis] - borders[axis][0].max(0), kept.shape()[axis]);
        is_inside = is_inside & position.ge(0) & position.lt(size);
        coordinates[axis] = match mode {
            PadMode::Constant | PadMode::Edge => position,
            PadMode::Wrap => (position % size + size) % size,
            PadMode::Reflect => {
                let period = 2 * (size - 1);
                let phase = position.abs() % period;
                phase.min(-&phase + period)
            }
        };
    }
    let value = kept.at(&coordinates);
    let value = if mode == PadMode::Constant { is_inside.select(value, fill) } else { value };
    Ok(cx.map(value)?.varying_as(&shape))
}
