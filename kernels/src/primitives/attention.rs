//! Scaled dot-product attention.

use super::{matmul, softmax};
use crate::prelude::*;
use crate::shader::builtin;
use crate::shape::{PerAxis, bucket, capacity};
use crate::{Capabilities, Matrices, Template};

static ATTENTION: Template = builtin!("attention");
static ATTENTION_MATRIX: Template = builtin!("attention_matrix");

/// Within these, a thread stays below the 65,535 loop iterations at which Mesa 22 stops.
const MAX_KEYS: usize = 1 << 14;
const MAX_HEAD_SIZE: usize = 256;
/// The keys taken at a time on cooperative matrices. More would leave room for one workgroup only.
const MATRIX_STEP: usize = 16;

/// `softmax(scale · q × kᵀ + bias) × v`, where each operand is `[..., heads, length, size]`.
///
/// Leading axes broadcast. `bias` is computed in the type that the operands widen to, and
/// broadcasts to the scores. The result lies in memory with its heads inside its length.
pub(crate) fn attention(
    cx: &mut Context,
    [q, k, v]: [&Tensor; 3],
    scale: f32,
    bias: Option<Expr>,
) -> Result<Tensor> {
    let ranks_fit = [q, k, v].iter().all(|operand| operand.rank() >= 2);
    ensure!(ranks_fit, "cannot attend with {q:?} to {k:?} and {v:?}");
    let bias = bias.map(|bias| bias.widened());
    match Tiling::choose(cx, [q, k, v], bias.as_ref()) {
        Some(tiling) => tiling.run(cx, [q, k, v], scale, bias),
        None => step_by_step(cx, [q, k, v], scale, bias),
    }
}

fn step_by_step(
    cx: &mut Context,
    [q, k, v]: [&Tensor; 3],
    scale: f32,
    bias: Option<Expr>,
) -> Result<Tensor> {
    // Unscaled products can overflow `float16`.
    let [wide_q, wide_k] = [cx.map(q.expr().widened())?, cx.map(k.expr().widened())?];
    let scores = matmul(cx, &wide_q, &wide_k.move_axis(-1, -2)?)?.expr() * scale;
    let scores = cx.map(bias.map_or(scores.clone(), |bias| scores + bias))?;
    let last: PerAxis<bool> = (0..scores.rank()).map(|axis| axis + 1 == scores.rank()).collect();
    let weights = softmax(cx, &scores, &last)?;
    let weights = cx.map(weights.expr().cast(v.dtype()))?;
    matmul(cx, &weights, v)
}

/// The structure of the single dispatch.
struct Tiling {
    batch: Shape,
    threads: Threads,
    /// The capacity of a key and of a value, in groups of four elements.
    quads: [usize; 2],
}

#[derive(Clone, Copy)]
enum Threads {
    /// Each of 16 groups of threads takes so many queries.
    Plain {
        rows: usize,
    },
    OnMatrices {
        matrices: Matrices,
        subgroups: usize,
    },
}

impl Threads {
    /// The largest tile that fits in workgroup memory and leaves enough workgroups.
    fn plain(
        device: &Capabilities,
        batch: &[usize],
        queries: usize,
        [key, value]: [usize; 2],
    ) -> Option<Self> {
        let memory = |rows: usize| 16 * (16 * rows * (key + 10) + 32 * (key.max(value) + 1));
        let fills_device = |rows: usize| {
            let tiles = bucket(queries) / (16 * rows);
            capacity(batch).saturating_mul(tiles) >= 4 * device.compute_units
        };
        let suits = |&rows: &usize| {
            memory(rows) <= device.workgroup_memory && (rows == 1 || fills_device(rows))
        };
        [4, 2, 1].into_iter().find(suits).map(|rows| Self::Plain { rows })
    }

    fn on_matrices(
        device: &Capabilities,
        matrices: Matrices,
        [key, value]: [usize; 2],
    ) -> Option<Self> {
        let memory = |subgroups: usize| {
            8 * MATRIX_STEP * (key + value + 4)
                + (6 * MATRIX_STEP + 32) * subgroups * matrices.subgroup
                + 16
        };
        // Larger heads would not leave their fragments in registers.
        let suits = key.max(value) <= 32 && matrices.subgroup >= matrices.size;
        let fits = |&subgroups: &usize| suits && memory(subgroups) <= device.workgroup_memory;
        [4, 2, 1].into_iter().find(fits).map(|subgroups| Self::OnMatrices { matrices, subgroups })
    }
}

fn matrix(x: &Tensor) -> (&[usize], usize, usize) {
    let (batch, matrix) = x.shape().split_at(x.rank() - 2);
    (batch, matrix[0], matrix[1])
}

impl Tiling {
    /// `None` for operands that the shader does not take, valid or not.
    fn choose(cx: &Context, [q, k, v]: [&Tensor; 3], bias: Option<&Expr>) -> Option<Self> {
        let (q_batch, queries, size) = matrix(q);
        let (k_batch, keys, key_size) = matrix(k);
        let (v_batch, values, value_size) = matrix(v);
        let batch = Shape::from(q_batch).broadcast(k_batch).ok()?.broadcast(v_batch).ok()?;
        let scores = Shape::join([&batch, &[queries, keys]]);
        let suits = [q, k, v].iter().all(|x| x.dtype() == q.dtype() && x.shape().elements() > 0)
            && q.dtype().widened() == DataType::Float32
            && (size, keys) == (key_size, values)
            && keys <= MAX_KEYS
            && [size, value_size].iter().all(|&size| size % 4 == 0 && size <= MAX_HEAD_SIZE)
            && bias
                .is_none_or(|bias| scores.broadcast(bias.shape()).is_ok_and(|all| all == scores));

        if !suits {
            return None;
        }

        let quads = [size, value_size].map(|size| size.next_multiple_of(32) / 4);
        let device = &cx.capabilities;
        let has_octets = q.dtype() == DataType::Float16 && size % 8 == 0 && value_size % 8 == 0;
        let matrices = device.matrices.filter(|_| has_octets && bucket(queries) >= 32);
        let threads = matrices
            .and_then(|matrices| Threads::on_matrices(device, matrices, quads))
            .or_else(|| Threads::plain(device, &batch, queries, quads))?;
        Some(Self { batch, threads, quads })
    }

    fn run(
        self,
        cx: &mut Context,
        [q, k, v]: [&Tensor; 3],
        scale: f32,
        bias: Option<Expr>,
    ) -> Result<Tensor> {
        let ((_, queries, key_size), (_, keys, value_size)) = (matrix(q), matrix(v));
        let batched = |rows, columns| Shape::join([&self.batch, &[rows, columns]]);
        let (outer, heads) = self.batch.split_at(self.batch.rank().saturating_sub(1));
        let (tile, mut dispatch) = match self.threads {
            Threads::Plain { rows } => {
                (16 * rows, cx.dispatch(&ATTENTION).constant("thread_rows", rows))
            }
            Threads::OnMatrices { matrices, subgroups } => {
                let dispatch = (cx.dispatch(&ATTENTION_MATRIX))
                    .constant("fragment", matrices.size)
                    .constant("subgroup", matrices.subgroup)
                    .constant("subgroups", subgroups)
                    .constant("width", MATRIX_STEP);
                (subgroups * matrices.subgroup, dispatch)
            }
        };
        let octets = matches!(self.threads, Threads::OnMatrices { .. });
        let query_tiles = queries.div_ceil(tile);
        let bias_rows = bias.as_ref().and_then(|bias| bias.shape().iter().rev().nth(1).copied());
        let per_query = bias_rows.is_some_and(|rows| rows > 1);
        if let Some(bias) = bias {
            let rows = if per_query { queries } else { 1 };
            dispatch = dispatch.input("bias", bias.broadcast(&batched(rows, keys)));
        }
        let [y] = dispatch
            .constant("bias_per_query", per_query)
            .constant("key_quads", self.quads[0])
            .constant("value_quads", self.quads[1])
            .uniform("heads", heads.first().copied().unwrap_or(1))
            .uniform("queries", queries)
            .uniform("query_tiles", query_tiles)
            .uniform("keys", keys)
            .uniform("k_size", key_size)
            .uniform("v_size", value_size)
            .uniform("scale", scale)
            .input("q", q.broadcast_to(&batched(queries, key_size))?)
            .quads(true)
            .streamed()
            .input("k", k.broadcast_to(&batched(keys, key_size))?)
            .quads(true)
            .octets(octets)
            .input("v", v.broadcast_to(&batched(keys, value_size))?)
            .quads(true)
            .octets(octets)
            .output("y", Shape::join([outer, &[queries], heads, &[value_size]]), q.dtype())
            .quads(true)
            .products(&[self.batch.elements(), queries, keys, key_size + value_size])
            .workgroups(self.batch.elements() * query_tiles)
            .run()?;
        y.move_axis(outer.len() as i64, -2)
    }
}
