//! One run: replays its plan, or traces it and runs it segment by segment.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use opweave_kernels::trace::{Demand, Dense, Launch, Trace};
use opweave_kernels::{self as kernels, BufferId, DataType, HostData, Result, Shape, bail, error};
use rustc_hash::FxHashMap;
use tracing::Instrument;

use super::cache::{Plan, PlanCache, Signature};
use super::report::{describe, report};
use super::segment::{Demands, Segment, SegmentBuilder, Upload, Weights};
use super::tracer::{Finished, Pause, Tracer};
use super::{Interrupt, Program};
use crate::gpu::{Arguments, Buffer, Growth, Pipeline, Timer, Wait, Workspace};
use crate::tensor::Storage;
use crate::{Device, StepReport, Tensor, Value, ValueInfo};

/// What a run is asked to do.
pub(crate) struct Request<'a> {
    pub device: &'a Device,
    pub program: &'a Program,
    pub fuses: bool,
    /// One for each input of the program. `None` stands for its default.
    pub inputs: &'a [Option<Value>],
    pub declared: &'a [ValueInfo],
    pub defaults: &'a [Option<kernels::Tensor>],
    /// The positions of the outputs to compute, and whether each stays on the device.
    pub outputs: &'a [(usize, bool)],
    pub wait: Wait,
    pub interrupt: &'a Interrupt,
    pub is_timed: bool,
}

impl Request<'_> {
    fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.inputs.iter().flatten().flat_map(Value::tensors)
    }

    /// The input tensors in host memory, given the buffer of every input tensor.
    pub(super) fn host_inputs(
        &self,
        ids: &[BufferId],
    ) -> impl Iterator<Item = (BufferId, Arc<HostData>)> {
        ids.iter().zip(self.tensors()).filter_map(|(&id, tensor)| match &tensor.storage {
            Storage::Host(data) => Some((id, data.clone())),
            Storage::Device { .. } => None,
        })
    }
}

/// What a session keeps from one run to the next.
#[derive(Default)]
pub(crate) struct Runner {
    workspace: Workspace,
    weights: Weights,
    plans: PlanCache,
}

/// Where the buffers of one run are.
struct Memory {
    inputs: FxHashMap<BufferId, Arc<HostData>>,
    held: FxHashMap<BufferId, Buffer>,
    downloaded: FxHashMap<BufferId, Arc<HostData>>,
    growth: Growth,
    /// Of each dispatch so far, if the request is timed.
    times: Vec<Range<Duration>>,
}

impl Memory {
    fn new(request: &Request, ids: &[BufferId], growth: Growth) -> Result<Self> {
        let held =
            ids.iter().zip(request.tensors()).filter_map(|(&id, tensor)| match &tensor.storage {
                Storage::Device { buffer, .. } => Some((id, buffer.clone())),
                Storage::Host(_) => None,
            });
        let inputs = request.host_inputs(ids).chain([(Trace::ENTROPY, entropy()?)]).collect();
        let (downloaded, times) = Default::default();
        Ok(Self { inputs, held: held.collect(), downloaded, growth, times })
    }
}

fn entropy() -> Result<Arc<HostData>> {
    // Every `RandomState` has keys of its own, which stem from the operating system.
    #[cfg(not(target_family = "wasm"))]
    let bits = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    // In a browser those keys are the same at every visit.
    #[cfg(target_family = "wasm")]
    let bits = (js_sys::Math::random() * u64::MAX as f64) as u64;
    HostData::from_bytes(DataType::Uint32, 2, bits.to_le_bytes().to_vec().into()).map(Arc::new)
}

impl Runner {
    /// Gives the outputs that the request names, in its order.
    pub async fn run(&mut self, request: &Request<'_>) -> Result<Vec<Value>> {
        let is_logged = tracing::enabled!(tracing::Level::TRACE);
        let signature = Signature::of(request, is_logged);
        if let Some(plan) = self.plans.find(&signature, request) {
            let memory = Memory::new(request, &plan.inputs, Growth::NONE)?;
            return self.conclude(request, &plan, memory).await;
        }
        let mut planning = Planning { is_logged, ..Planning::default() };
        let planned = self.plan(request, &mut planning).instrument(tracing::info_span!("plan"));
        let (plan, memory) = planned.await?;
        tracing::info!("planned {} dispatches", plan.segment.job.commands.len());
        let plan = Arc::new(plan);
        if !planning.depends_on_data {
            self.plans.insert(signature, plan.clone());
        }
        self.conclude(request, &plan, memory).await
    }

    /// Plans a run and describes its dispatches. Only those that planning waits for are run,
    /// unless the request is to time them.
    #[cfg(not(target_family = "wasm"))]
    pub async fn explain(&mut self, request: &Request<'_>) -> Result<Vec<StepReport>> {
        let mut planning = Planning { reports: Some(Vec::new()), ..Planning::default() };
        let (plan, mut memory) = self.plan(request, &mut planning).await?;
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
        planning: &mut Planning,
    ) -> Result<(Plan, Memory)> {
        let (mut tracer, inputs) = start_tracing(request)?;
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
        let segment = self.segment(request, &mut tracer.trace, &memory, &demands, planning).await?;
        Ok((Plan { segment, outputs, inputs, assumptions }, memory))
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
        planning.depends_on_data = true;
        let (live, download) = (tracer.live_buffers(), demand.map(|demand| demand.buffer));
        let demands = Demands { keep: &live, download: download.as_slice() };
        let segment = self.segment(request, &mut tracer.trace, memory, &demands, planning).await?;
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
    ) -> Result<Segment> {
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
        Ok(segment)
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
        let results = self.workspace.run(gpu, job, arguments, request.wait).await?;
        if let Some(timer) = timer {
            let before = times.last().map_or(Duration::ZERO, |last| last.end);
            let spans = timer.read(gpu, request.wait).await?;
            times.extend(spans.into_iter().map(|[start, end]| before + start..before + end));
        }
        if let Some(check) = results.failed_check.and_then(|number| segment.checks.get(number)) {
            bail!("{}: {}", request.program.calls[check.node as usize].label, check.failure);
        }
        let downloads = results.downloads.into_iter().map(Arc::new);
        memory.downloaded.extend(segment.downloads.iter().copied().zip(downloads));
        Ok(())
    }

    /// Runs the last segment, and gathers the outputs.
    async fn conclude(
        &mut self,
        request: &Request<'_>,
        plan: &Plan,
        mut memory: Memory,
    ) -> Result<Vec<Value>> {
        self.execute(request, &plan.segment, &mut memory).await?;
        let gather = |(output, &(_, on_device)): (&Finished, &(usize, bool))| {
            let tensor =
                |shape: &Shape, dense: &Dense| gather(request, &memory, shape, dense, on_device);
            Ok(match output {
                Finished::None => Value::None,
                Finished::Tensor(shape, dense) => Value::Tensor(tensor(shape, dense)?),
                Finished::Sequence(items) => Value::Sequence(
                    items
                        .iter()
                        .map(|(shape, dense)| tensor(shape, dense))
                        .collect::<Result<_>>()?,
                ),
            })
        };
        plan.outputs.iter().zip(request.outputs).map(gather).collect()
    }
}

/// What planning is asked for besides the plan, and what it finds out.
#[derive(Default)]
struct Planning {
    is_logged: bool,
    reports: Option<Vec<StepReport>>,
    /// The plan holds for this run only.
    depends_on_data: bool,
}

/// A tracer at the start of the program, and the buffer of each input tensor.
fn start_tracing<'a>(request: &Request<'a>) -> Result<(Tracer<'a>, Vec<BufferId>)> {
    let mut trace = Trace::new(request.device.gpu().capabilities.clone(), request.fuses);
    let mut ids = Vec::new();
    let mut declare = |tensor: &Tensor| {
        request.program.limits.check_tensor(tensor.dtype(), tensor.shape())?;
        let (id, traced) = trace.input(tensor.shape().into(), tensor.dtype())?;
        ids.push(id);
        Ok(traced)
    };
    let mut inputs = Vec::with_capacity(request.inputs.len());
    for (input, default) in request.inputs.iter().zip(request.defaults) {
        inputs.push(match input {
            None => default.clone().into(),
            Some(Value::None) => kernels::Value::None,
            Some(Value::Tensor(tensor)) => declare(tensor)?.into(),
            Some(Value::Sequence(tensors)) => {
                Arc::new(tensors.iter().map(&mut declare).collect::<Result<Vec<_>>>()?).into()
            }
        });
    }
    let wanted = request.outputs.iter().map(|&(position, _)| position).collect();
    Ok((Tracer::new(request.program, trace, inputs, wanted), ids))
}

fn gather(
    request: &Request,
    memory: &Memory,
    shape: &Shape,
    dense: &Dense,
    on_device: bool,
) -> Result<Tensor> {
    let data = match *dense {
        Dense::Host(ref data) => data,
        Dense::Device(id, dtype) if on_device && memory.held.contains_key(&id) => {
            return Ok(Tensor::on_device(
                shape.clone(),
                dtype,
                request.device,
                memory.held[&id].clone(),
            ));
        }
        Dense::Device(id, _) => {
            memory.downloaded.get(&id).or(memory.inputs.get(&id)).ok_or_else(lost_output)?
        }
    };
    let tensor = Tensor::on_host(shape.clone(), data.clone())?;
    if on_device && tensor.dtype().fits_gpu_buffer() {
        tensor.to_device(request.device)
    } else {
        Ok(tensor)
    }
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
                error.within(calls.map(|call| call.label.as_str()).collect::<Vec<_>>().join(", "))
            })?;
        }
    }
    pipelines
}

fn lost_output() -> kernels::Error {
    error!(Device, "a result was not read back from the GPU")
}
