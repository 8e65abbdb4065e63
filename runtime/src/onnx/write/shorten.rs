//! Removes the nodes of the main graph that rewrites have made needless.

use bytes::Bytes;
use opweave_kernels::trace::{self, Attempt, Stored, Trace};
use opweave_kernels::{Allowance, Context, Result, Tensor, bail};
use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::onnx::source::Document;
use crate::onnx::{proto, tensor};

/// From this version of the format on, an initializer need not be listed as an input.
const UNLISTED_INITIALIZERS: i64 = 4;

/// What a node's output has turned out to be.
pub(crate) enum Fate {
    Constant(Tensor),
    /// The value of this name, which is itself no copy.
    Copy(String),
    /// The result of its Reshape or Expand with this target, in which a 0 has its usual meaning.
    Reshaped(Tensor),
}

type Fates = FxHashMap<String, Fate>;

impl Document {
    /// Drops the nodes whose outputs are all constants or copies, and whatever is then unused.
    pub fn shorten(&mut self, fates: &Fates) -> Result<()> {
        let Some(graph) = &mut self.model.graph else { return Ok(()) };
        if self.model.ir_version < UNLISTED_INITIALIZERS {
            self.model.ir_version = UNLISTED_INITIALIZERS;
            let weights: FxHashSet<_> = graph.initializer.iter().map(|own| &own.name).collect();
            graph.input.retain(|input| !weights.contains(&input.name));
        }

        let settled = drop_settled(graph, fates);
        fix_targets(graph, fates)?;
        let used = drop_unused(graph);
        for name in settled.into_iter().filter(|name| used.contains(name)) {
            if let Fate::Constant(constant) = &fates[&name] {
                graph.initializer.push(initializer(name, constant)?);
            }
        }
        let describes_used = |info: &Bytes| {
            proto::ValueInfo::decode(info.clone()).is_ok_and(|info| used.contains(&info.name))
        };
        graph.value_info.retain(describes_used);
        Ok(())
    }
}

/// Returns the outputs of the nodes that it has dropped. Their readers get the originals of copies.
fn drop_settled(graph: &mut proto::Graph, fates: &Fates) -> Vec<String> {
    // A copy stays where its name is part of the interface, or is read by a subgraph.
    let mut pinned: FxHashSet<_> = graph.output.iter().map(|info| info.name.clone()).collect();
    for node in &graph.node {
        for_each_inner_use(node, &mut |name| pinned.extend([name.to_owned()]));
    }
    let is_settled = |name: &String| match fates.get(name) {
        Some(Fate::Constant(_)) => true,
        Some(Fate::Copy(_)) => !pinned.contains(name),
        Some(Fate::Reshaped(_)) | None => name.is_empty(),
    };
    let dropped = graph.node.extract_if(.., |node| node.output.iter().all(is_settled));
    let settled = dropped.flat_map(|node| node.output).filter(|name| !name.is_empty()).collect();
    for input in graph.node.iter_mut().flat_map(|node| &mut node.input) {
        if let Some(Fate::Copy(original)) = fates.get(input) {
            input.clone_from(original);
        }
    }
    settled
}

/// Gives a constant to each Reshape and Expand whose target need not be computed.
fn fix_targets(graph: &mut proto::Graph, fates: &Fates) -> Result<()> {
    let computed: FxHashSet<_> = graph.node.iter().flat_map(|node| &node.output).cloned().collect();
    let inputs = graph.input.iter().map(|input| &input.name);
    let weights = graph.initializer.iter().map(|weight| &weight.name);
    let mut taken: FxHashSet<_> =
        inputs.chain(weights).chain(&computed).chain(fates.keys()).cloned().collect();
    for node in &mut graph.node {
        if let ([_, target], [output]) = (&mut node.input[..], &node.output[..])
            && let Some(Fate::Reshaped(sizes)) = fates.get(output)
            && computed.contains(target)
        {
            *target = format!("{output}_target");
            while !taken.insert(target.clone()) {
                target.push('_');
            }
            graph.initializer.push(initializer(target.clone(), sizes)?);
            node.attribute.clear();
        }
    }
    Ok(())
}

/// Returns the names that are still in use. The nodes may be in any order.
fn drop_unused(graph: &mut proto::Graph) -> FxHashSet<String> {
    let producers: FxHashMap<_, _> = (graph.node.iter())
        .flat_map(|node| node.output.iter().map(move |name| (name.as_str(), node)))
        .collect();
    let interface = graph.input.iter().chain(&graph.output);
    let mut pending: Vec<_> = interface.map(|info| info.name.as_str()).collect();
    let mut used = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if !name.is_empty()
            && used.insert(name.to_owned())
            && let Some(node) = producers.get(name)
        {
            used.extend(node.output.iter().filter(|name| !name.is_empty()).cloned());
            pending.extend(node.input.iter().map(String::as_str));
            for_each_inner_use(node, &mut |name| pending.push(name));
        }
    }
    graph.node.retain(|node| node.output.iter().any(|name| used.contains(name)));
    graph.initializer.retain(|initializer| used.contains(&initializer.name));
    used
}

/// Visits the names that the subgraphs of `node` read, their own among them.
fn for_each_inner_use<'a>(node: &'a proto::Node, visit: &mut impl FnMut(&'a str)) {
    for graph in node.attribute.iter().filter_map(|attribute| attribute.g.as_deref()) {
        graph.output.iter().for_each(|output| visit(&output.name));
        for inner in &graph.node {
            inner.input.iter().for_each(|name| visit(name));
            for_each_inner_use(inner, visit);
        }
    }
}

/// A constant may be any view of its data, and a file holds it in row-major order.
fn initializer(name: String, constant: &Tensor) -> Result<proto::Tensor> {
    let allowance = &mut Allowance::new(usize::MAX);
    let settle = |cx: &mut Context| {
        Stored::of(&cx.charging(allowance, |cx| trace::settle(cx, constant, false))?, &[])
    };
    match Trace::for_folding().attempt(0, 1, settle) {
        Attempt::Finished(Ok(Stored::Host(data))) => {
            Ok(tensor::message(name, constant.shape(), &data))
        }
        Attempt::Finished(Err(error)) => Err(tensor::blame(error, &name)),
        _ => bail!("the constant {name:?} is not known on the host"),
    }
}
