//! Computes the nodes whose inputs are all constant, with their own kernels.

use opweave_kernels::registry::{Attribute, Outcome};
use opweave_kernels::trace::{self, Attempt, Trace};
use opweave_kernels::{Allowance, Context, Tensor, Value};

use crate::graph::{Bound, Limits, Module, Node};

/// What a module is rewritten for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Running,
    /// For other runtimes, which lack the fused operators, and in a file that should not grow.
    Saving,
}

/// Folds nodes until its allowance is spent. What is left is computed in the runs, which can be
/// cancelled, and which do not keep every result.
pub(super) struct Folder<'a> {
    limits: &'a Limits,
    allowance: Allowance,
    purpose: Purpose,
}

impl<'a> Folder<'a> {
    /// For tables and masks, which a model makes out of nothing.
    const BASE_ELEMENTS: usize = 1 << 24;
    /// Enough to convert, scale and transpose every weight.
    const PASSES_OVER_WEIGHTS: usize = 8;

    pub fn new(module: &Module, limits: &'a Limits, purpose: Purpose) -> Self {
        let attributes = module.nodes().flat_map(|node| &node.attributes);
        let embedded = attributes.filter_map(|(_, attribute)| match attribute {
            Attribute::Tensor(tensor) => Some(&**tensor),
            _ => None,
        });
        let earned = (module.constants().chain(embedded))
            .map(|weight| weight.shape().elements().saturating_mul(Self::PASSES_OVER_WEIGHTS));
        let base = limits.host_elements.min(Self::BASE_ELEMENTS);
        Self {
            limits,
            purpose,
            allowance: Allowance::new(earned.fold(base, usize::saturating_add)),
        }
    }

    /// Turns the outputs of `node` into constants, and says whether it could.
    pub fn fold(&mut self, module: &mut Module, node: &Node, kernel: &Bound) -> bool {
        let tensors = evaluate(module, node, kernel, &mut self.allowance);
        let is_allowed = |tensor: &Tensor| self.limits.check_rank(tensor.shape()).is_ok();
        let Some(tensors) = tensors.filter(|all| all.iter().all(is_allowed)) else { return false };
        if self.purpose == Purpose::Saving && !is_worth_saving(module, node, &tensors) {
            return false;
        }
        for (output, tensor) in node.outputs.iter().flatten().zip(tensors) {
            module.set_constant(*output, Some(tensor));
        }
        true
    }
}

/// Quantized weights stay quantized, and a large result of small inputs is left to be computed.
fn is_worth_saving(module: &Module, node: &Node, results: &[Tensor]) -> bool {
    const SMALL_ELEMENTS: usize = 1 << 16;

    let add = |sum: usize, tensor: &Tensor| sum.saturating_add(tensor.shape().elements());
    let inputs = node.inputs.iter().flatten().filter_map(|&input| module.constant(input));
    let grows = results.iter().fold(0, add) > inputs.fold(SMALL_ELEMENTS, add);
    node.is("Constant") || !(grows || node.operator.name == "DequantizeLinear")
}

/// `None` also if the kernel fails: the node may be in a branch that is never taken.
fn evaluate(
    module: &Module,
    node: &Node,
    kernel: &Bound,
    allowance: &mut Allowance,
) -> Option<Vec<Tensor>> {
    let constant = |input: &Option<_>| match input {
        Some(input) => module.constant(*input).cloned().map(Value::Tensor),
        None => Some(Value::None),
    };
    let inputs: Vec<Value> = node.inputs.iter().map(constant).collect::<Option<_>>()?;
    let call = |cx: &mut Context| {
        cx.charging(allowance, |cx| kernel.call(cx, &inputs.iter().collect::<Vec<_>>()))
    };
    let attempt = Trace::for_folding().attempt(0, node.outputs.len(), call);
    let Attempt::Finished(Ok(Outcome::Values(values))) = attempt else { return None };

    let wanted = (0..node.outputs.len()).filter(|&position| node.outputs[position].is_some());
    let weight = |position: usize| match values.get(position)? {
        Value::Tensor(tensor) => trace::as_weight(tensor),
        _ => None,
    };
    wanted.map(weight).collect()
}
