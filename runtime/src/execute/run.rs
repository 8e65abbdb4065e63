//! One run: replays its plan, or traces it and runs it segment by segment.

use std::sync::Arc;
use std::time::Duration;

use opweave_kernels::trace::{Demand, Draft, Failure, Launch, Trace};
use opweave_kernels::{self as kernels, Appending, BufferId, ErrorKind, Result, bail};
use tracing::Instrument;

use super::memory::{Memory, lost_output};
use super::request::{Feed, Request};
use super::workspace::{Arguments, Growth, Workspace};
use crate::gpu::{Buffer, Pipeline, Timer};
use crate::plan::cache::{Plan, PlanCache};
use crate::plan::precedent::Precedent;
use crate::plan::recorder::Recorder;
use crate::plan::report::{describe, report};
use crate::plan::segment::{Demands, Segment, SegmentBuilder, Upload, Weights};
use crate::plan::signature::Signature;
use crate::plan::tracer::{Pause, Tracer};
use crate::{StepReport, Value};

/// What a session keeps from one run to the next.
#[derive(Default)]
pub(crate) struct Runner {
    workspace: Workspace,
    weights: Weights,
    plans: PlanCache,
    /// For how many more runs no input is appended to, since that has proved wrong.
    runs_without_appending: usize,
}

impl Runner {
    /// A wrong guess costs a run, and the next token of the same text would be another.
    const RUNS_AFTER_WRONG_APPEND: usize = 256;

    /// Gives the outputs that the request names, in its order.
    pub async fn run(&mut self, request: &Request<'_>) -> Result<Vec<Value>> {
        let appends = self.runs_without_appending == 0;
        self.runs_without_appending = self.runs_without_appending.saturating_sub(1);
        let feed = request.feed(appends)?;
        let outputs = self.attempt(request, &feed).await;
        // Headroom can double a cache, which may fit the limits without it.
        if outputs.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory)
            && feed.inputs.iter().any(|input| input.appending != Appending::Plain)
        {
            self.runs_without_appending = Self::RUNS_AFTER_WRONG_APPEND;
        }
        if outputs.is_err() && appends && self.runs_without_appending > 0 {
            return self.attempt(request, &request.feed(false)?).await;
        }
        outputs
    }

    async fn attempt(&mut self, request: &Request<'_>, feed: &Feed) -> Result<Vec<Value>> {
        let is_logged = tracing::enabled!(tracing::Level::TRACE);
        let signature = Signature::of(request, feed, is_logged);
        self.plans.foresee(&signature);
        let (plan, mut memory) = match self.plans.find(&signature, request) {
            Some(plan) => (plan.clone(), Memory::new(request, &plan.inputs, Growth::NONE)?),
            None => {
                let planned = self.plan_and_keep(request, feed, signature, is_logged);
                planned.instrument(tracing::info_span!("plan")).await?
            }
        };
        self.execute(request, &plan.segment, &mut memory).await?;
        memory.gather(request, &plan)
    }

    /// Revises an earlier plan if that is possible, and else traces the whole program.
    async fn plan_and_keep(
        &mut self,
        request: &Request<'_>,
        feed: &Feed,
        signature: Signature,
        is_logged: bool,
    ) -> Result<(Arc<Plan>, Memory)> {
        if let Some(plan) = self.plans.revise(&signature, request).map(Arc::new) {
            tracing::debug!("revised a plan");
            let memory = Memory::new(request, &plan.inputs, Growth::NONE)?;
            self.plans.insert(signature, plan.clone());
            return Ok((plan, memory));
        }
        // The log describes every launch, and a revision makes few.
        let is_recorded = request.has_free_sizes() && !is_logged;
        let mut planning = Planning { is_logged, is_recorded, ..Planning::default() };
        let (plan, memory) = self.plan(request, feed, &mut planning).await?;
        tracing::info!("planned {} dispatches", plan.segment.job.commands.len());
        if let Some(precedent) = planning.precedent {
            self.plans.insert_precedent(signature.clone(), precedent);
        }
        if !planning.depends_on_data {
            self.plans.insert(signature, plan.clone());
        }
        Ok((plan, memory))
    }

    /// Plans a run and describes its dispatches. Only those that planning waits for are run,
    /// unless the request is to time them.
    #[cfg(not(target_family = "wasm"))]
    pub async fn explain(&mut self, request: &Request<'_>) -> Result<Vec<StepReport>> {
        let mut planning = Planning { reports: Some(Vec::new()), ..Planning::default() };
        let (plan, mut memory) = self.plan(request, &request.feed(false)?, &mut planning).await?;
        if request.is_timed {
            self.execute(request, &plan.segment, &mut memory).await?;
        }
        let mut reports = planning.reports.unwrap_or_default();
        for (report, time) in reports.iter_mut().zip(memory.times) {
            report.time = Some(time);
        }
        Ok(reports)
    }

    /// Traces to the end, running every segment but the last.
    async fn plan(
        &mut self,
        request: &Request<'_>,
        feed: &Feed,
        planning: &mut Planning,
    ) -> Result<(Arc<Plan>, Memory)> {
        let (mut tracer, inputs) = start_tracing(request, feed, planning.is_recorded)?;
        let mut memory = Memory::new(request, &inputs, self.plans.growth(request))?;
        let mut assumptions = Vec::new();
        let outputs = loop {
            let demand = match tracer.resume(request.interrupt)? {
                Pause::Done(outputs) => break outputs,
                Pause::Needs(demand) => demand,
                Pause::Full => {
                    self.flush(request, &mut tracer, &mut memory, None, planning).await?;
                    continue;
                }
            };
            let data = match memory.inputs.get(&demand.buffer) {
                // A copy, since the caller may reuse the memory that the input borrows.
                Some(input) if PlanCache::may_assume(input) => {
                    let copy = Arc::new(input.unshared());
                    assumptions.push((demand.buffer, copy.clone()));
                    copy
                }
                Some(input) => {
                    planning.depends_on_data = true;
                    input.clone()
                }
                None => {
                    self.flush(request, &mut tracer, &mut memory, Some(&demand), planning).await?;
                    memory.downloaded.remove(&demand.buffer).ok_or_else(lost_output)?
                }
            };
            tracer.trace.supply(demand, data);
        };

        let buffers = |on_device: bool| {
            let chosen =
                outputs.iter().zip(request.outputs).filter(|(_, wanted)| wanted.1 == on_device);
            let buffers = chosen.flat_map(|(output, _)| output.buffers());
            let mut buffers: Vec<_> =
                buffers.filter(|buffer| !memory.inputs.contains_key(buffer)).collect();
            buffers.sort_unstable();
            buffers.dedup();
            buffers
        };
        let demands = Demands { keep: &buffers(true), download: &buffers(false) };
        let recorder = tracer.recorder.take().filter(|_| !planning.depends_on_data);
        let recorded = recorder.and_then(|Recorder { journal, tasks, outputs, .. }| {
            Some((Draft::new(journal, &tracer.trace)?, tasks, outputs))
        });
        let (segment, launches) =
            self.segment(request, &mut tracer.trace, &memory, &demands, planning).await?;
        let plan = Arc::new(Plan { segment, outputs, inputs, assumptions });
        planning.precedent = recorded.map(|(draft, tasks, outputs)| Precedent {
            plan: plan.clone(),
            draft: draft.with_launches(launches),
            tasks,
            outputs,
        });
        Ok((plan, memory))
    }

    /// Runs the steps traced so far, and downloads what a kernel demands.
    async fn flush(
        &mut self,
        request: &Request<'_>,
        tracer: &mut Tracer<'_>,
        memory: &mut Memory,
        demand: Option<&Demand>,
        planning: &mut Planning,
    ) -> Result<()> {
        (planning.depends_on_data, tracer.recorder) = (true, None);
        let (live, download) = (tracer.live_buffers(), demand.map(|demand| demand.buffer));
        let demands = Demands { keep: &live, download: download.as_slice() };
        let (segment, _) =
            self.segment(request, &mut tracer.trace, memory, &demands, planning).await?;
        self.execute(request, &segment, memory).await?;
        memory.held.retain(|buffer, _| live.binary_search(buffer).is_ok());
        tracer.trace.forget_except(&live, demand);
        Ok(())
    }

    /// Makes a segment of the steps traced since the last one.
    async fn segment(
        &mut self,
        request: &Request<'_>,
        trace: &mut Trace,
        memory: &Memory,
        demands: &Demands<'_>,
        planning: &mut Planning,
    ) -> Result<(Segment, Vec<Launch>)> {
        let gpu = request.device.gpu();
        let launches = trace.take_launches(&[demands.keep, demands.download].concat())?;
        let pipelines = compile(request, &launches).await?;
        let describe = |launch: &Launch| describe(launch, request.program);
        if let Some(reports) = &mut planning.reports {
            for launch in &launches {
                reports.push(report(launch, request.program, trace));
            }
        }
        let Memory { held, inputs, .. } = memory;
        let (limits, weights) = (&request.program.limits, &mut self.weights);
        let builder = SegmentBuilder { gpu, limits, trace, weights, held, inputs };
        let mut segment = builder.build(&launches, pipelines, demands)?;
        if planning.is_logged {
            segment.descriptions = launches.iter().map(describe).collect();
        }
        Ok((segment, launches))
    }

    async fn execute(
        &mut self,
        request: &Request<'_>,
        segment: &Segment,
        memory: &mut Memory,
    ) -> Result<()> {
        request.interrupt.check()?;
        if segment.job.commands.is_empty() && segment.downloads.is_empty() {
            return Ok(());
        }
        segment.descriptions.iter().for_each(|line| tracing::trace!("{line}"));
        let uploads: Vec<&[u8]> = (segment.uploads.iter())
            .map(|upload| match upload {
                Upload::Input(buffer) => &memory.inputs[buffer].bytes()[..],
                Upload::Data(data) => &data.bytes()[..],
            })
            .collect();
        let (gpu, job) = (request.device.gpu(), &segment.job);
        let timer = request.is_timed.then(|| Timer::new(gpu, job.commands.len())).transpose()?;
        let Memory { held, growth, times, .. } = memory;
        let taken = self.weights.bytes() + held.values().map(Buffer::size).sum::<u64>();
        let fits = |bytes| request.program.limits.check_gpu_bytes(taken + bytes);
        let growth = self.workspace.make_room(job, &uploads, *growth, fits)?;
        let arguments = Arguments { uploads: &uploads, held, growth, timer: timer.as_ref() };
        let meanwhile = || self.plans.anticipate(request);
        let results = self.workspace.run(gpu, job, arguments, request.wait, meanwhile).await?;
        tracing::debug_span!(
            "memory",
            weights = self.weights.bytes(),
            pool = self.workspace.pool_bytes() + held.values().map(Buffer::size).sum::<u64>(),
            staging = self.workspace.staging_bytes(),
        );
        if let Some(timer) = timer {
            let before = times.last().map_or(Duration::ZERO, |last| last.end);
            let spans = timer.read(gpu, request.wait).await?;
            times.extend(spans.into_iter().map(|[start, end]| before + start..before + end));
        }
        if let Some(check) = results.failed_check.and_then(|number| segment.checks.get(number)) {
            if check.failure == Failure::CannotAppend {
                self.runs_without_appending = Self::RUNS_AFTER_WRONG_APPEND;
            }
            bail!("{}: {}", request.program.calls[check.node as usize].label, check.failure);
        }
        let downloads = results.downloads.into_iter().map(Arc::new);
        memory.downloaded.extend(segment.downloads.iter().copied().zip(downloads));
        Ok(())
    }
}

/// What planning is asked for besides the plan, and what it finds out.
#[derive(Default)]
struct Planning {
    is_logged: bool,
    is_recorded: bool,
    reports: Option<Vec<StepReport>>,
    precedent: Option<Precedent>,
    /// The plan holds for this run only.
    depends_on_data: bool,
}

/// A tracer at the start of the program, and the buffer of each input tensor.
fn start_tracing<'a>(
    request: &Request<'a>,
    feed: &Feed,
    is_recorded: bool,
) -> Result<(Tracer<'a>, Vec<BufferId>)> {
    let mut capabilities = request.device.gpu().capabilities.clone();
    capabilities.float16_products = request.float16_products;
    let mut trace = Trace::new(capabilities, request.fuses);
    let declared = feed.inputs.iter().map(|input| trace.input(input));
    let (ids, tensors): (_, Vec<_>) = declared.collect::<Result<_>>()?;
    let mut tensors = tensors.into_iter();
    let value = |(input, default): (&Option<Value>, &Option<kernels::Tensor>)| match input {
        None => default.clone().into(),
        Some(Value::None) => kernels::Value::None,
        Some(Value::Tensor(_)) => tensors.next().into(),
        Some(Value::Sequence(items)) => {
            Arc::new(tensors.by_ref().take(items.len()).collect::<Vec<_>>()).into()
        }
    };
    let inputs: Vec<_> = request.inputs.iter().zip(request.defaults).map(value).collect();
    let is_given = |position: usize| request.inputs[position].is_some();
    let recorder = is_recorded.then(|| Recorder::new(request.program, &inputs, is_given));
    let mut tracer = Tracer::new(request.program, trace, inputs, request.outputs);
    tracer.recorder = recorder;
    Ok((tracer, ids))
}

/// The pipeline of each launch. The error for a shader names the nodes that it covers.
async fn compile(request: &Request<'_>, launches: &[Launch]) -> Result<Vec<Arc<Pipeline>>> {
    let gpu = request.device.gpu();
    let pipelines = gpu.pipelines_for(launches).await;
    if pipelines.is_err() {
        for launch in launches {
            gpu.pipelines_for(std::slice::from_ref(launch)).await.map_err(|error| {
                let calls =
                    launch.nodes.iter().flat_map(|&node| request.program.calls.get(node as usize));
                let error = calls.clone().fold(error, |error, call| error.of_node(&call.name));
                error.within(calls.map(|call| call.label.as_str()).collect::<Vec<_>>().join(", "))
            })?;
        }
    }
    pipelines
}
