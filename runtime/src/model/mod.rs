//! A loaded model, which needs no GPU.

mod metadata;
mod types;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use opweave_kernels::Result;
use opweave_kernels::registry::Registry;
use rustc_hash::FxHashMap;

pub use self::metadata::Metadata;
pub use self::types::{Dim, ValueInfo, ValueType};
use crate::Limits;
use crate::graph::{Module, Operator, ValueId};
use crate::onnx::{self, ExternalData};

/// An ONNX model that has been read and checked. Cloning it is cheap.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Contents>);

pub(crate) struct Contents {
    pub module: Module,
    /// The required inputs, then those that have an initializer.
    pub inputs: Vec<ValueInfo>,
    pub input_values: Vec<ValueId>,
    /// How many of the inputs have an initializer.
    pub overridable: usize,
    pub outputs: Vec<ValueInfo>,
    pub opsets: Vec<(String, u32)>,
    pub metadata: Metadata,
    /// Those that it was read under.
    pub limits: Limits,
}

impl Model {
    /// Reads a `.onnx` file, and any external data in its folder.
    ///
    /// A file of 64 MiB or more is mapped into memory, and must not change while the model or a
    /// session of it exists. One of 1 MiB or more is copied to a nameless temporary file, if
    /// possible, which is mapped in its place.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, Limits::new())
    }

    /// Like [`open`](Self::open), under `limits`. They also hold for the model's sessions.
    pub fn open_with(path: impl AsRef<Path>, limits: Limits) -> Result<Self> {
        let path = path.as_ref();
        let contents = onnx::load(onnx::read(path)?, ExternalData::beside(path), limits);
        Ok(Self(Arc::new(contents.map_err(|error| error.within(path.display()))?)))
    }

    /// Parses the bytes of a `.onnx` file. It cannot have external data.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        Self::from_bytes_with(bytes, Limits::new())
    }

    /// Like [`from_bytes`](Self::from_bytes), under `limits`. They also hold for its sessions.
    pub fn from_bytes_with(bytes: impl Into<Vec<u8>>, limits: Limits) -> Result<Self> {
        Ok(Self(Arc::new(onnx::load(bytes.into().into(), ExternalData::default(), limits)?)))
    }

    /// The inputs that every run must be given.
    pub fn inputs(&self) -> &[ValueInfo] {
        &self.0.inputs[..self.0.inputs.len() - self.0.overridable]
    }

    /// The inputs that have a default in the model.
    pub fn overridable_inputs(&self) -> &[ValueInfo] {
        &self.0.inputs[self.inputs().len()..]
    }

    /// The outputs, with the types that the model declares. Real shapes may differ from those.
    pub fn outputs(&self) -> &[ValueInfo] {
        &self.0.outputs
    }

    /// Each imported domain with its version. The default domain is `ai.onnx`.
    pub fn opsets(&self) -> impl Iterator<Item = (&str, u32)> {
        self.0.opsets.iter().map(|(domain, version)| (domain.as_str(), *version))
    }

    /// What the model says about itself.
    pub fn metadata(&self) -> &Metadata {
        &self.0.metadata
    }

    /// The number of nodes, with those of subgraphs and of inlined functions.
    pub fn node_count(&self) -> usize {
        self.0.module.nodes().count()
    }

    /// The operators that no built-in kernel runs, sorted by domain and name.
    pub fn unsupported_operators(&self) -> Vec<UnsupportedOperator> {
        self.missing_from(&Registry::new(&[]))
    }

    pub(crate) fn missing_from(&self, registry: &Registry) -> Vec<UnsupportedOperator> {
        let mut counts = FxHashMap::<&Operator, usize>::default();
        self.0.module.nodes().for_each(|node| *counts.entry(&node.operator).or_default() += 1);
        let mut missing: Vec<_> = counts
            .into_iter()
            .filter(|(used, _)| registry.resolve(&used.domain, &used.name, used.opset).is_empty())
            .map(|(operator, node_count)| UnsupportedOperator {
                operator: operator.clone(),
                node_count,
            })
            .collect();
        missing.sort_by_key(|missing| {
            (missing.domain().to_owned(), missing.name().to_owned(), missing.opset())
        });
        missing
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut model = f.debug_struct("Model");
        model
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish_non_exhaustive()
    }
}

/// An operator that a model uses, and that has no kernel at the model's opset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnsupportedOperator {
    operator: Operator,
    node_count: usize,
}

impl UnsupportedOperator {
    /// Its domain.
    pub fn domain(&self) -> &str {
        &self.operator.domain
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.operator.name
    }

    /// The version at which the model imports the domain.
    pub fn opset(&self) -> u32 {
        self.operator.opset
    }

    /// How many nodes use it.
    pub fn node_count(&self) -> usize {
        self.node_count
    }
}

impl fmt::Display for UnsupportedOperator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (domain, name) = (self.domain().escape_debug(), self.name().escape_debug());
        let plural = if self.node_count == 1 { "" } else { "s" };
        write!(f, "{domain} {name} (opset {}, {} node{plural})", self.opset(), self.node_count)
    }
}
