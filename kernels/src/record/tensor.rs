//! The tensors that kernels work on, and the views that cost nothing.

use std::fmt;
use std::sync::Arc;

use crate::host::{self, Element, HostData, HostWriter, Scalar};
use crate::ir::{Packed, Source};
use crate::types::{DataType, Layout, PerAxis, Result, Shape, bail, ensure, mark_axes};

/// A tensor while a run is planned: its type and shape are known, its values seldom are.
///
/// It is a strided view, so cloning, transposing, slicing and broadcasting move no data.
#[derive(Clone, PartialEq)]
pub struct Tensor {
    pub(crate) dtype: DataType,
    pub(crate) layout: Layout,
    pub(crate) source: Source,
}

impl Tensor {
    /// A tensor with these values, in row-major order.
    pub fn from_slice<T: Element>(shape: impl Into<Shape>, values: &[T]) -> Result<Self> {
        let bytes = bytes::Bytes::copy_from_slice(bytemuck::cast_slice(values));
        Self::on_host(shape.into(), HostData::from_bytes(T::DTYPE, values.len(), bytes)?)
    }

    /// A tensor of `dtype` with these values, in row-major order.
    pub(crate) fn from_scalars(
        shape: impl Into<Shape>,
        dtype: DataType,
        values: impl IntoIterator<Item: Into<Scalar>>,
    ) -> Result<Self> {
        let shape = shape.into();
        let mut writer = HostWriter::new(dtype, shape.elements())?;
        values.into_iter().try_for_each(|value| writer.push(&value.into()))?;
        Self::on_host(shape, writer.finish())
    }

    /// A tensor of `dtype` that has `value` everywhere.
    pub(crate) fn full(shape: &[usize], dtype: DataType, value: impl Into<Scalar>) -> Result<Self> {
        Self::from_scalars([], dtype, [value])?.broadcast_to(shape)
    }

    /// The scalar of `dtype` whose bits are all clear, or the empty string.
    pub(crate) fn zero(dtype: DataType) -> Result<Self> {
        Self::full(&[], dtype, Scalar::from_bits(0, dtype))
    }

    /// A tensor whose `shape` has no elements.
    pub(crate) fn empty(shape: Shape, dtype: DataType) -> Result<Self> {
        Self::on_host(shape, HostWriter::new(dtype, 0)?.finish())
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
        Ok(Self { dtype, layout: Layout::dense(shape.checked()?), source })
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
            shape: order.iter().map(|&axis| self.shape()[axis]).collect(),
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
            shape: Shape::from(shape).checked()?,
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
        layout.shape[axis] = len;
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
            layout.shape.0.insert(axis, 1);
            layout.strides.insert(axis, 0);
        }
        Ok(self.with_layout(layout))
    }

    /// The view with `before` new axes of size 1 in front, and `after` of them behind.
    pub(crate) fn padded_rank(&self, before: usize, after: usize) -> Self {
        let mut layout = self.layout.clone();
        layout.shape.0.insert_many(0, std::iter::repeat_n(1, before));
        layout.strides.insert_many(0, std::iter::repeat_n(0, before));
        layout.shape.0.extend(std::iter::repeat_n(1, after));
        layout.strides.extend(std::iter::repeat_n(0, after));
        self.with_layout(layout)
    }

    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self { dtype: self.dtype, layout, source: self.source.clone() }
    }

    /// Storage that holds this view in row-major order, if it is a view of a weight.
    pub(crate) fn packed_source(&self) -> Option<Source> {
        Packed::source([(&self.source, &self.layout)])
    }

    /// Whether the values are known while planning.
    pub(crate) fn is_known(&self) -> bool {
        matches!(self.source, Source::Host(_) | Source::Index)
    }

    /// The value of every element, if it is known and the view has only one to repeat.
    pub(crate) fn known_scalar(&self) -> Option<Scalar> {
        let Source::Host(data) = &self.source else { return None };
        let mut axes = self.shape().iter().zip(&self.layout.strides);
        let repeats = axes.all(|(&size, &stride)| size == 1 || (size > 1 && stride == 0));
        (repeats && self.dtype.is_computable()).then(|| data.get(self.layout.offset as usize))
    }

    /// The values in row-major order. They must be known: see `Context::read`.
    pub(crate) fn scalars(&self) -> Result<impl ExactSizeIterator<Item = Scalar>> {
        ensure!(self.is_known(), "the values of {self:?} are not known while planning");
        host::spend(self.shape().elements())?;
        let access = self.layout.access();
        Ok((0..self.shape().elements()).map(move |index| match &self.source {
            Source::Host(data) => data.get(access.locate(index) as usize),
            _ => Scalar::Signed(access.locate(index) as i64),
        }))
    }

    /// The known values as storage of their own, which is shared if they already are that.
    pub(crate) fn dense_data(&self) -> Result<Arc<HostData>> {
        if let Source::Host(data) = &self.source
            && self.layout.access().is_identity(data.elements())
        {
            return Ok(data.clone());
        }
        let mut writer = HostWriter::new(self.dtype, self.shape().elements())?;
        self.append_to(&mut writer)?;
        Ok(Arc::new(writer.finish()))
    }

    /// Appends the known values to `writer` in row-major order.
    pub(crate) fn append_to(&self, writer: &mut HostWriter) -> Result<()> {
        match &self.source {
            Source::Host(data) => writer.extend(data, &self.layout.access()),
            Source::Index => self.scalars()?.try_for_each(|value| writer.push(&value)),
            _ => bail!("the values of {self:?} are not known while planning"),
        }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.dtype, self.shape())
    }
}
