//! Writes a model again, with less to compute.

use std::path::Path;
use std::sync::Arc;

use opweave_kernels::registry::Registry;
use opweave_kernels::{Result, Tensor};
use rustc_hash::FxHashMap;

use super::load::ModelSource;
use crate::graph::{Module, Node, ValueId};
use crate::model::Model;
use crate::onnx::{Document, Fate, FreeSize};
use crate::rewrite;

/// How [`ModelSource::save`] writes a model.
#[derive(Clone, Debug)]
#[must_use]
pub struct SaveOptions {
    optimizes: bool,
    data_location: Option<String>,
    min_external_bytes: usize,
    sizes: Vec<(FreeSize, usize)>,
}

impl Default for SaveOptions {
    fn default() -> Self {
        Self { optimizes: true, data_location: None, min_external_bytes: 1024, sizes: Vec::new() }
    }
}

impl SaveOptions {
    /// An optimized model in one file. One above 2 GiB gets a data file, with `.data` after its name.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the main graph is simplified, as by default.
    pub fn optimize(mut self, enabled: bool) -> Self {
        self.optimizes = enabled;
        self
    }

    /// Puts the large initializers of the main graph in this file, within the new model's folder.
    pub fn data_file(mut self, location: impl Into<String>) -> Self {
        self.data_location = Some(location.into());
        self
    }

    /// The size from which an initializer goes to the data file. The default is 1,024.
    pub fn min_external_bytes(mut self, bytes: usize) -> Self {
        self.min_external_bytes = bytes;
        self
    }

    /// Fixes the axes of inputs and outputs whose size has this name, such as `batch`.
    pub fn fix_named_size(mut self, name: impl Into<String>, size: usize) -> Self {
        self.sizes.push((FreeSize::Named(name.into()), size));
        self
    }

    /// Fixes the free axes of inputs and outputs that have this denotation, such as `DATA_BATCH`.
    pub fn fix_denoted_size(mut self, denotation: impl Into<String>, size: usize) -> Self {
        self.sizes.push((FreeSize::Denoted(denotation.into()), size));
        self
    }
}

impl ModelSource {
    /// Writes the model to `path`, with constants folded, equal nodes merged and unused ones dropped.
    ///
    /// No operator is added, so whatever runs the source also runs the new model. It needs none of
    /// the source's files, and never replaces one. Each new file appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>, options: &SaveOptions) -> Result<()> {
        let mut document = self.parts.read()?;
        options.sizes.iter().for_each(|(free, size)| document.fix_size(free, *size));
        self.edit(&mut document, options).map_err(|error| self.parts.blame(error))?;
        let data_location = options.data_location.as_deref();
        document.write(&self.parts, path.as_ref(), data_location, options.min_external_bytes)
    }

    fn edit(&self, document: &mut Document, options: &SaveOptions) -> Result<()> {
        let (limits, registry) = (self.parts.limits, Registry::new(&[]));
        let model = Model(Arc::new(document.define(limits)?));
        let names = &model.0.names;
        if !options.optimizes {
            return Ok(());
        }
        // An input with a default stays an input.
        let mut module = model.prepare(model.0.inputs.len(), &registry, false, &limits)?;
        let originals = rewrite::simplify(&mut module, &model.0, &registry, &limits);

        let by_value: FxHashMap<_, _> = names.iter().map(|(name, value)| (*value, name)).collect();
        let fate = |value| {
            let original = originals.get(value);
            match original.and_then(|original| by_value.get(original)) {
                Some(&name) => Some(Fate::Copy(name.clone())),
                None => module.constant(*original.unwrap_or(value)).cloned().map(Fate::Constant),
            }
        };
        let fates = names.iter().filter_map(|(name, value)| Some((name.clone(), fate(value)?)));
        let reshaped = module.graphs[0].nodes.iter().filter_map(|node| {
            let (output, target) = constant_target(&module, node)?;
            Some((by_value.get(&output)?.to_string(), Fate::Reshaped(target.clone())))
        });
        document.shorten(&reshaped.chain(fates).collect())
    }
}

/// The output and the target of a Reshape or an Expand, if that is all there is to the node.
fn constant_target<'a>(module: &'a Module, node: &Node) -> Option<(ValueId, &'a Tensor)> {
    let is_plain = (node.is("Reshape") || node.is("Expand")) && node.attributes.is_empty();
    Some(((*node.outputs.first()?)?, module.constant(node.input(1).filter(|_| is_plain)?)?))
}
