//! Scaled dot-product attention.

use crate::ir::{builtin, Template};
use crate::primitives::{attention_split, matmul, softmax};
use crate::record::Dispatch;
use crate::record::prelude::*;
use crate::types::{PerAxis, bucket, capacity, Capabilities, Matrices};

static ATTENTION: Template = builtin!("attention", "attention");
static ATTENTION_MATRIX: Template = builtin!("attention", "attention_matrix");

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
    let Some(operands) = Operands::new([q, k, v], scale, bias.clone()) else {
        return step_by_step(cx, [q, k, v], scale, bias);
    };
    let y = if attention_split::suits(&operands) {
        attention_split::attend(cx, &operands)?
    } else if let Some(threads) = Threads::choose(&cx.capabilities, &operands) {
        threads.attend(cx, &operands)?
    } else {
        return step_by_step(cx, [q, k, v], scale, bias);
    };
    y.move_axis(operands.batch.rank().saturating_sub(1) as i64, -2)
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

/// How a workgroup takes a tile of queries through all the keys.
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
    fn choose(device: &Capabilities, operands: &Operands) -> Option<Self> {
        let &Operands { ref batch, queries, keys, key_size, value_size, .. } = operands;
        let suits_matrices = key_size % 8 == 0 && value_size % 8 == 0 && bucket(queries) >= 32;
        (device.matrices_for(operands.dtype()))
            .filter(|_| suits_matrices)
            .and_then(|matrices| Self::on_matrices(device, matrices, operands.quads()))
            .or_else(|| Self::plain(device, batch, queries, operands.quads()))
            .filter(|_| keys <= MAX_KEYS)
    }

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

    fn attend(self, cx: &mut Context, operands: &Operands) -> Result<Tensor> {
        let (tile, dispatch) = match self {
            Self::Plain { rows } => {
                (16 * rows, cx.dispatch(&ATTENTION).constant("thread_rows", rows))
            }
            Self::OnMatrices { matrices, subgroups } => {
                let dispatch = (cx.dispatch(&ATTENTION_MATRIX))
                    .constant("fragment", matrices.size)
                    .constant("subgroup", matrices.subgroup)
                    .constant("subgroups", subgroups)
                    .constant("width", MATRIX_STEP)
                    .uniform("is_true", 1_u32);
                (subgroups * matrices.subgroup, dispatch)
            }
        };
        let query_tiles = operands.queries.div_ceil(tile);
        let [y] = (operands.declare(dispatch, matches!(self, Self::OnMatrices { .. }))?)
            .constant("key_quads", operands.quads()[0])
            .constant("value_quads", operands.quads()[1])
            .uniform("query_tiles", query_tiles)
            .output("y", operands.result_shape(), operands.dtype())
            .quads(true)
            .workgroups(operands.batch.elements() * query_tiles)
            .run()?;
        Ok(y)
    }
}

/// Operands that the attention shaders take.
pub(super) struct Operands<'a> {
    tensors: [&'a Tensor; 3],
    scale: f32,
    bias: Option<Expr>,
    batch: Shape,
    pub queries: usize,
    pub keys: usize,
    key_size: usize,
    pub value_size: usize,
}

impl<'a> Operands<'a> {
    /// `None` for others, valid or not.
    fn new(tensors: [&'a Tensor; 3], scale: f32, bias: Option<Expr>) -> Option<Self> {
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
        suits.then_some(Self { tensors, scale, bias, batch, queries, keys, key_size, value_size })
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
