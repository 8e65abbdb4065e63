//! Reads a tensor between its elements.

use opweave_macros::Named;

use crate::host::Scalar;
use crate::record::prelude::*;
use crate::types::Layout;

/// Coordinates beyond this lie outside any tensor, and are cut off to fit an `int32`.
const FAR: f64 = (1 << 30) as f64;

/// How values between the elements of a tensor are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "lowercase")]
pub(crate) enum Interpolation {
    /// The nearest element.
    Nearest = 0,
    /// From two elements along each axis.
    Linear = 1,
    /// From four elements along each axis.
    Cubic = 2,
}

impl Interpolation {
    /// Parses a mode, also under the names that older opsets have for two dimensions.
    pub fn from_any_name(name: &str) -> Result<Self> {
        let mode = name.strip_prefix("bi").unwrap_or(name).parse();
        mode.map_err(|unknown| error!(InvalidModel, "{unknown}"))
    }
}

/// One of the elements along an axis that a sample is made of.
pub(crate) struct Tap {
    /// An `int32`. Beyond the axis, its nearest end is read.
    pub index: Expr,
    /// `None` stands for 1.
    pub weight: Option<Expr>,
    /// Where this is false, the element counts as zero.
    pub is_present: Option<Expr>,
}

impl Tap {
    pub fn weighted(index: Expr, weight: Expr) -> Self {
        Self { index, weight: Some(weight), is_present: None }
    }

    /// The taps of an axis that is read at a whole `index`.
    pub fn exactly(index: Expr) -> Vec<Self> {
        vec![Self { index, weight: None, is_present: None }]
    }

    /// The element that is nearest to `place`; of two, the even one.
    pub fn nearest(place: &Expr) -> Vec<Self> {
        Self::exactly(place.clamp(-FAR, FAR).round().cast(DataType::Int32))
    }

    /// The two elements around `place`.
    pub fn linear(place: &Expr) -> Vec<Self> {
        let (below, fraction) = split(place);
        vec![Self::weighted(below.clone(), 1.0 - &fraction), Self::weighted(below + 1, fraction)]
    }

    /// The four elements around `place`, by Keys' cubic convolution with a coefficient of -0.75.
    pub fn cubic(place: &Expr) -> Vec<Self> {
        let (below, fraction) = split(place);
        let rest = 1.0 - &fraction;
        let inner = |distance: &Expr| (distance * 1.25 - 2.25) * distance.square() + 1;
        let outer = |beyond: &Expr, short: &Expr| beyond * short.square() * -0.75;
        let weights =
            [outer(&fraction, &rest), inner(&fraction), inner(&rest), outer(&rest, &fraction)];
        (-1..).zip(weights).map(|(step, weight)| Self::weighted(&below + step, weight)).collect()
    }

    /// Reads zero beyond an axis of `size`, where the nearest element is read otherwise.
    pub fn zero_outside(self, size: usize) -> Self {
        Self { is_present: Some(self.index.ge(0) & self.index.lt(size)), ..self }
    }
}

/// The whole and the fractional part.
fn split(place: &Expr) -> (Expr, Expr) {
    let place = place.clamp(-FAR, FAR);
    let below = place.floor();
    (below.cast(DataType::Int32), place - below)
}

/// The weighted sum of `x` over every combination of a tap from each axis, computed in `dtype`.
pub(crate) fn interpolate(x: &Tensor, axes: &[Vec<Tap>], dtype: DataType) -> Expr {
    combine(x, axes, dtype, |a, b| a + b)
}

/// Like [`interpolate`], but `join` takes the place of the sum.
pub(crate) fn combine(
    x: &Tensor,
    axes: &[Vec<Tap>],
    dtype: DataType,
    join: fn(Expr, Expr) -> Expr,
) -> Expr {
    // A tap's distance in storage is worked out once, not for each combination that it is part of.
    let (storage, origin) = storage_of(x);
    let distances = |((taps, &size), &stride): ((&Vec<Tap>, &usize), &isize)| {
        let distance = |tap: &Tap| tap.index.clamp(0, size.saturating_sub(1)) * stride as i64;
        taps.iter().map(distance).collect()
    };
    let distances =
        axes.iter().zip(x.shape().iter()).zip(&x.layout.strides).map(distances).collect();
    Sampler { storage, axes, distances, dtype, join }.sample(0, origin.into())
}

/// The stretch of storage that `x` is a view of, and the place of its first element in that.
fn storage_of(x: &Tensor) -> (Tensor, usize) {
    let axes = x.shape().iter().zip(&x.layout.strides);
    let reaches = axes.map(|(&size, &stride)| size.saturating_sub(1) as isize * stride);
    let behind: isize = reaches.clone().map(|reach| reach.min(0)).sum();
    let span = reaches.map(isize::unsigned_abs).sum::<usize>() + 1;
    let shape = Shape::from([if x.shape().elements() == 0 { 0 } else { span }]);
    let layout = Layout { offset: x.layout.offset + behind, ..Layout::dense(shape) };
    (x.with_layout(layout), behind.unsigned_abs())
}

struct Sampler<'a> {
    storage: Tensor,
    axes: &'a [Vec<Tap>],
    /// For each tap, how far it moves in the storage.
    distances: Vec<Vec<Expr>>,
    dtype: DataType,
    join: fn(Expr, Expr) -> Expr,
}

impl Sampler<'_> {
    /// Joins the taps of `axis` and all later axes, where those of the earlier ones lead to `place`.
    fn sample(&self, axis: usize, place: Expr) -> Expr {
        let Some(taps) = self.axes.get(axis) else {
            return self.storage.at(&[place]).cast(self.dtype);
        };
        let term = |(tap, distance): (&Tap, &Expr)| {
            let mut term = self.sample(axis + 1, distance + &place);
            if let Some(weight) = &tap.weight {
                term = term * weight.cast(self.dtype);
            }
            tap.is_present.as_ref().map_or(term.clone(), |is_present| is_present.select(term, 0))
        };
        let terms = taps.iter().zip(&self.distances[axis]).map(term);
        terms.reduce(self.join).unwrap_or_else(|| Expr::literal(0, self.dtype))
    }
}

/// The float type in which values of `dtype` are blended without loss.
pub(crate) fn blending_type(dtype: DataType) -> Result<DataType> {
    ensure!(dtype.is_float() || dtype.is_integer(), Unsupported, "cannot interpolate {dtype}");
    Ok(match dtype.bits() {
        _ if dtype.is_float() => dtype.widened(),
        Some(..=16) => DataType::Float32,
        _ => DataType::Float64,
    })
}

/// Converts blended values back to `dtype`. Integers round and saturate.
pub(crate) fn restore(blended: Expr, dtype: DataType) -> Expr {
    if !dtype.is_integer() || blended.dtype() == dtype {
        return blended.cast(dtype);
    }
    let (lowest, highest) = (Scalar::lowest(dtype), Scalar::highest(dtype));
    blended.round().clamp(lowest.to_f64(), highest.to_f64()).cast(dtype)
}
