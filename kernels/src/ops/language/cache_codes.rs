//! Caches of keys or values that hold them in fewer bits.

use crate::primitives::{CodedHeads, head_sizes, unpack};
use crate::record::prelude::*;

/// The codes of one cache of `[batch, heads, length, size]`.
pub(super) struct CacheCodes {
    /// One, or one for each head and element.
    scale: Tensor,
    /// `int8`, `float8e4m3fn`, or `uint8` for two codes of four bits that exceed their value by 8.
    dtype: DataType,
}

impl CacheCodes {
    /// `None` for the `quant_type` "NONE". `new` are the heads that are to be stored.
    pub fn new(
        cx: &mut Context,
        (quant_type, bits): (&str, Option<usize>),
        scale: Option<Tensor>,
        past: Option<&Tensor>,
        new: &Tensor,
    ) -> Result<Option<Self>> {
        use DataType::{Float8E4M3Fn, Int8, Uint8};
        let [_, heads, _, size] = head_sizes(new)?;
        let shape = match quant_type {
            "NONE" => return Ok(None),
            "PER_TENSOR" => [1, 1, 1],
            "PER_CHANNEL" => [heads, 1, size],
            _ => bail!(InvalidModel, "{quant_type:?} is not NONE, PER_TENSOR or PER_CHANNEL"),
        };
        let Some(scale) = scale else { bail!("a cache that is quantized needs its scale") };
        let dtype = past.map_or(if bits == Some(4) { Uint8 } else { Int8 }, Tensor::dtype);
        let fits = match bits {
            Some(4) => dtype == Uint8 && size.is_multiple_of(2),
            _ => bits.is_none_or(|bits| bits == 8) && [Int8, Float8E4M3Fn].contains(&dtype),
        };
        ensure!(fits, "a cache of {dtype} cannot hold {new:?} in {} bits", bits.unwrap_or(8));
        Ok(Some(Self { scale: cx.reshape(&scale, shape)?, dtype }))
    }

    pub fn encode(&self, cx: &mut Context, x: &Tensor) -> Result<Tensor> {
        const LARGEST_FLOAT: f32 = 448.0;

        let steps = x.expr().observed().widened() / self.scale.expr().widened();
        let codes = match self.dtype {
            DataType::Int8 => steps.round().clamp(-128, 127),
            DataType::Uint8 => steps.round().clamp(-8, 7) + 8,
            _ => steps.clamp(-LARGEST_FLOAT, LARGEST_FLOAT),
        };
        let codes = cx.map(codes.cast(self.dtype))?;
        if self.dtype != DataType::Uint8 {
            return Ok(codes);
        }
        let [low, high] = [0, 1].map(|first| codes.stepped(3, first, x.shape()[3] / 2, 2));
        cx.map(low?.expr() | (high?.expr() << 4))
    }

    /// What attention can read in place of the decoded `codes`, unless two share a byte.
    pub fn readable(&self, codes: &Tensor) -> Option<CodedHeads> {
        let (codes, scale) = (codes.clone(), self.scale.clone());
        (self.dtype != DataType::Uint8).then_some(CodedHeads { codes, scale })
    }

    pub fn decode(&self, cx: &mut Context, codes: &Tensor, dtype: DataType) -> Result<Tensor> {
        let steps = match self.dtype {
            DataType::Uint8 => {
                let shape = codes.shape().with(3, 2 * codes.shape()[3]);
                (unpack(codes, &Expr::coordinates(&shape), 4) - 8).broadcast(&shape)
            }
            _ => codes.expr(),
        };
        let values = steps.cast(DataType::Float32) * self.scale.expr().widened();
        cx.map_in_order(&values.cast(dtype), &[0, 1, 2, 3])
    }
}
