//! Linear quantization: a code stands for `(code - zero_point) * scale`.

use crate::host::Scalar;
use crate::ir::{Template, builtin};
use crate::record::prelude::*;
use crate::types::Layout;

static RANGE: Template = builtin!("quantized", "range");
static DYNAMIC_QUANTIZE: Template = builtin!("quantized", "dynamic_quantize");

const THREADS: usize = 256;

/// A scale and a zero point, both `float32`, that broadcast to the codes.
pub(crate) struct Quantization {
    scale: Expr,
    zero_point: Option<Expr>,
}

impl Quantization {
    pub fn new(scale: impl Into<Expr>, zero_point: Option<Expr>) -> Self {
        let zero_point = zero_point.map(|zero_point| zero_point.cast(DataType::Float32));
        Self { scale: scale.into().cast(DataType::Float32), zero_point }
    }

    /// One scale and one zero point for a whole tensor.
    pub fn per_tensor(scale: &Tensor, zero_point: Option<&Tensor>) -> Result<Self> {
        Ok(Self::new(single(scale)?, zero_point.map(single).transpose()?.map(Expr::from)))
    }

    /// The `float32` values that `codes` stand for.
    pub fn dequantize(&self, codes: impl Into<Expr>) -> Expr {
        let codes = codes.into().cast(DataType::Float32);
        self.zero_point.as_ref().map_or(codes.clone(), |zero| codes - zero) * &self.scale
    }

    /// The nearest codes of the integer type `dtype`.
    pub fn quantize(&self, values: impl Into<Expr>, dtype: DataType) -> Expr {
        self.saturate(values.into() / &self.scale, dtype)
    }

    /// The codes of the integer `sums`, whose own scale is `scale`.
    pub fn requantize(&self, sums: impl Into<Expr>, scale: Expr, dtype: DataType) -> Expr {
        self.saturate(sums.into().cast(DataType::Float32) * (scale / &self.scale), dtype)
    }

    /// The codes of values that are already divided by the scale. NaN gives the lowest code.
    pub fn saturate(&self, steps: Expr, dtype: DataType) -> Expr {
        let rounded = steps.round();
        let codes = self.zero_point.as_ref().map_or(rounded.clone(), |zero| rounded + zero);
        let (lowest, highest) = (Scalar::lowest(dtype).to_f64(), Scalar::highest(dtype).to_f64());
        codes.gt(lowest).select(codes.min(highest), lowest).cast(DataType::Int32).cast(dtype)
    }
}

/// The only element of a scale or a zero point, as a scalar.
pub(crate) fn single(parameter: &Tensor) -> Result<Tensor> {
    let count = parameter.shape().elements();
    ensure!(count == 1, "expected one scale or zero point, found {parameter:?}");
    (0..parameter.rank()).try_fold(parameter.clone(), |item, _| item.pick(0, 0))
}

/// Quantizes `x` to `uint8` over its own range and zero: the codes, the scale and the zero point.
pub(crate) fn quantize_dynamically(cx: &mut Context, x: &Tensor) -> Result<[Tensor; 3]> {
    ensure!(x.dtype().widened() == DataType::Float32, Unsupported, "cannot quantize {x:?}");
    let length = x.shape().elements();
    if length == 0 {
        return Ok([
            Tensor::empty(x.shape().clone(), DataType::Uint8)?,
            Tensor::full(&[], DataType::Float32, 1)?,
            Tensor::full(&[], DataType::Uint8, 0)?,
        ]);
    }
    let order = x.layout.memory_order();
    let stored = x.permute(&order)?;
    let parts = length.div_ceil(2 * 4 * THREADS).min(THREADS);
    let [ranges] = cx
        .dispatch(&RANGE)
        .uniform("length", length)
        .input("x", &stored)
        .quads(true)
        .output("ranges", [parts, 2], DataType::Float32)
        .workgroups(parts)
        .run()?;
    let [codes, scale, zero_point] = cx
        .dispatch(&DYNAMIC_QUANTIZE)
        .uniform("length", length)
        .input("x", &stored)
        .quads(true)
        .input("ranges", ranges)
        .output("y", stored.shape(), DataType::Uint8)
        .quads(true)
        .output("scale", [], DataType::Float32)
        .output("zero_point", [], DataType::Uint8)
        .workgroups(parts)
        .run()?;
    let layout = Layout::ordered(x.shape().clone(), order.into_iter());
    Ok([codes.with_layout(layout), scale, zero_point])
}
