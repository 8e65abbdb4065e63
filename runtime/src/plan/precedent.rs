//! A plan from which those for nearby shapes are derived.

use std::sync::Arc;

use opweave_kernels::trace::{Draft, Input, Note};
use opweave_kernels::{Context, Value};

use super::cache::Plan;
use super::finished::Finished;
use super::recorder::Task;
use crate::execute::Request;

pub(crate) struct Precedent {
    pub plan: Arc<Plan>,
    pub draft: Draft,
    /// One for each entry of the draft's journal.
    pub tasks: Vec<Task>,
    pub outputs: Vec<Note>,
}

impl Precedent {
    /// The plan for other inputs, if only its numbers differ. Its assumptions must hold.
    pub fn revise(&mut self, request: &Request, inputs: &[Input]) -> Option<Plan> {
        let Self { plan, draft, tasks, outputs } = self;
        let mut repeat = |entry: usize, cx: &mut Context, inputs: &[&Value]| {
            request.interrupt.check().ok()?;
            tasks[entry].repeat(request.program, cx, inputs)
        };
        let revision = draft.revise(inputs, outputs, &mut repeat)?;
        let finish = |value| Finished::of(value, &revision.buffers).ok();
        Some(Plan {
            outputs: revision.values.iter().map(finish).collect::<Option<_>>()?,
            segment: plan.segment.revised(&request.program.limits, revision).ok()?,
            inputs: plan.inputs.clone(),
            assumptions: plan.assumptions.clone(),
        })
    }
}
