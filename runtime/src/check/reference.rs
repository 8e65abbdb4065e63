//! What a session is compared with.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use opweave_kernels::registry::Registry;
use opweave_kernels::{Error, Result, Tier, ensure, error};
use rustc_hash::FxHashMap;

use super::runner::Runner;
use super::store::Store;
use crate::gpu::Device;
use crate::graph::{Graph, Module, Node, Operator, Provider, ValueId};
use crate::plan::{Interrupt, Settings};
use crate::session::Recipe;
use crate::tensor::Value;

/// What computes the values that a session's are held against.
///
/// Each follows the model as it was written, without rewrites. A kernel of your own runs in it only
/// where there is neither a built-in one nor a function of the model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Reference {
    /// The model with `float32` in the place of `float16` and `bfloat16`.
    #[default]
    Float32,
    /// The model in its own types.
    Unoptimized,
    /// The same, on a device of at most this tier.
    Tier(Tier),
    /// Another runtime.
    External(Arc<dyn External>),
}

/// Parses `float32`, `unoptimized`, or the name of a tier.
impl FromStr for Reference {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "float32" => Ok(Self::Float32),
            "unoptimized" => Ok(Self::Unoptimized),
            _ => name.parse().map(Self::Tier).map_err(|_| {
                let known = "float32, unoptimized, baseline, native";
                error!(InvalidInput, "there is no reference {name:?}; choose {known}")
            }),
        }
    }
}

/// Another runtime, which knows the same model.
pub trait External: fmt::Debug + Send + Sync {
    /// What the report calls it.
    fn name(&self) -> &str;

    /// Runs the node of the main graph that makes `outputs`, and gives those in order.
    ///
    /// `inputs` are all that the node reads, weights too. An error leaves the node unchecked,
    /// unless its kind is `Cancelled`.
    fn compute(&self, inputs: Vec<(&str, Value)>, outputs: &[&str]) -> Result<Vec<Value>>;
}

/// A reference at work.
pub(super) struct Follower<'a> {
    reference: &'a Reference,
    pub runner: Runner<'a>,
    pub graph: Graph,
    names: FxHashMap<ValueId, &'a str>,
    pub description: String,
}

impl<'a> Follower<'a> {
    pub fn new(
        reference: &'a Reference,
        recipe: &'a Recipe,
        settings: &Settings,
        device: &Device,
        interrupt: &'a Interrupt,
    ) -> Result<Self> {
        let device = match reference {
            Reference::Tier(tier) => {
                Device::builder().adapter(device.adapter().name()).tier(*tier).open()?
            }
            _ => device.clone(),
        };
        let description = match reference {
            Reference::Float32 => "the model in float32".into(),
            Reference::Unoptimized => "the unoptimized model".into(),
            Reference::Tier(_) => format!("the tier {}", device.tier()),
            Reference::External(external) => external.name().into(),
        };
        let model = &recipe.model.0;
        let mut module = model.module.clone();
        prefer_built_in(&mut module, &recipe.registry);
        if let Reference::External(_) = reference {
            // Another runtime knows the calls of functions, and not the nodes that replace them.
            let callers = module.graphs[0].inlined.iter_mut();
            callers.for_each(|caller| caller.operator.provider = Provider::Author);
        }
        module.decide_providers(&recipe.registry)?;
        if let Reference::Float32 = reference {
            module.widen_subgraphs();
        }

        let capabilities = device.gpu().capabilities.clone();
        let uniform_alignment = device.gpu().uniform_alignment;
        let settings = Settings { capabilities, uniform_alignment, ..settings.clone() };
        let (runner, graph) = Runner::new(module, recipe, settings, device, interrupt);
        let names = model.names.iter().map(|(name, id)| (*id, name.as_str())).collect();
        Ok(Self { reference, runner, graph, names, description })
    }

    /// Whether it takes `float16` and `float32` alike, and computes in the latter.
    pub fn widens(&self) -> bool {
        matches!(self.reference, Reference::Float32)
    }

    /// `None` for a value within a function.
    pub fn name_of(&self, id: ValueId) -> Option<&'a str> {
        self.names.get(&id).copied()
    }

    /// The `outputs` of `node`, which [`uses`](super::store::uses) these values.
    pub fn compute(
        &mut self,
        node: &Node,
        uses: &[ValueId],
        store: &Store,
        outputs: &[ValueId],
    ) -> Result<Vec<Value>> {
        let nodes = match self.reference {
            Reference::External(external) => return self.ask(&**external, uses, store, outputs),
            Reference::Float32 => self.runner.module.widened(node.clone()),
            _ => vec![node.clone()],
        };
        self.runner.run(nodes, uses, store, outputs)
    }

    fn ask(
        &mut self,
        external: &dyn External,
        uses: &[ValueId],
        store: &Store,
        outputs: &[ValueId],
    ) -> Result<Vec<Value>> {
        let named = uses.iter().filter_map(|&id| Some((id, self.name_of(id)?)));
        let (ids, names): (Vec<_>, Vec<_>) = named.unzip();
        let inputs = names.into_iter().zip(self.runner.fetch(&ids, store)?).collect();
        let wanted: Vec<_> = outputs.iter().filter_map(|&id| self.name_of(id)).collect();
        let values = external.compute(inputs, &wanted)?;
        let (given, needed) = (values.len(), outputs.len());
        ensure!(given == needed, "the reference gives {given} outputs, not {needed}");
        Ok(values)
    }
}

/// Leaves an author's kernels only the nodes that nothing else can run.
fn prefer_built_in(module: &mut Module, registry: &Registry) {
    for graph in &mut module.graphs {
        graph.inlined.iter_mut().for_each(|caller| caller.operator.provider = Provider::BuiltIn);
        for Operator { domain, name, opset, provider } in
            graph.nodes.iter_mut().map(|node| &mut node.operator)
        {
            if registry.builtin(domain, name, *opset).next().is_some() {
                *provider = Provider::BuiltIn;
            }
        }
    }
}
