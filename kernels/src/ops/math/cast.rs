//! Conversions between element types.

use opweave_macros::Named;

use crate::host::minifloat::Format;
use crate::host::{HostData, Scalar};
use crate::ir::{Source, Work};
use crate::record::prelude::*;
use crate::types::Layout;

/// How a number becomes a `float8e8m0`, which holds only powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
pub(crate) enum RoundMode {
    /// Away from zero.
    Up = 0,
    /// Towards zero.
    Down = 1,
    /// To the nearer power, ties away from zero.
    Nearest = 2,
}

#[kernel(domain = "ai.onnx", since = 6)]
pub(crate) fn cast(
    cx: &mut Context,
    input: Tensor,
    #[attr] to: DataType,
    #[attr(default = true)] saturate: bool,
    #[attr(default = RoundMode::Up)] round_mode: RoundMode,
) -> Result<Tensor> {
    if to == input.dtype() {
        return Ok(input);
    }
    let x = input.expr().observed();
    let prepared = match Format::of(to) {
        Some(format) if saturate && to.bits() == Some(8) => {
            x.real().clamp(-format.max(), format.max())
        }
        _ if to == DataType::Float8E8M0 => power_of_two(&x.real().abs(), round_mode, saturate),
        _ if x.dtype().is_float() && to.is_integer() && to.bits() < Some(8) => zero_outside(&x, to),
        _ => x.clone(),
    };
    cx.map(prepared.cast(to))
}

#[kernel(domain = "ai.onnx", since = 15)]
fn cast_like(
    cx: &mut Context,
    input: Tensor,
    target_type: Tensor,
    #[attr(default = true)] saturate: bool,
    #[attr(default = RoundMode::Up)] round_mode: RoundMode,
) -> Result<Tensor> {
    cast(cx, input, target_type.dtype(), saturate, round_mode)
}

#[kernel(domain = "ai.onnx", since = 26)]
fn bit_cast(cx: &mut Context, input: Tensor, #[attr] to: DataType) -> Result<Tensor> {
    let fits = to.bits().is_some() && to.bits() == input.dtype().bits();
    ensure!(fits, "cannot read the bits of {} as {to}", input.dtype());
    if cx.known_scalar(&input).is_some() && input.shape().elements() > 1 {
        // A shader would get it as a number, not as bits.
        let item = (0..input.rank()).try_fold(input.clone(), |item, _| item.pick(0, 0))?;
        return bit_cast(cx, item, to)?.broadcast_to(input.shape());
    }
    if cx.belongs_on_host(&input) || !cx.gpu_has(to) || input.shape().elements() == 0 {
        let data = cx.dense_data(&input)?;
        let data = HostData::from_bytes(to, data.elements(), data.bytes().clone())?;
        return Tensor::on_host(input.shape().clone(), data);
    }
    let bits = Tensor::new(carrier(input.dtype()), input.layout, input.source).expr().observed();
    let (bits, order) = (bits.bit_cast(carrier(to)), bits.memory_order());
    let (formula, buffer) = (cx.flatten(&bits, &order)?, cx.allocate(bits.shape(), to)?);
    cx.record(Work::Map { formula, output: buffer });
    let layout = Layout::ordered(bits.shape().clone(), order.into_iter());
    Ok(Tensor::new(to, layout, Source::Device(buffer)))
}

/// The type in which a shader moves the bits of `dtype` unharmed.
///
/// A narrow float would be widened, and a NaN lose its payload. Those of less than a byte have none.
fn carrier(dtype: DataType) -> DataType {
    match dtype.bits() {
        Some(8) if dtype.is_float() => DataType::Uint8,
        Some(16) if dtype.is_float() => DataType::Uint16,
        _ => dtype,
    }
}

/// ONNX leaves a float that an integer type cannot hold undefined. Its reference gives 0 for the
/// types of less than a byte.
fn zero_outside(x: &Expr, dtype: DataType) -> Expr {
    let [lowest, highest] = [Scalar::lowest, Scalar::highest].map(|limit| limit(dtype).to_f64());
    (x.gt(lowest - 1.0) & x.lt(highest + 1.0)).select(x, 0)
}

fn power_of_two(x: &Expr, mode: RoundMode, saturate: bool) -> Expr {
    let below = x.cast(DataType::Float8E8M0).cast(x.dtype());
    let rounded = match mode {
        RoundMode::Up => x.gt(&below).select(&below * 2, x),
        RoundMode::Down => x.clone(),
        RoundMode::Nearest => x.ge(&below * 1.5).select(&below * 2, x),
    };
    if saturate { rounded.min(2_f64.powi(127)) } else { rounded }
}
