//! A traced plan, from which those for nearby shapes are derived.

use std::sync::{Arc, OnceLock};

use opweave_kernels::Capabilities;
use opweave_kernels::trace::{BufferSpec, Launch, Snapshot};

use super::calls::Calls;
use super::classes::Classes;
use super::form::has_form;
use super::journal::Transcript;
use super::launches::{ChangedWord, Changes};
use super::obstacle::{Obstacle, require};
use super::recorder::Recorder;
use crate::plan::output::Output;
use crate::plan::program::Program;
use crate::plan::query::Query;
use crate::plan::segment::{Segment, Upload};
use crate::plan::whole::Plan;

/// It never changes, so threads may revise it at once.
pub(crate) struct Original {
    pub plan: Arc<Plan>,
    transcript: Transcript,
    /// Found at the first revision, which a model with one set of shapes never has.
    classes: OnceLock<Result<Classes, Obstacle>>,
}

impl Original {
    /// `launches` are those of the snapshot's steps, and `plan` has been made of them.
    pub fn new(
        plan: Arc<Plan>,
        recorder: Recorder,
        snapshot: Snapshot,
        launches: Vec<Launch>,
    ) -> Result<Self, Obstacle> {
        let journal = recorder.journal;
        require(journal.values.iter().all(has_form), Obstacle::FormlessValue)?;
        refuse_pages(snapshot.buffers(), snapshot.capabilities())?;
        require(!launches.iter().any(Launch::is_part), Obstacle::Parts)?;
        let transcript = Transcript { journal, snapshot, launches };
        Ok(Self { plan, transcript, classes: OnceLock::new() })
    }

    /// The plan for other inputs, if only its numbers differ. Its assumptions must hold.
    pub fn revise(&self, program: &Program, query: Query) -> Result<Plan, Obstacle> {
        let transcript = &self.transcript;
        let classes = self.classes.get_or_init(|| Classes::find(transcript, program));
        let classes = classes.as_ref().map_err(|&obstacle| obstacle)?;
        let mut calls = Calls::update(program, query, transcript, classes)?;
        let changes = Changes::find(&mut calls)?;
        let buffers = calls.replay.buffers();
        refuse_pages(buffers, transcript.snapshot.capabilities())?;

        let output = |&position: &usize| Output::of(&calls.value(position), buffers);
        let outputs = transcript.journal.outputs.iter().map(output).collect::<Result<_, _>>();
        let outputs = outputs.map_err(|_| Obstacle::Limit)?;
        let mut segment = self.segment(&changes, buffers, program)?;
        segment.checks = calls.replay.into_checks();
        Ok(Plan { segment, outputs, assumptions: self.plan.assumptions.clone() })
    }

    fn segment(
        &self,
        changes: &Changes,
        buffers: &[BufferSpec],
        program: &Program,
    ) -> Result<Segment, Obstacle> {
        let Segment { outline, uniforms, uploads, .. } = &self.plan.segment;
        let mut uniforms = uniforms.clone();
        for &ChangedWord { launch, position, value } in &changes.words {
            let start = outline.commands[launch].uniforms.start + 4 * position;
            uniforms[start..start + 4].copy_from_slice(&value.to_ne_bytes());
        }
        let upload = |upload: &Upload| match upload {
            Upload::Input(input) => Upload::Input(*input),
            Upload::Data(data) => Upload::Data(changes.replacement(data).clone()),
        };
        let uploads = uploads.iter().map(upload).collect();
        Segment::new(outline.clone(), uniforms, uploads, buffers, &program.limits)
            .map_err(|_| Obstacle::Limit)
    }
}

/// To read a buffer that is larger than a binding, a kernel looks at the steps of others.
fn refuse_pages(buffers: &[BufferSpec], device: &Capabilities) -> Result<(), Obstacle> {
    let mut sizes = buffers.iter().filter_map(|it| it.dtype.size_in_bytes(it.elements));
    require(sizes.all(|size| size as u64 <= device.binding_size), Obstacle::Pages)
}
