//! Pooling over regions of interest.
//!
//! Each works over `[regions, channels, rows, columns, samples down, samples across]`. Where the
//! size of a region sets its number of samples, the largest number is read back first.

use opweave_macros::Named;

use crate::ops::nn::pool::kernel_sizes;
use crate::primitives::{Reduction, Tap, combine, interpolate, reduce};
use crate::record::prelude::*;

/// How RoiAlign joins the samples of a bin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "lowercase")]
pub(crate) enum RoiPooling {
    /// Their average.
    Avg = 0,
    /// The largest of their weighted pixels.
    Max = 1,
}

/// Where RoiAlign takes the corners of a region to lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "snake_case")]
pub(crate) enum RoiCoordinates {
    /// Whole numbers are the edges of pixels.
    HalfPixel = 0,
    /// Whole numbers are the centres of pixels, and a region spans at least one.
    OutputHalfPixel = 1,
}

#[kernel(domain = "ai.onnx", op = "RoiAlign", since = 10, types = [floats])]
fn roi_align_10(
    cx: &mut Context,
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    #[attr(default = RoiPooling::Avg)] mode: RoiPooling,
    #[attr(name = "output_height", default = 1)] rows: usize,
    #[attr(name = "output_width", default = 1)] columns: usize,
    #[attr(name = "sampling_ratio", default = 0)] ratio: i64,
    #[attr(name = "spatial_scale", default = 1.0)] scale: f32,
) -> Result<Tensor> {
    let coordinates = RoiCoordinates::OutputHalfPixel;
    roi_align(cx, x, rois, batch_indices, coordinates, mode, rows, columns, ratio, scale)
}

#[kernel(domain = "ai.onnx", since = 16, types = [floats])]
fn roi_align(
    cx: &mut Context,
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    #[attr(default = RoiCoordinates::HalfPixel)] coordinate_transformation_mode: RoiCoordinates,
    #[attr(default = RoiPooling::Avg)] mode: RoiPooling,
    #[attr(default = 1)] output_height: usize,
    #[attr(default = 1)] output_width: usize,
    #[attr(default = 0)] sampling_ratio: i64,
    #[attr(default = 1.0)] spatial_scale: f32,
) -> Result<Tensor> {
    let regions = Regions::new(&x, &rois, 4, [output_height, output_width])?;
    let fits = batch_indices.shape()[..] == rois.shape()[..1];
    ensure!(fits, "the batch indices {batch_indices:?} do not fit the regions {rois:?}");
    let dtype = x.dtype().widened();
    let mut axes =
        Vec::from(regions.planes(&batch_indices.padded_rank(0, 5).expr()).map(Tap::exactly));
    let mut samples = Expr::literal(1, dtype);
    for axis in 0..2 {
        let corner = |column| regions.column(column).map(|at| at.cast(dtype) * spatial_scale);
        let (start, end) = (corner(1 - axis)?, corner(3 - axis)?);
        let (start, length) = match coordinate_transformation_mode {
            RoiCoordinates::HalfPixel => (&start - 0.5, (end - 0.5) - (&start - 0.5)),
            RoiCoordinates::OutputHalfPixel => (start.clone(), (end - start).max(1)),
        };
        let bin = length / regions.shape[2 + axis];
        let (count, most) = match usize::try_from(sampling_ratio) {
            Ok(ratio @ 1..) => (Expr::literal(ratio, dtype), ratio),
            _ => (bin.ceil(), most_samples(cx, bin.ceil())?),
        };
        let [index, step] = regions.steps(axis, most).map(|at| at.cast(dtype));
        // Repeating the last sample leaves a maximum as it is.
        let step = if mode == RoiPooling::Max { step.min(&count - 1) } else { step };
        let place = start + index * &bin + (&step + 0.5) * bin / &count;
        let size = x.shape()[2 + axis];
        let is_present = step.ge(0) & step.lt(&count) & place.ge(-1) & place.le(size);
        let taps = Tap::linear(&place.clamp(0, size.saturating_sub(1))).into_iter();
        axes.push(taps.map(|tap| Tap { is_present: Some(is_present.clone()), ..tap }).collect());
        samples = samples * count;
    }
    let (terms, reduction) = match mode {
        RoiPooling::Avg => (interpolate(&x, &axes, dtype) / samples.max(1), Reduction::Sum),
        RoiPooling::Max => (combine(&x, &axes, dtype, |a, b| a.max(b)), Reduction::Max),
    };
    regions.join(cx, terms, reduction)
}

#[kernel(domain = "ai.onnx", since = 1, types = [floats])]
fn max_roi_pool(
    cx: &mut Context,
    x: Tensor,
    rois: Tensor,
    #[attr] pooled_shape: &[i64],
    #[attr(default = 1.0)] spatial_scale: f32,
) -> Result<Tensor> {
    let [rows, columns] = kernel_sizes(pooled_shape)?[..] else {
        bail!("pooled_shape {pooled_shape:?} should have 2 values")
    };
    let regions = Regions::new(&x, &rois, 5, [rows, columns])?;
    let mut coordinates = Vec::from(regions.planes(&regions.column(0)?));
    let mut is_filled = Expr::from(true);
    for axis in 0..2 {
        let corner = |column| regions.column(column).map(|at| round_away(at * spatial_scale));
        let (first, last) = (corner(2 - axis)?, corner(4 - axis)?);
        let (bins, size) = (regions.shape[2 + axis], x.shape()[2 + axis]);
        let bin = (last - &first + 1).max(1) / bins;
        let most = most_samples(cx, (bin.ceil() + 1).min(size))?;
        let [index, step] = regions.steps(axis, most).map(|at| at.cast(bin.dtype()));
        let start = ((&index * &bin).floor() + &first).clamp(0, size);
        let end = (((index + 1) * bin).ceil() + first).clamp(0, size);
        is_filled = start.lt(&end) & is_filled;
        coordinates.push((start + step).min(end - 1).cast(DataType::Int32));
    }
    regions.join(cx, is_filled.select(x.at(&coordinates), 0), Reduction::Max)
}

/// Rounds to the nearest integer, ties away from zero.
fn round_away(x: Expr) -> Expr {
    let magnitude = (x.abs() + 0.5).floor();
    x.lt(0).select(-&magnitude, magnitude)
}

/// The largest of `counts`, which only the GPU knows, and at least 1.
fn most_samples(cx: &mut Context, counts: Expr) -> Result<usize> {
    let most = reduce(cx, counts.is_nan().select(0, &counts), &[true; 6], Reduction::Max)?;
    let most: f64 = cx.value(&most)?;
    ensure!(most <= f64::from(i32::MAX), "a region needs {most} samples along one side of a bin");
    Ok(most.max(1.0) as usize)
}

/// The regions of an image, and the bins that each is cut into.
struct Regions<'a> {
    x: &'a Tensor,
    rois: &'a Tensor,
    /// That of the result.
    shape: Shape,
}

impl<'a> Regions<'a> {
    fn new(x: &'a Tensor, rois: &'a Tensor, columns: usize, bins: [usize; 2]) -> Result<Self> {
        ensure!(x.rank() == 4, "{x:?} is no batch of images");
        let fits = rois.rank() == 2 && rois.shape()[1] == columns;
        ensure!(fits, "the regions {rois:?} should have {columns} values each");
        let shape = Shape::join([&[rois.shape()[0], x.shape()[1]], &bins]).checked()?;
        Ok(Self { x, rois, shape })
    }

    /// One of the values that give each region.
    fn column(&self, column: usize) -> Result<Expr> {
        Ok(self.rois.pick(1, column)?.padded_rank(0, 5).expr().widened())
    }

    /// The coordinates of the image, which `batch` gives, and of the channel.
    fn planes(&self, batch: &Expr) -> [Expr; 2] {
        let images = self.x.shape()[0];
        let batch = batch.cast(DataType::Int64);
        let failure = format!("a region's batch index is out of range for {images} images");
        let batch = batch.require(batch.ge(0) & batch.lt(images), failure);
        [batch.cast(DataType::Int32), Expr::coordinate(&Shape::join([&self.shape, &[1, 1]]), 1)]
    }

    /// Along the spatial `axis`, the index of the bin and that among its `samples`.
    fn steps(&self, axis: usize, samples: usize) -> [Expr; 2] {
        let domain = Shape::join([&self.shape, &[samples, samples]]);
        [2 + axis, 4 + axis].map(|axis| Expr::coordinate(&domain, axis))
    }

    fn join(&self, cx: &mut Context, samples: Expr, reduction: Reduction) -> Result<Tensor> {
        let joined = reduce(cx, samples, &[false, false, false, false, true, true], reduction)?;
        let joined = cx.reshape(&joined, &self.shape)?;
        cx.map(joined.expr().cast(self.x.dtype()))
    }
}
