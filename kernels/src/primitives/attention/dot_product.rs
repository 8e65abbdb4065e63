//! Scaled dot-product attention.

use super::operands::Operands;
use super::split;
use crate::ir::{Template, builtin};
use crate::primitives::{matmul, softmax};
use crate::record::prelude::*;
use crate::types::{Capabilities, Matrices, PerAxis, bucket, capacity};

static ATTENTION: Template = builtin!("attention", "attention");
static ATTENTION_MATRIX: Template = builtin!("attention", "attention_matrix");
static ATTENTION_REGISTERS: Template = builtin!("attention", "attention_registers");

/// Within this, a thread stays below the 65,535 loop iterations at which Mesa 22 stops.
const MAX_KEYS: usize = 1 << 14;
/// The keys taken at a time on cooperative matrices. More would leave room for one workgroup only.
const MATRIX_STEP: usize = 16;

/// `softmax(scale · q × kᵀ + bias) × v`, where each operand is `[..., heads, length, size]`.
///
/// Leading axes broadcast. `bias` is computed in the type that the operands widen to, and
/// broadcasts to the scores. The result lies in memory with its heads inside its length.
///
/// With `zeroes_nan`, weights that are NaN become 0, as PyTorch has it for queries that see no key.
/// A NaN among the values still reaches the result.
pub(crate) fn attention(
    cx: &mut Context,
    [q, k, v]: [&Tensor; 3],
    scale: f32,
    bias: Option<Expr>,
    zeroes_nan: bool,
) -> Result<Tensor> {
    let ranks_fit = [q, k, v].iter().all(|operand| operand.rank() >= 2);
    ensure!(ranks_fit, "cannot attend with {q:?} to {k:?} and {v:?}");
    let bias = bias.map(|bias| bias.widened());
    let Some(operands) = Operands::new([q, k, v], scale, bias.clone(), zeroes_nan) else {
        return step_by_step(cx, [q, k, v], scale, bias, zeroes_nan);
    };
    let y = if split::suits(&operands) {
        split::attend(cx, &operands)?
    } else if let Some(threads) = Threads::choose(&cx.capabilities, &operands) {
        threads.attend(cx, &operands)?
    } else {
        return step_by_step(cx, [q, k, v], scale, bias, zeroes_nan);
    };
    let y = y.move_axis(operands.batch.rank().saturating_sub(1) as i64, -2)?;
    let queries = q.padded_rank(y.rank() - q.rank(), 0);
    Ok(y.varying_as(queries.shape()))
}

fn step_by_step(
    cx: &mut Context,
    [q, k, v]: [&Tensor; 3],
    scale: f32,
    bias: Option<Expr>,
    zeroes_nan: bool,
) -> Result<Tensor> {
    // Unscaled products can overflow `float16`.
    let [wide_q, wide_k] = [cx.map(q.expr().widened())?, cx.map(k.expr().widened())?];
    let scores = matmul(cx, &wide_q, &wide_k.move_axis(-1, -2)?)?.expr() * scale;
    let scores = cx.map(bias.map_or(scores.clone(), |bias| scores + bias))?;
    let last: PerAxis<bool> = (0..scores.rank()).map(|axis| axis + 1 == scores.rank()).collect();
    let weights = softmax(cx, &scores, &last)?;
    weigh_values(cx, &weights, v, zeroes_nan)
}

/// `weights × v` in the type of `v`. With `zeroes_nan`, a weight that is NaN counts as 0.
pub(crate) fn weigh_values(
    cx: &mut Context,
    weights: &Tensor,
    v: &Tensor,
    zeroes_nan: bool,
) -> Result<Tensor> {
    let weights = weights.expr();
    let weights = if zeroes_nan { weights.is_nan().select(0, &weights) } else { weights };
    let weights = cx.map(weights.cast(v.dtype()))?;
    matmul(cx, &weights, v)
}

/// How a workgroup takes a tile of queries through all the keys.
#[derive(Clone, Copy)]
enum Threads {
    /// Each of 16 groups of threads takes so many queries.
    Plain {
        rows: usize,
    },
    /// So many `lanes` share four queries.
    InRegisters {
        lanes: usize,
        threads: usize,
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
            .or_else(|| Self::in_registers(device, operands))
            .or_else(|| Self::plain(device, batch, queries, operands.quads()))
            .filter(|_| keys <= MAX_KEYS)
    }

    /// The fastest without matrices, if there are enough queries to fill the device.
    fn in_registers(device: &Capabilities, operands: &Operands) -> Option<Self> {
        /// `zeroes_nan` goes through the keys once more for each of a thread's 16 quads.
        const MAX_KEYS_WITH_ZEROING: usize = 1 << 11;

        let [key, value] = operands.quads();
        let (lanes, queries) = (bucket(key / 4), bucket(operands.queries));
        // A compiler that can narrow its subgroups below 32 has too few registers for wide ones.
        let subgroups = device.features.subgroups.filter(|it| it.min >= 32 || !it.varies())?;
        let all_threads = capacity(&operands.batch).saturating_mul(queries * lanes / 4);
        let suits = key == value
            && lanes <= subgroups.min.min(8)
            && queries >= 256
            && device.workgroup_memory >= 20 << 10
            && all_threads >= 192 * device.compute_units
            && !device.features.has_few_registers
            && (!operands.zeroes_nan || operands.keys <= MAX_KEYS_WITH_ZEROING);
        suits.then_some(Self::InRegisters { lanes, threads: (64 * lanes).min(256) })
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
                + (6 * MATRIX_STEP + 32) * subgroups * share_rows(matrices)
                + 16
        };
        // Larger heads would not leave their fragments in registers. Only four subgroups of the
        // expected size are sure to hold one of any other.
        let (most_quads, counts) =
            if matrices.varies { (16, &[4][..]) } else { (32, &[4, 2, 1][..]) };
        let suits = key.max(value) <= most_quads && matrices.subgroup >= matrices.size;
        let fits = |&&subgroups: &&usize| suits && memory(subgroups) <= device.workgroup_memory;
        counts.iter().find(fits).map(|&subgroups| Self::OnMatrices { matrices, subgroups })
    }

    fn attend(self, cx: &mut Context, operands: &Operands) -> Result<Tensor> {
        let (tile, dispatch) = match self {
            Self::Plain { rows } => {
                (16 * rows, cx.dispatch(&ATTENTION).constant("thread_rows", rows))
            }
            Self::InRegisters { lanes, threads } => {
                let dispatch = cx.dispatch(&ATTENTION_REGISTERS).subgroups();
                (
                    4 * threads / lanes,
                    dispatch.constant("lanes", lanes).constant("threads", threads),
                )
            }
            Self::OnMatrices { matrices, subgroups } => {
                let dispatch = (cx.dispatch(&ATTENTION_MATRIX))
                    .constant("fragment", matrices.size)
                    .subgroups()
                    .constant("shares", subgroups)
                    .constant("share_rows", share_rows(matrices))
                    .constant("width", MATRIX_STEP)
                    .uniform("is_true", 1_u32);
                (subgroups * share_rows(matrices), dispatch)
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

/// The queries of a subgroup: one for each thread, in at most two rows of fragments, which stay in
/// registers.
fn share_rows(matrices: Matrices) -> usize {
    matrices.subgroup.min(2 * matrices.size)
}
