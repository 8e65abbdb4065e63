//! The sizes of a tensor's axes.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::{Origin, Result, bail, ensure, error};

/// One item for each axis, held inline at the usual ranks.
pub(crate) type PerAxis<T> = SmallVec<[T; 5]>;

/// No size or stride derived from a shape within this bound overflows, even counted in bits.
const MAX_ELEMENTS: usize = isize::MAX as usize >> if usize::BITS == 64 { 8 } else { 0 };

/// The sizes of a tensor's axes, outermost first. It dereferences to a slice.
#[derive(Default)]
pub struct Shape {
    sizes: PerAxis<usize>,
    /// Of the first sizes; later ones count as fixed. They only guide the choice of tiles, so
    /// shapes that differ in nothing else are equal.
    origins: [Origin; 8],
}

impl Shape {
    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    /// The number of elements: 1 for a scalar.
    pub fn elements(&self) -> usize {
        self.iter().fold(1, |count, &size| count.saturating_mul(size))
    }

    /// Resolves an ONNX axis, which counts from the end when negative.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        resolve_axis(axis, self.rank())
    }

    /// The shape that both `self` and `other` broadcast to, by NumPy's rule.
    pub fn broadcast(&self, other: &[usize]) -> Result<Self> {
        let (longer, shorter) =
            if self.rank() >= other.len() { (&**self, other) } else { (other, &**self) };
        let mut result = Self::from(longer);
        for (size, &theirs) in result.iter_mut().rev().zip(shorter.iter().rev()) {
            if *size == 1 {
                *size = theirs;
            } else if theirs != 1 && theirs != *size {
                bail!("cannot broadcast {self} with {other:?}");
            }
        }
        result.inherit(result.rank() - self.rank(), self);
        result.checked()
    }

    /// Like [`broadcast`](Self::broadcast), and keeps the origins of both.
    pub(crate) fn broadcast_with(&self, other: &Self) -> Result<Self> {
        let mut result = self.broadcast(other)?;
        result.inherit(result.rank() - other.rank(), other);
        Ok(result)
    }

    /// The shape of these axes, in this order.
    pub(crate) fn select(&self, axes: impl Iterator<Item = usize> + Clone) -> Self {
        let mut selected: Self = axes.clone().map(|axis| self[axis]).collect();
        if self.varies() {
            axes.enumerate().for_each(|(to, from)| selected.set_origin(to, self.origin(from)));
        }
        selected
    }

    /// This shape, followed by the axes of `other`.
    pub(crate) fn then(mut self, other: &Self) -> Self {
        let first = self.rank();
        self.sizes.extend_from_slice(other);
        self.inherit(first, other);
        self
    }

    pub(crate) fn push_axis(&mut self, size: usize) {
        self.sizes.push(size);
    }

    /// Adds an axis of size 1.
    pub(crate) fn insert_axis(&mut self, axis: usize) {
        self.sizes.insert(axis, 1);
        if let Some(later @ [_, ..]) = self.origins.get_mut(axis..) {
            later.rotate_right(1);
            later[0] = Origin::FIXED;
        }
    }

    pub(crate) fn remove_axis(&mut self, axis: usize) {
        self.sizes.remove(axis);
        if let Some(later @ [_, ..]) = self.origins.get_mut(axis..) {
            later[0] = Origin::FIXED;
            later.rotate_left(1);
        }
    }

    /// This shape with another size at `axis`.
    pub(crate) fn with(&self, axis: usize, size: usize) -> Self {
        let mut shape = self.clone();
        shape.resize_axis(axis, size);
        shape
    }

    /// A new size does not vary as the old one did.
    pub(crate) fn resize_axis(&mut self, axis: usize, size: usize) {
        if std::mem::replace(&mut self[axis], size) != size {
            self.set_origin(axis, Origin::FIXED);
        }
    }

    /// A new size that differs from the old one by a constant varies if that did.
    pub(crate) fn offset_axis(&mut self, axis: usize, size: usize) {
        if std::mem::replace(&mut self[axis], size) != size && self.origin(axis) != Origin::FIXED {
            self.set_origin(axis, Origin::IRREGULAR);
        }
    }

    /// The sizes of `parts`, one after another, without their origins.
    pub(crate) fn join<const N: usize>(parts: [&[usize]; N]) -> Self {
        parts.into_iter().flatten().copied().collect()
    }

    /// Refuses a shape that no memory could hold. An axis of size 0 does not excuse the others.
    pub(crate) fn checked(self) -> Result<Self> {
        let count = self.iter().fold(1_usize, |count, &size| count.saturating_mul(size.max(1)));
        ensure!(count <= MAX_ELEMENTS, OutOfMemory, "a tensor of shape {self} is too large");
        Ok(self)
    }
}

/// Which sizes may be others in the next run.
impl Shape {
    pub(crate) fn origin(&self, axis: usize) -> Origin {
        self.origins.get(axis).copied().unwrap_or_default()
    }

    pub(super) fn origins(&self) -> &[Origin] {
        &self.origins
    }

    pub(crate) fn varies(&self) -> bool {
        self.origins != [Origin::FIXED; 8]
    }

    /// A size of 1 is a bucket of its own, and gives way to any other in a broadcast.
    pub(crate) fn set_origin(&mut self, axis: usize, origin: Origin) {
        if let Some(own) = self.origins.get_mut(axis) {
            *own = if self.sizes[axis] > 1 { origin } else { Origin::FIXED };
        }
    }

    /// This shape, whose size at `axis` varies in proportion to no input's.
    pub(crate) fn varying_at(mut self, axis: usize) -> Self {
        self.set_origin(axis, Origin::IRREGULAR);
        self
    }

    /// This shape, whose axes are those of `source` wherever they have kept their size.
    pub(crate) fn varying_as(mut self, source: &Self) -> Self {
        self.inherit(0, source);
        self
    }

    /// Takes the origins of `source`, whose axes are those from `first` on.
    pub(crate) fn inherit(&mut self, first: usize, source: &Self) {
        if !source.varies() {
            return;
        }
        for (from, to) in (0..source.rank()).zip(first..self.rank()) {
            if self[to] == source[from] && self.origin(to) == Origin::FIXED {
                self.set_origin(to, source.origin(from));
            }
        }
    }
}

/// The axes of a tensor of `rank`, in their own order.
pub(crate) fn row_major(rank: usize) -> PerAxis<usize> {
    (0..rank).collect()
}

/// Resolves an ONNX axis among `rank` axes.
pub(crate) fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    resolve_index(axis, rank).ok_or_else(|| error!("axis {axis} is out of range for rank {rank}"))
}

/// Marks the axes that a list of ONNX axes names among `rank`.
pub(crate) fn mark_axes(axes: &[i64], rank: usize) -> Result<PerAxis<bool>> {
    let mut marked = PerAxis::from_elem(false, rank);
    for &axis in axes {
        marked[resolve_axis(axis, rank)?] = true;
    }
    Ok(marked)
}

/// Marks the ONNX axis `first` among `rank`, and all after it.
pub(crate) fn axes_from(first: i64, rank: usize) -> Result<PerAxis<bool>> {
    let first = resolve_axis(first, rank)?;
    Ok((0..rank).map(|axis| axis >= first).collect())
}

/// Resolves an index into `size` items, which counts from the end when negative.
pub(crate) fn resolve_index(index: i64, size: usize) -> Option<usize> {
    let index = if index < 0 { index.checked_add(size as i64)? } else { index };
    usize::try_from(index).ok().filter(|&index| index < size)
}

/// The capacity bucket of a size. Structure follows buckets, so that nearby sizes share shaders.
pub fn bucket(size: usize) -> usize {
    size.checked_next_power_of_two().unwrap_or(size)
}

/// The product of the buckets of `sizes`, which stays the same while each stays in its bucket.
pub(crate) fn capacity(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |capacity, &size| capacity.saturating_mul(bucket(size)))
}

/// `SmallVec` clones item by item, and planning does little else.
impl Clone for Shape {
    fn clone(&self) -> Self {
        Self { sizes: PerAxis::from_slice(self), origins: self.origins }
    }
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Shape {}

impl Hash for Shape {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.sizes.hash(state);
    }
}

impl Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.sizes
    }
}

impl DerefMut for Shape {
    fn deref_mut(&mut self) -> &mut [usize] {
        &mut self.sizes
    }
}

impl From<&[usize]> for Shape {
    fn from(sizes: &[usize]) -> Self {
        Self { sizes: PerAxis::from_slice(sizes), origins: Default::default() }
    }
}

impl From<&Shape> for Shape {
    fn from(shape: &Shape) -> Self {
        shape.clone()
    }
}

impl<const N: usize> From<[usize; N]> for Shape {
    fn from(sizes: [usize; N]) -> Self {
        Self::from(&sizes[..])
    }
}

impl FromIterator<usize> for Shape {
    fn from_iter<I: IntoIterator<Item = usize>>(sizes: I) -> Self {
        Self { sizes: sizes.into_iter().collect(), origins: Default::default() }
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", &**self)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
