//! The inputs of a run, as planning sees them.

use std::sync::Arc;

use opweave_kernels::trace::Input;
use opweave_kernels::{Appending, BufferId, DataType, HostData, Keying, Result};
use rustc_hash::FxHashMap;

use super::growing::{Claim, Growth};
use super::request::Request;
use super::workspace::{Buckets, Held};
use crate::graph::{Dim, ValueInfo};
use crate::plan::{Given, Interrupt, Query, Signature};
use crate::tensor::{Storage, Tensor, Value};

pub(super) struct Feed {
    pub signature: Signature,
    pub host_inputs: FxHashMap<BufferId, Arc<HostData>>,
    pub device_inputs: Held,
    pub buckets: Buckets,
    /// They last until the run's outputs have been made.
    _claims: Vec<Claim>,
}

impl Feed {
    /// `run` counts the session's earlier runs.
    pub fn new(request: &Request, run: u64, growth: Growth) -> Result<Self> {
        let keeps_any = request.outputs.iter().any(|wanted| wanted.on_device);
        let growth = if keeps_any { growth } else { Growth::None };
        let mut uses = FxHashMap::<u64, usize>::default();
        for (tensor, _) in request.tensors().filter(|_| growth == Growth::Assumed) {
            if let Storage::Device { buffer, .. } = &tensor.storage {
                *uses.entry(buffer.id()).or_default() += 1;
            }
        }

        let mut host_inputs = FxHashMap::from_iter([(BufferId::ENTROPY, entropy(run)?)]);
        let (mut tensors, mut claims) = (Vec::with_capacity(request.inputs.len()), Vec::new());
        let mut device_inputs = Held::default();
        for (position, (tensor, declared)) in request.tensors().enumerate() {
            request.planner.program.limits.check_tensor(tensor.dtype(), tensor.shape())?;
            let mut input = Input::dense(tensor.shape().into(), tensor.dtype());
            input.free_axes = free_axes(tensor, declared).collect();
            match &tensor.storage {
                Storage::Host(data) => {
                    host_inputs.insert(BufferId::input(position), data.clone());
                    // A cache that starts here gets its headroom at once.
                    if data.elements() == 0 && growth == Growth::Assumed {
                        input.appending = Appending::Moves(input.free_axes);
                    }
                }
                Storage::Device { device, buffer, dtype, headroom } => {
                    // Under a second name, the buffer could be read by the dispatch that appends.
                    let is_sole = uses.get(&buffer.id()) == Some(&1);
                    let own = headroom.as_ref();
                    let claim = own.filter(|_| is_sole).and_then(|own| Claim::new(buffer, own));
                    // Without the claim, another run may have filled the gaps.
                    let buffer = match own.filter(|own| own.has_gaps() && claim.is_none()) {
                        Some(own) => device.gpu().compact(buffer, *dtype, tensor.shape(), own)?,
                        None => {
                            input.headroom.clone_from(headroom);
                            buffer.clone()
                        }
                    };
                    device_inputs.insert(BufferId::input(position), buffer);
                    input.appending = match growth {
                        Growth::Assumed if claim.is_some() => Appending::Claimed,
                        Growth::Assumed => Appending::Moves(input.free_axes),
                        Growth::Measured => Appending::Measures(input.free_axes),
                        Growth::None => Appending::Plain,
                    };
                    claims.extend(claim);
                }
            }
            tensors.push(input);
        }

        let signature = Signature {
            inputs: request.inputs.iter().map(given).collect(),
            tensors,
            locations: request.tensors().map(|(tensor, _)| tensor.location()).collect(),
            outputs: request.outputs.to_vec(),
            is_logged: tracing::enabled!(tracing::Level::TRACE),
        };
        let buckets = Buckets::of(signature.tensors.iter().map(Input::free_sizes));
        Ok(Self { signature, host_inputs, device_inputs, buckets, _claims: claims })
    }

    /// For the first plan of the run.
    pub fn query<'a>(&'a self, interrupt: &'a Interrupt) -> Query<'a> {
        let Self { signature, host_inputs, .. } = self;
        Query { signature, host_inputs, resumption: None, interrupt }
    }

    /// Copies of the host inputs that may be shapes or flags, for work that outlasts the run. The
    /// caller may reuse the memory that an input borrows.
    #[cfg(not(target_family = "wasm"))]
    pub fn small_inputs(&self) -> FxHashMap<BufferId, Arc<HostData>> {
        const MAX_ELEMENTS: usize = 64;

        let small = self.host_inputs.iter().filter(|(_, data)| data.elements() <= MAX_ELEMENTS);
        small.map(|(&buffer, data)| (buffer, data.unshared().into())).collect()
    }

    /// Whether any input may get headroom, or fill its own.
    pub fn appends(&self) -> bool {
        self.signature.tensors.iter().any(|input| input.appending != Appending::Plain)
    }
}

fn given(input: &Option<Value>) -> Given {
    match input {
        None => Given::Default,
        Some(Value::None) => Given::None,
        Some(Value::Tensor(_)) => Given::Tensor,
        Some(Value::Sequence(tensors)) => Given::Sequence(tensors.len()),
        Some(Value::Map(_)) => Given::Keyed(Keying::Map),
        Some(Value::Maps(_)) => Given::Keyed(Keying::Maps),
    }
}

/// The axes of `tensor` whose sizes the model leaves open.
fn free_axes(tensor: &Tensor, declared: &ValueInfo) -> impl Iterator<Item = usize> {
    let dim = |axis| declared.shape().and_then(|shape| shape.get(axis));
    (0..tensor.shape().len()).filter(move |&axis| !matches!(dim(axis), Some(Dim::Fixed(_))))
}

/// What [`BufferId::ENTROPY`] holds.
fn entropy(run: u64) -> Result<Arc<HostData>> {
    // Every `RandomState` has keys of its own, which stem from the operating system.
    #[cfg(not(target_family = "wasm"))]
    let bits = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    // In a browser those keys are the same at every visit.
    #[cfg(target_family = "wasm")]
    let bits = (js_sys::Math::random() * u64::MAX as f64) as u64;
    let bytes = [bits, run].map(u64::to_le_bytes).concat();
    HostData::from_bytes(DataType::Uint32, 4, bytes.into()).map(Arc::new)
}
