//! The tensors that kernels work on, and the views that cost nothing.

use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::host::{Allowance, Element, HostData, HostWriter, Scalar};
use crate::ir::{Packed, Source};
use crate::types::{DataType, Layout, Origin, PerAxis, Result, Shape, ensure, mark_axes};

/// A tensor while a run is planned: its type and shape are known, its values seldom are.
///
/// It is a strided view, so cloning, transposing, slicing and broadcasting move no data.
///
/// One that a kernel is given or computes belongs to that call. To use it in a later call is an error.
#[derive(Clone, PartialEq)]
pub struct Tensor {
    pub(crate) dtype: DataType,
    pub(crate) layout: Layout,
    pub(crate) source: Source,
    /// Set while an author's kernel holds a view of a buffer.
    pub(super) loan: Option<Loan>,
}

/// Identifies one call of an author's kernel within the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Loan(NonZeroU64);

impl Loan {
    pub fn next() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(COUNT.fetch_add(1, Ordering::Relaxed)))
    }
}

impl Tensor {
    pub(crate) fn new(dtype: DataType, layout: Layout, source: Source) -> Self {
        Self { dtype, layout, source, loan: None }
    }

    /// A tensor with these values, in row-major order.
    pub fn from_slice<T: Element>(shape: impl Into<Shape>, values: &[T]) -> Result<Self> {
        let bytes = bytes::Bytes::copy_from_slice(bytemuck::cast_slice(values));
        Self::on_host(shape.into(), HostData::from_bytes(T::DTYPE, values.len(), bytes)?)
    }

    /// A tensor of `dtype` that has `value` everywhere.
    pub(crate) fn full(shape: &[usize], dtype: DataType, value: impl Into<Scalar>) -> Result<Self> {
        let mut allowance = Allowance::unlimited();
        let mut writer = HostWriter::new(dtype, 1, &mut allowance)?;
        writer.push(&value.into())?;
        Self::on_host(Shape::default(), writer.finish())?.broadcast_to(shape)
    }

    /// The scalar of `dtype` whose bits are all clear, or the empty string.
    pub(crate) fn zero(dtype: DataType) -> Result<Self> {
        Self::full(&[], dtype, Scalar::from_bits(0, dtype))
    }

    /// A tensor whose `shape` has no elements.
    pub(crate) fn empty(shape: Shape, dtype: DataType) -> Result<Self> {
        Self::on_host(shape, HostWriter::new(dtype, 0, &mut Allowance::unlimited())?.finish())
    }

    /// The `int32` tensor that counts its own elements in row-major order, and needs no storage.
    pub(crate) fn indices(shape: impl Into<Shape>) -> Result<Self> {
        let shape = shape.into();
        let fits = i32::try_from(shape.elements()).is_ok();
        ensure!(fits, OutOfMemory, "a tensor of shape {shape} is too large to index");
        Self::dense(shape, DataType::Int32, Source::Index)
    }

    pub(crate) fn on_host(shape: Shape, data: impl Into<Arc<HostData>>) -> Result<Self> {
        let data = data.into();
        let (needed, given) = (shape.elements(), data.elements());
        ensure!(needed == given, "size mismatch: shape {shape} has {needed} elements, not {given}");
        Self::dense(shape, data.dtype(), Source::Host(data))
    }

    pub(crate) fn dense(shape: Shape, dtype: DataType, source: Source) -> Result<Self> {
        Ok(Self::new(dtype, Layout::dense(shape.checked()?), source))
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DataType {
        self.dtype
    }

    /// The sizes of the axes.
    pub fn shape(&self) -> &Shape {
        &self.layout.shape
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().rank()
    }

    /// The view whose axis `i` is this tensor's axis `order[i]`.
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        let is_permutation =
            order.len() == self.rank() && (0..self.rank()).all(|axis| order.contains(&axis));
        ensure!(is_permutation, "{order:?} is no permutation of the axes of {}", self.shape());
        Ok(self.with_layout(Layout {
            shape: self.shape().select(order.iter().copied()),
            strides: order.iter().map(|&axis| self.layout.strides[axis]).collect(),
            offset: self.layout.offset,
        }))
    }

    /// The view with the axis `from` moved to the place `to`. Negative axes count from the end.
    pub fn move_axis(&self, from: i64, to: i64) -> Result<Self> {
        let mut order: PerAxis<usize> = (0..self.rank()).collect();
        let moved = order.remove(self.shape().axis(from)?);
        order.insert(self.shape().axis(to)?, moved);
        self.permute(&order)
    }

    /// The view that repeats this tensor to fill `shape`, by NumPy's rule.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        let mut pairs = self.shape().iter().rev().zip(shape.iter().rev());
        let fits = self.rank() <= shape.len() && pairs.all(|(&own, &size)| own == 1 || own == size);
        ensure!(fits, "cannot broadcast {} to {shape:?}", self.shape());
        let stride = |axis| self.layout.broadcast_stride(axis, shape.len());
        Ok(self.with_layout(Layout {
            shape: self.shape().broadcast(shape)?,
            strides: (0..shape.len()).map(stride).collect(),
            offset: self.layout.offset,
        }))
    }

    /// The view of `len` items from `start` along `axis`.
    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Result<Self> {
        self.stepped(axis, start, len, 1)
    }

    /// The view of `len` items along `axis`, from `start` and `step` apart.
    pub(crate) fn stepped(&self, axis: usize, start: usize, len: usize, step: i64) -> Result<Self> {
        let size = self.shape()[self.shape().axis(axis as i64)?];
        let last = start as i128 + (len as i128 - 1) * i128::from(step);
        let inside = len == 0 || (start < size && (0..size as i128).contains(&last));
        ensure!(inside, "{len} items from {start} exceed axis {axis} of {}", self.shape());
        let mut layout = self.layout.clone();
        layout.shape.resize_axis(axis, len);
        if len > 0 {
            layout.offset += start as isize * layout.strides[axis];
        }
        if len > 1 {
            layout.strides[axis] *= step as isize;
        }
        Ok(self.with_layout(layout))
    }

    /// The view with the items along `axis` in reverse order.
    pub(crate) fn flipped(&self, axis: usize) -> Result<Self> {
        let len = self.shape()[self.shape().axis(axis as i64)?];
        self.stepped(axis, len.saturating_sub(1), len, -1)
    }

    /// The view of the item at `index` along `axis`, without that axis.
    pub(crate) fn pick(&self, axis: usize, index: usize) -> Result<Self> {
        let inside = self.shape().get(axis).is_some_and(|&size| index < size);
        ensure!(inside, "{} has no item {index} along axis {axis}", self.shape());
        Ok(self.with_layout(self.layout.item(axis, index)))
    }

    /// The view that has new axes of size 1 at `axes`, which are places in the result.
    pub fn unsqueeze(&self, axes: &[i64]) -> Result<Self> {
        let new = mark_axes(axes, self.rank() + axes.len())?;
        ensure!(new.iter().filter(|&&new| new).count() == axes.len(), "axes {axes:?} repeat");
        let mut layout = self.layout.clone();
        for axis in (0..new.len()).filter(|&axis| new[axis]) {
            layout.insert_axis(axis);
        }
        Ok(self.with_layout(layout))
    }

    /// The view with `before` new axes of size 1 in front, and `after` of them behind.
    pub(crate) fn padded_rank(&self, before: usize, after: usize) -> Self {
        let mut layout = self.layout.clone();
        (0..before).for_each(|_| layout.insert_axis(0));
        (0..after).for_each(|_| layout.insert_axis(layout.shape.rank()));
        self.with_layout(layout)
    }

    /// This tensor, whose axes are those of `source` wherever they have kept their size.
    pub(crate) fn varying_as(mut self, source: &Shape) -> Self {
        self.layout.shape.inherit(0, source);
        self
    }

    /// This tensor, whose length along `axis` grows with that of `source`, and so varies if that does.
    pub(crate) fn growing_with(mut self, source: &Shape, axis: usize) -> Self {
        if source.origin(axis) != Origin::FIXED && self.shape().origin(axis) == Origin::FIXED {
            self.layout.shape.set_origin(axis, Origin::IRREGULAR);
        }
        self
    }

    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self { dtype: self.dtype, layout, source: self.source.clone(), loan: self.loan }
    }

    /// Storage that holds this view in row-major order, if it is a view of a weight.
    pub(crate) fn packed_source(&self) -> Option<Source> {
        Packed::source([(&self.source, &self.layout)])
    }

    /// Whether the values are known while planning.
    pub(crate) fn is_known(&self) -> bool {
        matches!(self.source, Source::Host(_) | Source::Index)
    }

    /// The values in row-major order, if they are known. Kernels use [`Context::scalars`](super::Context::scalars).
    pub(crate) fn unmetered_scalars(&self) -> Result<impl ExactSizeIterator<Item = Scalar>> {
        ensure!(self.is_known(), "the values of {self:?} are not known while planning");
        let access = self.layout.access();
        Ok((0..self.shape().elements()).map(move |index| match &self.source {
            Source::Host(data) => data.get(access.locate(index) as usize),
            _ => Scalar::Signed(access.locate(index) as i64),
        }))
    }

    /// The storage on the host, if this view is all of it in order.
    pub(crate) fn whole_data(&self) -> Option<&Arc<HostData>> {
        let Source::Host(data) = &self.source else { return None };
        self.layout.access().is_identity(data.elements()).then_some(data)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.dtype, self.shape())
    }
}
