//! IO binding: inputs and outputs that are named ahead of a run, and may stay on the GPU.

use indexmap::IndexMap;
use opweave_kernels::{Error, error};
use rustc_hash::FxBuildHasher;

/// A front end's `OrtValue`. Clones refer to one value, whose elements may change.
pub trait Handle: Clone {
    /// How the front end fails.
    type Error: From<Error>;

    /// A value that later writes to this one's host memory do not reach.
    fn snapshot(&self) -> Result<Self, Self::Error>;

    /// Whether it is a tensor on the GPU.
    fn is_on_device(&self) -> Result<bool, Self::Error>;

    /// Takes the elements of the output `name`, which must have this one's type and shape.
    fn fill(&self, name: &str, output: &Self) -> Result<(), Self::Error>;
}

/// When an input in host memory is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// As it is bound, like ONNX Runtime's providers for GPUs.
    WhenBound,
    /// By each run, like its provider for the CPU.
    AtEachRun,
}

/// Where a run puts an output.
#[derive(Clone, Debug)]
pub enum Destination<H> {
    /// In a new value in host memory.
    Host,
    /// In a new value on the session's device.
    Device,
    /// In this value.
    Value(H),
}

/// The inputs and outputs of runs. A name that is bound again keeps its place.
#[derive(Debug)]
pub struct Binding<H> {
    reading: Reading,
    inputs: IndexMap<String, H, FxBuildHasher>,
    destinations: IndexMap<String, Destination<H>, FxBuildHasher>,
    outputs: Vec<H>,
}

impl<H: Handle> Binding<H> {
    /// One with nothing bound.
    pub fn new(reading: Reading) -> Self {
        let (inputs, destinations, outputs) = Default::default();
        Self { reading, inputs, destinations, outputs }
    }

    /// Gives `value` to the input `name`.
    pub fn bind_input(&mut self, name: impl Into<String>, value: H) -> Result<(), H::Error> {
        let value = if self.reading == Reading::WhenBound { value.snapshot()? } else { value };
        self.inputs.insert(name.into(), value);
        Ok(())
    }

    /// Asks for the output `name`.
    pub fn bind_output(&mut self, name: impl Into<String>, destination: Destination<H>) {
        self.destinations.insert(name.into(), destination);
    }

    /// Unbinds every input.
    pub fn clear_inputs(&mut self) {
        self.inputs.clear();
    }

    /// Unbinds every output, and lets go of the last run's.
    pub fn clear_outputs(&mut self) {
        self.destinations.clear();
        self.outputs.clear();
    }

    /// The bound outputs, in order.
    pub fn destinations(&self) -> impl ExactSizeIterator<Item = (&str, &Destination<H>)> + Clone {
        self.destinations.iter().map(|(name, destination)| (name.as_str(), destination))
    }

    /// The outputs of the last run, in the order of their binding.
    pub fn outputs(&self) -> &[H] {
        &self.outputs
    }

    /// Has `run` compute the outputs. It is given the inputs, and what [`deliver`] gives it.
    pub fn run(
        &mut self,
        run: impl FnOnce(&[(&str, &H)], &[&str], &[&str]) -> Result<Vec<H>, H::Error>,
    ) -> Result<(), H::Error> {
        if self.destinations.is_empty() {
            return Err(error!(InvalidInput, "no output is bound").into());
        }
        let inputs: Vec<_> = self.inputs.iter().map(|(name, value)| (&**name, value)).collect();
        let run = |names: &[&str], on_device: &[&str]| run(&inputs, names, on_device);
        self.outputs = deliver(self.destinations(), run)?;
        Ok(())
    }
}

/// Has `run` compute outputs, and puts each in its destination.
///
/// `run` is given the names of the outputs, and then of those that stay on the device.
pub fn deliver<'a, H: Handle + 'a>(
    destinations: impl Iterator<Item = (&'a str, &'a Destination<H>)> + Clone,
    run: impl FnOnce(&[&str], &[&str]) -> Result<Vec<H>, H::Error>,
) -> Result<Vec<H>, H::Error> {
    let (mut names, mut on_device) = (Vec::new(), Vec::new());
    for (name, destination) in destinations.clone() {
        let stays = match destination {
            Destination::Host => false,
            Destination::Device => true,
            Destination::Value(value) => value.is_on_device()?,
        };
        names.push(name);
        on_device.extend(stays.then_some(name));
    }
    let mut outputs = run(&names, &on_device)?;
    for (output, (name, destination)) in outputs.iter_mut().zip(destinations) {
        if let Destination::Value(value) = destination {
            value.fill(name, output)?;
            *output = value.clone();
        }
    }
    Ok(outputs)
}
