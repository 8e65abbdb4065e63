//! A traced plan, from which those for nearby shapes are derived.

use std::sync::{Arc, OnceLock};

use opweave_kernels::Capabilities;
use opweave_kernels::trace::{BufferSpec, Launch, Snapshot};

use super::calls::Calls;
use super::classes::Classes;
use super::journal::{Journal, Transcript};
use super::launches::{ChangedWord, Changes};
use super::news::News;
use super::obstacle::{Obstacle, require};
use super::recorder::Recorder;
use crate::plan::chain::{Handover, Resumption, State};
use crate::plan::output::Output;
use crate::plan::program::Program;
use crate::plan::query::Query;
use crate::plan::segment::{Segment, Upload};
use crate::plan::whole::{Ending, Plan};

/// It never changes, so threads may revise it at once.
pub(crate) struct Original {
    pub plan: Arc<Plan>,
    /// What it starts from, unless it is the first plan of a run.
    resumption: Option<Resumption>,
    transcript: Transcript,
    /// Found at the first revision, which a model with one set of shapes never has.
    classes: OnceLock<Classes>,
}

impl Original {
    /// About what an entry takes, with its steps and launches.
    pub const BYTES_PER_CALL: usize = 2 << 10;

    /// `launches` are those of the snapshot's steps, and `plan` has been made of them.
    pub fn new(
        plan: Arc<Plan>,
        resumption: Option<&Resumption>,
        recorder: Recorder,
        snapshot: Snapshot,
        launches: Vec<Launch>,
    ) -> Result<Self, Obstacle> {
        refuse_pages(snapshot.buffers(), snapshot.capabilities())?;
        require(!launches.iter().any(Launch::is_part), Obstacle::Parts)?;
        let transcript = Transcript { journal: recorder.journal, snapshot, launches };
        Ok(Self { plan, resumption: resumption.cloned(), transcript, classes: OnceLock::new() })
    }

    /// About how much host memory it takes.
    pub fn bytes(&self) -> usize {
        let Journal { entries, host_bytes, .. } = &self.transcript.journal;
        (entries.len() * Self::BYTES_PER_CALL).max(*host_bytes)
    }

    /// The plan for a query that is near its own, if only its numbers differ.
    pub fn revise(&self, program: &Program, query: Query) -> Result<Plan, Obstacle> {
        let transcript = &self.transcript;
        let classes = self.classes.get_or_init(|| Classes::find(transcript, program));
        let news = News::new(query, &self.plan.assumptions, self.resumption.as_ref())?;
        let mut calls = Calls::update(program, &news, transcript, classes)?;
        let changes = Changes::find(&mut calls)?;
        let buffers = calls.replay.buffers();
        refuse_pages(buffers, transcript.snapshot.capabilities())?;

        let mut segment = self.segment(&changes, buffers, program)?;
        // Batches were cut for the original's work. Sizes that come from data, or lie beside a
        // growing cache, can leave their buckets.
        let is_loose = news.has_other_data || self.resumption.is_some() || query.signature.grows();
        require(!(is_loose && segment.outgrows(&self.plan.segment)), Obstacle::Outgrown)?;
        let ending = self.ending(&calls, &news)?;
        segment.checks = calls.replay.into_checks();
        Ok(Plan { segment, ending, assumptions: news.assumptions })
    }

    fn ending(&self, calls: &Calls, news: &News) -> Result<Ending, Obstacle> {
        let (journal, buffers) = (&self.transcript.journal, calls.replay.buffers());
        let values = journal.outputs.iter().map(|&position| calls.value(position));
        let Ending::Handover(old) = &self.plan.ending else {
            let outputs = values.map(|value| Output::of(&value, buffers)).collect::<Result<_, _>>();
            return outputs.map(Ending::Outputs).map_err(|_| Obstacle::Limit);
        };
        let State { place, rounds, .. } = &old.checkpoint.state;
        let state = State {
            place: place.clone(),
            rounds: rounds.iter().map(|&round| news.round(round)).collect(),
            values: values.collect(),
            flows: journal.open_flows.iter().map(|&flow| calls.flow(flow)).collect(),
        };
        let new = Handover::new(state, old.demand, buffers, news.query.first_carried());
        let node = old.demand.map_or(u32::MAX, |demand| demand.node);
        require(new.live == old.live, Obstacle::Storage(node))?;
        Ok(Ending::Handover(new))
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
