//! What the attention shaders are given.

use crate::record::Dispatch;
use crate::record::prelude::*;

/// Within this, a thread stays below the 65,535 loop iterations at which Mesa 22 stops.
const MAX_HEAD_SIZE: usize = 256;

/// Operands that the attention shaders take.
pub(super) struct Operands<'a> {
    tensors: [&'a Tensor; 3],
    scale: f32,
    bias: Option<Expr>,
    pub zeroes_nan: bool,
    pub batch: Shape,
    pub queries: usize,
    pub keys: usize,
    pub key_size: usize,
    pub value_size: usize,
}

impl<'a> Operands<'a> {
    /// `None` for others, valid or not.
    pub fn new(
        tensors: [&'a Tensor; 3],
        scale: f32,
        bias: Option<Expr>,
        zeroes_nan: bool,
    ) -> Option<Self> {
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
            && bias.as_ref().is_none_or(fits_scores);
        suits.then_some(Self {
            tensors,
            scale,
            bias,
            zeroes_nan,
            batch,
            queries,
            keys,
            key_size,
            value_size,
        })
    }

    pub fn dtype(&self) -> DataType {
        self.tensors[0].dtype()
    }

    /// The capacity of a key and of a value, in groups of four elements.
    pub fn quads(&self) -> [usize; 2] {
        [self.key_size, self.value_size].map(|size| size.next_multiple_of(32) / 4)
    }

    /// `[..., queries, heads, size]`.
    pub fn result_shape(&self) -> Shape {
        let (outer, heads) = self.batch.split_at(self.batch.rank().saturating_sub(1));
        Shape::join([outer, &[self.queries], heads, &[self.value_size]])
    }

    /// Gives a dispatch its inputs, and the uniforms that the component `attention_score` reads.
    pub fn declare<'cx>(&self, mut dispatch: Dispatch<'cx>, octets: bool) -> Result<Dispatch<'cx>> {
        let &Self { tensors: [q, k, v], queries, keys, key_size, value_size, .. } = self;
        let batched = |rows, columns| Shape::join([&self.batch, &[rows, columns]]);
        let bias_rows = self.bias.as_ref().and_then(|bias| bias.shape().iter().rev().nth(1));
        let per_query = bias_rows.is_some_and(|&rows| rows > 1);
        if let Some(bias) = &self.bias {
            let rows = if per_query { queries } else { 1 };
            dispatch = dispatch.input("bias", bias.broadcast(&batched(rows, keys)));
        }
        Ok(dispatch
            .constant("bias_per_query", per_query)
            .constant("zeroes_nan", self.zeroes_nan)
            .uniform("heads", self.batch.last().copied().unwrap_or(1))
            .uniform("queries", queries)
            .uniform("keys", keys)
            .uniform("k_size", key_size)
            .uniform("v_size", value_size)
            .uniform("scale", self.scale)
            .input("q", q.broadcast_to(&batched(queries, key_size))?)
            .quads(true)
            .streamed()
            .input("k", k.broadcast_to(&batched(keys, key_size))?)
            .quads(true)
            .octets(octets)
            .input("v", v.broadcast_to(&batched(keys, value_size))?)
            .quads(true)
            .octets(octets)
            .products(&[self.batch.elements(), queries, keys, key_size + value_size]))
    }
}

fn matrix(x: &Tensor) -> (&[usize], usize, usize) {
    let (batch, matrix) = x.shape().split_at(x.rank() - 2);
    (batch, matrix[0], matrix[1])
}
