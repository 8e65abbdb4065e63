//! Loop.

use super::body::Collected;
use crate::record::prelude::*;
use crate::record::{Carry, Flow, FromInput, Outcome, Subgraph, Value};

/// As in ONNX Runtime, the body's condition ends the loop even if the node is given none.
#[kernel(domain = "ai.onnx", op = "Loop", since = 1, note = "the host reads the condition")]
fn repeat(
    _: &mut Context,
    trip_count: Option<Host<i64>>,
    cond: Option<Host<bool>>,
    initial: &[Value],
    #[attr] body: Subgraph,
) -> Result<Outcome> {
    let carried = initial.len();
    let Some(collected) = body.outputs.checked_sub(1 + carried) else {
        let outputs = body.outputs;
        bail!(InvalidModel, "the body has {outputs} outputs for a condition and {carried} values")
    };
    let trip_count = trip_count.map_or(i64::MAX, |count| *count);
    let first = Iteration { body, number: 0, trip_count, collected: Collected::new(collected) };
    if trip_count > 0 && cond.is_none_or(|cond| *cond) {
        Ok(body.call(first.arguments(initial)?, first))
    } else if collected == 0 {
        Ok(Outcome::Values(initial.into()))
    } else {
        Ok(body.skip(first.arguments(initial)?, NoIteration { initial: initial.to_vec() }))
    }
}

struct Iteration {
    body: Subgraph,
    number: i64,
    trip_count: i64,
    collected: Collected,
}

impl Iteration {
    /// The condition is passed as a constant, so a body that hands it on costs no readback.
    fn arguments(&self, carried: &[Value]) -> Result<Vec<Value>> {
        let [counter, condition] = self.body.takes_vectors.map(|vector| &[1][..vector.into()]);
        let counter = Tensor::from_slice(counter, &[self.number])?;
        let condition = Tensor::full(condition, DataType::Bool, true)?;
        Ok([counter.into(), condition.into()].into_iter().chain(carried.iter().cloned()).collect())
    }
}

impl Flow for Iteration {
    fn resume(&self, cx: &mut Context, results: &[Value]) -> Result<Outcome> {
        let (carried, items) = results[1..].split_at(self.body.inputs - 2);
        let number = self.number + 1;
        let condition = |cx| {
            Host::<bool>::from_input(cx, &results[0])
                .map_err(|error| error.within("the body's condition"))
        };
        let goes_on = number < self.trip_count && *condition(cx)?;
        let collected = self.collected.with(cx, items)?;
        if goes_on {
            let next = Self { number, collected, ..*self };
            return Ok(self.body.call(next.arguments(carried)?, next));
        }
        let stacks = collected.joined(cx)?.into_iter().map(Value::from);
        Ok(Outcome::Values(carried.iter().cloned().chain(stacks).collect()))
    }

    fn carried(&self, carry: &mut Carry) -> Box<dyn Flow> {
        Box::new(Self { collected: self.collected.carried(carry), ..*self })
    }
}

struct NoIteration {
    initial: Vec<Value>,
}

impl Flow for NoIteration {
    fn resume(&self, _: &mut Context, stacks: &[Value]) -> Result<Outcome> {
        let stacks = &stacks[1 + self.initial.len()..];
        Ok(Outcome::Values(self.initial.iter().chain(stacks).cloned().collect()))
    }

    fn carried(&self, carry: &mut Carry) -> Box<dyn Flow> {
        Box::new(Self { initial: self.initial.iter().map(|value| value.carried(carry)).collect() })
    }
}
