//! One run: replays its plan, or traces it and runs it segment by segment.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use opweave_kernels::trace::Failure;
use opweave_kernels::{Error, Result, error};

use super::feed::Feed;
use super::link::Link;
use super::memory::Memory;
use super::report::{Bytes, Meter, Phase};
use super::request::Request;
use super::resources::Resources;
use super::workspace::{Job, Results, Workspace};
use crate::gpu::{Buffer, Timer};
use crate::plan::{Plan, Planning, Query, Segment, Signature, Stage, Upload};
use crate::tensor::Value;

/// Why a run has given no outputs.
pub(super) enum Stop {
    Failed(Error),
    /// It would succeed if no input were appended to.
    CannotAppend(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        let (Stop::Failed(error) | Stop::CannotAppend(error)) = stop;
        error
    }
}

pub(super) struct Run<'a> {
    resources: &'a Resources,
    request: &'a Request<'a>,
    feed: &'a Feed,
    /// How many runs the session has had before.
    number: u64,
    meter: &'a mut Meter,
    memory: Memory<'a>,
    /// Of the next run, whose plan is made while the GPU works on this one.
    foreseen: Option<Signature>,
    /// When the GPU began and ended each dispatch so far, if they are timed.
    times: Option<Vec<Range<Duration>>>,
}

impl<'a> Run<'a> {
    pub fn new(
        resources: &'a Resources,
        request: &'a Request<'a>,
        feed: &'a Feed,
        number: u64,
        meter: &'a mut Meter,
    ) -> Self {
        let memory = Memory::new(&resources.device, request, feed);
        Self { resources, request, feed, number, meter, memory, foreseen: None, times: None }
    }

    /// Gives the outputs that the request names, in its order.
    pub async fn complete(mut self) -> Result<Vec<Value>, Stop> {
        let (planner, query) = (self.request.planner, self.query());
        self.foreseen = planner.foresee(query.signature);
        let known = planner.find(query).map(Ok).unwrap_or_else(|| {
            self.meter.enter(Phase::Plan);
            planner.revise(query)
        });
        let plan = match known {
            Ok(plan) => plan,
            Err(obstacle) => self.follow(&mut planner.trace(query, obstacle)?).await?,
        };
        self.execute(&plan.segment).await?;
        self.meter.leave();
        Ok(self.memory.gather(&plan)?)
    }

    /// Plans and links as far as that needs nothing of the GPU. Tells whether it has traced.
    #[cfg(not(target_family = "wasm"))]
    pub async fn prepare(mut self) -> Result<bool> {
        let (planner, query) = (self.request.planner, self.query());
        query.interrupt.check()?;
        planner.make_room();
        let Err(obstacle) = planner.find_original_for_class(query) else { return Ok(false) };
        match planner.trace(query, obstacle)?.advance()? {
            Stage::Early { segment, .. } => self.link(&segment).await?,
            Stage::Last(plan) => self.link(&plan.segment).await?,
        };
        Ok(true)
    }

    /// Describes the dispatches. Only those that planning waits for are run, unless all are timed.
    #[cfg(not(target_family = "wasm"))]
    pub async fn explain(mut self, is_timed: bool) -> Result<Vec<crate::plan::StepReport>, Stop> {
        self.times = is_timed.then(Vec::new);
        let mut planning = self.request.planner.explain(self.query())?;
        let plan = self.follow(&mut planning).await?;
        if is_timed {
            self.execute(&plan.segment).await?;
        }
        let mut reports = planning.into_reports();
        for (report, time) in reports.iter_mut().zip(self.times.into_iter().flatten()) {
            report.time = Some(time);
        }
        Ok(reports)
    }

    fn query(&self) -> Query<'a> {
        self.feed.query(self.request.interrupt)
    }

    /// Traces to the end, running every segment but the last.
    async fn follow(&mut self, planning: &mut Planning<'_>) -> Result<Arc<Plan>, Stop> {
        if self.meter.is_on() {
            planning.time_host_work();
        }
        loop {
            self.meter.enter(Phase::Plan);
            let stage = planning.advance()?;
            for (node, time) in planning.take_host_work() {
                self.meter.note_host_work(self.request.planner.program.name_of(node), time);
            }
            let (segment, live, demand) = match stage {
                Stage::Early { segment, live, demand } => (segment, live, demand),
                Stage::Last(plan) => return Ok(plan),
            };
            let began = self.meter.now();
            self.execute(&segment).await?;
            if let Some(demand) = demand {
                let data = self.memory.on_host(demand.buffer)?.clone();
                let node = self.request.planner.program.name_of(demand.node);
                tracing::info!(
                    "node {node:?} has waited for {} dispatches, to read {} {} elements on the host",
                    segment.outline.commands.len(),
                    data.elements(),
                    data.dtype(),
                );
                self.meter.note_wait(node, began);
                planning.answer(demand, data);
            }
            self.memory.downloaded.clear();
            self.memory.held.retain(|buffer, _| live.binary_search(buffer).is_ok());
        }
    }

    async fn execute(&mut self, segment: &Segment) -> Result<(), Stop> {
        let Self { resources, request, feed, .. } = *self;
        request.interrupt.check()?;
        if segment.is_empty() {
            return Ok(());
        }
        segment.descriptions.iter().for_each(|line| tracing::trace!("{line}"));
        let link = self.link(segment).await?;
        let gpu = resources.device.gpu();
        let timer = self.times.as_ref().map(|_| Timer::new(gpu, segment.outline.commands.len()));
        let timer = timer.transpose()?;
        let bytes = |upload| match upload {
            &Upload::Input(buffer) => &feed.host_inputs[&buffer].bytes()[..],
            Upload::Data(data) => &data.bytes()[..],
        };
        let has_only_checks = segment.outline.has_checks && segment.downloads.is_empty();
        let deferred = request.deferred.filter(|_| has_only_checks);
        let mut job = Job {
            segment,
            link: &link,
            uploads: segment.uploads.iter().map(bytes).collect(),
            held: &mut self.memory.held,
            run: self.number,
            now: resources.runs.load(Ordering::Relaxed),
            buckets: feed.buckets,
            timer: timer.as_ref(),
            defers_checks: deferred.is_some(),
        };

        self.meter.leave();
        let (seat, mut workspace) = resources.provide(&mut job, request).await?;
        let results = async {
            let flight = workspace.start(gpu, &job, request, self.meter).await?;
            if let Some(deferred) = deferred {
                let status = workspace.read_back_status(gpu).await?;
                deferred.lock().push(status);
            }
            if let Some(signature) = &self.foreseen.take() {
                self.meter.enter(Phase::Plan);
                let query = Query { signature, ..feed.query(request.interrupt) };
                request.planner.find(query).or_else(|| request.planner.revise(query).ok());
            }
            workspace.finish(gpu, flight, &job, request.wait, self.meter).await
        };
        let results = results.await;
        self.meter.note(|| bytes_of(resources, &workspace, &job));
        seat.leave(workspace);

        if let (Some(timer), Some(times), Ok(_)) = (timer, &mut self.times, &results) {
            let before = times.last().map_or(Duration::ZERO, |last| last.end);
            let spans = timer.read(gpu, request.wait).await?;
            times.extend(spans.into_iter().map(|[start, end]| before + start..before + end));
        }
        self.accept(segment, results?)
    }

    async fn link(&mut self, segment: &Segment) -> Result<Arc<Link>> {
        let linker = &self.resources.linker;
        if let Some(link) = linker.find(&segment.outline) {
            return Ok(link);
        }
        self.meter.enter(Phase::Plan);
        linker.link(&segment.outline, self.request).await
    }

    fn accept(&mut self, segment: &Segment, results: Results) -> Result<(), Stop> {
        if let Some(check) = results.failed_check.and_then(|number| segment.checks.get(number)) {
            let program = &self.request.planner.program;
            let error = program.blame(error!("{}", check.failure), &[check.node]);
            return Err(match check.failure {
                Failure::CannotAppend => Stop::CannotAppend(error),
                Failure::InvalidData(_) => Stop::Failed(error),
            });
        }
        let buffers = segment.outline.downloads.iter().map(|&(buffer, _)| buffer);
        self.memory.downloaded.extend(buffers.zip(results.downloads.into_iter().map(Arc::new)));
        Ok(())
    }
}

fn bytes_of(resources: &Resources, workspace: &Workspace, job: &Job) -> Bytes {
    let (sizes, held) = (workspace.sizes(), job.held.values().map(Buffer::size).sum::<u64>());
    Bytes {
        weights: resources.linker.weights.bytes(),
        pool: sizes.pool() + held,
        live: job.segment.live_bytes() + held,
        staging: sizes.staging(),
    }
}
