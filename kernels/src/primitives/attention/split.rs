//! Attention for few queries, which finds its parallelism along the keys.

use super::operands::{CodedHeads, Operands, Transfers};
use crate::ir::{Template, builtin};
use crate::record::prelude::*;
use crate::types::{bucket, capacity};

static ATTENTION_SPLIT: Template = builtin!("attention", "attention_split");
static ATTENTION_JOIN: Template = builtin!("attention", "attention_join");

const THREADS: usize = 256;
/// More are better off in a tile.
const MAX_QUERIES: usize = 4;
/// Within this, a thread stays below the 65,535 loop iterations at which Mesa 22 stops.
const MAX_KEYS: usize = 1 << 23;

pub(super) fn suits(operands: &Operands) -> bool {
    bucket(operands.queries) <= MAX_QUERIES && operands.keys <= MAX_KEYS
}

/// The result has the shape [`Operands::result_shape`].
pub(super) fn attend(
    cx: &mut Context,
    operands: &Operands,
    codes: [Option<CodedHeads>; 2],
) -> Result<Tensor> {
    let (shape, dtype, size) = (operands.result_shape(), operands.dtype(), operands.value_size);
    let split = Split::choose(cx, operands);
    let (rows, parts) = (shape.elements() / size, operands.keys.div_ceil(split.part_keys));
    let Split { quads, lanes, held, part_keys } = split;
    // Each binds its scale beside its codes.
    let has_room = codes.iter().all(Option::is_none) || operands.spare_bindings(cx)? >= 2;
    let codes = codes.map(|codes| codes.filter(|_| has_room));
    let transfers = Transfers { query_quads: false, octets: quads == 2, wide_bias: false, codes };
    let dispatch = (operands.declare(cx.dispatch(&ATTENTION_SPLIT).subgroups(), transfers)?)
        .constant("quads", quads)
        .constant("lanes", lanes)
        .constant("held", held)
        .constant("is_split", parts > 1)
        .divisor("parts", parts)
        .uniform("part_keys", part_keys)
        .workgroups((rows / held).saturating_mul(parts));
    if parts == 1 {
        let [y] = dispatch.output("y", shape, dtype).quads(true).run()?;
        return Ok(y);
    }
    let [partial] =
        dispatch.output("y", [rows, parts, size + 4], DataType::Float32).quads(true).run()?;
    let lanes = bucket(parts).clamp(4, 32);
    let [y] = (cx.dispatch(&ATTENTION_JOIN).subgroups())
        .constant("lanes", lanes)
        .constant("zeroes_nan", operands.scoring.zeroes_nan)
        .uniform("elements", rows * size)
        .divisor("size", size)
        .divisor("parts", parts)
        .input("x", partial)
        .quads(true)
        .output("y", shape, dtype)
        .quads(true)
        .workgroups((rows * size / 4).div_ceil(THREADS / lanes))
        .run()?;
    Ok(y)
}

/// How the work is dealt to threads.
struct Split {
    /// What a thread takes of a key.
    quads: usize,
    /// The threads that share a key.
    lanes: usize,
    /// The queries of a workgroup, which have the same keys.
    held: usize,
    /// The keys of one workgroup.
    part_keys: usize,
}

impl Split {
    fn choose(cx: &Context, operands: &Operands) -> Self {
        /// Joining parts takes as long as so many steps through the keys.
        const STEPS_OF_A_JOIN: usize = 4;
        /// Each query of a workgroup needs teams enough to cover the time of a fetch.
        const MAX_HELD: usize = 4;
        /// Keeps a thread's loop short enough for Mesa 22.
        const MAX_STEPS: usize = 1 << 12;

        let quads =
            if operands.dtype() == DataType::Float16 && operands.has_octets() { 2 } else { 1 };
        let lanes = bucket(operands.key_size.max(operands.value_size).div_ceil(4 * quads)).max(4);
        let (keys, teams) = (bucket(operands.keys), THREADS / lanes);
        if keys <= STEPS_OF_A_JOIN * 4 * teams {
            return Self { quads, lanes, held: 1, part_keys: keys.next_multiple_of(4 * teams) };
        }

        let sharers = operands.sharing_heads() * operands.queries;
        let held = (1 << sharers.trailing_zeros()).min(MAX_HELD).min(teams / 2);
        let step = 4 * teams / held;
        let rows = capacity(&operands.batch).saturating_mul(bucket(operands.queries));
        let parts = (4 * bucket(cx.capabilities.compute_units) * held / rows).max(1);
        Self { quads, lanes, held, part_keys: step * (keys / step).div_ceil(parts).min(MAX_STEPS) }
    }
}
