//! Random numbers. Each is a hash of its own index and a key, so no thread waits for another.
//!
//! Each run uploads its part of the key, so the plan stays the same. That part is random, or with a
//! `seed` the count of the session's earlier runs, so that a new session repeats the whole series.

use std::f64::consts::TAU;

use crate::ir::{BufferId, Source};
use crate::primitives::{Reduction, reduce};
use crate::record::prelude::*;

#[kernel(domain = "ai.onnx", since = 1, pure = false)]
fn random_uniform(
    cx: &mut Context,
    #[attr] shape: &[i64],
    #[attr(default = DataType::Float32)] dtype: DataType,
    #[attr(default = 0.0)] low: f32,
    #[attr(default = 1.0)] high: f32,
    #[attr] seed: Option<f32>,
) -> Result<Tensor> {
    random_uniform_like(cx, zeros(shape)?, Some(dtype), low, high, seed)
}

#[kernel(domain = "ai.onnx", since = 1, pure = false)]
fn random_uniform_like(
    cx: &mut Context,
    input: Tensor,
    #[attr] dtype: Option<DataType>,
    #[attr(default = 0.0)] low: f32,
    #[attr(default = 1.0)] high: f32,
    #[attr] seed: Option<f32>,
) -> Result<Tensor> {
    let unit = Generator::new(cx, seed.map(f32::to_bits)).uniform(cx, input.shape())?;
    as_floats(cx, unit * (high - low) + low, dtype.unwrap_or(input.dtype()))
}

#[kernel(domain = "ai.onnx", since = 1, pure = false)]
fn random_normal(
    cx: &mut Context,
    #[attr] shape: &[i64],
    #[attr(default = DataType::Float32)] dtype: DataType,
    #[attr(default = 0.0)] mean: f32,
    #[attr(default = 1.0)] scale: f32,
    #[attr] seed: Option<f32>,
) -> Result<Tensor> {
    random_normal_like(cx, zeros(shape)?, Some(dtype), mean, scale, seed)
}

/// The Box-Muller transform. The angle lies around 0, where a GPU's cosine is accurate.
#[kernel(domain = "ai.onnx", since = 1, pure = false)]
fn random_normal_like(
    cx: &mut Context,
    input: Tensor,
    #[attr] dtype: Option<DataType>,
    #[attr(default = 0.0)] mean: f32,
    #[attr(default = 1.0)] scale: f32,
    #[attr] seed: Option<f32>,
) -> Result<Tensor> {
    let mut generator = Generator::new(cx, seed.map(f32::to_bits));
    let radius = (generator.exponential(cx, input.shape())? * 2).sqrt();
    let angle = (generator.uniform(cx, input.shape())? - 0.5) * TAU;
    as_floats(cx, radius * angle.cos() * scale + mean, dtype.unwrap_or(input.dtype()))
}

#[kernel(domain = "ai.onnx", since = 15, types = [floats], pure = false)]
fn bernoulli(
    cx: &mut Context,
    input: Tensor,
    #[attr] dtype: Option<DataType>,
    #[attr] seed: Option<f32>,
) -> Result<Tensor> {
    let unit = Generator::new(cx, seed.map(f32::to_bits)).uniform(cx, input.shape())?;
    let is_hit = unit.lt(input.expr().observed().cast(DataType::Float32));
    cx.map(is_hit.cast(dtype.unwrap_or(input.dtype())))
}

/// Adds Gumbel noise to the logits, and takes the highest.
#[kernel(domain = "ai.onnx", since = 7, types = [floats], pure = false)]
fn multinomial(
    cx: &mut Context,
    input: Tensor,
    #[attr(default = DataType::Int32)] dtype: DataType,
    #[attr(default = 1)] sample_size: usize,
    #[attr] seed: Option<f32>,
) -> Result<Tensor> {
    const CLASS_AXIS: [bool; 3] = [false, false, true];
    let [batch, classes @ (1..)] = input.shape()[..] else {
        bail!("expected logits of shape [batch, classes], found {input:?}")
    };
    let shape = Shape::from([batch, sample_size, classes]).checked()?;
    let noise = Generator::new(cx, seed.map(f32::to_bits)).exponential(cx, &shape)?.ln();
    let logits = cx.map(input.unsqueeze(&[1])?.expr().cast(DataType::Float32))?;
    let scores = cx.map(logits.expr() - noise)?;
    let highest = reduce(cx, &scores, &CLASS_AXIS, Reduction::Max)?;
    let class = scores.expr().eq(highest).select(Expr::coordinate(&shape, 2), classes - 1);
    let first = reduce(cx, class, &CLASS_AXIS, Reduction::Min)?;
    cx.map(first.pick(2, 0)?.expr().cast(dtype))
}

#[kernel(domain = "ai.onnx", op = "Dropout", since = 7, note = "never drops")]
fn dropout_7(
    _: &mut Context,
    data: Tensor,
    #[attr] _ratio: Option<f32>,
) -> Result<(Tensor, Tensor)> {
    let mask = Tensor::full(data.shape(), data.dtype(), 1)?;
    Ok((data, mask))
}

#[kernel(domain = "ai.onnx", op = "Dropout", since = 10, note = "never drops")]
fn dropout_10(
    cx: &mut Context,
    data: Tensor,
    #[attr] _ratio: Option<f32>,
) -> Result<(Tensor, Tensor)> {
    dropout(cx, data, None, None, None)
}

#[kernel(domain = "ai.onnx", since = 12, pure = false)]
pub(crate) fn dropout(
    cx: &mut Context,
    data: Tensor,
    ratio: Option<Tensor>,
    training_mode: Option<Host<bool>>,
    #[attr] seed: Option<i64>,
) -> Result<(Tensor, Tensor)> {
    let ratio = match ratio {
        _ if !training_mode.is_some_and(|mode| *mode) => 0.0,
        Some(ratio) => cx.value::<f64>(&ratio)?,
        None => 0.5,
    };
    ensure!((0.0..1.0).contains(&ratio), "the ratio {ratio} is outside [0, 1)");
    if ratio == 0.0 {
        let mask = Tensor::full(data.shape(), DataType::Bool, true)?;
        return Ok((data, mask));
    }
    let unit = Generator::new(cx, seed.map(i64::cast_unsigned)).uniform(cx, data.shape())?;
    let mask = cx.map(unit.ge(ratio))?;
    Ok((cx.map(mask.expr().select(data.expr() / (1.0 - ratio), 0))?, mask))
}

fn zeros(sizes: &[i64]) -> Result<Tensor> {
    let size = |&size| usize::try_from(size).map_err(|_| error!(InvalidModel, "{size} is no size"));
    Tensor::full(&sizes.iter().map(size).collect::<Result<Shape>>()?, DataType::Float32, 0)
}

fn as_floats(cx: &mut Context, values: Expr, dtype: DataType) -> Result<Tensor> {
    ensure!(dtype.is_float(), "random numbers cannot be {dtype}");
    // A map of their own stays on the GPU, even where the host computes `float64`.
    let values = cx.map(values)?;
    cx.map(values.expr().cast(dtype))
}

/// Gives the draws of one call of a kernel their keys, by SplitMix64.
struct Generator {
    state: u64,
    is_seeded: bool,
}

impl Generator {
    fn new(cx: &Context, seed: Option<impl Into<u64>>) -> Self {
        let is_seeded = seed.is_some();
        let mut generator = Self { state: seed.map_or(cx.node.into(), Into::into), is_seeded };
        generator.state = generator.next_key() ^ cx.round;
        generator
    }

    fn next_key(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let key = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let key = (key ^ (key >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        key ^ (key >> 31)
    }

    /// Values of `float32` that lie evenly between 0 and 1, and reach neither.
    fn uniform(&mut self, cx: &mut Context, shape: &Shape) -> Result<Expr> {
        let entropy =
            Tensor::dense([4].into(), DataType::Uint32, Source::Device(BufferId::ENTROPY))?;
        let key = self.next_key();
        let mut bits = Tensor::indices(shape)?.expr().cast(DataType::Uint32);
        // The count's low word comes last: beside the index, it would only shuffle one run's values.
        let words_of_run = if self.is_seeded { [3, 2] } else { [0, 1] };
        for (half, place) in words_of_run.into_iter().enumerate() {
            bits = scramble(bits ^ word((key >> (32 * half)) as u32) ^ entropy.pick(0, place)?);
        }
        // A map of its own stays on the GPU, even if what reads it is `float64`.
        let odd = ((bits >> 8) | 1).cast(DataType::Float32);
        Ok(cx.map(odd * 0.5_f64.powi(24))?.into())
    }

    /// Positive values of `float32` that are exponentially distributed, with mean 1.
    fn exponential(&mut self, cx: &mut Context, shape: &Shape) -> Result<Expr> {
        Ok(-(-self.uniform(cx, shape)?).ln_1p())
    }
}

/// The finalizer of MurmurHash3: a permutation in which every bit depends on every other.
fn scramble(bits: Expr) -> Expr {
    let bits = (&bits ^ (&bits >> 16)) * word(0x85eb_ca6b);
    let bits = (&bits ^ (&bits >> 13)) * word(0xc2b2_ae35);
    &bits ^ (&bits >> 16)
}

fn word(value: u32) -> Expr {
    Expr::literal(value, DataType::Uint32)
}
