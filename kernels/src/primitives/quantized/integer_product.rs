//! Matrix products and convolutions of bytes with zero points, exact in `int32`.

use super::quantization::single;
use crate::ir::{Formula, Template, builtin};
use crate::primitives::{Window, convolve, matmul};
use crate::record::prelude::*;
use crate::types::row_major;
use crate::types::{Capabilities, PerAxis, bucket, capacity};

static INTEGER_GEMM: Template = builtin!("quantized", "integer_gemm");

/// Within this, a thread stays below the 65,535 loop iterations at which Mesa 22 stops.
const MAX_DEPTH: usize = 1 << 19;
/// A sum of this many products of centred bytes is still exact in `float32`.
const MAX_FLOAT_DEPTH: usize = 256;

/// `int8` or `uint8` codes, with a zero point that broadcasts to them.
#[derive(Clone)]
pub(crate) struct Codes {
    values: Tensor,
    zero_point: Tensor,
}

impl Codes {
    /// A zero point of one dimension lies along the axis that has `trailing` more behind it.
    pub fn new(values: Tensor, zero_point: Option<Tensor>, trailing: usize) -> Result<Self> {
        let dtype = values.dtype();
        let is_bytes = matches!(dtype, DataType::Int8 | DataType::Uint8);
        ensure!(is_bytes, Unsupported, "expected int8 or uint8 codes, found {values:?}");
        let zero_point = match zero_point {
            Some(zero_point) => along_axis(&zero_point, trailing)?,
            None => Tensor::full(&[], dtype, 0)?,
        };
        let fits = zero_point.dtype() == dtype && zero_point.broadcast_to(values.shape()).is_ok();
        ensure!(fits, "the zero point {zero_point:?} does not fit the codes {values:?}");
        Ok(Self { values, zero_point })
    }

    pub fn shape(&self) -> &Shape {
        self.values.shape()
    }

    fn centred(&self, cx: &mut Context, dtype: DataType) -> Result<Tensor> {
        cx.map(self.values.expr().cast(dtype) - self.zero_point.expr().cast(dtype))
    }

    /// Changes the view of the codes and of their zero points alike.
    fn view(&self, mut change: impl FnMut(&Tensor) -> Result<Tensor>) -> Result<Self> {
        let zero_point = self.zero_point.broadcast_to(self.shape())?;
        Ok(Self { values: change(&self.values)?, zero_point: change(&zero_point)? })
    }

    /// The zero point of each line along the last axis.
    fn line_zero_points(&self) -> Result<Tensor> {
        let last = self.values.rank() - 1;
        let all = self.zero_point.broadcast_to(self.shape())?;
        let is_even = self.shape()[last] == 1 || all.layout.strides[last] == 0;
        ensure!(is_even, "the zero point varies along the summed axis of {:?}", self.values);
        all.pick(last, 0)
    }

    /// The lines as words. They are filled up with their zero points, which add nothing.
    fn words(&self, cx: &mut Context) -> Result<Tensor> {
        let last = self.values.rank() - 1;
        let length = self.shape()[last];
        if length.is_multiple_of(4) {
            return cx.words(&self.values);
        }
        let coordinates = Expr::coordinates(&self.shape().with(last, length.next_multiple_of(4)));
        let filler = self.line_zero_points()?.padded_rank(0, 1);
        let filled = coordinates[last].lt(length).select(self.values.at(&coordinates), filler);
        let filled = cx.map_in_order(&filled, &row_major(last + 1))?;
        cx.words(&filled)
    }
}

/// A scale or a zero point as it broadcasts: a vector has `trailing` axes behind it.
pub(crate) fn along_axis(parameter: &Tensor, trailing: usize) -> Result<Tensor> {
    match parameter.rank() {
        _ if parameter.shape().elements() == 1 => single(parameter),
        1 => Ok(parameter.padded_rank(0, trailing)),
        _ => Ok(parameter.clone()),
    }
}

/// `a × b` by NumPy's rules, each less its zero point.
pub(crate) fn integer_matmul(cx: &mut Context, a: &Codes, b: &Codes) -> Result<Tensor> {
    let (a_rank, b_rank) = (a.values.rank(), b.values.rank());
    let mismatch = || format!("cannot multiply {:?} by {:?}", a.values, b.values);
    ensure!(a_rank > 0 && b_rank > 0, "{}", mismatch());
    if b_rank == 1 {
        let product = integer_matmul(cx, a, &b.view(|x| Ok(x.padded_rank(0, 1)))?)?;
        return product.pick(product.rank() - 1, 0);
    }
    if a_rank == 1 {
        let product = integer_matmul(cx, &a.view(|x| Ok(x.padded_rank(1, 0)))?, b)?;
        return product.pick(product.rank() - 2, 0);
    }
    let (a_batch, a_matrix) = a.shape().split_at(a_rank - 2);
    let (b_batch, b_matrix) = b.shape().split_at(b_rank - 2);
    ensure!(a_matrix[1] == b_matrix[0], "{}", mismatch());
    if a_matrix[1] > MAX_DEPTH || a.shape().contains(&0) || b.shape().contains(&0) {
        let (a, b) = (a.centred(cx, DataType::Int32)?, b.centred(cx, DataType::Int32)?);
        return matmul(cx, &a, &b);
    }

    let batch =
        Shape::from(a_batch).broadcast(b_batch).map_err(|error| error.within(mismatch()))?;
    // When all share one right operand, the batch is just more rows.
    let shares_b = b_batch.iter().all(|&size| size == 1);
    let mut rows = Shape::join([&batch, &a_matrix[..1]]);
    rows.inherit(rows.rank() + 1 - a_rank, a.shape());
    let columns = Shape::join([if shares_b { b_batch } else { &batch }, &b_matrix[1..]]);
    let a = Lines::of_matrix(cx, a, &rows)?;
    let b = Lines::of_matrix(cx, &b.view(|x| x.move_axis(-1, -2))?, &columns)?;
    let product = multiply(cx, a, b, if shares_b { 0 } else { batch.rank() })?;
    Ok(product.varying_as(&rows))
}

/// Convolves as [`convolve`] does. `x` has one zero point, and `w` at most one for each filter.
pub(crate) fn integer_convolve(
    cx: &mut Context,
    x: &Codes,
    w: &Codes,
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let (batch, filters, channels) = (x.shape()[0], w.shape()[0], w.shape()[1]);
    let fits = groups > 0 && filters % groups == 0;
    let fits = fits && channels.checked_mul(groups) == Some(x.shape()[1]);
    ensure!(fits, "cannot convolve {:?} with {:?} in {groups} groups", x.values, w.values);
    let padding = single(&x.zero_point)?;

    let depth = channels.next_multiple_of(4) * window.kernel.elements();
    let is_empty = [x.shape(), w.shape(), &window.output].iter().any(|shape| shape.contains(&0));
    // Narrow groups would leave most of a tile idle. Groups are summed directly, so floats are exact.
    let is_narrow = groups > 1 && channels * window.kernel.elements() <= MAX_FLOAT_DEPTH;
    if is_narrow || is_empty || depth > MAX_DEPTH {
        let dtype = if is_narrow { DataType::Float32 } else { DataType::Int32 };
        let (x, w) = (x.centred(cx, dtype)?, w.centred(cx, dtype)?);
        let y = convolve(cx, &x, &w, window, groups)?;
        return cx.map(y.expr().cast(DataType::Int32));
    }

    let by_group = Shape::join([&[batch, groups, channels], &window.input]);
    let image = x.view(|x| cx.reshape(x, &by_group)?.move_axis(2, -1))?;
    let by_group = Shape::join([&[groups, filters / groups, channels], &window.kernel]);
    let w = w.view(|w| cx.reshape(w, &by_group)?.move_axis(2, -1))?;
    let a = Lines::of_windows(cx, &image, &padding, window)?;
    let b = Lines::of_filters(cx, &w)?;
    let y = multiply(cx, a, b, 1)?.move_axis(-1, 2)?.move_axis(0, 1)?;
    cx.reshape(&y, Shape::join([&[batch, filters], &window.output]).varying_as(x.shape()))
}

/// The rows or the columns of a product, as the shader reads them.
struct Lines {
    /// Gives `depth` words for each line.
    words: Formula,
    depth: usize,
    /// One for each line.
    zero_points: Tensor,
}

impl Lines {
    /// The lines along the last axis of `codes`, broadcast to `shape`.
    fn of_matrix(cx: &mut Context, codes: &Codes, shape: &[usize]) -> Result<Self> {
        let words = codes.words(cx)?;
        let depth = words.shape()[words.rank() - 1];
        let words = words.broadcast_to(&Shape::join([shape, &[depth]]))?;
        let words = cx.flatten(&words.expr(), &row_major(words.rank()))?;
        Ok(Self { words, depth, zero_points: codes.line_zero_points()?.broadcast_to(shape)? })
    }

    /// The `[group, batch, output...]` windows of an `image` of `[batch, group, input..., channel]`.
    fn of_windows(
        cx: &mut Context,
        image: &Codes,
        padding: &Tensor,
        window: &Window,
    ) -> Result<Self> {
        let words = image.words(cx)?.move_axis(-1, 2)?.move_axis(0, 1)?;
        let filler = padding.expr().cast(DataType::Uint8).cast(DataType::Uint32) * 0x0101_0101;
        let order: PerAxis<usize> =
            [0, 1].into_iter().chain(3..3 + 2 * window.rank()).chain([2]).collect();
        let patches = window.patches(&words, filler);
        patches.check()?;
        Ok(Self {
            words: cx.flatten(&patches, &order)?,
            depth: words.shape()[2] * window.kernel.elements(),
            zero_points: padding
                .broadcast_to(&Shape::join([&words.shape()[..2], &window.output]))?,
        })
    }

    /// The `[group, filter]` lines of weights of `[group, filter, kernel..., channel]`.
    fn of_filters(cx: &mut Context, w: &Codes) -> Result<Self> {
        let mut lines = Self::of_matrix(cx, w, &w.shape()[..w.values.rank() - 1])?;
        while let Some(&taps) = lines.zero_points.shape().get(2) {
            lines.depth *= taps;
            lines.zero_points = lines.zero_points.pick(2, 0)?;
        }
        Ok(lines)
    }

    fn shape(&self) -> Shape {
        Shape::join([self.zero_points.shape(), &[self.depth]])
    }

    /// The bits whose flipping makes a word's codes signed, and the zero points after that.
    fn signed(&self) -> (u32, Expr) {
        let is_unsigned = self.zero_points.dtype() == DataType::Uint8;
        let (flip, shift) = if is_unsigned { (0x8080_8080, 128) } else { (0, 0) };
        (flip, self.zero_points.expr().cast(DataType::Int32) - shift)
    }
}

/// Multiplies each line of `a` with those of `b` that agree with it in `batch_rank` leading axes.
fn multiply(cx: &mut Context, a: Lines, b: Lines, batch_rank: usize) -> Result<Tensor> {
    let (batch, rows) = a.zero_points.shape().split_at(batch_rank);
    let columns: usize = b.zero_points.shape()[batch_rank..].iter().product();
    let shape = Shape::join([batch, rows, &[columns]]).checked()?;
    let (device, sizes) = (&cx.capabilities, [batch, rows, &[columns]].map(capacity));
    let ([threads_x, thread_rows], decision) = device
        .choose_to_fill(("integer_gemm", sizes, bucket(a.depth)), |units| {
            tile(device, units, sizes)
        });
    let (batch, rows) = (batch.iter().product::<usize>(), rows.iter().product::<usize>());
    let row_tiles = rows.div_ceil(16 * thread_rows);
    let column_tiles = columns.div_ceil(4 * threads_x);
    let ((a_flip, a_zero), (b_flip, b_zero)) = (a.signed(), b.signed());
    let (a_shape, b_shape, depth) = (a.shape(), b.shape(), a.depth);
    let [y] = cx
        .dispatch(&INTEGER_GEMM)
        .decided(decision)
        .constant("threads_x", threads_x)
        .constant("thread_rows", thread_rows)
        .uniform("rows", rows)
        .uniform("columns", columns)
        .uniform("depth", depth)
        .divisor("row_tiles", row_tiles)
        .divisor("column_tiles", column_tiles)
        .uniform("a_flip", a_flip)
        .uniform("b_flip", b_flip)
        .formula("a", a.words, &a_shape)
        .quads(depth % 4 == 0)
        .formula("b", b.words, &b_shape)
        .quads(depth % 4 == 0)
        .input("a_zero", a_zero)
        .input("b_zero", b_zero)
        .output("y", shape, DataType::Int32)
        .quads(columns.is_multiple_of(4))
        .products(&[batch, rows, columns, depth])
        .workgroups(batch * row_tiles * column_tiles)
        .run()?;
    Ok(y)
}

/// The threads across a tile and the rows of each, for the largest tile that fills so many `units`.
fn tile(device: &Capabilities, units: usize, [batch, rows, columns]: [usize; 3]) -> [usize; 2] {
    let fills = |thread_rows: usize, waves: usize| {
        let tiles = batch.saturating_mul(rows / (16 * thread_rows)).saturating_mul(columns / 64);
        2 * tiles.min(1 << 20) >= waves * units
    };
    if fills(8, 4) && !device.features.has_few_registers {
        [16, 8]
    } else if fills(4, 1) {
        [16, 4]
    } else {
        [8, 2]
    }
}
