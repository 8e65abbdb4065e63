//! One trace of a program, up to its end or its next readback.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use opweave_kernels::trace::{Demand, Launch, Snapshot, Trace};
use opweave_kernels::{BufferId, Result};

use super::chain::Handover;
use super::output::Output;
use super::program::Program;
use super::query::Query;
use super::revise::{Obstacle, Original};
use super::segment::{Segment, Surroundings, batches, place};
use super::settings::Settings;
use super::step_report::StepReport;
use super::tracer::{Pause, Tracer};
use super::whole::{Assumptions, Ending, Plan};

/// What a trace tells of itself. Each list is filled only if it is there.
#[derive(Default)]
pub(crate) struct Observer {
    /// Each call that the host has computed, with its node.
    pub host_work: Option<Vec<(u32, Range<Instant>)>>,
    pub steps: Option<Vec<StepReport>>,
}

pub(super) struct Traced {
    pub plan: Arc<Plan>,
    pub original: Result<Original, Obstacle>,
    /// The plan holds for this run only.
    pub depends_on_data: bool,
}

/// `recording` tells what speaks against making an original, if anything.
pub(super) fn trace(
    program: &Program,
    settings: &Settings,
    query: Query,
    recording: Result<(), Obstacle>,
    observer: &mut Observer,
) -> Result<Traced> {
    let mut trace = Trace::new(settings.capabilities.clone(), settings.fuses);
    trace.use_threads(settings.threads);
    let mut planning = Planning {
        program,
        settings,
        query,
        tracer: Tracer::new(program, trace, query, recording, observer.host_work.as_mut())?,
        reports: observer.steps.as_mut(),
        assumptions: Assumptions::default(),
        depends_on_data: query.resumption.is_some_and(|resumption| !resumption.is_key()),
    };
    let ending = planning.advance()?;
    planning.finish(ending)
}

struct Planning<'a> {
    program: &'a Program,
    settings: &'a Settings,
    query: Query<'a>,
    tracer: Tracer<'a>,
    reports: Option<&'a mut Vec<StepReport>>,
    assumptions: Assumptions,
    depends_on_data: bool,
}

impl Planning<'_> {
    /// Traces until something has to run.
    fn advance(&mut self) -> Result<Ending> {
        loop {
            let pause = self.tracer.resume(self.query.interrupt)?;
            if self.tracer.trace.is_for_one_run() {
                self.depend_on_data();
            }
            let demand = match pause {
                Pause::Done(outputs) => return Ok(Ending::Outputs(outputs)),
                Pause::Full => return Ok(self.hand_over(None)),
                Pause::Needs(demand) => demand,
            };
            let Some(input) = self.query.host_inputs.get(&demand.buffer) else {
                return Ok(self.hand_over(Some(demand)));
            };
            let assumed = self.assumptions.add(demand.buffer, input);
            if assumed.is_none() {
                self.depend_on_data();
            }
            self.tracer.trace.supply(demand, assumed.unwrap_or_else(|| input.clone()));
        }
    }

    fn depend_on_data(&mut self) {
        self.depends_on_data = true;
        self.tracer.recorder = Err(Obstacle::DependsOnData);
    }

    fn hand_over(&mut self, demand: Option<Demand>) -> Ending {
        let state = self.tracer.suspend(demand);
        let buffers = self.tracer.trace.buffers();
        Ending::Handover(Handover::new(state, demand, buffers, self.query.first_carried()))
    }

    fn finish(mut self, ending: Ending) -> Result<Traced> {
        let recorder = std::mem::replace(&mut self.tracer.recorder, Err(Obstacle::NothingNear));
        let recorded = recorder.map(|recorder| (recorder, Snapshot::of(&self.tracer.trace)));
        let [mut keep, mut download] = match &ending {
            Ending::Outputs(outputs) => [true, false].map(|stays| self.buffers_of(outputs, stays)),
            Ending::Handover(Handover { live, demand, .. }) => {
                [live.keys().copied().collect(), demand.iter().map(|it| it.buffer).collect()]
            }
        };
        for buffers in [&mut keep, &mut download] {
            buffers.sort_unstable();
            buffers.dedup();
        }
        let (segment, launches) = self.segment(&keep, &download)?;
        let plan = Arc::new(Plan { segment, ending, assumptions: self.assumptions });
        let original = recorded.and_then(|(recorder, snapshot)| {
            Original::new(plan.clone(), self.query.resumption, recorder, snapshot, launches)
        });
        Ok(Traced { plan, original, depends_on_data: self.depends_on_data })
    }

    /// The buffers on the GPU of the outputs that stay there, or of those that do not.
    fn buffers_of(&self, outputs: &[Output], on_device: bool) -> Vec<BufferId> {
        let outputs = outputs.iter().zip(&self.query.signature.outputs);
        outputs
            .filter(|(output, wanted)| (wanted.on_device && output.can_stay()) == on_device)
            .flat_map(|(output, _)| output.buffers())
            .filter(|buffer| !self.query.host_inputs.contains_key(buffer))
            .collect()
    }

    /// Makes a segment of the steps that have been traced.
    fn segment(
        &mut self,
        keep: &[BufferId],
        download: &[BufferId],
    ) -> Result<(Segment, Vec<Launch>)> {
        let trace = &mut self.tracer.trace;
        let launches = trace.take_launches(&[keep, download].concat())?;
        let buffers = trace.buffers();
        let launches = batches::split(launches, buffers, self.settings);
        let is_on_host = &|buffer| self.query.host_inputs.contains_key(&buffer);
        let surroundings = Surroundings { buffers, is_on_host, keep, download };
        let mut segment = place(&launches, &surroundings, self.settings, &self.program.limits)?;
        if segment.outline.has_checks {
            segment.checks = trace.checks().to_vec();
        }

        let reports = launches.iter().map(|launch| StepReport::new(launch, self.program, buffers));
        match &mut self.reports {
            Some(all) => all.extend(reports),
            None if self.query.signature.is_logged => {
                segment.descriptions = reports.map(|report| report.to_string()).collect();
            }
            None => {}
        }
        Ok((segment, launches))
    }
}
