//! The end of a plan that another one follows.

use std::sync::Arc;

use opweave_kernels::trace::{self, BufferSpec, Demand, layout_of, source_of};
use opweave_kernels::{BufferId, HostData, Source, Tensor};
use rustc_hash::FxHashMap;

use super::checkpoint::{Checkpoint, State};
use super::resumption::Resumption;
use super::values::computed_bytes;

pub(crate) struct Handover {
    pub(in crate::plan) checkpoint: Arc<Checkpoint>,
    /// The buffers that later plans may read, each with its number there.
    pub live: FxHashMap<BufferId, BufferId>,
    /// To be answered with the segment's one download. Without one, a long loop has paused.
    pub demand: Option<Demand>,
    /// The number of the next plan's first own buffer.
    first_free: usize,
}

impl Handover {
    /// `state` has the numbers of `buffers`, of which those before `first_carried` are inputs.
    pub(in crate::plan) fn new(
        state: State,
        demand: Option<Demand>,
        buffers: &[BufferSpec],
        first_carried: BufferId,
    ) -> Self {
        let (mut live, mut carried, mut host_bytes) = (FxHashMap::default(), Vec::new(), 0);
        let mut carry = |tensor: &Tensor| {
            let bytes = computed_bytes(tensor);
            host_bytes += bytes;
            let source = match source_of(tensor) {
                &Source::Device(old) => Source::Device(*live.entry(old).or_insert_with(|| {
                    if old < first_carried {
                        return old;
                    }
                    carried.push(buffers[old.index()].clone());
                    BufferId::at(first_carried.index() + carried.len() - 1)
                })),
                // What a cache may keep must not borrow an input, whose memory its owner may reuse.
                Source::Host(data) if bytes > 0 && host_bytes <= Resumption::MAX_BYTES => {
                    Source::Host(Arc::new(data.unshared()))
                }
                source => source.clone(),
            };
            trace::view(tensor.dtype(), layout_of(tensor).clone(), source)
        };
        let values = state.values.iter().map(|value| value.carried(&mut carry)).collect();
        let flows = state.flows.iter().map(|flow| flow.carried(&mut carry).into()).collect();
        let (state, first_free) =
            (State { values, flows, ..state }, first_carried.index() + carried.len());
        let checkpoint = Arc::new(Checkpoint { state, carried, host_bytes });
        Self { checkpoint, live, demand, first_free }
    }

    /// Where the next plan starts, if this one started from `last` and its demand got `answer`.
    pub fn resume(&self, last: Option<&Resumption>, answer: Option<Arc<HostData>>) -> Resumption {
        let earlier = last.into_iter().flat_map(|last| last.answers.iter().cloned());
        let answers = earlier.chain(self.demand.map(|demand| demand.buffer).zip(answer));
        let kept = answers.filter_map(|(buffer, data)| Some((self.renumbered(buffer)?, data)));
        Resumption::new(self.checkpoint.clone(), kept.collect())
    }

    /// The kernel that waits will make its own buffers again, in the same order.
    fn renumbered(&self, buffer: BufferId) -> Option<BufferId> {
        let own = || buffer.index().checked_sub(self.demand?.first_own_buffer());
        self.live.get(&buffer).copied().or_else(|| Some(BufferId::at(self.first_free + own()?)))
    }
}
