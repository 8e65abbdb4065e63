//! Makes nodes of a `float16` or `bfloat16` model compute in `float32`.
//!
//! Types are known only once a run is planned, so it is the kernels Widen and NarrowLike that tell
//! which values to convert.

use std::mem;

use opweave_kernels::DataType;
use opweave_kernels::registry::Attribute;
use rustc_hash::{FxHashMap, FxHashSet};

use super::module::Module;
use super::node::{Node, Operator, ValueId};

impl Module {
    /// Gives each node with one of these names a twin that computes its results in `float32`.
    ///
    /// The node itself stays, to tell the types that its other readers expect. Nothing reads its
    /// values, so its steps are dropped.
    pub fn keep_in_float32(&mut self, names: &[String]) {
        if !names.is_empty() {
            let names = names.iter().map(String::as_str).collect();
            self.add_twins(0, &names, false, &mut FxHashMap::default());
        }
    }

    /// `wide` holds the twins' results, by the values that they stand for.
    fn add_twins(
        &mut self,
        id: usize,
        names: &FxHashSet<&str>,
        keeps_all: bool,
        wide: &mut FxHashMap<ValueId, ValueId>,
    ) {
        let mut graph = mem::take(&mut self.graphs[id]);
        for mut node in mem::take(&mut graph.nodes) {
            let caller = |node: &&Node| node.inlined_from.map(|place| &graph.inlined[place]);
            let mut lineage = std::iter::successors(Some(&node), caller);
            let is_kept = keeps_all || lineage.any(|node| names.contains(&*node.name));
            node.subgraphs().for_each(|inner| self.add_twins(inner, names, is_kept, wide));
            if !is_kept || node.subgraphs().next().is_some() {
                graph.nodes.push(node);
                continue;
            }

            let mut twin = node.clone();
            for input in twin.inputs.iter_mut().flatten() {
                *input = wide.get(input).copied().unwrap_or(*input);
            }
            let mut narrowings = Vec::new();
            for position in 0..node.outputs.len() {
                let Some(output) = node.outputs[position] else { continue };
                let (witness, result) = (self.add_value(), self.add_value());
                (node.outputs[position], twin.outputs[position]) = (Some(witness), Some(result));
                wide.insert(output, result);
                narrowings.push(helper(&node, "NarrowLike", &[result, witness], output));
            }
            graph.nodes.extend(self.widened(twin).into_iter().chain([node]).chain(narrowings));
        }
        self.graphs[id] = graph;
    }

    /// The nodes that compute `node` from its inputs in `float32`, and leave its outputs so.
    pub fn widened(&mut self, mut node: Node) -> Vec<Node> {
        let mut nodes = Vec::new();
        for position in 0..node.inputs.len() {
            let Some(input) = node.input(position) else { continue };
            let wide = self.add_value();
            nodes.push(helper(&node, "Widen", &[input], wide));
            node.inputs[position] = Some(wide);
        }
        let number = |dtype: DataType| Attribute::Int(dtype.number().into());
        let (is_cast, halves) =
            (node.is("Cast"), [DataType::Float16, DataType::Bfloat16].map(number));
        for (name, value) in &mut node.attributes {
            if is_cast && name == "to" && halves.contains(value) {
                *value = number(DataType::Float32);
            }
        }
        nodes.push(node);
        nodes
    }

    /// [Widens](Self::widened) every node outside the main graph.
    pub fn widen_subgraphs(&mut self) {
        for id in 1..self.graphs.len() {
            let nodes = mem::take(&mut self.graphs[id].nodes);
            self.graphs[id].nodes = nodes.into_iter().flat_map(|node| self.widened(node)).collect();
        }
    }
}

/// A node that converts a value on behalf of `node`.
fn helper(node: &Node, operator: &str, inputs: &[ValueId], output: ValueId) -> Node {
    Node {
        inputs: inputs.iter().copied().map(Some).collect(),
        outputs: [Some(output)].into_iter().collect(),
        inlined_from: node.inlined_from,
        ..Node::new(&node.name, Operator::fused(operator))
    }
}
