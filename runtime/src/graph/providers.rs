//! Gives the kernels that an author added their nodes.

use std::mem;

use opweave_kernels::Result;
use opweave_kernels::registry::Registry;

use super::module::{Graph, Module};
use super::node::{Node, Provider};

impl Module {
    /// Decides whose kernel runs each node. An author's also wins over a function of the model.
    pub fn decide_providers(&mut self, registry: &Registry) -> Result<()> {
        let mut has_changed = false;
        for graph in &mut self.graphs {
            let nodes = graph.nodes.iter_mut().chain(&mut graph.inlined);
            nodes.for_each(|node| node.operator.decide_provider(registry));
            has_changed |= graph.undo_inlining_for_authors();
        }
        if !has_changed {
            return Ok(());
        }
        self.clear_unreachable_graphs();
        // A node may read inputs that its function's body did not, also those of outer graphs.
        for id in 0..self.graphs.len() {
            let mut nodes = mem::take(&mut self.graphs[id].nodes);
            self.sort(&mut nodes)?;
            self.graphs[id].nodes = nodes;
        }
        Ok(())
    }

    fn clear_unreachable_graphs(&mut self) {
        let (mut is_reached, mut pending) = (vec![false; self.graphs.len()], vec![0]);
        while let Some(id) = pending.pop() {
            if !mem::replace(&mut is_reached[id], true) {
                pending.extend(self.graphs[id].nodes.iter().flat_map(Node::subgraphs));
            }
        }
        for (graph, _) in self.graphs.iter_mut().zip(is_reached).filter(|(_, reached)| !reached) {
            *graph = Graph::default();
        }
    }
}

impl Graph {
    /// Puts each caller that an author's kernel runs in the place of its body, but not in order.
    /// Says whether there was any.
    fn undo_inlining_for_authors(&mut self) -> bool {
        let mut loses_body: Vec<bool> = Vec::new();
        for caller in mem::take(&mut self.inlined) {
            let is_gone = caller.inlined_from.is_some_and(|outer| loses_body[outer]);
            let is_authored = caller.operator.provider == Provider::Author;
            loses_body.push(is_gone || is_authored);
            self.nodes.extend(is_authored.then_some(caller));
        }
        self.nodes.retain(|node| !node.inlined_from.is_some_and(|caller| loses_body[caller]));
        loses_body.contains(&true)
    }
}
