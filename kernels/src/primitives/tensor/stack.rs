//! Collects the results of a loop's iterations along a new first axis.

use crate::primitives::concat;
use crate::record::Carry;
use crate::record::prelude::*;

/// As many as one dispatch joins.
const RADIX: usize = 4;

/// Tensors of one shape and type.
///
/// Equal parts are joined as they come, like the carries of a counter, so a long loop keeps few
/// buffers alive and a clone is cheap.
#[derive(Clone, Default)]
pub(crate) struct Stack {
    parts: Vec<Tensor>,
}

impl Stack {
    pub fn push(&mut self, cx: &mut Context, item: &Tensor) -> Result<()> {
        if let Some(first) = self.parts.first() {
            let (dtype, shape) = (first.dtype(), &first.shape()[1..]);
            let fits = item.dtype() == dtype && **item.shape() == *shape;
            ensure!(fits, "one iteration gives {dtype}{shape:?}, and a later one {item:?}");
        }
        self.parts.push(item.padded_rank(1, 0));
        while let Some(last) = self.parts.last_chunk::<RADIX>()
            && last[0].shape() == last[RADIX - 1].shape()
        {
            let joined = concat(cx, last, 0)?;
            self.parts.truncate(self.parts.len() - RADIX);
            self.parts.push(joined);
        }
        Ok(())
    }

    /// All items as one tensor. There must be at least one.
    pub fn joined(&self, cx: &mut Context) -> Result<Tensor> {
        concat(cx, &self.parts, 0)
    }

    /// A copy in which `carry` has replaced the tensors that hold the items.
    pub fn carried(&self, carry: &mut Carry) -> Self {
        Self { parts: self.parts.iter().map(carry).collect() }
    }
}
