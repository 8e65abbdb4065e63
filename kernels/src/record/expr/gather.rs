//! Expressions that read a tensor at computed coordinates.

use super::Term;
use crate::ir::Source;
use crate::record::{Expr, Tensor};
use crate::types::{DataType, Layout, Origin, PerAxis, Shape, ensure};

impl Expr {
    /// Each element's `int32` position along `axis` of `shape`. Its other axes have size 1.
    pub fn coordinate(shape: &[usize], axis: usize) -> Self {
        Self::attempt(|| {
            ensure!(axis < shape.len(), "axis {axis} is out of range for rank {}", shape.len());
            Ok(Tensor::indices([shape[axis]])?.padded_rank(axis, shape.len() - 1 - axis).into())
        })
    }

    /// The [coordinate](Self::coordinate) along every axis of `shape`.
    pub fn coordinates(shape: &[usize]) -> Vec<Self> {
        (0..shape.len()).map(|axis| Self::coordinate(shape, axis)).collect()
    }

    /// Resolves ONNX indices into an axis of `size`: a negative one counts from the end, and one
    /// that is out of range fails the run.
    pub(crate) fn checked_index(&self, size: usize) -> Self {
        let index = self.checked_within(-(size as i64), size);
        index.lt(0).select(&index + size, &index)
    }

    /// Ids of the rows of a table of `size`. Any other, a negative one too, fails the run.
    pub(crate) fn checked_id(&self, size: usize) -> Self {
        self.checked_within(0, size)
    }

    /// These integers as `int32`. One that is not in `lowest..size` fails the run.
    fn checked_within(&self, lowest: i64, size: usize) -> Self {
        let index =
            if self.dtype() == DataType::Int32 { self.clone() } else { self.cast(DataType::Int64) };
        let failure = format!("an index is out of range for an axis of size {size}");
        index.cast(DataType::Int32).require(index.ge(lowest) & index.lt(size), failure)
    }

    /// The view of `Source::Index` that this is, if it stays within `0..size`.
    fn as_affine_index(&self, size: usize) -> Option<&Layout> {
        let layout = &self.as_tensor().filter(|tensor| tensor.source == Source::Index)?.layout;
        let axes = layout.shape.iter().zip(&layout.strides);
        let reaches = axes.map(|(&size, &stride)| (size as isize - 1) * stride);
        let (low, high) = reaches.fold((layout.offset, layout.offset), |(low, high), reach| {
            (low + reach.min(0), high + reach.max(0))
        });
        (low >= 0 && high < size as isize).then_some(layout)
    }
}

impl Tensor {
    /// The elements at `coordinates`: one integer expression for each axis, broadcast together.
    ///
    /// A coordinate outside its axis is clamped, so no read is ever out of bounds. An empty tensor
    /// reads as zeros.
    pub fn at(&self, coordinates: &[Expr]) -> Expr {
        Expr::attempt(|| {
            let count = coordinates.len();
            ensure!(count == self.rank(), "{count} coordinates cannot index {}", self.shape());
            let mut shape = Shape::default();
            for coordinate in coordinates {
                coordinate.check()?;
                let dtype = coordinate.dtype();
                ensure!(dtype.is_integer(), "a coordinate is {dtype}, not an integer");
                shape = shape.broadcast_with(coordinate.shape())?;
            }
            if self.shape().elements() == 0 {
                return Ok(Tensor::full(&shape, self.dtype(), 0)?.into());
            }

            // Plain coordinates become strides; only the others are computed for each element.
            let strides = PerAxis::from_elem(0, shape.rank());
            let mut base = Layout { shape: shape.clone(), strides, offset: self.layout.offset };
            let mut shift = None;
            let axes = self.shape().iter().zip(&self.layout.strides);
            for (own, (coordinate, (&size, &stride))) in coordinates.iter().zip(axes).enumerate() {
                if let Some(index) = coordinate.as_affine_index(size) {
                    // An axis that is walked from end to end is also one of the result.
                    let walked = index.shape.iter().position(|&length| length == size);
                    let origin = self.shape().origin(own);
                    if let Some(axis) = walked.filter(|_| origin != Origin::FIXED) {
                        base.shape.set_origin(shape.rank() - index.shape.rank() + axis, origin);
                    }
                    base.offset += index.offset * stride;
                    for (axis, total) in base.strides.iter_mut().enumerate() {
                        *total += index.broadcast_stride(axis, shape.rank()) * stride;
                    }
                } else {
                    let wide = coordinate.dtype().bits() >= Some(32);
                    let coordinate =
                        if wide { coordinate.clone() } else { coordinate.cast(DataType::Int32) };
                    let step = coordinate.clamp(0, size - 1).cast(DataType::Int32) * stride as i64;
                    shift = Some(shift.map_or(step.clone(), |shift| shift + step));
                }
            }
            let Some(shift) = shift else { return Ok(self.with_layout(base).into()) };
            let shape = base.shape.clone();
            let term = Term::Gather { tensor: self.clone(), base: Box::new(base), shift };
            Ok(Expr::new(self.dtype(), shape, term))
        })
    }
}
