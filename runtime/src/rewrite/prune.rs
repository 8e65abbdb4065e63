//! Drops the nodes that no output depends on.

use crate::graph::Module;

pub(super) fn drop_unused(module: &mut Module) {
    prune(module, 0, &mut vec![false; module.value_count()]);
}

fn prune(module: &mut Module, id: usize, used: &mut [bool]) {
    let mut graph = std::mem::take(&mut module.graphs[id]);
    graph.outputs.iter().for_each(|output| used[output.index()] = true);
    graph.nodes.reverse();
    graph.nodes.retain(|node| {
        let is_needed = node.outputs.iter().flatten().any(|output| used[output.index()]);
        if is_needed {
            node.inputs.iter().flatten().for_each(|input| used[input.index()] = true);
            node.subgraphs().for_each(|inner| prune(module, inner, used));
        }
        is_needed
    });
    graph.nodes.reverse();
    module.graphs[id] = graph;
}
