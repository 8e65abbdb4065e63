//! The caches of GroupQueryAttention that have a fixed size, and slide with a window.

use super::span::Span;
use crate::primitives::{Appendix, head_sizes, headroom_of, may_assume};
use crate::record::prelude::*;

/// Two caches, with the keys and the values of one step.
pub(super) struct Window<'a> {
    span: &'a Span,
    /// Each cache, and what is new for it.
    sides: [(Tensor, Tensor); 2],
    capacity: usize,
    /// So many items are evicted whenever a cache is full: all but a window less one.
    stride: usize,
}

/// The keys and the values after a step.
pub(super) struct Slid {
    pub present: [Tensor; 2],
    /// All that the queries may see.
    pub seen: [Tensor; 2],
    /// The position of the first that is seen, along the first of five axes.
    pub first: Expr,
}

impl<'a> Window<'a> {
    pub fn new(
        span: &'a Span,
        pasts: [Option<Tensor>; 2],
        [key, value]: [Tensor; 2],
        width: i64,
    ) -> Result<Self> {
        let [Some(past_key), Some(past_value)] = pasts else {
            bail!("a sliding cache needs past_key and past_value")
        };
        let capacity = head_sizes(&past_key)?[2];
        let holds_window = (1..=capacity as i64).contains(&width);
        ensure!(holds_window, "the cache {past_key:?} cannot hold a window of {width}");
        let sides = [(past_key, key), (past_value, value)];
        for (past, new) in &sides {
            let fits = head_sizes(past)?[2] == capacity
                && past.shape().with(2, span.queries) == *new.shape()
                && past.dtype() == new.dtype();
            ensure!(fits, "cannot append {new:?} to the cache {past:?}");
        }
        Ok(Self { span, sides, capacity, stride: capacity + 1 - width as usize })
    }

    /// A step that evicts nothing writes in place, where that is possible.
    pub fn slide(&self, cx: &mut Context) -> Result<Slid> {
        let [before, after] = [self.span.past(5), self.span.last(5) + 1];
        if let Some(present) = self.append(cx)? {
            return Ok(Slid { seen: present.clone(), present, first: self.evicted(before) });
        }
        let present = self.copy(cx, self.span.last(4) + 1, self.capacity)?;
        // What is left after an eviction holds the window of the last token.
        if self.span.queries == 1 && self.span.appends_every_query() {
            return Ok(Slid { seen: present.clone(), present, first: self.evicted(after) });
        }
        let seen = self.copy(cx, self.span.past(4), self.capacity + self.span.queries)?;
        Ok(Slid { present, seen, first: self.evicted(before) })
    }

    /// How many items a cache has lost once `count` have entered it.
    fn evicted(&self, count: Expr) -> Expr {
        ((count - self.capacity).max(0) + (self.stride - 1)) / self.stride * self.stride
    }

    /// How many it holds then.
    fn resident(&self, count: usize) -> usize {
        count - count.saturating_sub(self.capacity).next_multiple_of(self.stride)
    }

    /// So many `items` of each cache, from the first that is left once `count` have entered it.
    fn copy(&self, cx: &mut Context, count: Expr, items: usize) -> Result<[Tensor; 2]> {
        let (before, after) = (self.span.past(4), self.span.last(4) + 1);
        let after = after.require(after.ge(&before) & before.ge(0), "seqlens_k is out of range");
        let [keys, values] = self.sides.each_ref().map(|(past, new)| {
            let shape = past.shape().with(2, items);
            let mut coordinates = Expr::coordinates(&shape);
            let position = &coordinates[2] + self.evicted(count.clone());
            coordinates[2] = &position - self.evicted(before.clone());
            let kept = past.at(&coordinates);
            coordinates[2] = &position - &before;
            let item = position.lt(&before).select(kept, new.at(&coordinates));
            cx.map_in_order(&position.lt(&after).select(item, 0).broadcast(&shape), &[0, 1, 2, 3])
        });
        Ok([keys?, values?])
    }

    /// Both caches with what is new behind their resident items, if there is room for that.
    fn append(&self, cx: &mut Context) -> Result<Option<[Tensor; 2]>> {
        let Some(appendix) = self.appendix(cx)? else { return Ok(None) };
        let before = self.span.last(4) + 1 - self.span.queries;
        let holds = (&before - self.evicted(before.clone()) + appendix.lag(4)).eq(appendix.start);
        let [(past_key, key), (past_value, value)] = &self.sides;
        let Some(keys) = appendix.write(cx, past_key, key, Some(holds))? else { return Ok(None) };
        Ok(appendix.write(cx, past_value, value, None)?.map(|values| [keys, values]))
    }

    /// Where the new items go. Only the GPU may know the lengths, so each sequence is taken to go on
    /// where it last ended, or in a cache that is new to be the longest.
    fn appendix(&self, cx: &mut Context) -> Result<Option<Appendix>> {
        let (Self { span, capacity, .. }, (past, new)) = (self, &self.sides[0]);
        // If every other step evicts, moving to a buffer with headroom only adds a copy.
        if !span.appends_every_query() || self.stride <= 2 || new.shape().elements() == 0 {
            return Ok(None);
        }
        let longest = span.total - span.queries;
        let (start, lags) = if may_assume(cx, past) {
            let own = headroom_of(cx, past).filter(|own| own.is_fixed && own.axis == 2);
            own.map_or((self.resident(longest), None), |own| (own.length, own.lags.clone()))
        } else {
            let Some(lags) = span.read_lags(cx)? else { return Ok(None) };
            let places = || lags.iter().map(|lag| self.resident(longest - lag));
            let start = places().max().unwrap_or(0);
            let is_ragged = places().any(|place| place < start);
            (start, is_ragged.then(|| places().map(|place| start - place).collect()))
        };
        let has_room = start + span.queries <= *capacity;
        Ok(has_room.then_some(Appendix { axis: 2, start, lags, keeps_tail: false }))
    }
}
