//! The block formats of GGUF files. Each is the expression of an element of a block.

use crate::record::prelude::*;

/// The levels of the non-linear 4-bit formats.
const IQ4: [i32; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
/// Twice the values of `float4e2m1`.
const FP4: [i32; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

/// A format's name, the elements and the bytes of a block, and its decoder.
type Format = (&'static str, usize, usize, fn(&Block) -> Result<Expr>);

const FORMATS: [Format; 15] = [
    ("q4_0", 32, 18, |b| Ok(b.half(0) * real(b.planes(2, 4, 16) - 8))),
    ("q4_1", 32, 20, |b| Ok(b.half(0) * real(b.planes(4, 4, 16)) + b.half(2))),
    ("q5_0", 32, 22, |b| Ok(b.half(0) * real(b.five_bits(2) - 16))),
    ("q5_1", 32, 24, |b| Ok(b.half(0) * real(b.five_bits(4)) + b.half(2))),
    ("q8_0", 32, 34, |b| Ok(b.half(0) * real(b.signed(&b.element + 2)))),
    ("q8_1", 32, 36, |b| Ok(b.half(0) * real(b.signed(&b.element + 4)))),
    ("q2_k", 256, 84, |b| Ok(q2_k(b))),
    ("q3_k", 256, 110, |b| Ok(q3_k(b))),
    ("q4_k", 256, 144, |b| Ok(with_six_bit_scales(b, b.planes(16, 4, 32)))),
    ("q5_k", 256, 176, |b| {
        Ok(with_six_bit_scales(b, b.planes(48, 4, 32) | (b.planes(16, 1, 32) << 4)))
    }),
    ("q6_k", 256, 210, |b| Ok(q6_k(b))),
    ("iq4_nl", 32, 18, |b| Ok(b.half(0) * level(&IQ4, b.planes(2, 4, 16))?)),
    ("iq4_xs", 256, 136, iq4_xs),
    ("tq2_0", 256, 66, |b| Ok(b.half(64) * real(b.planes(0, 2, 32) - 1))),
    ("mxfp4", 32, 17, mxfp4),
];

#[kernel(domain = "ai.onnx", since = 29, types = [u8], note = "15 formats; none with a codebook grid")]
fn dequantize_packed(
    cx: &mut Context,
    x: Tensor,
    #[attr] format: &str,
    #[attr] shape: &[i64],
    #[attr(default = DataType::Float32)] output_dtype: DataType,
) -> Result<Tensor> {
    let known = FORMATS.iter().find(|known| format.strip_prefix("gguf:") == Some(known.0));
    let Some(&(_, elements, bytes, decode)) = known else {
        let names = FORMATS.map(|known| known.0).join(", ");
        bail!(Unsupported, "the format {format:?} is not supported; those of gguf are {names}")
    };
    let shape: Shape = cx.value(&Tensor::from_slice([shape.len()], shape)?)?;
    let blocks = shape.elements() / elements;
    let fits = shape.last().is_some_and(|length| length % elements == 0)
        && x.shape()[..] == [blocks * bytes];
    ensure!(fits, "{x:?} is no {format} tensor of shape {shape}");
    let block = Block {
        bytes: cx.reshape(&x, [blocks, bytes])?,
        element: Expr::coordinate(&[blocks, elements], 1),
    };
    let values = cx.map_in_order(&decode(&block)?.cast(output_dtype), &[0, 1])?;
    cx.reshape(&values, shape)
}

/// The fields of the block that each of `[blocks, elements]` lies in. Integers are `int32`.
struct Block {
    bytes: Tensor,
    /// The place within the block.
    element: Expr,
}

impl Block {
    fn byte(&self, offset: impl Into<Expr>) -> Expr {
        let block = Expr::coordinate(self.bytes.shape(), 0);
        self.bytes.at(&[block, offset.into()]).cast(DataType::Int32)
    }

    fn signed(&self, offset: Expr) -> Expr {
        (self.byte(offset) ^ 128) - 128
    }

    /// The `float16` at an offset that need not be aligned.
    fn half(&self, offset: usize) -> Expr {
        let bits = self.byte(offset) | (self.byte(offset + 1) << 8);
        bits.cast(DataType::Uint16).bit_cast(DataType::Float16).widened()
    }

    /// The field number `index`, where each `run` of bytes holds its lowest fields first, then the
    /// next higher ones, and so on.
    fn field(&self, offset: usize, bits: usize, run: usize, index: &Expr) -> Expr {
        let (plane, planes) = (index / run, 8 / bits);
        let byte = self.byte(&plane / planes * run + index % run + offset);
        (byte >> (plane % planes * bits)) & ((1_usize << bits) - 1)
    }

    /// The element's own [field](Self::field).
    fn planes(&self, offset: usize, bits: usize, run: usize) -> Expr {
        self.field(offset, bits, run, &self.element)
    }

    /// A word of fifth bits, followed by the lower four.
    fn five_bits(&self, offset: usize) -> Expr {
        (self.planes(offset, 1, 1) << 4) | self.planes(offset + 4, 4, 16)
    }
}

fn real(integer: Expr) -> Expr {
    integer.cast(DataType::Float32)
}

fn level(levels: &[i32; 16], code: Expr) -> Result<Expr> {
    Ok(real(Tensor::from_slice([16], levels)?.at(&[code])))
}

fn q2_k(block: &Block) -> Expr {
    let pair = block.byte(&block.element / 16);
    block.half(80) * real(&pair & 15) * real(block.planes(16, 2, 32))
        - block.half(82) * real(pair >> 4)
}

fn q3_k(block: &Block) -> Expr {
    let part = &block.element / 16;
    let scale = (block.field(96, 4, 8, &part) | (block.field(104, 2, 4, &part) << 4)) - 32;
    let code = (block.planes(32, 2, 32) | (block.planes(0, 1, 32) << 2)) - 4;
    block.half(108) * real(scale) * real(code)
}

/// Twelve bytes hold a scale and a minimum of six bits for each of eight parts.
fn with_six_bit_scales(block: &Block, code: Expr) -> Expr {
    let part = &block.element / 32;
    let six_bits = |offset: usize, nibble: usize| {
        let first = block.byte(&part % 4 + offset);
        let low = (block.byte(&part % 4 + 12) >> (4 * nibble)) & 15;
        real(part.lt(4).select(&first & 63, low | ((&first >> 6) << 4)))
    };
    block.half(0) * six_bits(4, 0) * real(code) - block.half(2) * six_bits(8, 1)
}

fn q6_k(block: &Block) -> Expr {
    let code = (block.planes(0, 4, 64) | (block.planes(128, 2, 32) << 4)) - 32;
    block.half(208) * real(block.signed(&block.element / 16 + 192)) * real(code)
}

fn iq4_xs(block: &Block) -> Result<Expr> {
    let part = &block.element / 32;
    let scale = (block.field(4, 4, 1, &part) | (block.field(2, 2, 1, &part) << 4)) - 32;
    Ok(block.half(0) * real(scale) * level(&IQ4, block.planes(8, 4, 16))?)
}

fn mxfp4(block: &Block) -> Result<Expr> {
    let powers: Vec<_> = (0..256).map(|exponent| 2_f64.powi(exponent - 128) as f32).collect();
    let scale = Tensor::from_slice([256], &powers)?.at(&[block.byte(0)]);
    Ok(scale * level(&FP4, block.planes(1, 4, 16))?)
}
