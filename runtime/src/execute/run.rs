//! One run: finds, revises or traces each of its plans in turn, and runs it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use opweave_kernels::trace::Failure;
use opweave_kernels::{Error, Result, error};

#[cfg(not(target_family = "wasm"))]
use super::ahead::Forerunner;
use super::feed::Feed;
use super::link::Link;
use super::memory::Memory;
use super::report::{Bytes, Meter, Phase};
use super::request::Request;
use super::resources::Resources;
use super::workspace::{Job, Results, Workspace};
use crate::gpu::{Buffer, Timer};
use crate::plan::{
    Ending, Handover, Observer, Plan, Query, Resumption, Segment, Signature, Upload,
};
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
    /// Whether another thread may make its later plans.
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a browser has no threads"))]
    plans_ahead: bool,
    #[cfg(not(target_family = "wasm"))]
    forerunner: Option<Forerunner>,
}

impl<'a> Run<'a> {
    pub fn new(
        resources: &'a Resources,
        request: &'a Request<'a>,
        feed: &'a Feed,
        number: u64,
        meter: &'a mut Meter,
    ) -> Self {
        let memory = Memory::new(&resources.device, feed);
        Self {
            resources,
            request,
            feed,
            number,
            meter,
            memory,
            foreseen: None,
            times: None,
            plans_ahead: false,
            #[cfg(not(target_family = "wasm"))]
            forerunner: None,
        }
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn planning_ahead(self, plans_ahead: bool) -> Self {
        Self { plans_ahead, ..self }
    }

    /// Gives the outputs that the request names, in its order.
    pub async fn complete(mut self) -> Result<Vec<Value>, Stop> {
        self.foreseen = self.request.planner.foresee(&self.feed.signature);
        let mut resumption = None;
        loop {
            let plan = self.plan(Query { resumption: resumption.as_ref(), ..self.query() })?;
            match &plan.ending {
                Ending::Handover(handover) => {
                    resumption = Some(self.hand_over(&plan.segment, handover, resumption).await?);
                }
                Ending::Outputs(outputs) => {
                    self.execute(&plan.segment).await?;
                    self.meter.leave();
                    return Ok(self.memory.gather(outputs)?);
                }
            }
        }
    }

    /// Plans and links as far as that needs nothing of the GPU. Tells whether it has traced.
    #[cfg(not(target_family = "wasm"))]
    pub async fn prepare(mut self) -> Result<bool> {
        let (planner, query) = (self.request.planner, self.query());
        query.interrupt.check()?;
        planner.make_room();
        let Err(obstacle) = planner.find_original_for_class(query) else { return Ok(false) };
        self.link(&planner.trace(query, obstacle, &mut Observer::default())?.segment).await?;
        Ok(true)
    }

    /// Describes the dispatches. Only those that planning waits for are run, unless all are timed.
    #[cfg(not(target_family = "wasm"))]
    pub async fn explain(mut self, is_timed: bool) -> Result<Vec<crate::plan::StepReport>, Stop> {
        self.times = is_timed.then(Vec::new);
        let mut observer = Observer { steps: Some(Vec::new()), ..self.observer() };
        let mut resumption = None;
        let last = loop {
            self.meter.enter(Phase::Plan);
            let query = Query { resumption: resumption.as_ref(), ..self.query() };
            let plan = self.request.planner.explain(query, &mut observer)?;
            self.note_host_work(&mut observer);
            let Ending::Handover(handover) = &plan.ending else { break plan };
            resumption = Some(self.hand_over(&plan.segment, handover, resumption).await?);
        };
        if is_timed {
            self.execute(&last.segment).await?;
        }
        let mut reports = observer.steps.unwrap_or_default();
        for (report, time) in reports.iter_mut().zip(self.times.into_iter().flatten()) {
            report.time = Some(time);
        }
        Ok(reports)
    }

    fn query(&self) -> Query<'a> {
        self.feed.query(self.request.interrupt)
    }

    /// A kept plan, a revised one, or else a traced one.
    fn plan(&mut self, query: Query) -> Result<Arc<Plan>> {
        let planner = self.request.planner;
        #[cfg(not(target_family = "wasm"))]
        if let Some((forerunner, resumption)) = self.forerunner.as_mut().zip(query.resumption) {
            self.meter.enter(Phase::Plan);
            forerunner.wait_if_at(resumption);
        }
        if let Some(plan) = planner.find(query) {
            return Ok(plan);
        }
        self.meter.enter(Phase::Plan);
        let plan = planner.revise(query).or_else(|obstacle| {
            let mut observer = self.observer();
            let plan = planner.trace(query, obstacle, &mut observer);
            self.note_host_work(&mut observer);
            plan
        })?;
        #[cfg(not(target_family = "wasm"))]
        if self.plans_ahead && query.resumption.is_none() {
            self.forerunner = Forerunner::start(planner, self.feed, &plan);
        }
        Ok(plan)
    }

    fn observer(&self) -> Observer {
        Observer { host_work: self.meter.is_on().then(Vec::new), steps: None }
    }

    fn note_host_work(&mut self, observer: &mut Observer) {
        for (node, time) in observer.host_work.iter_mut().flat_map(std::mem::take) {
            self.meter.note_host_work(self.request.planner.program.name_of(node), time);
        }
    }

    /// Runs a segment that started from `last`, and tells where the next plan starts.
    async fn hand_over(
        &mut self,
        segment: &Segment,
        handover: &Handover,
        last: Option<Resumption>,
    ) -> Result<Resumption, Stop> {
        let began = self.meter.now();
        self.execute(segment).await?;
        let mut answer = None;
        if let Some(demand) = handover.demand {
            let data = answer.insert(self.memory.on_host(demand.buffer)?.clone());
            let node = self.request.planner.program.name_of(demand.node);
            tracing::info!(
                "node {node:?} has waited for {} dispatches, to read {} {} elements on the host",
                segment.dispatches(),
                data.elements(),
                data.dtype(),
            );
            self.meter.note_wait(node, began);
        }
        self.memory.hand_over(handover);
        Ok(handover.resume(last.as_ref(), answer))
    }

    async fn execute(&mut self, segment: &Segment) -> Result<(), Stop> {
        let Self { resources, request, feed, .. } = *self;
        request.interrupt.check()?;
        if segment.is_empty() {
            return Ok(());
        }
        if segment.spoils_input {
            return Err(Stop::CannotAppend(error!("a cache that is appended to is read as well")));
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
