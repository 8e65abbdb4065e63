//! What tells the runs apart that need different plans.

use std::sync::Arc;

use opweave_kernels::trace::Input;
use opweave_kernels::{Appending, DataLocation, Keyed, Keying, Result, Tensor, Value, bucket};

/// All that the first plan of a run depends on, apart from its assumptions.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Signature {
    /// One for each input of the program.
    pub inputs: Vec<Given>,
    /// The tensors in those, in order.
    pub tensors: Vec<Input>,
    /// Of each tensor.
    pub locations: Vec<DataLocation>,
    pub outputs: Vec<Wanted>,
    /// Whether the log describes each dispatch.
    pub is_logged: bool,
}

/// What a run is given for one input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Given {
    /// Nothing, so the model's own value holds.
    Default,
    /// An optional without content.
    None,
    Tensor,
    /// So many tensors.
    Sequence(usize),
    /// Keys and values.
    Keyed(Keying),
}

/// An output that a run computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Wanted {
    /// Among the model's outputs.
    pub position: usize,
    pub on_device: bool,
}

/// The sizes that most often lead kernels to the same shaders.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SizeClass {
    bucket: usize,
    /// A tile needs no guard for a size that is its capacity.
    is_top: bool,
    /// Shaders move up to eight elements at once.
    alignment: u32,
}

impl SizeClass {
    pub fn of(size: usize) -> Self {
        let bucket = if size == 0 { 0 } else { bucket(size) };
        Self { bucket, is_top: size == bucket, alignment: size.trailing_zeros().min(3) }
    }
}

impl Signature {
    /// The value of each input of the program that is given one, made of the tensors of `declare`.
    pub(super) fn declare(
        &self,
        declare: impl FnMut(&Input) -> Result<Tensor>,
    ) -> Result<Vec<Option<Value>>> {
        let mut tensors = self.tensors.iter().map(declare).collect::<Result<Vec<_>>>()?.into_iter();
        let value = |given: &Given| match *given {
            Given::Default => None,
            Given::None => Some(Value::None),
            Given::Tensor => Some(tensors.next().into()),
            Given::Sequence(count) => {
                Some(Value::Sequence(Arc::new(tensors.by_ref().take(count).collect())))
            }
            Given::Keyed(keying) => {
                let parts = tensors.next().zip(tensors.next());
                Some(parts.map(|(keys, values)| Keyed::new(keying, keys, values)).into())
            }
        };
        Ok(self.inputs.iter().map(value).collect())
    }

    /// Whether another run could have inputs of other shapes.
    pub(super) fn has_free_sizes(&self) -> bool {
        self.tensors.iter().any(|input| input.free_sizes().next().is_some())
    }

    /// Whether it has a cache to append to.
    pub(super) fn grows(&self) -> bool {
        self.tensors.iter().any(|input| input.appending == Appending::Claimed)
    }

    /// This with every size changed once more as it has since `last`.
    pub(super) fn continued_from(&self, last: &Self) -> Option<Self> {
        let mut next = self.is_near(last).then(|| self.clone())?;
        for (input, last) in next.tensors.iter_mut().zip(&last.tensors) {
            for (size, &last) in input.shape.iter_mut().zip(last.shape.iter()) {
                *size = size.checked_mul(2)?.checked_sub(last)?;
            }
            if let Some(headroom) = &mut input.headroom {
                let last = last.headroom.as_ref()?.length;
                headroom.length = (2 * headroom.length).checked_sub(last)?;
                (headroom.length < headroom.capacity).then_some(())?;
            }
        }
        Some(next)
    }

    /// Those of all its tensors.
    pub(super) fn sizes(&self) -> impl Iterator<Item = usize> {
        self.tensors.iter().flat_map(|input| input.shape.iter().copied())
    }

    /// Whether the two differ at most in sizes that share their buckets.
    pub(super) fn is_near(&self, other: &Self) -> bool {
        // While a cache grows into its headroom, its length and that of its mask seldom matter.
        let room =
            |it: &Self| it.tensors.iter().find_map(|input| Some(input.headroom.as_ref()?.capacity));
        let least = room(self).filter(|_| self.grows() && other.grows()).unwrap_or(0);
        let buckets = |&size: &usize| if size == 0 { 0 } else { bucket(size).max(least) };
        let is_near = |(own, other): (&Input, &Input)| {
            let batch = |input: &Input| input.shape.first().copied().map(bucket);
            own.shape.iter().map(buckets).eq(other.shape.iter().map(buckets))
                && batch(own) == batch(other)
                && (own.dtype, own.appending) == (other.dtype, other.appending)
        };
        self.tensors.iter().zip(&other.tensors).all(is_near)
            && (least == 0 || room(self) == room(other))
            && (&self.inputs, &self.locations) == (&other.inputs, &other.locations)
            && (&self.outputs, self.is_logged) == (&other.outputs, other.is_logged)
    }
}
