//! Normalizes groups of channels that lie last in memory, reading them once for their statistics.

use crate::ir::{Source, Template, builtin};
use crate::record::prelude::*;
use crate::types::{Layout, PerAxis, bucket};

static MOMENTS: Template = builtin!("reduce", "moments");
static MOMENTS_JOIN: Template = builtin!("reduce", "moments_join");

const THREADS: usize = 256;
/// The quads of a row that a workgroup takes: a line of the cache, or two.
const ACROSS: usize = 16;
/// The rows of a thread, which it reads eight at a time. More would let its sums cancel.
const STEPS: [usize; 2] = [8, 64];
/// Within this, a thread that joins stays below the 65,535 loop iterations at which Mesa 22 stops.
const MAX_JOINED: usize = 1 << 22;

/// A tensor whose axes lie in memory as `[outer, length, groups, members]`, of which the second and
/// the last are normalized together.
pub(super) struct Groups<'a> {
    x: &'a Tensor,
    order: PerAxis<usize>,
    /// The axes of each of the four.
    axes: [PerAxis<usize>; 4],
}

impl<'a> Groups<'a> {
    pub fn new(x: &'a Tensor, marked: &[bool]) -> Option<Self> {
        let order: PerAxis<usize> = x.layout.memory_order().iter().copied().collect();
        let mut rest = order.iter().copied().filter(|&axis| x.shape()[axis] > 1).peekable();
        let axes = [false, true, false, true].map(|is_marked| {
            std::iter::from_fn(|| rest.next_if(|&axis| marked[axis] == is_marked)).collect()
        });
        let is_whole = rest.next().is_none();
        let this = Self { x, order, axes };
        let [_, length, groups, members] = this.sizes();
        let suits = is_whole
            && matches!(x.source, Source::Device(_))
            && x.dtype().widened() == DataType::Float32
            && x.shape().elements() > 0
            && groups > 1
            && (groups * members).is_multiple_of(4)
            && length.div_ceil(STEPS[0]) * members <= MAX_JOINED;
        suits.then_some(this)
    }

    fn sizes(&self) -> [usize; 4] {
        self.axes.each_ref().map(|axes| axes.iter().map(|&axis| self.x.shape()[axis]).product())
    }

    /// What [`normalize`](super::normalize) gives when it centres.
    pub fn normalize(&self, cx: &mut Context, epsilon: f32) -> Result<Tensor> {
        let [outer, length, groups, members] = self.sizes();
        let inner = groups * members;
        let across = bucket(inner / 4).min(ACROSS);
        let (lanes, column_tiles) = (THREADS / across, inner.div_ceil(4 * across));
        let steps_of_all = outer * column_tiles * length / lanes;
        let steps = bucket(steps_of_all / (8 * cx.capabilities.compute_units) + 1);
        let part_length = lanes * steps.clamp(STEPS[0], STEPS[1]);
        let parts = length.div_ceil(part_length);

        let [moments] = (cx.dispatch(&MOMENTS).subgroups())
            .constant("across", across)
            .uniform("length", length)
            .uniform("inner", inner)
            .divisor("parts", parts)
            .uniform("part_length", part_length)
            .divisor("column_tiles", column_tiles)
            .input("x", self.x.permute(&self.order)?)
            .quads(true)
            .output("y", [outer, parts, 2, inner], DataType::Float32)
            .quads(true)
            .workgroups(outer * parts * column_tiles)
            .run()?;
        let [statistics] = (cx.dispatch(&MOMENTS_JOIN).subgroups())
            .uniform("length", length)
            .uniform("inner", inner)
            .divisor("parts", parts)
            .uniform("part_length", part_length)
            .divisor("groups", groups)
            .divisor("members", members)
            .uniform("epsilon", epsilon)
            .input("x", moments)
            .output("y", [2, outer * inner], DataType::Float32)
            .workgroups(outer * groups)
            .run()?;

        // With a value for each member, neighbouring elements read neighbouring statistics.
        let shape = self.axes[1].iter().fold(self.x.shape().clone(), |it, &axis| it.with(axis, 1));
        let [mean, scale] = [0, outer * inner].map(|offset| {
            let layout = Layout::ordered(shape.clone(), self.order.iter().copied());
            statistics.with_layout(Layout { offset: offset as isize, ..layout })
        });
        cx.map_in_order(&((self.x.expr().widened() - mean) * scale), &self.order)
    }
}
