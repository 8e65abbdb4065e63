//! Remembers the plans of recent runs.

use std::hash::BuildHasher;
use std::sync::Arc;

use opweave_kernels::{BufferId, DataType, HostData, bucket};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::finished::Finished;
use super::precedent::Precedent;
use super::segment::Segment;
use super::signature::Signature;
use crate::Value;
use crate::execute::request::{Request, free_axes};
use crate::execute::workspace::Growth;

/// A run that needs no readback, ready to be replayed.
pub(crate) struct Plan {
    pub segment: Segment,
    pub outputs: Vec<Finished>,
    /// The buffer of each input tensor, in order.
    pub inputs: Vec<BufferId>,
    /// The inputs whose values kernels looked at. The plan holds only for those values.
    pub assumptions: Vec<(BufferId, Arc<HostData>)>,
}

impl Plan {
    fn holds_for(&self, request: &Request) -> bool {
        self.assumptions.is_empty() || {
            let inputs: FxHashMap<_, _> = request.host_inputs(&self.inputs).collect();
            let is_same = |id, assumed: &HostData| {
                inputs.get(id).is_some_and(|now| now.bytes() == assumed.bytes())
            };
            self.assumptions.iter().all(|(id, assumed)| is_same(id, assumed))
        }
    }
}

/// In both of its lists, the most recently used is last.
#[derive(Default)]
pub(crate) struct PlanCache {
    plans: Vec<(Signature, Arc<Plan>)>,
    precedents: Vec<(Signature, Precedent)>,
    /// Of the last run, if it had a cache to append to.
    growing: Option<Signature>,
    /// What the next run is expected to have.
    foreseen: Option<Signature>,
    /// Hashes of the capacity buckets that the workspace has been sized for.
    buckets: FxHashSet<u64>,
}

impl PlanCache {
    const MAX_PLANS: usize = 64;
    const MAX_PRECEDENTS: usize = 16;
    /// A bucket often has two or three structures, since sizes that are multiples of four differ.
    const MAX_ATTEMPTS: usize = 3;
    const MAX_BUCKETS: usize = 1 << 12;
    /// A plan that assumes more than this is not worth comparing and keeping.
    const MAX_ASSUMED_BYTES: usize = 4 << 10;

    pub fn find(&mut self, signature: &Signature, request: &Request) -> Option<Arc<Plan>> {
        let position = (self.plans.iter())
            .rposition(|(known, plan)| known == signature && plan.holds_for(request))?;
        self.plans[position..].rotate_left(1);
        self.plans.last().map(|(_, plan)| plan.clone())
    }

    /// A plan derived from one for nearby shapes.
    pub fn revise(&mut self, signature: &Signature, request: &Request) -> Option<Plan> {
        let recent = self.precedents.iter_mut().enumerate().rev();
        let (position, plan) = recent
            .filter(|(_, (known, it))| known.is_near(signature) && it.plan.holds_for(request))
            .take(Self::MAX_ATTEMPTS)
            .find_map(|(position, (_, it))| {
                Some((position, it.revise(request, &signature.tensors)?))
            })?;
        self.precedents[position..].rotate_left(1);
        Some(plan)
    }

    /// A cache that has grown since the last run will most likely grow by as much again.
    pub fn foresee(&mut self, signature: &Signature) {
        let last =
            std::mem::replace(&mut self.growing, signature.grows().then(|| signature.clone()));
        self.foreseen = last.and_then(|last| signature.continued_from(&last));
    }

    /// Makes the plan of the run that has been foreseen.
    pub fn anticipate(&mut self, request: &Request) {
        let Some(signature) = self.foreseen.take() else { return };
        let _span = tracing::info_span!("plan").entered();
        if self.find(&signature, request).is_none()
            && let Some(plan) = self.revise(&signature, request)
        {
            self.insert(signature, Arc::new(plan));
        }
    }

    /// Whether a plan may be kept although it depends on the value of this input.
    pub fn may_assume(data: &HostData) -> bool {
        data.dtype() != DataType::String && data.bytes().len() <= Self::MAX_ASSUMED_BYTES
    }

    pub fn insert(&mut self, signature: Signature, plan: Arc<Plan>) {
        if self.plans.len() == Self::MAX_PLANS {
            self.plans.remove(0);
        }
        self.plans.push((signature, plan));
    }

    pub fn insert_precedent(&mut self, signature: Signature, precedent: Precedent) {
        if self.precedents.len() == Self::MAX_PRECEDENTS {
            self.precedents.remove(0);
        }
        self.precedents.push((signature, precedent));
    }

    /// The spare room to allocate: enough for the whole bucket, in the first run that falls into it.
    pub fn growth(&mut self, request: &Request) -> Growth {
        let (mut buckets, mut growth) = (Vec::new(), 1.0_f64);
        for (input, declared) in request.inputs.iter().zip(request.declared) {
            let Some(Value::Tensor(tensor)) = input else { continue };
            let free = || free_axes(tensor, declared).map(|axis| tensor.shape()[axis].max(1));
            buckets.extend(free().map(bucket));
            growth = growth.max(free().map(|size| bucket(size) as f64 / size as f64).product());
        }
        if self.buckets.len() == Self::MAX_BUCKETS {
            self.buckets.clear();
        }
        let is_new = self.buckets.insert(FxBuildHasher.hash_one(buckets));
        if is_new { Growth(growth) } else { Growth::NONE }
    }
}
