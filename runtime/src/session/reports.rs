//! What a session tells about a run: its dispatches, its time and its memory.

use opweave_kernels::Result;

use super::feed;
use super::options::RunOptions;
use super::outputs::Outputs;
use super::runs::Session;
use crate::execute::{Meter, RunReport};
use crate::gpu::Wait;
use crate::plan::StepReport;
use crate::tensor::Value;

impl Session {
    /// Like [`run_with`](Self::run_with), and tells where the host's time and the memory went.
    pub fn measure(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
        options: &RunOptions,
    ) -> Result<(Outputs, RunReport)> {
        let mut meter = Meter::start();
        let inputs = feed::arrange(self.model(), self.device(), inputs)?;
        let outputs = pollster::block_on(self.execute(inputs, options, Wait::Block, &mut meter))?;
        Ok((outputs, meter.finish()))
    }

    /// The dispatches that a run on these inputs would make, in order.
    pub fn explain(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> Result<Vec<StepReport>> {
        self.steps(
            feed::arrange(self.model(), self.device(), inputs)?,
            false,
            &mut Meter::default(),
        )
    }

    /// Like [`explain`](Self::explain), and reports on the planning, which includes
    /// [the nodes that the host computes](RunReport::host_work).
    pub fn explain_and_measure(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> Result<(Vec<StepReport>, RunReport)> {
        let mut meter = Meter::start();
        let inputs = feed::arrange(self.model(), self.device(), inputs)?;
        Ok((self.steps(inputs, false, &mut meter)?, meter.finish()))
    }

    /// Runs the model, and gives its dispatches with [the time](StepReport::gpu_time) of each.
    ///
    /// Timing keeps dispatches from overlapping, so their sum is a little above a plain run's.
    pub fn profile(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> Result<Vec<StepReport>> {
        self.steps(feed::arrange(self.model(), self.device(), inputs)?, true, &mut Meter::default())
    }

    fn steps(
        &self,
        inputs: Vec<Option<Value>>,
        is_timed: bool,
        meter: &mut Meter,
    ) -> Result<Vec<StepReport>> {
        let options = RunOptions::new();
        let outputs = options.select(self.model())?;
        let request = self.request(&inputs, &outputs, &options, Wait::Block)?;
        pollster::block_on(self.executor.explain(&request, is_timed, meter))
    }
}
