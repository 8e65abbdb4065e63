//! One trace of a program, which gives its segments one after another.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use opweave_kernels::trace::{Demand, Launch, Snapshot, Trace};
use opweave_kernels::{BufferId, HostData, Keyed, Result, Value};
use parking_lot::Mutex;

use super::cache::PlanCache;
use super::output::Output;
use super::program::Program;
use super::query::Query;
use super::revise::{Obstacle, Original, Recorder};
use super::segment::{Segment, Surroundings, batches, place};
use super::settings::Settings;
use super::signature::{Given, Signature};
use super::step_report::StepReport;
use super::tracer::{Pause, Tracer};
use super::whole::{Assumptions, Plan};

pub(crate) struct Planning<'a> {
    program: &'a Program,
    settings: &'a Settings,
    query: Query<'a>,
    purpose: Purpose<'a>,
    tracer: Tracer<'a>,
    assumptions: Assumptions,
    /// The plan holds for this run only.
    depends_on_data: bool,
}

pub(super) enum Purpose<'a> {
    /// To run the plan, and keep it in the cache, none of whose plans could be revised.
    Run(&'a Mutex<PlanCache>, Obstacle),
    /// To describe its steps.
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a browser asks for no report"))]
    Report(Vec<StepReport>),
}

/// What is to be run next.
pub(crate) enum Stage {
    /// Planning goes on once this has run.
    Early {
        segment: Box<Segment>,
        /// The buffers that later segments may read. Sorted.
        live: Vec<BufferId>,
        /// To be [answered](Planning::answer) with the segment's one download.
        demand: Option<Demand>,
    },
    Last(Arc<Plan>),
}

impl<'a> Planning<'a> {
    pub(super) fn new(
        program: &'a Program,
        settings: &'a Settings,
        query: Query<'a>,
        purpose: Purpose<'a>,
    ) -> Result<Self> {
        let signature = query.signature;
        let mut trace = Trace::new(settings.capabilities.clone(), settings.fuses);
        let inputs = declare_inputs(&mut trace, program, signature)?;
        let is_given = |position: usize| signature.inputs[position] != Given::Default;
        // A revision makes only a few launches, so it could not describe them all.
        let recorder = if signature.is_logged || matches!(purpose, Purpose::Report(_)) {
            Err(Obstacle::Described)
        } else if signature.has_free_sizes() {
            Ok(Recorder::new(program, &inputs, is_given))
        } else {
            Err(Obstacle::FixedSizes)
        };
        let tracer = Tracer::new(program, trace, inputs, &signature.outputs, recorder);
        let assumptions = Assumptions::default();
        Ok(Self { program, settings, query, purpose, tracer, assumptions, depends_on_data: false })
    }

    /// Traces until something has to run.
    pub fn advance(&mut self) -> Result<Stage> {
        loop {
            let pause = self.tracer.resume(self.query.interrupt)?;
            if self.tracer.trace.is_for_one_run() {
                self.depend_on_data();
            }
            let demand = match pause {
                Pause::Done(outputs) => return self.finish(outputs).map(Stage::Last),
                Pause::Full => return self.flush(None),
                Pause::Needs(demand) => demand,
            };
            let Some(input) = self.query.host_inputs.get(&demand.buffer) else {
                return self.flush(Some(demand));
            };
            let assumed = self.assumptions.add(demand.buffer, input);
            if assumed.is_none() {
                self.depend_on_data();
            }
            self.answer(demand, assumed.unwrap_or_else(|| input.clone()));
        }
    }

    pub fn answer(&mut self, demand: Demand, data: Arc<HostData>) {
        self.tracer.trace.supply(demand, data);
    }

    /// Has it note the calls that the host computes.
    pub fn time_host_work(&mut self) {
        self.tracer.host_work = Some(Vec::new());
    }

    /// Those calls since it was last asked, each with its node.
    pub fn take_host_work(&mut self) -> Vec<(u32, Range<Instant>)> {
        self.tracer.host_work.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// The steps so far, if they are being described.
    #[cfg(not(target_family = "wasm"))]
    pub fn into_reports(self) -> Vec<StepReport> {
        match self.purpose {
            Purpose::Run(..) => Vec::new(),
            Purpose::Report(reports) => reports,
        }
    }

    fn depend_on_data(&mut self) {
        self.depends_on_data = true;
        self.tracer.recorder = Err(Obstacle::DependsOnData);
    }

    fn flush(&mut self, demand: Option<Demand>) -> Result<Stage> {
        self.depend_on_data();
        let live = self.tracer.live_buffers();
        let download = demand.as_ref().map(|demand| demand.buffer);
        let (segment, _) = self.segment(&live, download.as_slice())?;
        self.tracer.trace.forget_except(&live, demand.as_ref());
        Ok(Stage::Early { segment: Box::new(segment), live, demand })
    }

    fn finish(&mut self, outputs: Vec<Output>) -> Result<Arc<Plan>> {
        let recorder = std::mem::replace(&mut self.tracer.recorder, Err(Obstacle::NothingNear));
        let recorded = recorder.map(|recorder| (recorder, Snapshot::of(&self.tracer.trace)));
        let [keep, download] = [true, false].map(|stays| self.buffers_of(&outputs, stays));
        let (segment, launches) = self.segment(&keep, &download)?;
        let assumptions = std::mem::take(&mut self.assumptions);
        let plan = Arc::new(Plan { segment, outputs, assumptions });
        let Purpose::Run(cache, obstacle) = self.purpose else { return Ok(plan) };

        let original = recorded.and_then(|(recorder, snapshot)| {
            Original::new(plan.clone(), recorder, snapshot, launches)
        });
        // What holds for this plan has held for the earlier ones, and says more than their absence.
        let obstacle = original.as_ref().err().unwrap_or(&obstacle);
        tracing::info!(
            "planned {} dispatches; no earlier plan was revised, as {}",
            plan.segment.outline.commands.len(),
            obstacle.describe(self.program)
        );
        if !self.depends_on_data {
            let mut cache = cache.lock();
            cache.insert(self.query.signature, plan.clone());
            original.into_iter().for_each(|it| cache.insert_original(self.query.signature, it));
        }
        Ok(plan)
    }

    /// The buffers on the GPU of the outputs that stay there, or of those that do not. Sorted.
    fn buffers_of(&self, outputs: &[Output], on_device: bool) -> Vec<BufferId> {
        let outputs = outputs.iter().zip(&self.query.signature.outputs);
        let mut buffers: Vec<_> = outputs
            .filter(|(output, wanted)| (wanted.on_device && output.can_stay()) == on_device)
            .flat_map(|(output, _)| output.buffers())
            .filter(|buffer| !self.query.host_inputs.contains_key(buffer))
            .collect();
        buffers.sort_unstable();
        buffers.dedup();
        buffers
    }

    /// Makes a segment of the steps traced since the last one.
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
        match &mut self.purpose {
            Purpose::Report(all) => all.extend(reports),
            Purpose::Run(..) if self.query.signature.is_logged => {
                segment.descriptions = reports.map(|report| report.to_string()).collect();
            }
            Purpose::Run(..) => {}
        }
        Ok((segment, launches))
    }
}

/// The value of each input of the program.
fn declare_inputs(
    trace: &mut Trace,
    program: &Program,
    signature: &Signature,
) -> Result<Vec<Value>> {
    let tensors = signature.tensors.iter().map(|input| Ok(trace.input(input)?.1));
    let mut tensors = tensors.collect::<Result<Vec<_>>>()?.into_iter();
    let value = |(given, default): (&Given, &Value)| match *given {
        Given::Default => default.clone(),
        Given::None => Value::None,
        Given::Tensor => tensors.next().into(),
        Given::Sequence(count) => Arc::new(tensors.by_ref().take(count).collect::<Vec<_>>()).into(),
        Given::Keyed(keying) => {
            let parts = tensors.next().zip(tensors.next());
            parts.map(|(keys, values)| Keyed::new(keying, keys, values)).into()
        }
    };
    Ok(signature.inputs.iter().zip(&program.defaults).map(value).collect())
}
