//! The start of a plan that follows another one.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use opweave_kernels::{BufferId, HostData, Scalar, Value};
use rustc_hash::FxHasher;

use super::checkpoint::Checkpoint;
use super::values::has_same_data;

/// A checkpoint, and the values of those of its buffers that have been read back.
#[derive(Clone)]
pub(crate) struct Resumption {
    pub(in crate::plan) checkpoint: Arc<Checkpoint>,
    pub(in crate::plan) answers: Vec<(BufferId, Arc<HostData>)>,
    /// Equal for those that are equal. `None` if it is too large to be kept.
    digest: Option<u64>,
}

impl Resumption {
    /// More data is not worth comparing and keeping.
    pub(super) const MAX_BYTES: usize = 16 << 10;

    pub(super) fn new(
        checkpoint: Arc<Checkpoint>,
        answers: Vec<(BufferId, Arc<HostData>)>,
    ) -> Self {
        let mut resumption = Self { checkpoint, answers, digest: None };
        resumption.digest = (resumption.host_bytes() <= Self::MAX_BYTES).then(|| {
            let mut hasher = FxHasher::default();
            let Checkpoint { state, carried, .. } = &*resumption.checkpoint;
            (&state.place.frames, &state.rounds, carried).hash(&mut hasher);
            resumption.answers.iter().for_each(|(_, data)| data.bytes().hash(&mut hasher));
            hasher.finish()
        });
        resumption
    }

    /// Whether a plan may be kept under it.
    pub(in crate::plan) fn is_key(&self) -> bool {
        self.digest.is_some()
    }

    pub(in crate::plan) fn host_bytes(&self) -> usize {
        let answers = self.answers.iter().map(|(_, data)| data.bytes().len());
        self.checkpoint.host_bytes + answers.sum::<usize>()
    }

    /// Whether a plan that starts from `other` may be revised to start from this.
    pub(in crate::plan) fn is_near(&self, other: &Self) -> bool {
        let buffer = |(buffer, _): &(BufferId, _)| *buffer;
        self.answers.iter().map(buffer).eq(other.answers.iter().map(buffer))
            && self.checkpoint.is_near(&other.checkpoint)
    }

    /// Whether one that is [near](Self::is_near) has read the same values.
    pub(in crate::plan) fn has_answers_of(&self, near: &Self) -> bool {
        self.answers.iter().zip(&near.answers).all(|((_, a), (_, b))| has_same_data(a, b))
    }

    /// Those of its tensors, and those that may come of its answers.
    pub(in crate::plan) fn sizes(&self) -> impl Iterator<Item = usize> {
        let tensors = self.checkpoint.state.values.iter().flat_map(Value::tensors);
        let sizes = tensors.flat_map(|tensor| tensor.shape().iter().copied());
        sizes.chain(self.answers.iter().map(|(_, data)| last_count(data)))
    }
}

/// A length from data most often is a single integer, or ends a running sum. A condition gives 0 or 1.
fn last_count(data: &HostData) -> usize {
    match data.last() {
        Some(Scalar::Float(_)) | None => 0,
        Some(last) => usize::try_from(last.to_i64()).unwrap_or(0),
    }
}

impl PartialEq for Resumption {
    fn eq(&self, other: &Self) -> bool {
        let buffer = |(buffer, _): &(BufferId, _)| *buffer;
        self.digest == other.digest
            && self.answers.iter().map(buffer).eq(other.answers.iter().map(buffer))
            && self.has_answers_of(other)
            && self.checkpoint == other.checkpoint
    }
}
