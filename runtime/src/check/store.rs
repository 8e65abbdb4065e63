//! The values of a graph that is run node by node.

use std::sync::Arc;

use opweave_kernels::Result;
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Module, Node, ValueId};
use crate::tensor::{Tensor, Value};

/// Holds each value until its last reader has run. One that could not be computed is the reason why.
#[derive(Clone)]
pub(super) struct Store {
    values: FxHashMap<ValueId, Result<Value>>,
    reads_left: FxHashMap<ValueId, usize>,
}

impl Store {
    /// For `graph`, whose outputs stay to the end. `inputs` are the values of `ids`, where given.
    pub fn new(module: &Module, graph: &Graph, ids: &[ValueId], inputs: &[Option<Value>]) -> Self {
        let mut reads_left = FxHashMap::<_, usize>::default();
        let read = graph.nodes.iter().flat_map(|node| uses(module, node));
        for value in read.chain(graph.outputs.iter().copied()) {
            *reads_left.entry(value).or_default() += 1;
        }
        let given = |(&id, input): (&ValueId, &Option<Value>)| Some((id, Ok(input.clone()?)));
        Self { values: ids.iter().zip(inputs).filter_map(given).collect(), reads_left }
    }

    /// `None` for a constant, and for a value within a subgraph.
    pub fn get(&self, id: ValueId) -> Option<&Result<Value>> {
        self.values.get(&id)
    }

    pub fn is_read(&self, id: ValueId) -> bool {
        self.reads_left.contains_key(&id)
    }

    pub fn insert(&mut self, id: ValueId, value: Result<Value>) {
        if self.is_read(id) {
            self.values.insert(id, value);
        }
    }

    /// Notes that a node with these [`uses`] has run.
    pub fn release(&mut self, uses: &[ValueId]) {
        for id in uses {
            let Some(left) = self.reads_left.get_mut(id) else { continue };
            *left -= 1;
            if *left == 0 {
                self.values.remove(id);
            }
        }
    }

    /// Whether both hold the very same tensors for these values.
    pub fn shares(&self, other: &Self, ids: &[ValueId]) -> bool {
        let is_same = |(a, b): (&Tensor, &Tensor)| match (a.host_data(), b.host_data()) {
            (Ok(own), Ok(others)) => Arc::ptr_eq(own, others) && a.shape() == b.shape(),
            _ => false,
        };
        ids.iter().all(|&id| match (self.get(id), other.get(id)) {
            (None, None) => true,
            (Some(Ok(a)), Some(Ok(b))) => {
                let (a, b) = (a.tensors(), b.tensors());
                a.len() == b.len() && a.iter().zip(b).all(is_same)
            }
            _ => false,
        })
    }
}

/// The values that `node` and its subgraphs read, each once.
pub(super) fn uses(module: &Module, node: &Node) -> Vec<ValueId> {
    let mut uses = Vec::new();
    module.for_each_use(node, &mut |value| uses.push(value));
    uses.sort_unstable_by_key(|value| value.index());
    uses.dedup();
    uses
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Operator;

    #[test]
    fn a_value_goes_with_its_last_reader() -> Result<()> {
        let mut module = Module::default();
        let [x, y, unread] = [(); 3].map(|()| module.add_value());
        let mut reader = Node::new("", Operator::standard("Add", 14));
        reader.inputs.extend([Some(x), Some(x)]);
        let graph = Graph { nodes: vec![reader.clone(); 2], outputs: vec![y], ..Graph::default() };

        let one = Value::from(Tensor::from_slice([], &[1.0_f32])?);
        let mut store = Store::new(&module, &graph, &[x], &[Some(one.clone())]);
        [y, unread].into_iter().for_each(|id| store.insert(id, Ok(one.clone())));
        let mut held = || {
            store.release(&uses(&module, &reader));
            [x, y, unread].map(|id| store.get(id).is_some())
        };
        assert_eq!([held(), held()], [[true, true, false], [false, true, false]]);
        Ok(())
    }
}
