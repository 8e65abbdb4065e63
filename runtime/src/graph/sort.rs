//! Orders nodes so that each follows those that it depends on.

use opweave_kernels::{Result, error};
use rustc_hash::FxHashMap;

use super::module::Module;
use super::node::Node;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    Open,
    Placed,
}

impl Module {
    /// Sorts the nodes of one graph. Those already in order keep it, as that keeps lifetimes short.
    pub fn sort(&self, nodes: &mut Vec<Node>) -> Result<()> {
        let mut producers = FxHashMap::default();
        for (position, node) in nodes.iter().enumerate() {
            producers.extend(node.outputs.iter().flatten().map(|&output| (output, position)));
        }

        // A depth-first walk with its own stack, since a chain of nodes can be of any length.
        let mut states = vec![State::Unseen; nodes.len()];
        let mut order = Vec::with_capacity(nodes.len());
        let mut stack: Vec<(usize, bool)> =
            (0..nodes.len()).rev().map(|node| (node, false)).collect();
        while let Some((node, is_ready)) = stack.pop() {
            match states[node] {
                State::Placed => {}
                State::Open if is_ready => {
                    states[node] = State::Placed;
                    order.push(node);
                }
                State::Open => {
                    let error =
                        error!(InvalidModel, "the graph has a cycle through {}", nodes[node]);
                    return Err(error.of_node(&nodes[node].name));
                }
                State::Unseen => {
                    states[node] = State::Open;
                    stack.push((node, true));
                    self.for_each_use(&nodes[node], &mut |value| {
                        stack.extend(producers.get(&value).map(|&producer| (producer, false)));
                    });
                }
            }
        }

        let mut unsorted: Vec<_> = nodes.drain(..).map(Some).collect();
        nodes.extend(order.into_iter().filter_map(|node| unsorted[node].take()));
        Ok(())
    }
}
