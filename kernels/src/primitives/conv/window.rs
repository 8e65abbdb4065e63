//! Sliding windows: their geometry, and folds over each channel.

use opweave_macros::Named;

use crate::ir::{Template, builtin};
use crate::primitives::{Reduction, reduce};
use crate::record::Dispatch;
use crate::record::prelude::*;
use crate::types::PerAxis;

static WINDOW: Template = builtin!("conv", "window");

/// A larger window is better shared among threads.
pub(super) const MAX_TAPS: usize = 1024;

/// How a convolution or a pool pads its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Named)]
#[named(case = "SCREAMING_SNAKE_CASE")]
pub(crate) enum AutoPad {
    /// As the attribute `pads` says.
    #[default]
    Notset = 0,
    /// To keep the size, any odd place going at the end.
    SameUpper = 1,
    /// To keep the size, any odd place going at the start.
    SameLower = 2,
    /// Not at all.
    Valid = 3,
}

/// A window as ONNX's attributes give it. An empty list means the default on every axis.
#[derive(Clone, Copy, Default)]
pub(crate) struct WindowAttributes<'a> {
    pub auto_pad: AutoPad,
    pub strides: &'a [i64],
    pub dilations: &'a [i64],
    pub pads: &'a [i64],
    pub ceil_mode: bool,
}

/// A window that slides over the spatial axes of `[batch, channels, ...]`.
#[derive(Default)]
pub(crate) struct Window {
    pub input: Shape,
    pub kernel: Shape,
    pub strides: Shape,
    pub dilations: Shape,
    pub pads_before: Shape,
    pub pads_after: Shape,
    pub output: Shape,
}

impl Window {
    pub fn new(x: &Shape, kernel: &[usize], attributes: WindowAttributes) -> Result<Self> {
        Self::fit(x, kernel, attributes, false)
    }

    /// As in ONNX Runtime, a pool's only window may overhang the padding by less than a stride.
    pub fn of_pool(x: &Shape, kernel: &[usize], attributes: WindowAttributes) -> Result<Self> {
        Self::fit(x, kernel, attributes, true)
    }

    fn fit(
        x: &Shape,
        kernel: &[usize],
        attributes: WindowAttributes,
        is_pool: bool,
    ) -> Result<Self> {
        let rank = kernel.len();
        ensure!(rank > 0 && x.rank() == rank + 2, "a window of {kernel:?} does not fit shape {x}");
        ensure!(!kernel.contains(&0), "the window {kernel:?} is empty");
        let pads = per_axis("pads", attributes.pads, 2 * rank, 0)?;
        let mut window = Self {
            input: x[2..].into(),
            kernel: kernel.into(),
            strides: per_axis("strides", attributes.strides, rank, 1)?,
            dilations: per_axis("dilations", attributes.dilations, rank, 1)?,
            ..Self::default()
        };
        for axis in 0..rank {
            window.fit_axis(axis, [pads[axis], pads[rank + axis]], attributes, is_pool)?;
        }
        Ok(window)
    }

    fn fit_axis(
        &mut self,
        axis: usize,
        pads: [usize; 2],
        attributes: WindowAttributes,
        is_pool: bool,
    ) -> Result<()> {
        let (size, stride) = (self.input[axis], self.strides[axis]);
        let span = (self.kernel[axis] - 1).saturating_mul(self.dilations[axis]).saturating_add(1);
        let covered = size.div_ceil(stride).saturating_sub(1) * stride;
        let to_keep_size = covered.saturating_add(span).saturating_sub(size);
        let [before, after] = match attributes.auto_pad {
            AutoPad::Notset => pads,
            AutoPad::Valid => [0, 0],
            AutoPad::SameUpper => [to_keep_size / 2, to_keep_size.div_ceil(2)],
            AutoPad::SameLower => [to_keep_size.div_ceil(2), to_keep_size / 2],
        };
        let padded = size.saturating_add(before).saturating_add(after);
        ensure!(i32::try_from(padded).is_ok(), "a padded size of {padded} is too large");
        let overhangs = attributes.ceil_mode || (is_pool && size > 0 && span > padded);
        let reach = if overhangs { padded + stride - 1 } else { padded };
        ensure!(span <= reach || size == 0, "a window of {span} exceeds the padded size {padded}");
        let mut count = reach.checked_sub(span).map_or(0, |room| room / stride + 1);
        // A last window that would start in the padding is dropped.
        if attributes.ceil_mode && count > 0 && (count - 1) * stride >= size + before {
            count -= 1;
        }
        self.pads_before.push_axis(before);
        self.pads_after.push_axis(after);
        self.output.push_axis(count);
        Ok(())
    }

    pub fn rank(&self) -> usize {
        self.kernel.rank()
    }

    /// Along each spatial axis, the input's coordinate for `[output..., kernel...]`.
    pub fn places(&self) -> Vec<Expr> {
        let domain = Shape::join([&self.output, &self.kernel]);
        let place = |axis| {
            Expr::coordinate(&domain, axis) * self.strides[axis]
                + Expr::coordinate(&domain, self.rank() + axis) * self.dilations[axis]
                - self.pads_before[axis]
        };
        (0..self.rank()).map(place).collect()
    }

    /// Every window of `x`, with `padding` outside it: `[leading..., output..., kernel...]`.
    pub fn patches(&self, x: &Tensor, padding: impl Into<Expr>) -> Expr {
        let leading = &x.shape()[..x.rank() - self.rank()];
        let domain = Shape::join([leading, &self.output, &self.kernel]);
        let mut coordinates = Expr::coordinates(&domain)[..leading.len()].to_vec();
        let mut inside = Expr::from(true);
        for (place, &size) in self.places().into_iter().zip(self.input.iter()) {
            inside = place.ge(0) & place.lt(size) & inside;
            coordinates.push(place);
        }
        inside.select(x.at(&coordinates), padding)
    }

    /// How many taps of each window lie in the input, or with `padded` also in its padding.
    pub fn tap_counts(&self, padded: bool) -> Expr {
        let count = |axis: usize| {
            let (before, size) = (self.pads_before[axis], self.input[axis]);
            let (low, high) = match padded {
                true => (0, before + size + self.pads_after[axis]),
                false => (before, before + size),
            };
            let start = Expr::coordinate(&self.output, axis) * self.strides[axis];
            let dilation = self.dilations[axis];
            let taps_below = |bound: usize| {
                let distance = (Expr::from(bound) - &start).max(0);
                ((distance + (dilation - 1)) / dilation).min(self.kernel[axis])
            };
            taps_below(high) - taps_below(low)
        };
        (1..self.rank()).map(count).fold(count(0), |product, count| product * count)
    }

    /// Reduces the trailing kernel axes of `patches` away.
    pub fn reduce_taps(
        &self,
        cx: &mut Context,
        patches: Expr,
        reduction: Reduction,
    ) -> Result<Tensor> {
        patches.check()?;
        let kept = patches.shape().rank() - self.rank();
        let shape = Shape::from(&patches.shape()[..kept]);
        let marked: PerAxis<bool> = (0..kept + self.rank()).map(|axis| axis >= kept).collect();
        let reduced = reduce(cx, patches, &marked, reduction)?;
        cx.reshape(&reduced, shape)
    }

    /// Passes the geometry to `gemm.wgsl.tera` or `window.wgsl.tera`.
    pub(super) fn describe<'cx>(&self, dispatch: Dispatch<'cx>) -> Dispatch<'cx> {
        dispatch
            .constant("spatial", self.rank())
            .list("size", &self.input)
            .shape("kernel", &self.kernel)
            .list("stride", &self.strides)
            .list("dilation", &self.dilations)
            .list("pad", &self.pads_before)
    }

    /// Whether it has just this `kernel`, and skips no pixel by a stride or a dilation.
    pub(super) fn is_dense(&self, kernel: &[usize]) -> bool {
        self.kernel[..] == *kernel && self.strides.elements() == 1 && self.dilations.elements() == 1
    }

    /// The `[batch, output...]` places of the windows on `x`, of `[batch, channels, input...]`.
    ///
    /// A size of an image that a stride has shrunk counts as fixed. Images seldom change their size, and tiles
    /// for the buckets of two or three axes would be chosen for several times the real work.
    pub(super) fn positions(&self, x: &Tensor) -> Shape {
        let mut positions = x.shape().select((0..x.rank()).filter(|&axis| axis != 1));
        for (axis, (&size, &stride)) in (1..).zip(self.output.iter().zip(self.strides.iter())) {
            if stride == 1 || self.rank() == 1 {
                positions.offset_axis(axis, size);
            } else {
                positions.resize_axis(axis, size);
            }
        }
        positions
    }

    /// Folds each channel's windows into `dtype`. `fold` declares `initial`, and `join` or `w`.
    pub(super) fn fold(
        &self,
        cx: &mut Context,
        x: &Tensor,
        dtype: DataType,
        fold: impl for<'cx> FnOnce(Dispatch<'cx>, bool) -> Dispatch<'cx>,
    ) -> Result<Tensor> {
        let channels = x.shape()[1];
        let shape = self.positions(x).then(&[channels].into()).checked()?;
        let quads = channels.is_multiple_of(4) && dtype.bits() <= Some(32);
        let x = cx.contiguous(&x.move_axis(1, -1)?)?;
        let [y] = fold(self.describe(cx.dispatch(&WINDOW)), quads)
            .shape("output", &shape)
            .input("x", x)
            .quads(quads)
            .output("y", &shape, dtype)
            .quads(quads)
            .threads(shape.elements() / if quads { 4 } else { 1 })
            .run()?;
        y.move_axis(-1, 1)
    }
}

/// Reduces each window of `x`, leaving the padding out. Narrow floats give `float32`.
pub(crate) fn pool(
    cx: &mut Context,
    x: &Tensor,
    window: &Window,
    reduction: Reduction,
) -> Result<Tensor> {
    let dtype = x.dtype().widened();
    let identity = Expr::literal(reduction.identity(x.dtype()), x.dtype());
    if !dtype.fits_gpu_buffer() || window.kernel.elements() > MAX_TAPS || x.shape().elements() == 0
    {
        return window.reduce_taps(cx, window.patches(x, identity), reduction);
    }
    window.fold(cx, x, dtype, |dispatch, _| {
        dispatch
            .function("initial", [], |[]| identity)
            .function("join", [dtype; 2], |[a, b]| a.binary(reduction.op(), b))
    })
}

/// Checks an attribute that has `count` values of at least `least`, which is also their default.
pub(crate) fn per_axis(name: &str, values: &[i64], count: usize, least: usize) -> Result<Shape> {
    if values.is_empty() {
        return Ok(std::iter::repeat_n(least, count).collect());
    }
    ensure!(values.len() == count, "{name} {values:?} should have {count} values");
    let in_range = values.iter().all(|value| (least as i64..=i32::MAX.into()).contains(value));
    ensure!(in_range, "{name} {values:?} should lie between {least} and {}", i32::MAX);
    Ok(values.iter().map(|&value| value as usize).collect())
}
