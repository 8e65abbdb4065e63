//! All that a model's file defines.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::limits::Limits;
use super::metadata::Metadata;
use super::module::Module;
use super::node::ValueId;
use super::types::ValueInfo;

/// A model's graphs, with its inputs, its outputs and its description.
pub(crate) struct Definition {
    pub module: Module,
    /// The required inputs, then those that have an initializer.
    pub inputs: Declared,
    pub input_values: Vec<ValueId>,
    /// How many of the inputs have an initializer.
    pub overridable: usize,
    /// Shared with the results of runs, which must not keep the weights alive.
    pub outputs: Arc<Declared>,
    pub opsets: Vec<(String, u32)>,
    pub metadata: Metadata,
    pub data_files: Vec<PathBuf>,
    /// Those that it was read under.
    pub limits: Limits,
}

/// The inputs or the outputs of a model, in order and by name.
pub(crate) struct Declared {
    values: Vec<ValueInfo>,
    positions: FxHashMap<String, usize>,
}

impl Definition {
    /// The inputs that have no initializer.
    pub fn required_inputs(&self) -> &[ValueInfo] {
        &self.inputs[..self.inputs.len() - self.overridable]
    }
}

impl Declared {
    pub fn new(values: Vec<ValueInfo>) -> Self {
        let names = values.iter().map(|value| value.name().to_owned());
        Self { positions: names.zip(0..values.len()).rev().collect(), values }
    }

    /// The first of that name: a model may list an output twice.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }
}

impl Deref for Declared {
    type Target = [ValueInfo];

    fn deref(&self) -> &[ValueInfo] {
        &self.values
    }
}
