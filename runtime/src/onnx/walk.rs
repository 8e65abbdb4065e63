//! Finds every tensor of a model: in its graphs, its functions and their attributes.

use super::proto::{Attribute, Graph, Model, Node, SparseTensor, Tensor};

pub(super) fn tensors(model: &mut Model) -> Vec<&mut Tensor> {
    let mut found = Found(Vec::new());
    model.graph.iter_mut().for_each(|graph| found.graph(graph));
    for function in &mut model.functions {
        found.nodes(&mut function.node);
        found.attributes(&mut function.attribute_proto);
    }
    found.0
}

/// Those of `graph` and of the graphs within it.
pub(super) fn initializers(graph: &mut Graph) -> Vec<&mut Tensor> {
    let attributes = graph.node.iter_mut().flat_map(|node| &mut node.attribute);
    let inner = attributes.filter_map(|attribute| attribute.g.as_deref_mut());
    graph.initializer.iter_mut().chain(inner.flat_map(initializers)).collect()
}

struct Found<'a>(Vec<&'a mut Tensor>);

impl<'a> Found<'a> {
    fn graph(&mut self, graph: &'a mut Graph) {
        self.0.extend(&mut graph.initializer);
        graph.sparse_initializer.iter_mut().for_each(|sparse| self.sparse(sparse));
        self.nodes(&mut graph.node);
    }

    fn nodes(&mut self, nodes: &'a mut [Node]) {
        nodes.iter_mut().for_each(|node| self.attributes(&mut node.attribute));
    }

    fn attributes(&mut self, attributes: &'a mut [Attribute]) {
        for Attribute { t, sparse_tensor, g, .. } in attributes {
            self.0.extend(t.as_deref_mut());
            sparse_tensor.iter_mut().for_each(|sparse| self.sparse(sparse));
            g.iter_mut().for_each(|graph| self.graph(graph));
        }
    }

    fn sparse(&mut self, sparse: &'a mut SparseTensor) {
        self.0.extend(sparse.values.iter_mut().chain(&mut sparse.indices));
    }
}
