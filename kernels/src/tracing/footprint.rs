//! What one call of a kernel leaves in a context.

use std::ops::Range;

use crate::record::Context;

/// The circumstances of a call, and what it added to the context.
#[derive(Clone, Default)]
pub(crate) struct Footprint {
    pub node: u32,
    pub round: u64,
    pub output_count: usize,
    pub steps: Range<usize>,
    pub buffers: Range<usize>,
    pub checks: Range<usize>,
    /// It read data that its inputs' forms do not show.
    pub has_looked: bool,
}

impl Footprint {
    /// Calls `kernel`, and observes it.
    pub fn observe<T>(cx: &mut Context, kernel: impl FnOnce(&mut Context) -> T) -> (T, Self) {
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
            has_looked: cx.has_read_data,
        };
        (result, call)
    }
}
