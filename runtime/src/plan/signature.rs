//! What tells the runs apart that need different plans.

use opweave_kernels::trace::Input;
use opweave_kernels::{Appending, DataLocation, bucket};

use crate::Value;
use crate::execute::request::{Feed, Request};

/// All that a plan depends on, apart from its assumptions.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Signature {
    inputs: Vec<Item>,
    pub tensors: Vec<Input>,
    outputs: Vec<(usize, bool)>,
    is_logged: bool,
}

#[derive(Clone, PartialEq, Eq)]
enum Item {
    Default,
    None,
    Tensor(DataLocation),
    /// Followed by so many tensors.
    Sequence(usize),
}

impl Signature {
    pub fn of(request: &Request, feed: &Feed, is_logged: bool) -> Self {
        let mut inputs = Vec::with_capacity(request.inputs.len());
        for input in request.inputs {
            inputs.extend(match input {
                None => Some(Item::Default),
                Some(Value::None) => Some(Item::None),
                Some(Value::Sequence(tensors)) => Some(Item::Sequence(tensors.len())),
                Some(Value::Tensor(_)) => None,
            });
            let tensors = input.iter().flat_map(Value::tensors);
            inputs.extend(tensors.map(|x| Item::Tensor(x.location())));
        }
        Self { inputs, tensors: feed.inputs.clone(), outputs: request.outputs.to_vec(), is_logged }
    }

    /// Whether it has a cache to append to.
    pub fn grows(&self) -> bool {
        self.tensors.iter().any(|input| input.appending == Appending::Claimed)
    }

    /// This with every size changed once more as it has since `last`.
    pub fn continued_from(&self, last: &Self) -> Option<Self> {
        let mut next = self.is_near(last).then(|| self.clone())?;
        for (input, last) in next.tensors.iter_mut().zip(&last.tensors) {
            for (size, &last) in input.shape.iter_mut().zip(last.shape.iter()) {
                *size = size.checked_mul(2)?.checked_sub(last)?;
            }
            if let Some(headroom) = &mut input.headroom {
                headroom.length = input.shape[headroom.axis];
                (headroom.length < headroom.capacity).then_some(())?;
            }
        }
        Some(next)
    }

    /// Whether the two differ at most in sizes that share their buckets.
    pub fn is_near(&self, other: &Self) -> bool {
        let buckets = |&size: &usize| if size == 0 { 0 } else { bucket(size) };
        let is_near = |(own, other): (&Input, &Input)| {
            own.shape.iter().map(buckets).eq(other.shape.iter().map(buckets))
                && (own.dtype, own.appending) == (other.dtype, other.appending)
        };
        self.tensors.iter().zip(&other.tensors).all(is_near)
            && (&self.inputs, &self.outputs) == (&other.inputs, &other.outputs)
            && self.is_logged == other.is_logged
    }
}
