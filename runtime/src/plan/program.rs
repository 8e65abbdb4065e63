//! A module in the form that is quickest to trace: kernels bound, and values numbered densely.

use std::ops::Range;

use opweave_kernels::registry::Registry;
use opweave_kernels::{Error, Result, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::{Bound, Limits, Module, Node, Operator, ValueId, ValueType};

/// Where a value is found while tracing.
#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Absent,
    Constant(usize),
    Local(usize),
}

/// A node, ready to be called.
pub(super) struct Call {
    pub name: String,
    pub operator: String,
    /// The node as an error message names it.
    pub label: String,
    pub kernel: Bound,
    /// The position of the first call that computes the same function.
    pub kind: u32,
    pub is_pure: bool,
    pub inputs: SmallVec<[Operand; 3]>,
    pub outputs: SmallVec<[Option<usize>; 1]>,
    /// The locals that nothing after this call reads.
    pub last_uses: SmallVec<[usize; 2]>,
}

/// A graph.
#[derive(Default)]
pub(super) struct Block {
    pub inputs: Vec<usize>,
    pub outputs: Vec<Operand>,
    pub declared: Vec<ValueType>,
    pub calls: Range<usize>,
    /// Its own, without those of the graphs around it or within it.
    pub locals: Range<usize>,
}

pub(crate) struct Program {
    /// In the order of the module's graphs. Those that nothing calls are empty.
    pub(super) blocks: Vec<Block>,
    pub(super) calls: Vec<Call>,
    pub(super) constants: Vec<Value>,
    pub(super) local_count: usize,
    /// Of each input, what holds unless a run is given another.
    pub(super) defaults: Vec<Value>,
    pub limits: Limits,
}

impl Program {
    pub fn new(
        module: &Module,
        defaults: Vec<Value>,
        registry: &Registry,
        limits: Limits,
    ) -> Result<Self> {
        let blocks = module.graphs.iter().map(|_| Block::default()).collect();
        let (calls, constants) = Default::default();
        let program = Self { blocks, calls, constants, local_count: 0, defaults, limits };
        let operands = vec![Operand::Absent; module.value_count()];
        let mut builder =
            Builder { module, registry, program, operands, kinds: FxHashMap::default() };
        let mut pending = vec![0];
        while let Some(id) = pending.pop() {
            builder.add_block(id)?;
            pending.extend(module.graphs[id].nodes.iter().flat_map(|node| node.subgraphs()));
        }
        Ok(builder.program)
    }

    /// The name of the node at this position, or nothing for the copying of an output.
    pub fn name_of(&self, node: u32) -> &str {
        self.calls.get(node as usize).map_or("", |call| &call.name)
    }

    /// `error` as that of the nodes at these positions. Copying an output is no node's work.
    pub fn blame(&self, error: Error, nodes: &[u32]) -> Error {
        let calls = nodes.iter().filter_map(|&node| self.calls.get(node as usize));
        let labels: Vec<_> = calls.clone().map(|call| call.label.as_str()).collect();
        calls.fold(error, |error, call| error.of_node(&call.name)).within(labels.join(", "))
    }
}

struct Builder<'a> {
    module: &'a Module,
    registry: &'a Registry,
    program: Program,
    /// By value. `Absent` until it is first met.
    operands: Vec<Operand>,
    /// The first node of each kind with its position, by operator and number of outputs.
    kinds: FxHashMap<(&'a Operator, usize), Vec<(&'a Node, u32)>>,
}

impl<'a> Builder<'a> {
    fn add_block(&mut self, id: usize) -> Result<()> {
        let graph = &self.module.graphs[id];
        let (first_call, first_local) = (self.program.calls.len(), self.program.local_count);
        let inputs = graph.inputs.iter().map(|&input| self.define(input)).collect();
        for node in &graph.nodes {
            let kernel = Bound::new(node, self.registry)?;
            let own_kind = self.program.calls.len() as u32;
            let is_pure = kernel.is_pure();
            let kind = if is_pure { self.kind(node) } else { own_kind };
            let call = Call {
                name: node.name.clone(),
                operator: node.operator.name.clone(),
                label: node.to_string(),
                kernel,
                kind,
                is_pure,
                inputs: node.inputs.iter().map(|&input| self.operand(input)).collect(),
                outputs: node
                    .outputs
                    .iter()
                    .map(|output| output.map(|value| self.define(value)))
                    .collect(),
                last_uses: SmallVec::new(),
            };
            self.program.calls.push(call);
        }
        let outputs = graph.outputs.iter().map(|&output| self.operand(Some(output))).collect();
        self.program.blocks[id] = Block {
            inputs,
            outputs,
            declared: graph.declared.clone(),
            calls: first_call..self.program.calls.len(),
            locals: first_local..self.program.local_count,
        };
        self.mark_last_uses(id, first_local);
        Ok(())
    }

    /// Of the node that is added next.
    fn kind(&mut self, node: &'a Node) -> u32 {
        /// Keeps the search short. A kind that is missed only costs time.
        const MAX_VARIANTS: usize = 64;

        let variants = self.kinds.entry((&node.operator, node.outputs.len())).or_default();
        let own = self.program.calls.len() as u32;
        let found = variants.iter().find(|(first, _)| first.attributes == node.attributes);
        if let Some(&(_, kind)) = found {
            return kind;
        }
        variants.extend((variants.len() < MAX_VARIANTS).then_some((node, own)));
        own
    }

    /// Only the block's own locals, which start at `first_local`: a loop reads outer ones again.
    fn mark_last_uses(&mut self, id: usize, first_local: usize) {
        let graph = &self.module.graphs[id];
        let mut is_read_later = vec![false; self.program.local_count - first_local];
        let mut first_sight = |value: ValueId| match self.operands[value.index()] {
            Operand::Local(local) if local >= first_local => {
                (!std::mem::replace(&mut is_read_later[local - first_local], true)).then_some(local)
            }
            _ => None,
        };
        for &output in &graph.outputs {
            first_sight(output);
        }
        for (node, call) in graph.nodes.iter().rev().zip(self.program.calls.iter_mut().rev()) {
            call.last_uses
                .extend(node.outputs.iter().flatten().filter_map(|&output| first_sight(output)));
            self.module.for_each_use(node, &mut |value| call.last_uses.extend(first_sight(value)));
        }
    }

    fn define(&mut self, value: ValueId) -> usize {
        self.operands[value.index()] = Operand::Local(self.program.local_count);
        self.program.local_count += 1;
        self.program.local_count - 1
    }

    fn operand(&mut self, value: Option<ValueId>) -> Operand {
        let Some(value) = value else { return Operand::Absent };
        let operand = &mut self.operands[value.index()];
        if let (Operand::Absent, Some(tensor)) = (*operand, self.module.constant(value)) {
            *operand = Operand::Constant(self.program.constants.len());
            self.program.constants.push(tensor.clone().into());
        }
        *operand
    }
}
