//! `OrtIoBinding`.

use std::ffi::c_char;
use std::sync::Arc;

use opweave::ort::{self, Destination};
use ort_sys::{OrtIoBinding, OrtValue};
use parking_lot::Mutex;

use super::loaded::{Runner, Session};
use crate::boundary::{Opaque, Out, Result};
use crate::memory::{Allocator, MemoryInfo};
use crate::options::RunOptions;
use crate::value::Value;

pub struct Binding {
    runner: Arc<Runner>,
    /// A run changes it, although C passes it as constant.
    bound: Mutex<ort::Binding<Value>>,
}

impl Opaque<OrtIoBinding> for Binding {}

impl Binding {
    pub fn create(session: &Session) -> Box<Self> {
        let bound = ort::Binding::new(session.reading).into();
        Box::new(Self { runner: session.runner.clone(), bound })
    }

    pub fn bind_input(&self, name: &str, value: &Value) -> Result<()> {
        self.bound.lock().bind_input(name, value.clone())
    }

    pub fn bind_output(&self, name: &str, value: &Value) {
        self.bound.lock().bind_output(name, Destination::Value(value.clone()));
    }

    pub fn bind_output_to(&self, name: &str, memory: &MemoryInfo) {
        let destination = if memory.is_gpu() { Destination::Device } else { Destination::Host };
        self.bound.lock().bind_output(name, destination);
    }

    pub fn clear_inputs(&self) {
        self.bound.lock().clear_inputs();
    }

    pub fn clear_outputs(&self) {
        self.bound.lock().clear_outputs();
    }

    pub fn synchronize(&self) -> Result<()> {
        Ok(self.runner.session.device().synchronize()?)
    }

    pub fn run(session: &Session, options: Option<&RunOptions>, binding: &Self) -> Result<()> {
        let mut bound = binding.bound.lock();
        bound.run(|inputs, names, on_device| session.runner.run(options, inputs, names, on_device))
    }

    /// All names without anything between them, and the length of each.
    pub fn output_names(
        &self,
        allocator: Allocator,
        text: Out<*mut c_char>,
        lengths: Out<*mut usize>,
        count: Out<usize>,
    ) -> Result<()> {
        let bound = self.bound.lock();
        let (joined, sizes): (String, Vec<_>) =
            bound.destinations().map(|(name, _)| (name, name.len())).unzip();
        let joined = allocator.copy(joined.as_bytes())?;
        lengths.set(allocator.copy(&sizes).inspect_err(|_| allocator.free(joined.cast())))?;
        text.set(joined.cast::<c_char>())?;
        count.set(sizes.len())
    }

    /// One value for each bound output. One that no run has made yet is absent.
    pub fn output_values(
        &self,
        allocator: Allocator,
        values: Out<*mut *mut OrtValue>,
        count: Out<usize>,
    ) -> Result<()> {
        let bound = self.bound.lock();
        let output = |(position, (_, destination)): (usize, (&str, &Destination<Value>))| {
            let value = match destination {
                Destination::Value(value) => Some(value),
                _ => bound.outputs().get(position),
            };
            Box::new(value.cloned().unwrap_or(Value::Absent))
        };
        let outputs = bound.destinations().enumerate().map(output);
        values.set(allocator.give(outputs.collect()))?;
        count.set(bound.destinations().len())
    }
}
