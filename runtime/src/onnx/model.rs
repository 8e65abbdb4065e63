//! Turns a model's message into its definition.

use std::sync::Arc;

use opweave_kernels::{Allowance, Result};

use super::lower::Values;
use super::opsets::Opsets;
use super::proto::{self, text};
use super::source::{Document, Source};
use super::{diagnose, lower, types};
use crate::graph::{Declared, Definition, Limits, Metadata};

/// Sparse weights are filled in. All of them share one allowance, which grows with the file.
const SPARSE_ELEMENTS_PER_BYTE: usize = 16;

impl Source {
    pub fn load(&self) -> Result<Definition> {
        self.read()?.define(self.limits).map_err(|error| self.blame(error))
    }
}

impl Document {
    pub fn define(&self, limits: Limits) -> Result<Definition> {
        let Self { model, bytes, data_files, .. } = self;
        let graph = model.graph.as_ref().ok_or_else(|| diagnose::graphless(bytes))?;

        let opsets = Opsets::new(&model.opset_import, None)?;
        let earned = bytes.len().saturating_mul(SPARSE_ELEMENTS_PER_BYTE);
        let allowance = Allowance::new(limits.host_elements.saturating_add(earned));
        let (module, Values { names, types }) =
            lower::lower(model, graph, &opsets, allowance, limits)?;

        let (mut inputs, mut overridable) = (Vec::new(), Vec::new());
        for (declared, &value) in graph.input.iter().zip(&module.graphs[0].inputs) {
            match module.constant(value) {
                None => inputs.push((types::value_info(declared)?, value)),
                // Up to IR version 3 every initializer had to be listed, without being an input.
                Some(_) if model.ir_version < 4 => {}
                Some(_) => overridable.push((types::value_info(declared)?, value)),
            }
        }
        let (inputs, input_values) = inputs.into_iter().chain(overridable.clone()).unzip();
        let outputs = graph.output.iter().map(types::value_info).collect::<Result<_>>()?;
        Ok(Definition {
            inputs: Declared::new(inputs),
            input_values,
            overridable: overridable.len(),
            outputs: Arc::new(Declared::new(outputs)),
            metadata: metadata(model, graph),
            data_files: data_files.clone(),
            opsets: opsets.list(),
            #[cfg(not(target_family = "wasm"))]
            float32_nodes: Vec::new(),
            module,
            names,
            types,
            limits,
        })
    }
}

fn metadata(model: &proto::Model, graph: &proto::Graph) -> Metadata {
    let property = |entry: &proto::Entry| (text(&entry.key), text(&entry.value));
    Metadata {
        producer_name: text(&model.producer_name),
        producer_version: text(&model.producer_version),
        graph_name: text(&graph.name),
        graph_description: text(&graph.doc_string),
        domain: text(&model.domain),
        description: text(&model.doc_string),
        version: model.model_version,
        ir_version: model.ir_version,
        properties: model.metadata_props.iter().map(property).collect(),
    }
}
