//! Runs a few nodes of a module on their own.

use std::mem;

use opweave_kernels::Result;

use super::store::Store;
use crate::execute::{Executor, Meter, Request};
use crate::gpu::{Device, Wait};
use crate::graph::{Bound, Dim, Graph, Module, Node, ValueId, ValueInfo, ValueType};
use crate::plan::{Interrupt, Planner, Program, Settings, Wanted};
use crate::session::Recipe;
use crate::tensor::Value;

pub(super) struct Runner<'a> {
    /// Its main graph is whatever was run last.
    pub module: Module,
    recipe: &'a Recipe,
    settings: Settings,
    /// It keeps the weights and the buffers from one node to the next.
    executor: Executor,
    interrupt: &'a Interrupt,
}

impl<'a> Runner<'a> {
    /// Also gives the main graph of `module`.
    pub fn new(
        mut module: Module,
        recipe: &'a Recipe,
        settings: Settings,
        device: Device,
        interrupt: &'a Interrupt,
    ) -> (Self, Graph) {
        let graph = mem::take(&mut module.graphs[0]);
        (Self { module, recipe, settings, executor: Executor::new(device), interrupt }, graph)
    }

    /// Computes `outputs` with `nodes`, which read nothing from outside but `uses`.
    pub fn run(
        &mut self,
        nodes: Vec<Node>,
        uses: &[ValueId],
        store: &Store,
        outputs: &[ValueId],
    ) -> Result<Vec<Value>> {
        let (mut ids, mut inputs, mut declared) = (Vec::new(), Vec::new(), Vec::new());
        for (id, value) in uses.iter().filter_map(|&id| Some((id, store.get(id)?))) {
            let value = value.clone()?;
            ids.push(id);
            declared.push(ValueInfo { name: String::new(), value_type: fixed_type(&value) });
            inputs.push(Some(value));
        }
        let defaults = vec![Default::default(); ids.len()];
        self.module.graphs[0] =
            Graph { inputs: ids, outputs: outputs.to_vec(), nodes, ..Graph::default() };
        let Recipe { registry, limits, .. } = self.recipe;
        let program = Program::new(&self.module, defaults, registry, *limits)?;

        let wanted = (0..outputs.len()).map(|position| Wanted { position, on_device: false });
        let request = Request {
            planner: &Planner::new(program, self.settings.clone()).into(),
            inputs: &inputs,
            declared: &declared,
            outputs: &wanted.collect::<Vec<_>>(),
            wait: Wait::Block,
            interrupt: self.interrupt,
            deferred: None,
        };
        pollster::block_on(self.executor.run(&request, &mut Meter::default()))
    }

    /// Whether equal inputs give `node` equal outputs, and so every node of its subgraphs.
    pub fn is_pure(&self, node: &Node) -> bool {
        let mut inner = node.subgraphs().flat_map(|id| &self.module.graphs[id].nodes);
        Bound::new(node, &self.recipe.registry).ok().is_none_or(|kernel| kernel.is_pure())
            && inner.all(|node| self.is_pure(node))
    }

    /// The values of `ids`, each of which is in `store` or a constant.
    pub fn fetch(&mut self, ids: &[ValueId], store: &Store) -> Result<Vec<Value>> {
        let fetch = |&id: &ValueId| match store.get(id) {
            Some(value) => value.clone(),
            None => Ok(self.run(Vec::new(), &[], store, &[id])?.remove(0)),
        };
        ids.iter().map(fetch).collect()
    }
}

/// The plan serves one shape, so nothing need be kept for its revision.
fn fixed_type(value: &Value) -> ValueType {
    let Value::Tensor(tensor) = value else { return ValueType::Unknown };
    let shape = tensor.shape().iter().copied().map(Dim::Fixed).collect();
    ValueType::Tensor { dtype: tensor.dtype(), shape: Some(shape) }
}
