//! SequenceMap.

use super::body::tensors;
use crate::record::prelude::*;
use crate::record::{Carry, Flow, Outcome, Sequence, Subgraph, Value};

#[kernel(domain = "ai.onnx", since = 17)]
fn sequence_map(
    _: &mut Context,
    input_sequence: Sequence,
    additional_inputs: &[Value],
    #[attr] body: Subgraph,
) -> Result<Outcome> {
    let length = input_sequence.len();
    for input in additional_inputs {
        if let Value::Sequence(other) = input {
            ensure!(other.len() == length, "the sequences have {length} and {} items", other.len());
        }
    }
    let inputs = [&[input_sequence.into()], additional_inputs].concat();
    let outputs = vec![Vec::new(); body.outputs];
    Ok(Mapping { body, inputs, length, position: 0, outputs }.proceed())
}

#[derive(Clone)]
struct Mapping {
    body: Subgraph,
    inputs: Vec<Value>,
    length: usize,
    position: usize,
    outputs: Vec<Vec<Tensor>>,
}

impl Mapping {
    fn proceed(self) -> Outcome {
        if self.position == self.length {
            let sequences = self.outputs.into_iter().map(|items| Sequence::new(items).into());
            return Outcome::Values(sequences.collect());
        }
        let argument = |input: &Value| match input {
            Value::Sequence(items) => items[self.position].clone().into(),
            whole => whole.clone(),
        };
        self.body.call(self.inputs.iter().map(argument).collect(), self)
    }
}

impl Flow for Mapping {
    fn resume(&self, cx: &mut Context, results: &[Value]) -> Result<Outcome> {
        let mut next = self.clone();
        for (output, item) in next.outputs.iter_mut().zip(tensors(cx, results)?) {
            output.push(item);
        }
        next.position += 1;
        Ok(next.proceed())
    }

    fn carried(&self, carry: &mut Carry) -> Box<dyn Flow> {
        let inputs = self.inputs.iter().map(|input| input.carried(carry)).collect();
        let outputs = self.outputs.iter().map(|items| items.iter().map(&mut *carry).collect());
        Box::new(Self { inputs, outputs: outputs.collect(), ..*self })
    }
}
