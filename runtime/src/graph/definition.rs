//! All that a model's file defines.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::limits::Limits;
use super::metadata::Metadata;
use super::module::Module;
use super::node::{Provider, ValueId};
use super::types::{Dim, ValueInfo, ValueType};

/// A model's graphs, with its inputs, its outputs and its description.
#[derive(Clone, Default)]
pub(crate) struct Definition {
    pub module: Module,
    /// The values of the main graph, each with its name.
    #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a browser edits no model"))]
    pub names: Vec<(String, ValueId)>,
    /// What the model declares of some of those. Shapes are often out of date.
    pub types: FxHashMap<ValueId, ValueType>,
    /// The names of the nodes that a session computes in `float32`.
    #[cfg(not(target_family = "wasm"))]
    pub float32_nodes: Vec<String>,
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
#[derive(Clone, Default)]
pub(crate) struct Declared {
    values: Vec<ValueInfo>,
    positions: FxHashMap<String, usize>,
}

impl Definition {
    /// The inputs that have no initializer.
    pub fn required_inputs(&self) -> &[ValueInfo] {
        &self.inputs[..self.inputs.len() - self.overridable]
    }

    /// Tells the nodes of `module` that authors' kernels run what the model declares of their outputs.
    pub fn declare_authors_outputs(&self, module: &mut Module) {
        let is_fixed = |dims: &[Dim]| dims.iter().all(|dim| matches!(dim, Dim::Fixed(_)));
        let is_static = self.required_inputs().iter().all(|it| it.shape().is_some_and(is_fixed));
        let declared = |output: &Option<ValueId>| {
            let mut declared = output.and_then(|value| self.types.get(&value)).cloned();
            // Tools that free the sizes of the inputs leave the old numbers everywhere else.
            if let Some(ValueType::Tensor { shape: Some(dims), .. }) = &mut declared
                && is_fixed(dims)
                && !is_static
            {
                dims.fill(Dim::Unknown);
            }
            declared.unwrap_or(ValueType::Unknown)
        };
        for node in &mut module.graphs[0].nodes {
            if node.operator.provider == Provider::Author {
                node.declared = node.outputs.iter().map(declared).collect();
            }
        }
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
