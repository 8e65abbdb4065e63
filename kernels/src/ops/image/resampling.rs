//! The geometry of Resize: which elements along an axis make each new one, and with what weights.
//!
//! It is worked out on the host, since a GPU's division could tip a place over to the next pixel.

use opweave_macros::Named;

use crate::primitives::Interpolation;
use crate::record::prelude::*;

/// Up to this size, `f32` holds the centre of every pixel.
const MAX_F32_SIZE: usize = 1 << 23;
/// And up to this one, its rounding tips no place over that a whole scale leads to.
const MAX_PERIODIC_F32_SIZE: usize = 1 << 21;
/// A shorter table is not worth a dispatch.
const LEAST_PERIODIC_SIZE: usize = 1 << 12;
/// As in ONNX Runtime, a place this near to the middle between two pixels is a tie.
const TIE: f64 = 1e-6;

/// How Resize maps a place in its output to one in its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "snake_case")]
pub(crate) enum CoordinateMode {
    /// The outer edges of the first pixels meet.
    HalfPixel = 0,
    /// The centres of the images meet.
    HalfPixelSymmetric = 1,
    /// Like `half_pixel`, but an output of one pixel reads the first.
    PytorchHalfPixel = 2,
    /// The centres of the first and of the last pixels meet.
    AlignCorners = 3,
    /// The centres of the first pixels meet.
    Asymmetric = 4,
    /// Like `half_pixel`, half a pixel further on.
    TfHalfPixelForNn = 5,
    /// Like `align_corners`, within a region of interest.
    TfCropAndResize = 6,
}

/// Which pixel Resize takes as the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
#[named(case = "snake_case")]
pub(crate) enum NearestMode {
    /// The nearer one; of two, the lower.
    RoundPreferFloor = 0,
    /// The nearer one; of two, the higher.
    RoundPreferCeil = 1,
    /// The lower one.
    Floor = 2,
    /// The higher one.
    Ceil = 3,
}

/// An axis that is resized.
pub(crate) struct Axis {
    pub axis: usize,
    pub input: usize,
    pub output: usize,
    /// Not always the ratio of the sizes, which are rounded.
    pub scale: f64,
    /// The region of interest, as fractions of the input.
    pub crop: [f64; 2],
}

impl Axis {
    pub fn new(x: &Tensor, axis: usize, output: usize, scale: f64) -> Self {
        Self { axis, input: x.shape()[axis], output, scale, crop: [0.0, 1.0] }
    }

    pub fn is_unchanged(&self) -> bool {
        self.scale == 1.0 && self.input == self.output && self.crop == [0.0, 1.0]
    }

    /// The place in the input that the output's element at `index` shows.
    fn source(&self, index: usize, mode: CoordinateMode, in_f32: bool) -> f64 {
        use CoordinateMode::*;
        let (index, input, output) = (index as f64, self.input as f64, self.output as f64);
        let round = |value: f64| if in_f32 { f64::from(value as f32) } else { value };
        let scale = round(self.scale);
        let centre = round((index + 0.5) / scale);
        let [start, end] = self.crop;
        match mode {
            PytorchHalfPixel | AlignCorners if self.output == 1 => 0.0,
            HalfPixel | PytorchHalfPixel => centre - 0.5,
            HalfPixelSymmetric => {
                let offset = input / 2.0 * (1.0 - round(output / round(scale * input)));
                round(offset + centre - 0.5)
            }
            AlignCorners => index * (input - 1.0) / (output - 1.0),
            Asymmetric => round(index / scale),
            TfHalfPixelForNn => centre,
            TfCropAndResize if self.output == 1 => (start + end) * (input - 1.0) / 2.0,
            TfCropAndResize => {
                index * (end - start) * (input - 1.0) / (output - 1.0) + start * (input - 1.0)
            }
        }
    }
}

/// For each place along `axis` of the output, the run of elements that it is made of.
pub(crate) struct Table {
    pub axis: usize,
    /// Where each run starts. It may overhang the input, whose edge then repeats.
    pub first: Tensor,
    /// Of shape `[places, taps]`; `None` for one element as it is.
    pub weights: Option<Tensor>,
    /// The places that a region of interest puts outside the input, if there are any.
    pub is_outside: Option<Tensor>,
}

impl Table {
    pub fn taps(&self) -> usize {
        self.weights.as_ref().map_or(1, |weights| weights.shape()[1])
    }
}

/// The attributes of Resize that apply to every axis.
pub(crate) struct Resampler {
    pub mode: Interpolation,
    pub coordinates: CoordinateMode,
    /// Before opset 11 there is no choice: growing rounds down, and shrinking rounds up.
    pub nearest: Option<NearestMode>,
    pub cubic_coefficient: f64,
    pub antialias: bool,
    pub exclude_outside: bool,
}

impl Resampler {
    /// The table of `axis`, with weights of `dtype`.
    pub fn table(&self, cx: &mut Context, axis: &Axis, dtype: DataType) -> Result<Table> {
        let Some(period) = self.period(axis).filter(|_| dtype.fits_gpu_buffer()) else {
            return self.table_of_first(cx, axis, axis.output, dtype);
        };
        let Table { first, weights, .. } = self.table_of_first(cx, axis, period, dtype)?;
        let rounds = Tensor::indices([axis.input, 1])?;
        let first = cx.map_in_order(&(rounds.expr() + first), &[0, 1])?;
        let repeat = |weights: Tensor| {
            let taps = weights.shape()[1];
            cx.reshape(&weights.broadcast_to(&[axis.input, period, taps])?, [axis.output, taps])
        };
        let weights = weights.map(repeat).transpose()?;
        let first = cx.reshape(&first, [axis.output])?;
        Ok(Table { axis: axis.axis, first, weights, is_outside: None })
    }

    /// After how many places a long table repeats itself, one element further on. The GPU then
    /// spells it out, since the host would take longer for a signal than all else that is planned.
    fn period(&self, axis: &Axis) -> Option<usize> {
        use CoordinateMode::{Asymmetric, HalfPixel, PytorchHalfPixel, TfHalfPixelForNn};
        let period = axis.output / axis.input;
        let repeats = axis.scale == period as f64
            && axis.input * period == axis.output
            && matches!(
                self.coordinates,
                Asymmetric | HalfPixel | PytorchHalfPixel | TfHalfPixelForNn
            )
            && !self.exclude_outside
            && (self.mode != Interpolation::Nearest || axis.output <= MAX_PERIODIC_F32_SIZE);
        (repeats && axis.output >= LEAST_PERIODIC_SIZE).then_some(period)
    }

    /// The table of so many `places` from the start of `axis`.
    fn table_of_first(
        &self,
        cx: &mut Context,
        axis: &Axis,
        places: usize,
        dtype: DataType,
    ) -> Result<Table> {
        cx.allowance.spend(places)?;
        // Exporters count on `f32`: the scale 1/3 is a little more, yet picks every third pixel.
        let in_f32 =
            self.mode == Interpolation::Nearest && axis.input.max(axis.output) <= MAX_F32_SIZE;
        let sources = (0..places).map(|index| axis.source(index, self.coordinates, in_f32));
        let last = (axis.input - 1) as f64;
        let outside = sources.clone().map(|source| !(0.0..=last).contains(&source));
        let crops = self.coordinates == CoordinateMode::TfCropAndResize;
        let is_outside = (crops && outside.clone().any(|is_outside| is_outside))
            .then(|| cx.host_tensor([places], DataType::Bool, outside))
            .transpose()?;
        let sources = sources.map(|source| if crops { source.clamp(0.0, last) } else { source });

        let (first, weights) = if self.mode == Interpolation::Nearest {
            let picks = sources.map(|source| self.pick(source, axis));
            (cx.host_tensor([places], DataType::Int32, picks)?, None)
        } else {
            // Against aliasing, the filter widens as much as the image shrinks.
            let sharpness = if self.antialias { axis.scale.min(1.0) } else { 1.0 };
            let support = if self.mode == Interpolation::Linear { 1.0 } else { 2.0 };
            let radius = (support / sharpness).ceil();
            let taps = (2.0 * radius) as usize;
            let start = move |source: f64| source.floor() + 1.0 - radius;
            let weights = sources.clone().flat_map(|source| {
                let weight = move |tap: usize| {
                    let place = start(source) + tap as f64;
                    let is_excluded = self.exclude_outside && !(0.0..=last).contains(&place);
                    if is_excluded { 0.0 } else { self.filter((place - source).abs() * sharpness) }
                };
                let total: f64 = (0..taps).map(weight).sum();
                (0..taps).map(move |tap| if total == 0.0 { 0.0 } else { weight(tap) / total })
            });
            let weights = cx.host_tensor([places, taps], dtype, weights)?;
            (cx.host_tensor([places], DataType::Int32, sources.map(start))?, Some(weights))
        };
        Ok(Table { axis: axis.axis, first, weights, is_outside })
    }

    fn pick(&self, source: f64, axis: &Axis) -> f64 {
        let implied = if axis.scale < 1.0 { NearestMode::Ceil } else { NearestMode::Floor };
        let fraction = source - source.floor();
        let goes_up = match self.nearest.unwrap_or(implied) {
            NearestMode::RoundPreferFloor => fraction > 0.5 + TIE,
            NearestMode::RoundPreferCeil => fraction >= 0.5 - TIE,
            NearestMode::Floor => false,
            NearestMode::Ceil => fraction > 0.0,
        };
        source.floor() + f64::from(goes_up)
    }

    /// The weight of an element at `distance`: a triangle, or Keys' cubic.
    fn filter(&self, distance: f64) -> f64 {
        let a = self.cubic_coefficient;
        match (self.mode, distance) {
            (Interpolation::Cubic, ..=1.0) => {
                ((a + 2.0) * distance - (a + 3.0)) * distance.powi(2) + 1.0
            }
            (Interpolation::Cubic, ..2.0) => a * (distance - 1.0) * (distance - 2.0).powi(2),
            _ => (1.0 - distance).max(0.0),
        }
    }
}
