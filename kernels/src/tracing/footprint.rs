//! What one call of a kernel leaves in a context.

use std::ops::Range;

use crate::record::Context;

/// The circumstances of a call, and what it added to the context.
#[derive(Clone, Default)]
pub struct Footprint {
    /// The node that it was made for.
    pub node: u32,
    /// Which of the calls of graphs in its run it belonged to.
    pub round: u64,
    pub(super) output_count: usize,
    /// The positions of its steps.
    pub steps: Range<usize>,
    /// The numbers of its buffers.
    pub buffers: Range<usize>,
    /// The numbers of its checks.
    pub checks: Range<usize>,
    /// Whether it read an [opaque](crate::host::HostData::is_opaque) weight or a supplied value.
    pub has_read_data: bool,
}

impl Footprint {
    /// Calls `kernel`, and observes it.
    pub(super) fn observe<T>(
        cx: &mut Context,
        kernel: impl FnOnce(&mut Context) -> T,
    ) -> (T, Self) {
        let (steps, buffers, checks) = (cx.steps.len(), cx.buffers.len(), cx.checks.len());
        cx.has_read_data = false;
        let result = kernel(cx);
        let call = Self {
            node: cx.node,
            round: cx.round,
            output_count: cx.output_count,
            steps: steps..cx.steps.len(),
            buffers: buffers..cx.buffers.len(),
            checks: checks..cx.checks.len(),
            has_read_data: cx.has_read_data,
        };
        (result, call)
    }
}
