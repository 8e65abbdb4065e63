//! Finds the types of the outputs that a model does not declare, by tracing its kernels.

use opweave_kernels::registry::{Outcome, Registry};
use opweave_kernels::trace::{Attempt, Input, Trace};
use opweave_kernels::{Allowance, Capabilities, Context, Tensor, Value};
use rustc_hash::FxHashMap;

use crate::graph::{Bound, Definition, Dim, ValueId, ValueInfo, ValueType};

/// Every free size of the inputs is given each of these in turn.
const SAMPLES: [usize; 3] = [1, 96, 256];

/// The outputs of `model`, with what can be found of those that have no type.
pub(super) fn outputs(model: &Definition) -> Vec<ValueInfo> {
    let mut outputs = model.outputs.to_vec();
    if outputs.iter().all(|output| output.value_type != ValueType::Unknown) {
        return outputs;
    }
    let registry = Registry::new(&[]);
    let traces = SAMPLES.map(|size| trace(model, &registry, size));
    for (output, value) in outputs.iter_mut().zip(&model.module.graphs[0].outputs) {
        if output.value_type == ValueType::Unknown {
            let tensor = |values| match look_up(model, values, *value)? {
                Value::Tensor(tensor) => Some(tensor),
                _ => None,
            };
            output.value_type = common_type(&traces.iter().filter_map(tensor).collect::<Vec<_>>());
        }
    }
    outputs
}

type Values = FxHashMap<ValueId, Value>;

/// Leaves out whatever depends on a subgraph, on the inputs' data, or on a node that fails.
fn trace(model: &Definition, registry: &Registry, free_size: usize) -> Values {
    let mut trace = Trace::new(Capabilities::BASELINE, true);
    let mut values = Values::default();
    for (&value, info) in model.input_values.iter().zip(model.required_inputs()) {
        let size = |dim: &Dim| if let Dim::Fixed(size) = dim { *size } else { free_size };
        if let (Some(dtype), Some(dims)) = (info.dtype(), info.shape())
            && let Ok((_, input)) =
                trace.input(&Input::dense(dims.iter().map(size).collect(), dtype))
        {
            values.insert(value, input.into());
        }
    }

    let allowance = &mut Allowance::new(model.limits.host_elements);
    for node in &model.module.graphs[0].nodes {
        let known = |input: &Option<_>| match input {
            Some(input) => look_up(model, &values, *input),
            None => Some(Value::None),
        };
        let inputs: Option<Vec<_>> = node.inputs.iter().map(known).collect();
        let (Some(inputs), Ok(kernel)) = (inputs, Bound::new(node, registry)) else { continue };
        let call = |cx: &mut Context| {
            cx.charging(allowance, |cx| kernel.call(cx, &inputs.iter().collect::<Vec<_>>()))
        };
        let attempt = trace.attempt(0, node.outputs.len(), call);
        if let Attempt::Finished(Ok(Outcome::Values(results))) = attempt {
            let named = node.outputs.iter().zip(results);
            values.extend(named.filter_map(|(output, result)| Some(((*output)?, result))));
        }
    }
    values
}

fn look_up(model: &Definition, values: &Values, value: ValueId) -> Option<Value> {
    values.get(&value).cloned().or_else(|| Some(model.module.constant(value)?.clone().into()))
}

/// A size counts as fixed if several samples agree on it.
fn common_type(samples: &[Tensor]) -> ValueType {
    let [first, others @ ..] = samples else { return ValueType::Unknown };
    let dim = |(axis, &size): (usize, &usize)| {
        let is_fixed = !others.is_empty() && others.iter().all(|other| other.shape()[axis] == size);
        if is_fixed { Dim::Fixed(size) } else { Dim::Unknown }
    };
    let has_rank = others.iter().all(|other| other.rank() == first.rank());
    let shape = has_rank.then(|| first.shape().iter().enumerate().map(dim).collect());
    ValueType::Tensor { dtype: first.dtype(), shape }
}
