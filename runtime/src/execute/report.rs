//! Where the time and the memory of a run go.

use std::ops::Range;
use std::time::{Duration, Instant};

use opweave_macros::Named;

/// What the host does during a run, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Named)]
#[non_exhaustive]
pub enum Phase {
    /// It traces or revises a plan, compiles its shaders and uploads its weights.
    Plan = 0,
    /// It copies inputs to where the GPU takes them from.
    Upload = 1,
    /// It records and submits dispatches.
    Encode = 2,
    /// It waits for the GPU.
    Wait = 3,
    /// It copies outputs from where the GPU has left them.
    Readback = 4,
}

/// The host's time and the session's GPU memory in one run: see `Session::measure`.
///
/// Each size is the most that any part of the run had.
#[derive(Clone, Debug, Default)]
pub struct RunReport {
    duration: Duration,
    phases: Vec<(Phase, Range<Duration>)>,
    waits: Vec<(String, Range<Duration>)>,
    host_work: Vec<(String, Range<Duration>)>,
    bytes: Bytes,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bytes {
    pub weights: u64,
    pub pool: u64,
    pub live: u64,
    pub staging: u64,
}

impl RunReport {
    /// From the call to its return.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Each stretch of a phase, in order, counted from the start of the run. They do not overlap.
    pub fn phases(&self) -> impl ExactSizeIterator<Item = (Phase, Range<Duration>)> {
        self.phases.iter().cloned()
    }

    /// Each time that the host computed a node, with the node's name, counted from the start of the
    /// run: for `float64`, strings and host kernels. These lie within [`Phase::Plan`].
    pub fn host_work(&self) -> impl ExactSizeIterator<Item = (&str, Range<Duration>)> {
        self.host_work.iter().map(|(node, time)| (node.as_str(), time.clone()))
    }

    /// The sum of the stretches of `phase`.
    pub fn time_in(&self, phase: Phase) -> Duration {
        self.phases().filter(|(own, _)| *own == phase).map(|(_, time)| time.end - time.start).sum()
    }

    /// Each time that a node needed a value from the GPU before planning could go on, as a host
    /// kernel does: its name, and the stretch in which the steps so far were run and read back.
    pub fn waits(&self) -> impl ExactSizeIterator<Item = (&str, Range<Duration>)> {
        self.waits.iter().map(|(node, time)| (node.as_str(), time.clone()))
    }

    /// The session's weights.
    pub fn weights_bytes(&self) -> u64 {
        self.bytes.weights
    }

    /// The buffers of inputs and results, with their spare room, and the uniforms.
    pub fn pool_bytes(&self) -> u64 {
        self.bytes.pool
    }

    /// The most bytes of inputs and results that are needed at once.
    pub fn live_bytes(&self) -> u64 {
        self.bytes.live
    }

    /// The buffers through which inputs and outputs travel.
    pub fn staging_bytes(&self) -> u64 {
        self.bytes.staging
    }
}

/// Writes the report of a run that is measured. For any other it does nothing, and reads no clock:
/// a browser has none.
#[derive(Default)]
pub(crate) struct Meter(Option<Measurement>);

struct Measurement {
    start: Instant,
    /// The present phase, and when it began.
    open: Option<(Phase, Duration)>,
    report: RunReport,
}

#[cfg(not(target_family = "wasm"))]
impl Meter {
    pub fn start() -> Self {
        Self(Some(Measurement { start: Instant::now(), open: None, report: RunReport::default() }))
    }

    pub fn finish(mut self) -> RunReport {
        self.leave();
        let finish =
            |Measurement { start, report, .. }| RunReport { duration: start.elapsed(), ..report };
        self.0.map(finish).unwrap_or_default()
    }
}

impl Meter {
    /// Ends the present phase, and begins this one.
    pub(super) fn enter(&mut self, phase: Phase) {
        self.switch(Some(phase));
    }

    pub(super) fn leave(&mut self) {
        self.switch(None);
    }

    fn switch(&mut self, next: Option<Phase>) {
        let Some(Measurement { start, open, report }) = &mut self.0 else { return };
        if open.map(|(phase, _)| phase) != next {
            let now = start.elapsed();
            let ended = std::mem::replace(open, next.map(|phase| (phase, now)));
            report.phases.extend(ended.map(|(phase, began)| (phase, began..now)));
        }
    }

    pub(super) fn now(&self) -> Duration {
        self.0.as_ref().map_or(Duration::ZERO, |measurement| measurement.start.elapsed())
    }

    /// `node` has waited for the GPU from `began` until now.
    pub(super) fn note_wait(&mut self, node: &str, began: Duration) {
        if let Some(Measurement { start, report, .. }) = &mut self.0 {
            report.waits.push((node.into(), began..start.elapsed()));
        }
    }

    pub(super) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn note_host_work(&mut self, node: &str, time: Range<Instant>) {
        if let Some(Measurement { start, report, .. }) = &mut self.0 {
            report.host_work.push((node.into(), time.start - *start..time.end - *start));
        }
    }

    pub(super) fn note(&mut self, count: impl FnOnce() -> Bytes) {
        let Some(Measurement { report: RunReport { bytes: most, .. }, .. }) = &mut self.0 else {
            return;
        };
        let now = count();
        *most = Bytes {
            weights: most.weights.max(now.weights),
            pool: most.pool.max(now.pool),
            live: most.live.max(now.live),
            staging: most.staging.max(now.staging),
        };
    }
}
