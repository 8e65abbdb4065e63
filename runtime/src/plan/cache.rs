//! Remembers the plans of recent runs.

use std::hash::BuildHasher;
use std::sync::Arc;

use opweave_kernels::{BufferId, DataLocation, DataType, HostData, Shape, bucket};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::run::Request;
use super::segment::Segment;
use super::tracer::Finished;
use crate::gpu::Growth;
use crate::{Dim, Value};

/// A run that needs no readback, ready to be replayed.
pub(super) struct Plan {
    pub segment: Segment,
    pub outputs: Vec<Finished>,
    /// The buffer of each input tensor, in order.
    pub inputs: Vec<BufferId>,
    /// The inputs whose values kernels looked at. The plan holds only for those values.
    pub assumptions: Vec<(BufferId, Arc<HostData>)>,
}

/// All that a plan depends on, apart from its assumptions.
#[derive(PartialEq, Eq)]
pub(super) struct Signature {
    inputs: Vec<Item>,
    outputs: Vec<(usize, bool)>,
    is_logged: bool,
}

#[derive(PartialEq, Eq)]
enum Item {
    Default,
    None,
    Tensor(DataType, Shape, DataLocation),
    /// Followed by so many tensors.
    Sequence(usize),
}

impl Signature {
    pub fn of(request: &Request, is_logged: bool) -> Self {
        let mut inputs = Vec::with_capacity(request.inputs.len());
        for input in request.inputs {
            inputs.extend(match input {
                None => Some(Item::Default),
                Some(Value::None) => Some(Item::None),
                Some(Value::Sequence(tensors)) => Some(Item::Sequence(tensors.len())),
                Some(Value::Tensor(_)) => None,
            });
            let tensors = input.iter().flat_map(Value::tensors);
            inputs.extend(tensors.map(|x| Item::Tensor(x.dtype(), x.shape().into(), x.location())));
        }
        Self { inputs, outputs: request.outputs.to_vec(), is_logged }
    }
}

#[derive(Default)]
pub(super) struct PlanCache {
    /// The most recently used is last.
    plans: Vec<(Signature, Arc<Plan>)>,
    /// Hashes of the capacity buckets that the workspace has been sized for.
    buckets: FxHashSet<u64>,
}

impl PlanCache {
    const MAX_PLANS: usize = 64;
    const MAX_BUCKETS: usize = 1 << 12;
    /// A plan that assumes more than this is not worth comparing and keeping.
    const MAX_ASSUMED_BYTES: usize = 4 << 10;

    pub fn find(&mut self, signature: &Signature, request: &Request) -> Option<Arc<Plan>> {
        let holds = |plan: &Plan| {
            plan.assumptions.is_empty() || {
                let inputs: FxHashMap<_, _> = request.host_inputs(&plan.inputs).collect();
                let is_same = |id, assumed: &HostData| {
                    inputs.get(id).is_some_and(|now| now.bytes() == assumed.bytes())
                };
                plan.assumptions.iter().all(|(id, assumed)| is_same(id, assumed))
            }
        };
        let position =
            self.plans.iter().rposition(|(known, plan)| known == signature && holds(plan))?;
        self.plans[position..].rotate_left(1);
        self.plans.last().map(|(_, plan)| plan.clone())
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

    /// The spare room to allocate: enough for the whole bucket, in the first run that falls into it.
    pub fn growth(&mut self, request: &Request) -> Growth {
        let (mut buckets, mut growth) = (Vec::new(), 1.0_f64);
        for (input, declared) in request.inputs.iter().zip(request.declared) {
            let Some(Value::Tensor(tensor)) = input else { continue };
            let is_free = |&(axis, _): &(usize, _)| {
                !matches!(declared.shape().and_then(|shape| shape.get(axis)), Some(Dim::Fixed(_)))
            };
            let free =
                tensor.shape().iter().enumerate().filter(is_free).map(|(_, &size)| size.max(1));
            buckets.extend(free.clone().map(bucket));
            growth = growth.max(free.map(|size| bucket(size) as f64 / size as f64).product());
        }
        if self.buckets.len() == Self::MAX_BUCKETS {
            self.buckets.clear();
        }
        let is_new = self.buckets.insert(FxBuildHasher.hash_one(buckets));
        if is_new { Growth(growth) } else { Growth::NONE }
    }
}
