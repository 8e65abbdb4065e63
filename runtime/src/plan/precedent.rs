//! A plan from which those for nearby shapes are derived.

use std::sync::Arc;

use opweave_kernels::trace::{Draft, Note, Patch};
use opweave_kernels::{Context, Value};
use parking_lot::Mutex;

use super::output::Output;
use super::program::Program;
use super::query::Query;
use super::recorder::Task;
use super::segment::{Segment, Upload};
use super::whole::Plan;

pub(super) struct Precedent {
    pub plan: Arc<Plan>,
    pub draft: Mutex<(Draft, Vec<Task>)>,
    pub outputs: Vec<Note>,
}

impl Precedent {
    /// The plan for other inputs, if only its numbers differ. Its assumptions must hold.
    pub fn revise(&self, program: &Program, query: Query) -> Option<Plan> {
        let (draft, tasks) = &mut *self.draft.try_lock()?;
        let mut repeat = |entry: usize, cx: &mut Context, inputs: &[&Value]| {
            query.interrupt.check().ok()?;
            tasks[entry].repeat(program, cx, inputs)
        };
        let revision = draft.revise(&query.signature.tensors, &self.outputs, &mut repeat)?;
        let finish = |value| Output::of(value, &revision.buffers).ok();
        let outputs = revision.values.iter().map(finish).collect::<Option<_>>()?;
        let old = &self.plan.segment;
        let mut uniforms = old.uniforms.clone();
        for &Patch { launch, word, value } in &revision.patches {
            let start = old.outline.commands[launch].uniforms.start + 4 * word;
            uniforms[start..start + 4].copy_from_slice(&value.to_ne_bytes());
        }
        let upload = |upload: &Upload| match upload {
            Upload::Input(_) => upload.clone(),
            Upload::Data(data) => Upload::Data(revision.replacement(data).clone()),
        };
        let uploads = old.uploads.iter().map(upload).collect();
        let mut segment = Segment::new(
            old.outline.clone(),
            uniforms,
            uploads,
            &revision.buffers,
            &program.limits,
        )
        .ok()?;
        segment.checks = revision.checks;
        Some(Plan { segment, outputs, assumptions: self.plan.assumptions.clone() })
    }
}
