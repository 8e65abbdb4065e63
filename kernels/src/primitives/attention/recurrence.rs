//! Carries the state of linear attention through a sequence.

use crate::ir::{Template, builtin};
use crate::primitives::tensor::concat;
use crate::record::prelude::*;
use crate::types::bucket;

static LINEAR_ATTENTION: Template = builtin!("attention", "linear_attention");

const THREADS: usize = 256;
/// A column of the state must fit the registers of a workgroup.
const MAX_KEY_SIZE: usize = 4096;
/// Longer sequences take several dispatches: Mesa 22 ends a thread's loops after 65,535 iterations.
const MAX_STEPS: usize = 1 << 15;

/// The operands, each of `[batch, length, heads, ...]`. The queries may have a multiple of the heads.
pub(crate) struct Recurrence {
    pub q: Tensor,
    pub k: Tensor,
    pub v: Tensor,
    /// Like the keys, as logarithms.
    pub decay: Option<Tensor>,
    /// For each head, the share of the delta rule.
    pub beta: Option<Tensor>,
    /// If the batch is one row of sequences: where each starts, and where the last ends.
    pub starts: Option<Expr>,
    /// Zero is one over the root of the key size.
    pub scale: f32,
}

impl Recurrence {
    /// The result, the last state as `[entries, heads, key size, value size]`, and the state after
    /// each token if a type is given for that `history`.
    pub fn run(
        &self,
        cx: &mut Context,
        past: Option<Tensor>,
        history: Option<DataType>,
    ) -> Result<[Tensor; 3]> {
        let [entries, length, heads, key_size, value_size] = self.sizes()?;
        let shape = Shape::from([entries, heads, key_size, value_size]);
        let mut state = past.map_or_else(|| Tensor::full(&shape, DataType::Float32, 0), Ok)?;
        ensure!(*state.shape() == shape, "the past state {state:?} should have the shape {shape}");

        let step = (MAX_STEPS / (1 + self.q.shape()[2] / heads)).max(1);
        let (mut outputs, mut histories) = (Vec::new(), Vec::new());
        for first in (0..length.max(1)).step_by(step) {
            let part = self.narrow(first, step.min(length - first))?;
            let [y, next, history] = part.dispatch(cx, &state, history)?;
            outputs.push(y);
            histories.push(history);
            state = next;
        }
        Ok([concat(cx, &outputs, 1)?, state, concat(cx, &histories, 1)?])
    }

    /// `[entries, length, heads, key size, value size]`.
    fn sizes(&self) -> Result<[usize; 5]> {
        let Self { q, k, v, starts, .. } = self;
        let (heads, key_size) = (k.shape()[2], k.shape()[3]);
        let fits = heads > 0
            && key_size > 0
            && q.shape()[2] % heads == 0
            && q.shape().with(2, heads) == *k.shape()
            && v.shape()[..3] == k.shape()[..3];
        ensure!(fits, "cannot attend with {q:?} to {k:?} and {v:?}");
        ensure!(
            key_size <= MAX_KEY_SIZE,
            Unsupported,
            "the keys have {key_size} elements each, and the limit is {MAX_KEY_SIZE}"
        );
        let entries = starts.as_ref().map_or(k.shape()[0], |starts| starts.shape()[0] - 1);
        Ok([entries, k.shape()[1], heads, key_size, v.shape()[3]])
    }

    fn narrow(&self, first: usize, length: usize) -> Result<Self> {
        let part = |x: &Tensor| x.narrow(1, first, length);
        Ok(Self {
            q: part(&self.q)?,
            k: part(&self.k)?,
            v: part(&self.v)?,
            decay: self.decay.as_ref().map(part).transpose()?,
            beta: self.beta.as_ref().map(part).transpose()?,
            starts: self.starts.as_ref().map(|starts| starts - first),
            scale: self.scale,
        })
    }

    fn dispatch(
        self,
        cx: &mut Context,
        state: &Tensor,
        history_type: Option<DataType>,
    ) -> Result<[Tensor; 3]> {
        let [entries, length, heads, key_size, value_size] = self.sizes()?;
        let (shape, dtype) = (self.q.shape().with(3, value_size), self.v.dtype());
        let kept = if history_type.is_some() { length } else { 0 };
        let history = Shape::from([entries, kept, heads, key_size, value_size]);
        let no_history = Tensor::full(&history, history_type.unwrap_or(dtype), 0)?;
        if shape.elements() == 0 {
            return Ok([Tensor::empty(shape, dtype)?, state.clone(), no_history]);
        }
        let scale = if self.scale == 0.0 { (key_size as f32).sqrt().recip() } else { self.scale };
        let lanes = (bucket(key_size) / 16).max(1);
        let columns = entries * heads * value_size;
        let mut dispatch = cx
            .dispatch(&LINEAR_ATTENTION)
            .constant("lanes", lanes)
            .constant("items", bucket(key_size) / lanes)
            .uniform("columns", columns)
            .uniform("length", length)
            .uniform("heads", heads)
            .uniform("queries", shape[2] / heads)
            .uniform("key_size", key_size)
            .uniform("value_size", value_size)
            .uniform("scale", scale)
            .input("q", self.q)
            .input("k", self.k.expr().cast(DataType::Float32))
            .input("v", self.v.expr().cast(DataType::Float32))
            .output("y", shape, dtype)
            .update("state", state.expr().cast(DataType::Float32))
            .workgroups(columns.div_ceil(THREADS / lanes));
        if let Some(decay) = self.decay {
            dispatch = dispatch.input("decay", decay.expr().cast(DataType::Float32).exp());
        }
        if let Some(beta) = self.beta {
            dispatch = dispatch.input("beta", beta.expr().cast(DataType::Float32));
        }
        if let Some(starts) = self.starts {
            dispatch = dispatch.input("starts", starts);
        }
        if let Some(history_type) = history_type {
            return dispatch.output("states", history, history_type).run();
        }
        let [y, state] = dispatch.run()?;
        Ok([y, state, no_history])
    }
}
