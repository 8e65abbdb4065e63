//! A loaded model, which needs no GPU.

mod advice;
#[cfg(not(target_family = "wasm"))]
mod edit;
mod probe;
mod unsupported;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use opweave_kernels::registry::Registry;
use opweave_kernels::{Error, Result};

pub use self::unsupported::UnsupportedOperator;
use crate::graph::{Bound, Definition, Limits, Metadata, Module, Node, Operator, ValueInfo};
use crate::onnx::{Origin, Source};
use crate::rewrite;

/// An ONNX model that has been read and checked. Cloning it is cheap.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Definition>);

impl Model {
    /// Reads a `.onnx` file, and any external data in its folder.
    ///
    /// The files may then be changed or deleted. What the model needs of them is copied to a
    /// nameless file in the [temporary folder](std::env::temp_dir), and takes memory only while the
    /// system has some to spare. If that folder cannot hold it, it stays in memory, with a warning.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, Limits::new())
    }

    /// Like [`open`](Self::open), under `limits`. They also hold for the model's sessions.
    pub fn open_with(path: impl AsRef<Path>, limits: Limits) -> Result<Self> {
        Self::load(&Source::new(Origin::File(path.as_ref().into()), limits))
    }

    /// Parses the bytes of a `.onnx` file. For one that has external data, there is
    /// [`from_bytes_with_data`](Self::from_bytes_with_data).
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        Self::from_bytes_with(bytes, Limits::new())
    }

    /// Like [`from_bytes`](Self::from_bytes), under `limits`. They also hold for its sessions.
    pub fn from_bytes_with(bytes: impl Into<Vec<u8>>, limits: Limits) -> Result<Self> {
        Self::load(&Source::new(Origin::Bytes(bytes.into().into()), limits))
    }

    /// Like [`from_bytes_with`](Self::from_bytes_with), for a model whose external data is in memory.
    ///
    /// Each of `files` is a location, as the model spells it, with the contents of that file.
    /// Vectors are not copied, and no file is read.
    ///
    /// ```no_run
    /// use opweave::{Limits, Model};
    ///
    /// # fn download(_: &str) -> Vec<u8> { Vec::new() }
    /// let files = [("model.onnx_data", download("model.onnx_data"))];
    /// let model = Model::from_bytes_with_data(download("model.onnx"), files, Limits::new())?;
    /// # Ok::<_, opweave::Error>(())
    /// ```
    pub fn from_bytes_with_data(
        bytes: impl Into<Vec<u8>>,
        files: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>,
        limits: Limits,
    ) -> Result<Self> {
        let files = files.into_iter().map(|(location, data)| (location.into(), data.into().into()));
        let source = Source::new(Origin::Bytes(bytes.into().into()), limits);
        Self::load(&Source { files: Some(files.collect()), ..source })
    }

    fn load(source: &Source) -> Result<Self> {
        Ok(Self(Arc::new(source.load()?)))
    }

    /// The inputs that every run must be given.
    pub fn inputs(&self) -> &[ValueInfo] {
        self.0.required_inputs()
    }

    /// The inputs that have a default in the model.
    pub fn overridable_inputs(&self) -> &[ValueInfo] {
        &self.0.inputs[self.inputs().len()..]
    }

    /// The outputs, with the types that the model declares. Real shapes may differ from those.
    pub fn outputs(&self) -> &[ValueInfo] {
        &self.0.outputs
    }

    /// Like [`outputs`](Self::outputs), but one that is declared without a type gets the one that its
    /// nodes give for sample sizes of the inputs. It stays unknown after control flow, and after a
    /// shape that depends on data.
    pub fn inferred_outputs(&self) -> Vec<ValueInfo> {
        probe::outputs(&self.0)
    }

    /// Each imported domain with its version. The default domain is `ai.onnx`.
    pub fn opsets(&self) -> impl Iterator<Item = (&str, u32)> {
        self.0.opsets.iter().map(|(domain, version)| (domain.as_str(), *version))
    }

    /// What the model says about itself.
    pub fn metadata(&self) -> &Metadata {
        &self.0.metadata
    }

    /// The files that its external data was read from.
    pub fn data_files(&self) -> &[PathBuf] {
        &self.0.data_files
    }

    /// The number of nodes, with those of subgraphs and of inlined functions.
    pub fn node_count(&self) -> usize {
        self.0.module.nodes().count()
    }

    /// Whether any of those nodes is the operator `name` of `domain`. The default domain is `ai.onnx`.
    pub fn has_operator(&self, domain: &str, name: &str) -> bool {
        let mut operators = self.0.module.nodes().map(|node| &node.operator);
        operators.any(|operator| operator.domain == domain && operator.name == name)
    }

    /// The operators that no built-in kernel runs, sorted by domain and name.
    pub fn unsupported_operators(&self) -> Vec<UnsupportedOperator> {
        unsupported::list(&self.0.module, &Registry::new(&[]))
    }

    /// An error for each node that a session would refuse although its operator is supported: for
    /// an attribute that is unknown, missing or malformed, or for the number of its inputs.
    ///
    /// Types and shapes are checked only when a run is planned.
    pub fn refused_nodes(&self) -> Vec<Error> {
        let registry = Registry::new(&[]);
        let is_supported = |node: &&Node| {
            let Operator { domain, name, opset, .. } = &node.operator;
            registry.builtin(domain, name, *opset).next().is_some()
        };
        let nodes = self.0.module.nodes().filter(is_supported);
        nodes.filter_map(|node| Bound::new(node, &registry).err()).collect()
    }

    /// The graphs that a session plans with these kernels. They take the first `input_count`
    /// inputs, and the others are constants. The error lists every unsupported operator at once.
    pub(crate) fn prepare(
        &self,
        input_count: usize,
        registry: &Registry,
        optimizes: bool,
        limits: &Limits,
    ) -> Result<Module> {
        let mut module = self.0.module.clone();
        #[cfg(not(target_family = "wasm"))]
        module.keep_in_float32(&self.0.float32_nodes);
        module.decide_providers(registry)?;
        self.0.declare_authors_outputs(&mut module);
        unsupported::refuse(&module, registry)?;
        // Rewrites may then rely on every node being well-formed.
        module.nodes().try_for_each(|node| Bound::new(node, registry).map(drop))?;

        let inputs = &self.0.input_values[..input_count];
        inputs.iter().for_each(|&input| module.set_constant(input, None));
        module.graphs[0].inputs = inputs.to_vec();
        if optimizes {
            rewrite::optimize(&mut module, &self.0, registry, limits);
        }
        Ok(module)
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
