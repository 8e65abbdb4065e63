//! Takes the nodes of a module in order, and keeps, folds, merges or replaces each.

use std::collections::BTreeMap;

use opweave_kernels::registry::Registry;
use rustc_hash::FxHashMap;

use super::facts::{Fact, Facts, Learner};
use super::fold::{Folder, Purpose};
use super::merge::{EqualConstants, EqualNodes};
use super::pattern::Upstream;
use super::{projections, prune, rules};
use crate::graph::{Bound, Definition, Limits, Module, Node, ValueId};

/// Rewrites `module`, which is that of `model`.
pub(crate) fn optimize(
    module: &mut Module,
    model: &Definition,
    registry: &Registry,
    limits: &Limits,
) {
    Rewriter::new(module, model, registry, limits, Purpose::Running).rewrite(0);
    prune::drop_unused(module);
    (0..module.graphs.len()).for_each(|id| projections::join(module, id));
    tracing::debug!("rewrites leave these nodes: {:?}", count_operators(module));
}

/// Adds no operator, for a model that is saved. Returns the values that turned out to be others.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn simplify(
    module: &mut Module,
    model: &Definition,
    registry: &Registry,
    limits: &Limits,
) -> FxHashMap<ValueId, ValueId> {
    let mut rewriter = Rewriter::new(module, model, registry, limits, Purpose::Saving);
    rewriter.rewrite(0);
    rewriter.aliases
}

fn count_operators(module: &Module) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    module.nodes().for_each(|node| *counts.entry(&*node.operator.name).or_default() += 1);
    counts
}

struct Rewriter<'a> {
    module: &'a mut Module,
    registry: &'a Registry,
    folder: Folder<'a>,
    /// Values that turned out to be others.
    aliases: FxHashMap<ValueId, ValueId>,
    constants: EqualConstants,
    facts: Facts,
    learner: Learner,
    purpose: Purpose,
}

/// The nodes of a graph that have been kept so far.
#[derive(Default)]
struct Kept {
    nodes: Vec<Node>,
    producers: FxHashMap<ValueId, usize>,
    equals: EqualNodes,
    /// The first value that holds each list of sizes.
    lists: FxHashMap<Fact, ValueId>,
}

impl<'a> Rewriter<'a> {
    fn new(
        module: &'a mut Module,
        model: &Definition,
        registry: &'a Registry,
        limits: &'a Limits,
        purpose: Purpose,
    ) -> Self {
        // An input that has a default is left out, since nothing checks the default.
        let mut facts = Facts::default();
        let inputs = model.input_values.iter().zip(model.required_inputs());
        inputs.for_each(|(&value, input)| facts.add_input(value, input));
        let folder = Folder::new(module, limits, purpose);
        let (aliases, constants, learner) = Default::default();
        Self { module, registry, folder, aliases, constants, facts, learner, purpose }
    }

    fn rewrite(&mut self, id: usize) {
        let mut graph = std::mem::take(&mut self.module.graphs[id]);
        let mut kept = Kept::default();
        graph.nodes.drain(..).for_each(|node| self.take(node, &mut kept));
        graph.outputs.iter_mut().for_each(|output| *output = self.resolve(*output));
        graph.nodes = kept.nodes;
        self.module.graphs[id] = graph;
    }

    fn resolve(&mut self, value: ValueId) -> ValueId {
        let value = self.aliases.get(&value).copied().unwrap_or(value);
        let Some(tensor) = self.module.constant(value) else { return value };
        let value = self.constants.first_equal(value, tensor);
        self.facts.add_constant(value, tensor);
        value
    }

    fn take(&mut self, mut node: Node, kept: &mut Kept) {
        node.operator.decide_provider(self.registry);
        node.inputs.iter_mut().flatten().for_each(|input| *input = self.resolve(*input));
        node.subgraphs().for_each(|id| self.rewrite(id));

        if node.is("Identity") && node.outputs.len() == 1 && node.input(0).is_some() {
            return self.alias(&node.outputs, &node.inputs);
        }
        if let Ok(kernel) = Bound::new(&node, self.registry) {
            // Only then do its outputs depend on its inputs and attributes alone.
            if kernel.is_pure() && node.subgraphs().next().is_none() {
                if self.folder.fold(self.module, &node, &kernel) {
                    return;
                }
                if let Some(equal) = kept.equals.find(&node, &kept.nodes) {
                    return self.alias(&node.outputs, &equal.outputs);
                }
            }
            self.learner.learn(&mut self.facts, &node, &kernel);
        }
        if self.follows_from_facts(&node, kept) {
            return;
        }
        let upstream = Upstream {
            module: self.module,
            facts: &self.facts,
            nodes: &kept.nodes,
            producers: &kept.producers,
        };
        if let Some(replacement) = rules::apply(&upstream, &node, self.purpose) {
            let nodes = replacement.into_nodes(&node, self.module);
            return nodes.into_iter().for_each(|node| self.take(node, kept));
        }

        let position = kept.nodes.len();
        kept.producers.extend(node.outputs.iter().flatten().map(|&output| (output, position)));
        kept.equals.add(&node, position);
        kept.nodes.push(node);
    }

    /// Makes the output of `node` a constant or an earlier value, and says whether it could.
    fn follows_from_facts(&mut self, node: &Node, kept: &mut Kept) -> bool {
        if self.facts.changes_nothing(node) {
            self.alias(&node.outputs, &node.inputs);
            return true;
        }
        let [Some(output)] = node.outputs[..] else { return false };
        let Some(fact) = self.facts.get(output).filter(|fact| fact.elements.is_some()) else {
            return false;
        };
        if let Some(tensor) = fact.constant() {
            self.module.set_constant(output, Some(tensor));
            return true;
        }
        let first = *kept.lists.entry(fact.clone()).or_insert(output);
        let first = self.resolve(first);
        self.aliases.extend((first != output).then_some((output, first)));
        first != output
    }

    fn alias(&mut self, values: &[Option<ValueId>], originals: &[Option<ValueId>]) {
        let pairs =
            values.iter().zip(originals).filter_map(|(value, original)| value.zip(*original));
        self.aliases.extend(pairs);
    }
}
