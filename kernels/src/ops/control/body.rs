//! What the operators that run subgraphs do with the outputs of those.

use crate::primitives::Stack;
use crate::record::prelude::*;
use crate::record::{Carry, FromInput, Value};

/// The outputs of a subgraph, which must be tensors.
pub(super) fn tensors(cx: &mut Context, results: &[Value]) -> Result<Vec<Tensor>> {
    let tensors: Result<_> = results.iter().map(|result| Tensor::from_input(cx, result)).collect();
    tensors.map_err(|error| error.within("an output of the body"))
}

/// The outputs that are collected over all iterations.
#[derive(Clone)]
pub(super) struct Collected(Vec<Stack>);

impl Collected {
    pub fn new(count: usize) -> Self {
        Self(vec![Stack::default(); count])
    }

    /// These, followed by one iteration's outputs.
    pub fn with(&self, cx: &mut Context, items: &[Value]) -> Result<Self> {
        let mut stacks = self.0.clone();
        for (stack, item) in stacks.iter_mut().zip(tensors(cx, items)?) {
            stack.push(cx, &item)?;
        }
        Ok(Self(stacks))
    }

    pub fn joined(&self, cx: &mut Context) -> Result<Vec<Tensor>> {
        self.0.iter().map(|stack| stack.joined(cx)).collect()
    }

    pub fn carried(&self, carry: &mut Carry) -> Self {
        Self(self.0.iter().map(|stack| stack.carried(carry)).collect())
    }
}
