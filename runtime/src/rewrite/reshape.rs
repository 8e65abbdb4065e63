//! Makes a constant of a Reshape's target that only copies sizes of its own input.
//!
//! PyTorch writes `x.view(x.size(0), x.size(1), 12, -1)` as seven nodes, which would be traced for
//! every new shape. ONNX says the same with `[0, 0, 12, -1]`.

use opweave_kernels::registry::Attribute;
use opweave_kernels::{Tensor, trace};

use super::pattern::{Operand, Patch, View, integer, operands};
use crate::graph::{Node, ValueId};

const MAX_RANK: usize = 16;

pub(super) fn rule(view: &View, node: &Node) -> Option<Patch> {
    let [x, target] = operands(node).filter(|_| node.is("Reshape"))?;
    let zero_copies = integer(node, "allowzero").unwrap_or(0) == 0;
    let concat = view.made_by(target, "Concat")?;
    let mut sizes = Vec::new();
    for &part in &concat.inputs {
        let part = part?;
        match view.numbers(part, MAX_RANK) {
            Some(numbers) => sizes.extend(numbers.iter().map(|number| number.to_i64())),
            None if zero_copies && axis_measured(view, part, x)? == sizes.len() => sizes.push(0),
            None => return None,
        }
    }
    let target = trace::as_weight(&Tensor::from_slice([sizes.len()], &sizes).ok()?)?;
    let inputs = [Operand::Value(Some(x)), Operand::Constant(target.into())];
    zero_copies.then(|| Patch::default().then("Reshape", inputs))
}

/// The axis for which `value` is `Unsqueeze(Gather(Shape(x), axis))`.
fn axis_measured(view: &View, value: ValueId, x: ValueId) -> Option<usize> {
    let unsqueeze = view.made_by(value, "Unsqueeze")?;
    let adds_one_axis = match unsqueeze.attribute("axes") {
        Some(Attribute::Ints(axes)) => axes.len() == 1,
        _ => view.scalar(unsqueeze.input(1)?).is_some(),
    };
    let [shape, axis] = view.operands(unsqueeze.input(0)?, "Gather")?;
    let shape = view.made_by(shape, "Shape").filter(|shape| shape.attributes.is_empty())?;
    let is_plain =
        adds_one_axis && shape.input(0) == Some(x) && view.module.constant(axis)?.rank() == 0;
    usize::try_from(view.scalar(axis)? as i64).ok().filter(|_| is_plain)
}
