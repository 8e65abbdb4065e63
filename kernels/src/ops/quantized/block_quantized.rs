//! Operators on weights that are quantized in blocks.

use crate::primitives::{BlockMatrix, Quantization, multiply_computed, unpack};
use crate::record::Off;
use crate::record::prelude::*;
use crate::types::row_major;

/// The magnitudes of bitsandbytes' FP4, whose fourth bit is the sign.
const FP4: [f32; 8] = [0.0, 1.0 / 192.0, 2.0 / 3.0, 1.0, 1.0 / 3.0, 0.5, 1.0 / 6.0, 0.25];

/// NormalFloat4: quantiles of the normal distribution, from the QLoRA paper.
const NF4: [f32; 16] = [
    -1.0,
    -0.696_192_8,
    -0.525_073_05,
    -0.394_917_5,
    -0.284_441_38,
    -0.184_773_43,
    -0.091_050_036,
    0.0,
    0.079_580_3,
    0.160_930_2,
    0.246_112_3,
    0.337_915_24,
    0.440_709_83,
    0.562_617,
    0.722_956_84,
    1.0,
];

/// How MatMulNBits stores the columns of its weights.
#[derive(Clone, Copy)]
pub(crate) struct BlockFormat {
    pub depth: usize,
    pub bits: usize,
    pub block_size: usize,
}

impl BlockFormat {
    /// Fails unless `a` can be multiplied by `codes` of this format.
    pub fn checked(self, a: &Tensor, codes: &Tensor) -> Result<Self> {
        let Self { depth, bits, block_size } = self;
        check_packing(codes, bits)?;
        check_block_size(block_size)?;
        ensure!(a.shape().last() == Some(&depth), "{a:?} does not have K = {depth} columns");
        Ok(self)
    }

    pub fn matrix(
        self,
        cx: &mut Context,
        [codes, scales]: [&Tensor; 2],
        zero_points: Option<&Tensor>,
        columns: usize,
    ) -> Result<BlockMatrix> {
        let Self { depth, bits, block_size } = self;
        let blocks = depth.div_ceil(block_size);
        let codes = cx.reshape(codes, [columns, blocks * (block_size / 8 * bits)])?;
        let scales = cx.reshape(scales, [columns, blocks])?;
        let zero_points = zero_points.map(|zero_points| {
            let is_packed = zero_points.dtype() == DataType::Uint8;
            let width = if is_packed { (blocks * bits).div_ceil(8) } else { blocks };
            cx.reshape(zero_points, [columns, width])
        });
        let zero_points = zero_points.transpose()?;
        Ok(BlockMatrix { codes, scales, zero_points, row_blocks: None, depth, bits, block_size })
    }
}

#[kernel(domain = "com.microsoft", op = "MatMulNBits", since = 1, types = [f16, bf16, f32], note = "2, 4 and 8 bits")]
pub(crate) fn mat_mul_n_bits(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    zero_points: Option<Tensor>,
    g_idx: Option<Tensor>,
    bias: Option<Tensor>,
    #[attr(name = "K")] depth: usize,
    #[attr(name = "N")] columns: usize,
    #[attr(default = 4)] bits: usize,
    #[attr] block_size: usize,
    #[attr] _weight_prepacked: Off,
    #[attr] _accuracy_level: Option<i64>,
) -> Result<Tensor> {
    let format = BlockFormat { depth, bits, block_size }.checked(&a, &b)?;
    let product = if b.shape().elements() == 0 {
        // Empty weights stand for a projection that is left out.
        Tensor::full(&a.shape().with(a.rank() - 1, columns), a.dtype(), 0)?
    } else {
        let row_blocks =
            g_idx.map(|all| cx.reshape(&all.narrow(0, 0, depth)?, [depth])).transpose()?;
        let matrix = format.matrix(cx, [&b, &scales], zero_points.as_ref(), columns)?;
        BlockMatrix { row_blocks, ..matrix }.multiply(cx, &a, None)?
    };
    let Some(bias) = bias else { return Ok(product) };
    cx.map(product.expr() + bias.broadcast_to(product.shape())?)
}

#[kernel(domain = "com.microsoft", since = 1, types = [f16, bf16, f32])]
fn mat_mul_bnb4(
    cx: &mut Context,
    a: Tensor,
    b: Tensor,
    absmax: Tensor,
    #[attr(name = "K")] inputs: usize,
    #[attr(name = "N")] outputs: usize,
    #[attr] block_size: usize,
    #[attr] quant_type: i64,
    #[attr(name = "transB", default = true)] transposed: bool,
    #[attr] _training_mode: Option<bool>,
) -> Result<Tensor> {
    check_packing(&b, 4)?;
    check_block_size(block_size)?;
    let levels = match quant_type {
        0 => Tensor::from_slice([16], &[FP4, FP4.map(|level| -level)].concat())?,
        1 => Tensor::from_slice([16], &NF4)?,
        _ => bail!("quant_type {quant_type} is neither FP4 (0) nor NF4 (1)"),
    };
    let count = Tensor::indices([outputs, inputs])?.shape().elements();
    let b = cx.reshape(&b, [count.div_ceil(2)])?;
    let absmax = cx.reshape(&absmax, [count.div_ceil(block_size)])?;
    let (depth, columns) = if transposed { (inputs, outputs) } else { (outputs, inputs) };
    ensure!(a.shape().last() == Some(&depth), "{a:?} does not have {depth} columns");
    multiply_computed(cx, &a, columns, |row, column| {
        let position = if transposed { column * inputs + row } else { row * inputs + column };
        // Here the first code of a byte is in its high bits.
        let code = unpack(&b, &[&position ^ 1], 4);
        levels.at(&[code]) * absmax.at(&[position >> block_size.ilog2() as usize]).widened()
    })
}

#[kernel(domain = "com.microsoft", since = 1)]
fn gather_block_quantized(
    cx: &mut Context,
    data: Tensor,
    indices: Tensor,
    scales: Tensor,
    zero_points: Option<Tensor>,
    #[attr(default = 4)] bits: usize,
    #[attr(default = 128)] block_size: usize,
    #[attr(default = 0)] gather_axis: i64,
    #[attr(default = 1)] quantize_axis: i64,
) -> Result<Tensor> {
    let gathered = data.shape().axis(gather_axis)?;
    let blocked = data.shape().axis(quantize_axis)?;
    let is_packed = data.dtype() == DataType::Uint8;
    let mut shape = data.shape().clone();
    if is_packed {
        check_packing(&data, bits)?;
        shape[data.rank() - 1] *= 8 / bits;
    }
    let length = shape[blocked].max(1);
    let block_size = if block_size == 0 { length } else { block_size.min(length) };
    let scales = scales.broadcast_to(&shape.with(blocked, shape[blocked].div_ceil(block_size)))?;

    let (outer, inner) = (&shape[..gathered], &shape[gathered + 1..]);
    let mut element = Expr::coordinates(&Shape::join([outer, indices.shape(), inner]));
    let index = indices.padded_rank(0, inner.len()).expr().checked_index(shape[gathered]);
    element.splice(gathered..gathered + indices.rank(), [index]);
    let mut block = element.clone();
    block[blocked] = &element[blocked] / block_size;

    let read = |codes: &Tensor, at: &[Expr]| {
        if is_packed { unpack(codes, at, bits) } else { codes.at(at) }
    };
    let zero_point = match &zero_points {
        Some(zero_points) => Some(read(zero_points, &block)),
        None => is_packed.then(|| Expr::from(1_usize << (bits - 1))),
    };
    let values = Quantization::new(scales.at(&block), zero_point).dequantize(read(&data, &element));
    values.check()?;
    cx.map_in_order(&values.cast(scales.dtype()), &row_major(values.shape().rank()))
}

fn check_packing(codes: &Tensor, bits: usize) -> Result<()> {
    ensure!(codes.dtype() == DataType::Uint8, "expected packed uint8 codes, found {codes:?}");
    ensure!(matches!(bits, 2 | 4 | 8), Unsupported, "codes have {bits} bits, not 2, 4 or 8");
    Ok(())
}

fn check_block_size(block_size: usize) -> Result<()> {
    let is_valid = block_size.is_power_of_two() && (16..=1 << 24).contains(&block_size);
    ensure!(is_valid, "block_size {block_size} is no power of two between 16 and 2^24");
    Ok(())
}
