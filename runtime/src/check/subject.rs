//! The session's own graph, run as far as the next value that is asked for.

use opweave_kernels::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::runner::Runner;
use super::store::{Store, uses};
use crate::gpu::Device;
use crate::graph::{Graph, Node, Operator, ValueId};
use crate::plan::{Interrupt, Settings};
use crate::session::Recipe;
use crate::tensor::Value;

pub(super) struct Subject<'a> {
    runner: Runner<'a>,
    nodes: std::vec::IntoIter<Node>,
    store: Store,
    /// The values of the original graph that rewrites have left, and that are yet to be computed.
    awaited: FxHashSet<ValueId>,
    ready: FxHashMap<ValueId, Observed>,
}

/// A value as the session computes it.
pub(super) struct Observed {
    pub value: Value,
    pub maker: Maker,
}

pub(super) enum Maker {
    Node(Operator),
    /// A node that is kept in `float32`.
    Twin,
    /// It was computed at load.
    Folding,
}

impl<'a> Subject<'a> {
    pub fn new(
        recipe: &'a Recipe,
        settings: &Settings,
        device: &Device,
        interrupt: &'a Interrupt,
        inputs: &[Option<Value>],
        original: &Graph,
    ) -> Result<Self> {
        let Recipe { model, registry, optimizes, limits } = recipe;
        let (required, ids) = (model.inputs().len(), &model.0.input_values);
        let overrides = inputs[required..].iter().any(Option::is_some);
        let count = if overrides { inputs.len() } else { required };
        let mut module = model.prepare(count, registry, *optimizes, limits)?;
        for &id in &ids[required..] {
            module.set_constant(id, model.0.module.constant(id).cloned());
        }

        let (runner, graph) =
            Runner::new(module, recipe, settings.clone(), device.clone(), interrupt);
        let results = |graph: &Graph| -> FxHashSet<_> {
            graph.nodes.iter().flat_map(|node| node.outputs.iter().flatten().copied()).collect()
        };
        Ok(Self {
            awaited: &results(&graph) & &results(original),
            store: Store::new(&runner.module, &graph, ids, inputs),
            nodes: graph.nodes.into_iter(),
            ready: FxHashMap::default(),
            runner,
        })
    }

    /// `None` for a value that rewrites have made needless.
    pub fn observe(&mut self, id: ValueId) -> Result<Option<Observed>> {
        if self.runner.module.constant(id).is_some() {
            let value = self.runner.fetch(&[id], &self.store)?.pop();
            return Ok(value.map(|value| Observed { value, maker: Maker::Folding }));
        }
        while self.awaited.contains(&id)
            && let Some(node) = self.nodes.next()
        {
            self.run(node)?;
        }
        Ok(self.ready.remove(&id))
    }

    fn run(&mut self, node: Node) -> Result<()> {
        let uses = uses(&self.runner.module, &node);
        // A kernel may lack an output that nobody reads.
        let outputs = node.outputs.iter().flatten().copied();
        let outputs: Vec<_> = outputs.filter(|&id| self.store.is_read(id)).collect();
        let values = self.runner.run(vec![node.clone()], &uses, &self.store, &outputs)?;
        for (id, value) in outputs.into_iter().zip(values) {
            if self.awaited.contains(&id) {
                let observed = match node.input(0).filter(|_| node.is_fused("NarrowLike")) {
                    Some(wide) => Observed {
                        value: self.runner.fetch(&[wide], &self.store)?.remove(0),
                        maker: Maker::Twin,
                    },
                    None => {
                        Observed { value: value.clone(), maker: Maker::Node(node.operator.clone()) }
                    }
                };
                self.ready.insert(id, observed);
            }
            self.store.insert(id, Ok(value));
        }
        node.outputs.iter().flatten().for_each(|id| _ = self.awaited.remove(id));
        self.store.release(&uses);
        Ok(())
    }
}
