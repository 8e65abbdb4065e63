//! Small codes as a stream of bits. A group of codes is the digits of one number in that stream.

use crate::primitives::{Reduction, reduce};
use crate::record::prelude::*;
use crate::types::PerAxis;

#[kernel(domain = "ai.onnx", since = 29, types = [u8])]
fn pack(
    cx: &mut Context,
    x: Tensor,
    #[attr(default = -1)] axis: i64,
    #[attr] bits: Option<usize>,
    #[attr] radix: Option<usize>,
    #[attr] group_size: Option<usize>,
    #[attr(default = DataType::Uint8)] output_type: DataType,
) -> Result<Tensor> {
    let format = Format::new(bits, radix, group_size, output_type)?;
    let codes = x.move_axis(axis, -1)?;
    let count = codes.shape()[codes.rank() - 1];
    let (groups, words) = format.sizes(count);

    let digits = Runs::new(&codes, groups, format.group_size)?;
    let digit = digits.read(&digits.position);
    let digit =
        digit.require(digit.lt(format.radix), format!("a code exceeds {}", format.radix - 1));
    let numbers = sum_runs(cx, digit * format.powers()?)?;

    let bits = Runs::new(&numbers, words, format.word_width)?;
    let words = bits.gather_bits(cx, format.group_width)?;
    cx.map(words.expr().cast(output_type))?.move_axis(-1, axis)
}

#[kernel(domain = "ai.onnx", since = 29, types = [u8, u32])]
fn unpack(
    cx: &mut Context,
    x: Tensor,
    count: Host<i64>,
    #[attr(default = -1)] axis: i64,
    #[attr] bits: Option<usize>,
    #[attr] radix: Option<usize>,
    #[attr] group_size: Option<usize>,
) -> Result<Tensor> {
    let format = Format::new(bits, radix, group_size, x.dtype())?;
    ensure!((0..=i32::MAX.into()).contains(&*count), "cannot unpack {} codes", *count);
    let (count, words) = (*count as usize, x.move_axis(axis, -1)?);
    let last = words.rank() - 1;
    let (groups, needed) = format.sizes(count);
    ensure!(words.shape()[last] == needed, "{count} codes take {needed} words, unlike {x:?}");

    let numbers = Runs::new(&words, groups, format.group_width)?;
    let numbers = numbers.gather_bits(cx, format.word_width)?.padded_rank(0, 1).expr();
    let limit = Expr::literal(format.limit, DataType::Uint64);
    let numbers = numbers.require(numbers.lt(limit), "a packed group is out of range");
    let digits = cx.map((numbers / format.powers()? % format.radix).cast(DataType::Uint8))?;
    let codes = cx.reshape(&digits, words.shape().with(last, groups * format.group_size))?;
    codes.narrow(last, 0, count)?.move_axis(-1, axis)
}

struct Format {
    radix: usize,
    group_size: usize,
    /// The number of different groups.
    limit: u64,
    /// The bits of a group, and of an element of the packed tensor.
    group_width: usize,
    word_width: usize,
}

impl Format {
    fn new(
        bits: Option<usize>,
        radix: Option<usize>,
        group_size: Option<usize>,
        word: DataType,
    ) -> Result<Self> {
        let (radix, group_size) = match (bits, radix, group_size) {
            (Some(bits @ 1..=8), None, None) => (1 << bits, 1),
            (None, Some(radix @ 2..=256), Some(group_size @ 1..64)) => (radix, group_size),
            _ => bail!("bits {bits:?}, radix {radix:?} and group_size {group_size:?} do not agree"),
        };
        let Some(limit) = (radix as i64).checked_pow(group_size as u32) else {
            bail!("{group_size} digits of radix {radix} do not fit an int64")
        };
        let word_width = match word {
            DataType::Uint8 => 8,
            DataType::Uint32 => 32,
            _ => bail!("packed words are uint8 or uint32, not {word}"),
        };
        let group_width = (limit - 1).ilog2() as usize + 1;
        Ok(Self { radix, group_size, limit: limit as u64, group_width, word_width })
    }

    /// The groups and the words that `count` codes take.
    fn sizes(&self, count: usize) -> (usize, usize) {
        let groups = count.div_ceil(self.group_size);
        (groups, groups.saturating_mul(self.group_width).div_ceil(self.word_width))
    }

    /// What each digit of a group is worth.
    fn powers(&self) -> Result<Tensor> {
        let powers = (0..self.group_size as u32).map(|digit| (self.radix as u64).pow(digit));
        Tensor::from_slice([self.group_size], &powers.collect::<Vec<_>>())
    }
}

/// A stream that lies along the last axis of `source`, cut into `[..., runs, length]`.
struct Runs<'a> {
    source: &'a Tensor,
    shape: Shape,
    /// Each element's place in the stream.
    position: Expr,
}

impl<'a> Runs<'a> {
    fn new(source: &'a Tensor, runs: usize, length: usize) -> Result<Self> {
        let shape = Shape::join([&source.shape()[..source.rank() - 1], &[runs, length]]);
        Ok(Self { source, shape, position: Tensor::indices([runs, length])?.expr() })
    }

    /// The source's element at `index` as `uint64`, or zero past its end.
    fn read(&self, index: &Expr) -> Expr {
        let last = self.source.rank() - 1;
        let mut coordinates = Expr::coordinates(&self.shape);
        coordinates.splice(last.., [index.clone()]);
        let element = self.source.at(&coordinates).cast(DataType::Uint64);
        index.lt(self.source.shape()[last]).select(element, 0)
    }

    /// Each run as a number, where the stream is the low `width` bits of the source's elements.
    fn gather_bits(&self, cx: &mut Context, width: usize) -> Result<Tensor> {
        let from = (&self.position % width).cast(DataType::Uint64);
        let to = Expr::coordinate(&self.shape, self.source.rank()).cast(DataType::Uint64);
        sum_runs(cx, ((self.read(&(&self.position / width)) >> from) & 1) << to)
    }
}

fn sum_runs(cx: &mut Context, terms: Expr) -> Result<Tensor> {
    terms.check()?;
    let last = terms.shape().rank() - 1;
    let marked: PerAxis<bool> = (0..=last).map(|axis| axis == last).collect();
    reduce(cx, terms, &marked, Reduction::Sum)?.pick(last, 0)
}
