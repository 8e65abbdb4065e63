//! Caches of a fixed size, of which only the first part is in use.

use crate::primitives::{Appendix, concat, head_sizes};
use crate::record::prelude::*;

/// Where a step stands in its caches of `[batch, heads, capacity, size]`.
pub(super) struct FixedCache {
    /// How many positions were in use before.
    pub known: i64,
    /// `[batch / beams, beams, capacity]`: the beam that holds each position of each sequence.
    pub indirection: Option<Tensor>,
}

impl FixedCache {
    /// The whole cache with the `new` items written into it, and what is attended to.
    pub fn write(
        &self,
        cx: &mut Context,
        past: Option<Tensor>,
        new: Tensor,
    ) -> Result<(Tensor, Tensor)> {
        let Some(past) = past else { bail!("a cache of fixed size needs past_key and past_value") };
        let (capacity, length) = (head_sizes(&past)?[2], head_sizes(&new)?[2]);
        let known = usize::try_from(self.known).ok().filter(|known| known + length <= capacity);
        let Some(known) = known else {
            bail!("the cache {past:?} has no room for {length} items after {}", self.known)
        };
        let fits = past.shape().with(2, length) == *new.shape() && past.dtype() == new.dtype();
        ensure!(fits, "cannot write {new:?} into the cache {past:?}");

        let appendix = Appendix { axis: 2, start: known, lags: None, keeps_tail: true };
        let is_empty = new.shape().elements() == 0;
        let appended = if is_empty { None } else { appendix.write(cx, &past, &new, None)? };
        let present = appended.map_or_else(|| overwritten(cx, &past, &new, known), Ok)?;
        let used = match &self.indirection {
            // As in ONNX Runtime, the beams have not yet parted when several tokens come at once.
            Some(beams) if length == 1 => {
                let earlier = follow_beams(cx, &present.narrow(2, 0, known)?, beams)?;
                concat(cx, &[earlier, new], 2)?
            }
            _ => present.narrow(2, 0, known + length)?,
        };
        Ok((present, used))
    }
}

/// A copy of `past` that has the `new` items from `start` on.
fn overwritten(cx: &mut Context, past: &Tensor, new: &Tensor, start: usize) -> Result<Tensor> {
    let mut coordinates = Expr::coordinates(past.shape());
    let place = &coordinates[2] - start;
    coordinates[2] = place.clone();
    let is_new = place.ge(0) & place.lt(new.shape()[2]);
    cx.map_in_order(&is_new.select(new.at(&coordinates), past), &[0, 1, 2, 3])
}

fn follow_beams(cx: &mut Context, past: &Tensor, indirection: &Tensor) -> Result<Tensor> {
    let [batch, _, length, _] = head_sizes(past)?;
    let &[groups, beams, capacity] = &indirection.shape()[..] else {
        bail!("cache_indirection is {indirection:?}, not [batch, beams, length]")
    };
    ensure!(groups * beams == batch, "cache_indirection {indirection:?} does not fit {past:?}");
    let own = cx.reshape(indirection, [batch, 1, capacity, 1])?.narrow(2, 0, length)?;
    let mut coordinates = Expr::coordinates(past.shape());
    coordinates[0] = &coordinates[0] / beams * beams + own.expr().checked_id(beams);
    cx.map_in_order(&past.at(&coordinates), &[0, 1, 2, 3])
}
