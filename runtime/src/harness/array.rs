//! What the plain function of a harness takes and gives.

use std::ops::Deref;

use opweave_kernels::{DataType, Result};

use crate::tensor::Tensor;

/// A shape, and its elements in row-major order. It dereferences to a slice of those.
///
/// Numbers of every type are `f64` here, and a `bool` is 0 or 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    shape: Vec<usize>,
    numbers: Vec<f64>,
    strings: Vec<String>,
}

impl Array {
    /// An array of these numbers.
    pub fn new(shape: impl AsRef<[usize]>, numbers: impl IntoIterator<Item = f64>) -> Self {
        let (shape, numbers) = (shape.as_ref().to_vec(), numbers.into_iter().collect());
        Self { shape, numbers, strings: Vec::new() }
    }

    /// An array whose element at each list of coordinates is what `element` gives for it.
    pub fn from_fn(shape: impl AsRef<[usize]>, mut element: impl FnMut(&[usize]) -> f64) -> Self {
        let shape = shape.as_ref();
        Self::new(shape, (0..shape.iter().product()).map(|at| element(&coordinates(shape, at))))
    }

    /// An array of these strings.
    pub fn of_strings(
        shape: impl AsRef<[usize]>,
        strings: impl IntoIterator<Item = String>,
    ) -> Self {
        Self { strings: strings.into_iter().collect(), ..Self::new(shape, []) }
    }

    /// The sizes of the axes.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements of an array of strings.
    pub fn strings(&self) -> &[String] {
        &self.strings
    }

    /// The number at these coordinates. They broadcast: an axis of size 1 takes any, and those that
    /// come before the first axis are passed over.
    pub fn at(&self, coordinates: &[usize]) -> f64 {
        self.numbers[self.offset(coordinates)]
    }

    /// The same shape, with `function` of each number.
    #[must_use]
    pub fn map(&self, function: impl Fn(f64) -> f64) -> Self {
        Self::new(&self.shape, self.iter().copied().map(function))
    }

    fn offset(&self, coordinates: &[usize]) -> usize {
        let own = &coordinates[coordinates.len() - self.shape.len()..];
        let step = |offset, (&size, &at)| offset * size + if size == 1 { 0 } else { at };
        self.shape.iter().zip(own).fold(0, step)
    }

    /// An array of `shape`, whose elements are this one's at the coordinates that `source` gives.
    pub(super) fn gather(
        &self,
        shape: &[usize],
        source: impl Fn(Vec<usize>) -> Vec<usize>,
    ) -> Self {
        let offsets =
            (0..shape.iter().product()).map(|at| self.offset(&source(coordinates(shape, at))));
        match self.strings.is_empty() {
            true => Self::new(shape, offsets.map(|at| self.numbers[at])),
            false => Self::of_strings(shape, offsets.map(|at| self.strings[at].clone())),
        }
    }

    pub(super) fn of(tensor: &Tensor) -> Result<Self> {
        let shape = tensor.shape();
        Ok(match tensor.dtype() {
            DataType::String => Self::of_strings(shape, tensor.as_strings()?.iter().cloned()),
            _ => Self::new(shape, tensor.cast(DataType::Float64)?.as_slice()?.iter().copied()),
        })
    }

    /// Floats are rounded to `dtype`, and integers truncated and wrapped.
    pub(super) fn to_tensor(&self, dtype: DataType) -> Result<Tensor> {
        match dtype {
            DataType::String => Tensor::from_strings(&self.shape, self.strings.clone()),
            _ => Tensor::from_slice(&self.shape, &self.numbers)?.cast(dtype),
        }
    }

    /// The element at `offset`, for a message.
    pub(super) fn show(&self, offset: usize) -> String {
        match self.strings.get(offset) {
            Some(text) => format!("{text:?}"),
            None => format!("{:?}", self.numbers[offset] as f32),
        }
    }
}

/// Of the element at `offset`.
pub(super) fn coordinates(shape: &[usize], mut offset: usize) -> Vec<usize> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, size) in coordinates.iter_mut().zip(shape).rev() {
        (*coordinate, offset) = (offset % size, offset / size);
    }
    coordinates
}

impl Deref for Array {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.numbers
    }
}

/// What the plain function of a harness returns: an [`Array`], or one for each output.
pub trait IntoArrays {
    /// The outputs, in order.
    fn into_arrays(self) -> Vec<Array>;
}

impl IntoArrays for Array {
    fn into_arrays(self) -> Vec<Array> {
        vec![self]
    }
}

impl<const N: usize> IntoArrays for [Array; N] {
    fn into_arrays(self) -> Vec<Array> {
        self.into()
    }
}

impl IntoArrays for Vec<Array> {
    fn into_arrays(self) -> Vec<Array> {
        self
    }
}
