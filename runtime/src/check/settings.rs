//! What a check compares with, and how strictly.

use std::sync::Arc;

use opweave_kernels::{Result, ensure};

use super::elements::Tolerance;
use super::reference::{Follower, Reference};
use super::report::Report;
use super::subject::Subject;
use super::walk::Walk;
use crate::plan::Interrupt;
use crate::session::{RunOptions, Session, arrange};
use crate::tensor::Value;

/// Runs a session node by node beside a reference: see the [module](crate::check).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Check {
    reference: Reference,
    tolerance: Option<f64>,
    interrupt: Interrupt,
}

impl Check {
    /// A check against [`Reference::Float32`].
    pub fn new() -> Self {
        Self::default()
    }

    /// What the session's results are compared with.
    pub fn reference(self, reference: Reference) -> Self {
        Self { reference, ..self }
    }

    /// The [error](super::ValueReport::error) above which a float strays. By default it is 1e-3 for
    /// `float32`, 1e-2 for `float16` or with `float16` products, and 5e-2 for `bfloat16`.
    pub fn tolerance(self, error: f64) -> Self {
        Self { tolerance: Some(error), ..self }
    }

    /// Ends the check once `condition` holds, as [`RunOptions::cancel_when`] does a run.
    pub fn cancel_when(mut self, condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.interrupt.condition = Some(Arc::new(condition));
        self
    }

    /// Checks `session` on these inputs. It holds only the values that later nodes still read.
    ///
    /// What is found is in the report. An error means that the session cannot run at all.
    pub fn run(
        &self,
        session: &Session,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> Result<Report> {
        let given = self.tolerance;
        let is_valid = given.is_none_or(|error| error >= 0.0 && error.is_finite());
        ensure!(is_valid, InvalidInput, "the tolerance must be a number from 0 up");
        let (recipe, settings) = session.planners.parts();
        let tolerance =
            Tolerance { given, rounds_products: settings.capabilities.float16_products };

        let model = &session.model().0;
        let inputs = arrange(session.model(), session.device(), inputs)?;
        let inputs = inputs.into_iter().map(|input| input.map(on_host).transpose());
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let named = model.inputs.iter().zip(&inputs);
        let named = named.filter_map(|(declared, input)| Some((declared.name(), input.as_ref()?)));
        let mut options = RunOptions::new();
        options.interrupt = self.interrupt.clone();
        let outputs = session.run_with(named, &options)?;

        let (device, interrupt) = (session.device(), &self.interrupt);
        let follower = Follower::new(&self.reference, recipe, settings, device, interrupt)?;
        let subject = Subject::new(recipe, settings, device, interrupt, &inputs, &follower.graph)?;
        Walk::new(model, subject, follower, tolerance, &inputs).finish(&outputs)
    }
}

fn on_host(value: Value) -> Result<Value> {
    match value {
        Value::Tensor(tensor) => tensor.to_host().map(Value::Tensor),
        Value::Sequence(all) => {
            all.iter().map(|tensor| tensor.to_host()).collect::<Result<_>>().map(Value::Sequence)
        }
        other => Ok(other),
    }
}
