//! Computes the nodes whose inputs are all constant, with their own kernels.

use opweave_kernels::registry::{Outcome, Registry};
use opweave_kernels::trace::{self, Attempt, Trace};
use opweave_kernels::{Tensor, Value};

use crate::graph::{Bound, Module, Node};

/// Turns the outputs of `node` into constants, and says whether it could.
pub(super) fn fold(module: &mut Module, registry: &Registry, node: &Node) -> bool {
    let Some(tensors) = evaluate(module, registry, node) else { return false };
    for (output, tensor) in node.outputs.iter().flatten().zip(tensors) {
        module.set_constant(*output, Some(tensor));
    }
    true
}

/// `None` also if the kernel fails: the node may be in a branch that is never taken.
fn evaluate(module: &Module, registry: &Registry, node: &Node) -> Option<Vec<Tensor>> {
    let constant = |input: &Option<_>| match input {
        Some(input) => module.constant(*input).cloned().map(Value::Tensor),
        None => Some(Value::None),
    };
    let inputs: Vec<Value> = node.inputs.iter().map(constant).collect::<Option<_>>()?;
    let bound = Bound::new(node, registry).ok()?;
    let call = |cx: &mut _| bound.call(cx, &inputs.iter().collect::<Vec<_>>());
    let attempt = Trace::for_folding().attempt(0, node.outputs.len(), call);
    let Attempt::Finished(Ok(Outcome::Values(values))) = attempt else { return None };

    let wanted = (0..node.outputs.len()).filter(|&position| node.outputs[position].is_some());
    let weight = |position: usize| match values.get(position)? {
        Value::Tensor(tensor) => trace::as_weight(tensor),
        _ => None,
    };
    wanted.map(weight).collect()
}
