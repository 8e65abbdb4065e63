//! One trace of a program, which gives its segments one after another.

use std::sync::Arc;

use opweave_kernels::trace::{Demand, Draft, Launch, Trace};
use opweave_kernels::{BufferId, HostData, Result, Value};
use parking_lot::Mutex;

use super::cache::PlanCache;
use super::output::Output;
use super::precedent::Precedent;
use super::program::Program;
use super::query::Query;
use super::recorder::Recorder;
use super::segment::{Segment, Surroundings, place};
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
    /// To run the plan, and keep it here.
    Run(&'a Mutex<PlanCache>),
    /// To describe its steps.
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a browser asks for no report"))]
    Report(Vec<StepReport>),
}

/// What is to be run next.
pub(crate) enum Stage {
    /// Planning goes on once this has run.
    Early {
        segment: Segment,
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
        // The log describes every launch, and a revision makes few.
        let may_be_revised = signature.has_free_sizes()
            && !signature.is_logged
            && matches!(purpose, Purpose::Run(_));
        let is_given = |position: usize| signature.inputs[position] != Given::Default;
        let recorder = may_be_revised.then(|| Recorder::new(program, &inputs, is_given));
        let mut tracer = Tracer::new(program, trace, inputs, &signature.outputs);
        tracer.recorder = recorder;
        let assumptions = Assumptions::default();
        Ok(Self { program, settings, query, purpose, tracer, assumptions, depends_on_data: false })
    }

    /// Traces until something has to run.
    pub fn advance(&mut self) -> Result<Stage> {
        loop {
            let demand = match self.tracer.resume(self.query.interrupt)? {
                Pause::Done(outputs) => return self.finish(outputs).map(Stage::Last),
                Pause::Full => return self.flush(None),
                Pause::Needs(demand) => demand,
            };
            let Some(input) = self.query.host_inputs.get(&demand.buffer) else {
                return self.flush(Some(demand));
            };
            let assumed = self.assumptions.add(demand.buffer, input);
            self.depends_on_data |= assumed.is_none();
            self.answer(demand, assumed.unwrap_or_else(|| input.clone()));
        }
    }

    pub fn answer(&mut self, demand: Demand, data: Arc<HostData>) {
        self.tracer.trace.supply(demand, data);
    }

    /// The steps so far, if they are being described.
    #[cfg(not(target_family = "wasm"))]
    pub fn into_reports(self) -> Vec<StepReport> {
        match self.purpose {
            Purpose::Run(_) => Vec::new(),
            Purpose::Report(reports) => reports,
        }
    }

    fn flush(&mut self, demand: Option<Demand>) -> Result<Stage> {
        (self.depends_on_data, self.tracer.recorder) = (true, None);
        let live = self.tracer.live_buffers();
        let download = demand.as_ref().map(|demand| demand.buffer);
        let (segment, _) = self.segment(&live, download.as_slice())?;
        self.tracer.trace.forget_except(&live, demand.as_ref());
        Ok(Stage::Early { segment, live, demand })
    }

    fn finish(&mut self, outputs: Vec<Output>) -> Result<Arc<Plan>> {
        let recorder = self.tracer.recorder.take().filter(|_| !self.depends_on_data);
        let recorded = recorder.and_then(|Recorder { journal, tasks, outputs, .. }| {
            Some((Draft::new(journal, &self.tracer.trace)?, tasks, outputs))
        });
        let [keep, download] = [true, false].map(|stays| self.buffers_of(&outputs, stays));
        let (segment, launches) = self.segment(&keep, &download)?;
        tracing::info!("planned {} dispatches", launches.len());
        let assumptions = std::mem::take(&mut self.assumptions);
        let plan = Arc::new(Plan { segment, outputs, assumptions });

        if let Purpose::Run(cache) = self.purpose
            && !self.depends_on_data
        {
            let mut cache = cache.lock();
            cache.insert(self.query.signature, plan.clone());
            if let Some((draft, tasks, outputs)) = recorded {
                let draft = Mutex::new((draft.with_launches(launches), tasks));
                let precedent = Precedent { plan: plan.clone(), draft, outputs };
                cache.insert_precedent(self.query.signature, precedent);
            }
        }
        Ok(plan)
    }

    /// The buffers on the GPU of the outputs that stay there, or of those that do not. Sorted.
    fn buffers_of(&self, outputs: &[Output], on_device: bool) -> Vec<BufferId> {
        let outputs = outputs.iter().zip(&self.query.signature.outputs);
        let mut buffers: Vec<_> = outputs
            .filter(|(_, wanted)| wanted.on_device == on_device)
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
        let is_on_host = &|buffer| self.query.host_inputs.contains_key(&buffer);
        let surroundings = Surroundings { buffers, is_on_host, keep, download };
        let mut segment = place(&launches, &surroundings, self.settings, &self.program.limits)?;
        if segment.outline.has_checks {
            segment.checks = trace.checks().to_vec();
        }

        let reports = launches.iter().map(|launch| StepReport::new(launch, self.program, buffers));
        match &mut self.purpose {
            Purpose::Report(all) => all.extend(reports),
            Purpose::Run(_) if self.query.signature.is_logged => {
                segment.descriptions = reports.map(|report| report.to_string()).collect();
            }
            Purpose::Run(_) => {}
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
    };
    Ok(signature.inputs.iter().zip(&program.defaults).map(value).collect())
}
