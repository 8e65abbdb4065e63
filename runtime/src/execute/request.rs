//! What a run is asked to do.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::gpu::{Readback, Wait};
use crate::graph::ValueInfo;
use crate::plan::{Interrupt, Planner, Wanted};
use crate::tensor::{Tensor, Value};

pub(crate) struct Request<'a> {
    pub planner: &'a Arc<Planner>,
    /// One for each input of the planner's program. `None` stands for its default.
    pub inputs: &'a [Option<Value>],
    pub declared: &'a [ValueInfo],
    pub outputs: &'a [Wanted],
    pub wait: Wait,
    pub interrupt: &'a Interrupt,
    /// If the run is not to wait for its checks, this gets their status words.
    pub deferred: Option<&'a Mutex<Vec<Readback>>>,
}

impl Request<'_> {
    /// The input tensors in order, each with the declaration of its input.
    pub(super) fn tensors(&self) -> impl Iterator<Item = (&Tensor, &ValueInfo)> {
        self.inputs.iter().zip(self.declared).flat_map(|(value, declared)| {
            value.iter().flat_map(Value::tensors).map(move |tensor| (tensor, declared))
        })
    }
}
