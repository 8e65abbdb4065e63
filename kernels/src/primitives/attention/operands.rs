//! What the attention shaders are given.

use super::scoring::Scoring;
use crate::ir::Source;
use crate::record::Dispatch;
use crate::record::prelude::*;
use crate::types::row_major;

/// Within this, a thread stays below the 65,535 loop iterations at which Mesa 22 stops.
const MAX_HEAD_SIZE: usize = 256;

/// How a shader reads its ports, and how much of them at once.
pub(super) struct Transfers {
    pub query_quads: bool,
    /// Of the keys and the values.
    pub octets: bool,
    /// Quads or octets, where the keys are whole ones.
    pub wide_bias: bool,
    /// What it reads in place of the keys, and of the values.
    pub codes: [Option<CodedHeads>; 2],
}

/// Keys or values in a narrow type, of which they are a multiple.
#[derive(Clone)]
pub(crate) struct CodedHeads {
    pub codes: Tensor,
    /// It is the same for every key.
    pub scale: Tensor,
}

/// Operands that the attention shaders take.
pub(super) struct Operands<'a> {
    pub tensors: [&'a Tensor; 3],
    pub scoring: &'a Scoring,
    pub batch: Shape,
    pub queries: usize,
    pub keys: usize,
    pub key_size: usize,
    pub value_size: usize,
}

impl<'a> Operands<'a> {
    /// `None` for others, valid or not.
    pub fn new(tensors: [&'a Tensor; 3], scoring: &'a Scoring) -> Option<Self> {
        let [(q_batch, queries, size), (k_batch, keys, key_size), (v_batch, values, value_size)] =
            tensors.map(matrix);
        let batch = Shape::from(q_batch).broadcast(k_batch).ok()?.broadcast(v_batch).ok()?;
        let scores = Shape::join([&batch, &[queries, keys]]);
        let fits_scores =
            |bias: &Expr| scores.broadcast(bias.shape()).is_ok_and(|all| all == scores);
        let dtype = tensors[0].dtype();
        let suits = tensors.iter().all(|x| x.dtype() == dtype && x.shape().elements() > 0)
            && dtype.widened() == DataType::Float32
            && (size, keys) == (key_size, values)
            && [size, value_size].iter().all(|&size| size % 4 == 0 && size <= MAX_HEAD_SIZE)
            && scoring.bias.iter().chain(&scoring.kept).all(fits_scores);
        suits.then_some(Self { tensors, scoring, batch, queries, keys, key_size, value_size })
    }

    pub fn dtype(&self) -> DataType {
        self.tensors[0].dtype()
    }

    /// The capacity of a key and of a value, in groups of four elements.
    pub fn quads(&self) -> [usize; 2] {
        self.quads_of(32)
    }

    /// The same, for a shader that takes so many `columns` at a time.
    pub fn quads_of(&self, columns: usize) -> [usize; 2] {
        [self.key_size, self.value_size].map(|size| size.next_multiple_of(columns) / 4)
    }

    /// Whether a key and a value are whole octets.
    pub fn has_octets(&self) -> bool {
        self.key_size.is_multiple_of(8) && self.value_size.is_multiple_of(8)
    }

    /// How many heads in a row have the same keys and values.
    pub fn sharing_heads(&self) -> usize {
        let is_shared = |x: &&Tensor| matrix(x).0.last().is_none_or(|&heads| heads == 1);
        let heads = self.batch.last().filter(|_| self.tensors[1..].iter().all(is_shared));
        heads.copied().unwrap_or(1)
    }

    /// `[..., queries, heads, size]`.
    pub fn result_shape(&self) -> Shape {
        let (outer, heads) = self.batch.split_at(self.batch.rank().saturating_sub(1));
        Shape::join([outer, &[self.queries], heads, &[self.value_size]])
    }

    /// How many more buffers a shader may bind than [`declare`](Self::declare) and a result need.
    pub fn spare_bindings(&self, cx: &mut Context) -> Result<usize> {
        let Scoring { kept, bias, first, end, sink, .. } = self.scoring;
        let (mut sources, mut has_checks) = (Vec::new(), false);
        for expr in [kept, bias, first, end].into_iter().flatten() {
            let formula = cx.flatten(expr, &row_major(expr.shape().rank()))?;
            has_checks |= formula.has_checks();
            for leaf in formula.leaves {
                if leaf.source != Source::Index && !sources.contains(&leaf.source) {
                    sources.push(leaf.source);
                }
            }
        }
        let others = usize::from(has_checks) + usize::from(sink.is_some());
        let bound = self.tensors.len() + sources.len() + others + 1;
        Ok(cx.capabilities.storage_buffers.saturating_sub(bound))
    }

    /// Gives a dispatch its inputs, and the uniforms that the component `attention_score` reads.
    pub fn declare<'cx>(
        &self,
        mut dispatch: Dispatch<'cx>,
        transfers: Transfers,
    ) -> Result<Dispatch<'cx>> {
        let &Self { tensors: [q, k, v], queries, keys, key_size, value_size, .. } = self;
        let batched = |rows, columns| Shape::join([&self.batch, &[rows, columns]]);
        let Scoring { scale, softcap, kept, bias, first, end, sink, zeroes_nan } = self.scoring;
        let has_rows = |x: &Expr| x.shape().iter().rev().nth(1).is_some_and(|&rows| rows > 1);
        let per_query = bias.iter().chain(kept).any(has_rows);
        let kept = kept.as_ref().map(|kept| kept.cast(DataType::Float32));
        // Only what is read as it is stored can move in octets.
        let bias = bias.as_ref().map(Expr::unwidened);
        for (name, per_key) in [("bias", bias), ("kept", kept.as_ref())] {
            if let Some(per_key) = per_key {
                let rows = if per_query { queries } else { 1 };
                dispatch = (dispatch.input(name, per_key.broadcast(&batched(rows, keys))))
                    .quads(transfers.wide_bias && keys.is_multiple_of(4))
                    .octets(transfers.wide_bias && keys.is_multiple_of(8));
            }
        }
        for (name, bound) in [("first", first), ("end", end)] {
            if let Some(bound) = bound {
                dispatch = dispatch.input(name, bound.broadcast(&batched(queries, 1)));
            }
        }
        if let Some(sink) = sink {
            let sink = sink.broadcast_to(&batched(1, 1))?;
            dispatch = dispatch.input("sink", sink.expr().cast(DataType::Float32));
        }
        let sides = [("k", "k_scale", k), ("v", "v_scale", v)];
        for ((name, scale_name, plain), coded) in sides.into_iter().zip(&transfers.codes) {
            let (_, _, size) = matrix(plain);
            let read = coded.as_ref().map_or(plain, |coded| &coded.codes);
            dispatch = (dispatch.input(name, read.broadcast_to(&batched(keys, size))?))
                .quads(true)
                .octets(transfers.octets);
            if let Some(CodedHeads { scale, .. }) = coded {
                let scale = scale.broadcast_to(&batched(1, size))?;
                dispatch = dispatch.input(scale_name, scale.expr().widened()).quads(true);
            }
        }
        if *softcap > 0.0 {
            dispatch = dispatch.function("cap", [DataType::Float32], |[it]| self.scoring.cap(it));
        }
        Ok(dispatch
            .constant("bias_per_query", per_query)
            .constant("zeroes_nan", *zeroes_nan)
            .divisor("heads", self.batch.last().copied().unwrap_or(1))
            .divisor("queries", queries)
            .uniform("keys", keys)
            .uniform("k_size", key_size)
            .uniform("v_size", value_size)
            .uniform("scale", *scale)
            .input("q", q.broadcast_to(&batched(queries, key_size))?)
            .quads(transfers.query_quads)
            .streamed()
            .products(&[self.batch.elements(), queries, keys, key_size + value_size]))
    }
}

fn matrix(x: &Tensor) -> (&[usize], usize, usize) {
    let (batch, matrix) = x.shape().split_at(x.rank() - 2);
    (batch, matrix[0], matrix[1])
}
