//! The sizes of a tensor's axes.

use std::fmt;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::{Result, bail, ensure, error};

/// One item for each axis, held inline at the usual ranks.
pub(crate) type PerAxis<T> = SmallVec<[T; 5]>;

/// No size or stride derived from a shape within this bound overflows, even counted in bits.
const MAX_ELEMENTS: usize = isize::MAX as usize >> if usize::BITS == 64 { 8 } else { 0 };

/// The sizes of a tensor's axes, outermost first. It dereferences to a slice.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Shape(pub(crate) PerAxis<usize>);

impl Shape {
    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.0.len()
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
        result.checked()
    }

    /// This shape with another size at `axis`.
    pub(crate) fn with(&self, axis: usize, size: usize) -> Self {
        let mut shape = self.clone();
        shape[axis] = size;
        shape
    }

    /// The sizes of `parts`, one after another.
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
        Self::from(&**self)
    }
}

impl Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl DerefMut for Shape {
    fn deref_mut(&mut self) -> &mut [usize] {
        &mut self.0
    }
}

impl From<&[usize]> for Shape {
    fn from(sizes: &[usize]) -> Self {
        Self(PerAxis::from_slice(sizes))
    }
}

impl From<&Shape> for Shape {
    fn from(shape: &Shape) -> Self {
        Self::from(&**shape)
    }
}

impl<const N: usize> From<[usize; N]> for Shape {
    fn from(sizes: [usize; N]) -> Self {
        Self::from(&sizes[..])
    }
}

impl FromIterator<usize> for Shape {
    fn from_iter<I: IntoIterator<Item = usize>>(sizes: I) -> Self {
        Self(sizes.into_iter().collect())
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
