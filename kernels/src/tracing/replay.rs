//! Calls some kernels of a finished trace again, on other inputs.

use std::sync::Arc;

use super::footprint::Footprint;
use super::input::Input;
use super::trace::{Attempt, Trace};
use crate::compile::{Extent, Launch};
use crate::host::{HostData, Threads};
use crate::ir::{BufferId, BufferSpec, Check, Step};
use crate::record::{Context, Tensor};
use crate::types::{Capabilities, Result};

/// All that a trace has recorded, before its launches are taken.
pub struct Snapshot {
    capabilities: Capabilities,
    fuses: bool,
    threads: Threads,
    steps: Vec<Step>,
    buffers: Vec<BufferSpec>,
    checks: Vec<Check>,
}

impl Snapshot {
    /// Copies what `trace` holds.
    pub fn of(trace: &Trace) -> Self {
        let cx = &trace.cx;
        Self {
            capabilities: cx.capabilities.clone(),
            fuses: trace.fuses,
            threads: cx.threads,
            steps: cx.steps.clone(),
            buffers: cx.buffers.to_vec(),
            checks: cx.checks.to_vec(),
        }
    }

    /// What the trace was made for.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Its steps, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// What each buffer holds, by number.
    pub fn buffers(&self) -> &[BufferSpec] {
        &self.buffers
    }
}

/// A trace that starts with the buffers and checks of a [`Snapshot`], and overwrites them.
pub struct Replay(Trace);

impl Replay {
    /// It is ready for the first input.
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut trace = Trace::new(snapshot.capabilities.clone(), snapshot.fuses);
        trace.use_threads(snapshot.threads);
        let cx = &mut trace.cx;
        (cx.buffers, cx.checks) = (snapshot.buffers.clone().into(), snapshot.checks.clone().into());
        cx.buffers.seek(BufferId::input(0).index());
        Self(trace)
    }

    /// Declares the next input anew.
    pub fn input(&mut self, input: &Input) -> Result<(BufferId, Tensor)> {
        self.0.input(input)
    }

    /// Declares the next of the buffers that earlier work has filled anew.
    pub fn carry(&mut self, buffer: BufferSpec) {
        self.0.carry(buffer);
    }

    /// Lets kernels read the values of `buffer`.
    pub fn remember(&mut self, buffer: BufferId, data: Arc<HostData>) {
        self.0.remember(buffer, data);
    }

    /// Whether a kernel wants to be called again in the next run.
    pub fn is_for_one_run(&self) -> bool {
        self.0.is_for_one_run()
    }

    /// Calls a kernel in the place of the call that left `old`, whose buffers and checks it
    /// overwrites. Its steps wait to be [taken](Self::take_steps).
    pub fn call<T>(
        &mut self,
        old: &Footprint,
        round: u64,
        kernel: impl FnOnce(&mut Context) -> Result<T>,
    ) -> (Attempt<T>, Footprint) {
        self.0.cx.buffers.seek(old.buffers.start);
        self.0.cx.checks.seek(old.checks.start);
        self.0.set_round(round);
        let attempt = self.0.attempt(old.node, old.output_count, kernel);
        (attempt, self.0.last_call().clone())
    }

    /// The steps of the last call.
    pub fn take_steps(&mut self) -> impl Iterator<Item = Step> {
        self.0.cx.steps.drain(..)
    }

    /// Gives the buffers and checks of the call `own` the sizes and messages that `other`'s have now.
    pub fn imitate(&mut self, own: &Footprint, other: &Footprint) {
        let buffers = self.0.cx.buffers.all_mut();
        for (own, other) in own.buffers.clone().zip(other.buffers.clone()) {
            buffers[own] =
                BufferSpec { appending: buffers[own].appending, ..buffers[other].clone() };
        }
        let checks = self.0.cx.checks.all_mut();
        for (own, other) in own.checks.clone().zip(other.checks.clone()) {
            checks[own].failure = checks[other].failure.clone();
        }
    }

    /// Fuses the `steps` of one launch on their own into the launches that compute `results`.
    pub fn launches(&mut self, steps: Vec<Step>, results: &[BufferId]) -> Result<Vec<Launch>> {
        self.0.cx.buffers.seek(usize::MAX);
        self.0.compile(steps, results, Extent::Launch)
    }

    /// What each buffer holds now, by number.
    pub fn buffers(&self) -> &[BufferSpec] {
        self.0.cx.buffers.all()
    }

    /// The checks as they are now, by number.
    pub fn into_checks(self) -> Vec<Check> {
        self.0.cx.checks.into_all()
    }
}
