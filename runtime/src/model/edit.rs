//! What a session's settings change in a model: its outputs, and the precision of its nodes.

use std::sync::Arc;

use opweave_kernels::{Result, bail, error};

use super::Model;
use crate::graph::{Declared, Definition, Node, ValueId, ValueInfo, ValueType};

impl Model {
    /// The model with these values as further outputs, and these nodes kept in `float32`.
    pub(crate) fn edited(self, outputs: &[String], float32_nodes: &[String]) -> Result<Self> {
        if outputs.is_empty() && float32_nodes.is_empty() {
            return Ok(self);
        }
        let mut model = Arc::unwrap_or_clone(self.0);
        let mut declared = model.outputs.to_vec();
        for name in outputs {
            if declared.iter().all(|output| output.name() != name) {
                let value = find_value(&model, name)?;
                let value_type = model.types.get(&value).cloned().unwrap_or(ValueType::Unknown);
                declared.push(ValueInfo { name: name.clone(), value_type });
                model.module.graphs[0].outputs.push(value);
            }
        }
        model.outputs = Arc::new(Declared::new(declared));
        float32_nodes.iter().try_for_each(|name| check_node(&model, name))?;
        model.float32_nodes.extend_from_slice(float32_nodes);
        Ok(Self(Arc::new(model)))
    }
}

fn find_value(model: &Definition, name: &str) -> Result<ValueId> {
    if let Some(&(_, value)) = model.names.iter().find(|(own, _)| own == name) {
        return Ok(value);
    }
    let hint = match nodes(model).find(|node| node.name == name) {
        Some(node) => match &outputs_of(model, node).collect::<Vec<_>>()[..] {
            [] => "; it is made within a subgraph or a function".into(),
            outputs => format!("; that is a node, whose outputs are {outputs:?}"),
        },
        None => nearest(name, model.names.iter().map(|(name, _)| name.as_str())),
    };
    Err(error!(InvalidInput, "the model's main graph has no value {name:?}{hint}"))
}

fn check_node(model: &Definition, name: &str) -> Result<()> {
    if nodes(model).any(|node| node.name == name) {
        return Ok(());
    }
    let value = model.names.iter().find(|(own, _)| own == name).map(|&(_, value)| value);
    let hint = match nodes(model).find(|node| value.is_some() && node.outputs.contains(&value)) {
        Some(node) => format!("; that is a value, which the node {:?} makes", node.name),
        None => nearest(name, nodes(model).map(|node| node.name.as_str())),
    };
    bail!(InvalidInput, "the model has no node {name:?} to keep in float32{hint}")
}

/// Also those that call a function.
fn nodes(model: &Definition) -> impl Iterator<Item = &Node> {
    model.module.graphs.iter().flat_map(|graph| graph.inlined.iter().chain(&graph.nodes))
}

fn outputs_of<'a>(model: &'a Definition, node: &'a Node) -> impl Iterator<Item = &'a str> {
    let name = |output| model.names.iter().find(|(_, value)| value == output);
    node.outputs.iter().flatten().filter_map(name).map(|(name, _)| name.as_str())
}

/// The end of a message that offers the name which was most likely meant.
fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let scored = known.map(|known| (strsim::normalized_levenshtein(name, known), known));
    let best = scored.filter(|&(likeness, _)| likeness >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, known)| format!("; did you mean {known:?}?")).unwrap_or_default()
}
