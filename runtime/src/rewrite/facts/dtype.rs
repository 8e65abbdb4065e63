//! The element type of a node's output, from its kernel wherever that can be asked.

use opweave_kernels::registry::{Attribute, Outcome};
use opweave_kernels::trace::{self, Attempt, Trace};
use opweave_kernels::{Context, DataType, HostData, Value};
use rustc_hash::FxHashMap;

use super::query::Query;
use crate::graph::{Bound, Node, Operator};

/// Where the type of an operator's output comes from.
#[derive(Clone, Copy)]
pub(super) enum TypeRule {
    /// Its kernel, which takes tensors of one element whatever its attributes are.
    AskKernel,
    /// Its kernel would need real shapes.
    Stated(fn(&Query) -> Option<DataType>),
}

/// What is known of an input's type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum InputType {
    Omitted,
    Unknown,
    Known(DataType),
}

/// What kernels have answered, so that each is asked only once about the same types and attributes.
#[derive(Default)]
pub(super) struct Answers(FxHashMap<(Operator, Vec<InputType>), Vec<Answer>>);

struct Answer {
    attributes: Vec<(String, Attribute)>,
    dtype: Option<DataType>,
}

impl Answers {
    /// Every combination of types is tried for so many inputs.
    const MAX_UNKNOWN: usize = 2;
    /// Keeps the search short when many nodes differ only in their attributes.
    const MAX_VARIANTS: usize = 64;

    pub fn infer(&mut self, rule: TypeRule, query: &Query, kernel: &Bound) -> Option<DataType> {
        match rule {
            TypeRule::AskKernel => self.ask(query, kernel),
            TypeRule::Stated(rule) => rule(query),
        }
    }

    fn ask(&mut self, query: &Query, kernel: &Bound) -> Option<DataType> {
        let Node { operator, attributes, inputs, .. } = query.node;
        let input_type = |position: usize| match inputs[position] {
            Some(_) => query.dtype(position).map_or(InputType::Unknown, InputType::Known),
            None => InputType::Omitted,
        };
        let types: Vec<_> = (0..inputs.len()).map(input_type).collect();
        if types.iter().filter(|&&input| input == InputType::Unknown).count() > Self::MAX_UNKNOWN {
            return None;
        }
        let answers = self.0.entry((operator.clone(), types.clone())).or_default();
        if let Some(answer) = answers.iter().find(|answer| answer.attributes == *attributes) {
            return answer.dtype;
        }
        let dtype = unanimous_type(kernel, &types);
        if answers.len() < Self::MAX_VARIANTS {
            answers.push(Answer { attributes: attributes.clone(), dtype });
        }
        dtype
    }
}

/// The type that `kernel` gives in every call that it accepts, if that is always the same.
fn unanimous_type(kernel: &Bound, types: &[InputType]) -> Option<DataType> {
    let mut calls = vec![Vec::new()];
    for input in types {
        let choices: Vec<Value> = match *input {
            InputType::Omitted => vec![Value::None],
            InputType::Unknown => DataType::ALL.iter().copied().filter_map(stand_in).collect(),
            InputType::Known(dtype) => vec![stand_in(dtype)?],
        };
        let extend = |call: &Vec<Value>| {
            choices
                .iter()
                .map(|choice| [&call[..], std::slice::from_ref(choice)].concat())
                .collect::<Vec<_>>()
        };
        calls = calls.iter().flat_map(extend).collect();
    }
    let mut results = calls.iter().filter_map(|inputs| output_type(kernel, inputs));
    let first = results.next()?;
    results.all(|dtype| dtype == first).then_some(first)
}

/// A matrix of a single one, which no operator refuses for its value.
fn stand_in(dtype: DataType) -> Option<Value> {
    let one = HostData::from_bytes(DataType::Uint8, 1, vec![1].into()).ok()?.cast(dtype).ok()?;
    Some(trace::constant([1, 1].into(), one).ok()?.into())
}

fn output_type(kernel: &Bound, inputs: &[Value]) -> Option<DataType> {
    let call = |cx: &mut Context| kernel.call(cx, &inputs.iter().collect::<Vec<_>>());
    match Trace::for_folding().attempt(0, 1, call) {
        Attempt::Finished(Ok(Outcome::Values(outputs))) => {
            Some(outputs.first()?.tensors().first()?.dtype())
        }
        _ => None,
    }
}

pub(super) fn of_first(query: &Query) -> Option<DataType> {
    query.dtype(0)
}

pub(super) fn of_either(query: &Query) -> Option<DataType> {
    query.dtype(0).or_else(|| query.dtype(1))
}

/// Where the two differ, it depends on the operator and its version.
pub(super) fn of_both(query: &Query) -> Option<DataType> {
    query.dtype(0).filter(|&dtype| query.dtype(1) == Some(dtype))
}

/// That of the first input, unless the node asks for another.
pub(super) fn of_like(query: &Query) -> Option<DataType> {
    query.dtype(0).filter(|_| query.node.attribute("dtype").is_none())
}

pub(super) fn of_value(query: &Query) -> Option<DataType> {
    match query.node.attribute("value")? {
        Attribute::Tensor(value) => Some(value.dtype()),
        _ => None,
    }
}
