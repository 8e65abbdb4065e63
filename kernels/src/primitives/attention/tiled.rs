//! Attention for many queries, of which each workgroup takes a tile.

use super::operands::{Operands, Transfers};
use super::spans;
use crate::ir::{Template, builtin};
use crate::record::prelude::*;
use crate::types::{Capabilities, Matrices, bucket, capacity};

static ATTENTION: Template = builtin!("attention", "attention");
static ATTENTION_MATRIX: Template = builtin!("attention", "attention_matrix");
static ATTENTION_REGISTERS: Template = builtin!("attention", "attention_registers");

/// Mesa 22, which has no matrices, ends a thread's loops after 65,535 iterations in all.
const MAX_ITERATIONS: usize = 60_000;
/// The workgroup that keeps its queries in registers.
const REGISTER_THREADS: usize = 128;

/// How a workgroup takes a tile of queries through all the keys.
#[derive(Clone, Copy)]
pub(super) enum Threads {
    /// Each of 16 groups of threads takes so many queries.
    Plain { rows: usize },
    /// So many `lanes` share four queries.
    InRegisters { lanes: usize },
    OnMatrices {
        matrices: Matrices,
        subgroups: usize,
        /// The queries of each.
        share_rows: usize,
    },
}

impl Threads {
    pub fn choose(device: &Capabilities, operands: &Operands) -> Option<Self> {
        (device.matrices_for(operands.dtype()))
            .and_then(|matrices| Self::on_matrices(device, matrices, operands))
            .or_else(|| Self::in_registers(device, operands))
            .or_else(|| Self::plain(device, operands))
    }

    /// The fastest without matrices, if there are enough queries to fill the device.
    fn in_registers(device: &Capabilities, operands: &Operands) -> Option<Self> {
        let [key, value] = operands.quads();
        let queries = bucket(operands.queries);
        let rows = capacity(&operands.batch).saturating_mul(queries);
        // Twice the quads in a thread save shuffles, which pays only for much work.
        let is_large = bucket(operands.keys) >= 2048 && rows >= 256 * device.compute_units;
        let lanes = bucket(key / if is_large || key > 16 { 4 } else { 2 });
        // A compiler that can narrow its subgroups below 32 has too few registers for wide ones.
        let subgroups = device.features.subgroups.filter(|it| it.min >= 32 || !it.varies())?;
        // `zeroes_nan` goes through the keys once more for each of a thread's 16 quads.
        let repeats = if operands.scoring.zeroes_nan { 16 * operands.keys } else { 0 };
        let iterations = operands.keys / lanes + operands.keys / 8 + repeats;
        let suits = key == value
            && lanes <= subgroups.min.min(8)
            && queries >= 4 * REGISTER_THREADS / lanes
            && device.workgroup_memory >= 20 << 10
            && (rows / 4).saturating_mul(lanes) >= 64 * device.compute_units
            && !device.features.has_few_registers
            // A browser cannot tell that the barriers for subgroups that are not full are uniform.
            && !(device.features.is_browser && subgroups.varies())
            && iterations <= MAX_ITERATIONS;
        suits.then_some(Self::InRegisters { lanes })
    }

    /// The largest tile that fits in workgroup memory and leaves enough workgroups.
    fn plain(device: &Capabilities, operands: &Operands) -> Option<Self> {
        let (&Operands { ref batch, queries, keys, .. }, [key, value]) =
            (operands, operands.quads());
        let per_step = key + 9 + if operands.scoring.zeroes_nan { 32 } else { 0 };
        (keys.div_ceil(32) <= MAX_ITERATIONS / per_step).then_some(())?;
        let memory = |rows: usize| 16 * (16 * rows * (key + 10) + 32 * (key.max(value) + 1));
        let fills_device = |rows: usize| {
            let tiles = bucket(queries) / (16 * rows);
            capacity(batch).saturating_mul(tiles) >= device.compute_units / 2
        };
        let suits = |&rows: &usize| {
            memory(rows) <= device.workgroup_memory && (rows == 1 || fills_device(rows))
        };
        [4, 2, 1].into_iter().find(suits).map(|rows| Self::Plain { rows })
    }

    fn on_matrices(device: &Capabilities, matrices: Matrices, operands: &Operands) -> Option<Self> {
        let Matrices { size, subgroup, varies } = matrices;
        let [key, value] = operands.quads_of(16);
        let (quads, queries) = (key.max(value), bucket(operands.queries));
        let fills_device = |subgroups: usize, rows: usize| {
            let tiles =
                capacity(&operands.batch).saturating_mul(queries / (subgroups * rows * size));
            tiles.saturating_mul(subgroups) >= 7 * device.compute_units
        };
        // A subgroup's queries and their sums must stay in registers. Only four subgroups of the
        // expected size are sure to hold one of any other.
        let (subgroups, fragment_rows) = match quads {
            ..=16 if fills_device(4, 2) => (4, 2),
            17..=32 if !varies && fills_device(8, 2) => (8, 2),
            _ => (4, 1),
        };
        let share_rows = subgroup.min(fragment_rows * size);
        let suits = quads <= if varies { 32 } else { 64 }
            && operands.has_octets()
            && queries >= 16
            && subgroup >= size;
        let memory = 16 * (8 * (subgroups * share_rows + key + value + 4) + 1);
        (suits && memory <= device.workgroup_memory).then_some(Self::OnMatrices {
            matrices,
            subgroups,
            share_rows,
        })
    }

    pub fn attend(self, cx: &mut Context, operands: &Operands) -> Result<Tensor> {
        let is_on_matrices = matches!(self, Self::OnMatrices { .. });
        let transfers = Transfers {
            query_quads: true,
            octets: is_on_matrices,
            wide_bias: is_on_matrices,
            codes: [None, None],
        };
        let quads = if is_on_matrices { operands.quads_of(16) } else { operands.quads() };
        let spans = spans::of_bias(cx, operands)?;
        let (tile, mut dispatch) = match self {
            Self::Plain { rows } => {
                let has_few_registers = cx.capabilities.features.has_few_registers;
                let dispatch = cx.dispatch(&ATTENTION).constant("thread_rows", rows);
                (16 * rows, dispatch.constant("has_few_registers", has_few_registers))
            }
            Self::InRegisters { lanes } => {
                let dispatch = cx.dispatch(&ATTENTION_REGISTERS).subgroups();
                let dispatch = dispatch.constant("threads", REGISTER_THREADS);
                (4 * REGISTER_THREADS / lanes, dispatch.constant("lanes", lanes))
            }
            Self::OnMatrices { matrices, subgroups, share_rows } => {
                let dispatch = (cx.dispatch(&ATTENTION_MATRIX).matrices(matrices))
                    .constant("shares", subgroups)
                    .constant("share_rows", share_rows);
                (subgroups * share_rows, dispatch)
            }
        };
        if let Some(spans) = spans {
            let blocks = operands.queries.div_ceil(spans::BLOCK);
            let spans = spans.broadcast_to(&Shape::join([&operands.batch, &[blocks, 2]]))?;
            dispatch = (dispatch.constant("span_block", spans::BLOCK))
                .uniform("query_blocks", blocks)
                .input("spans", spans);
        }
        let query_tiles = operands.queries.div_ceil(tile);
        let [y] = (operands.declare(dispatch, transfers)?)
            .constant("key_quads", quads[0])
            .constant("value_quads", quads[1])
            .divisor("query_tiles", query_tiles)
            .output("y", operands.result_shape(), operands.dtype())
            .quads(true)
            .workgroups(operands.batch.elements() * query_tiles)
            .run()?;
        Ok(y)
    }
}
