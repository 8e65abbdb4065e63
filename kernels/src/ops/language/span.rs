//! Where a step of GroupQueryAttention lies in each sequence, and what it does to the caches.

use super::rotary::per_token;
use crate::ir::Lags;
use crate::primitives::{Appendix, head_sizes, headroom_of, may_assume};
use crate::record::prelude::*;

/// Where this step's tokens lie in the sequence of each batch entry.
pub(super) struct Span {
    /// The position of each entry's last token.
    last: Tensor,
    /// How many of each entry's queries are no padding, if that is given.
    valid: Option<Tensor>,
    pub queries: usize,
    /// No sequence is longer.
    pub total: usize,
}

impl Span {
    pub fn new(
        cx: &mut Context,
        q: &Tensor,
        last: &Tensor,
        total: i64,
        valid: Option<Tensor>,
        slides: bool,
    ) -> Result<Self> {
        let [batch, _, queries, _] = head_sizes(q)?;
        // Padding never enters a cache that slides, so it does not count there.
        let least = if slides && valid.is_some() { queries.min(1) } else { queries };
        let fits = (least as i64..=i32::MAX.into()).contains(&total);
        ensure!(fits, "total_sequence_length {total} does not fit {queries} queries");
        let valid = valid.map(|valid| {
            let valid = cx.reshape(&valid, [batch])?.expr();
            let failure = format!("query_seqlens is outside 0 to {queries}");
            cx.map(valid.require(valid.ge(0) & valid.le(queries), failure))
        });
        let valid = valid.transpose()?;
        Ok(Self { last: cx.reshape(last, [batch])?, valid, queries, total: total as usize })
    }

    /// Whether each query is known to be a new token of its sequence. A prompt may be padded.
    pub fn appends_every_query(&self) -> bool {
        self.valid.is_none() && !self.is_prompt()
    }

    /// Whether nothing precedes the queries, whose padding is on the right.
    fn is_prompt(&self) -> bool {
        self.queries == self.total && self.valid.is_none()
    }

    /// The positions that `ids` give the tokens of `q`.
    ///
    /// As in ONNX Runtime, every sequence of a prompt counts on from the very first id.
    pub fn positions(&self, ids: &Tensor, q: &Tensor) -> Result<Expr> {
        let ids = ids.narrow(1, 0, self.queries)?;
        if !self.is_prompt() || ids.shape().elements() == 0 {
            return per_token(&ids, q);
        }
        let first = per_token(&ids.narrow(0, 0, 1)?.narrow(1, 0, 1)?, q)?;
        Ok(Expr::coordinate(q.shape(), 2).cast(first.dtype()) + first)
    }

    /// The positions of the tokens of `q` in their sequences. Padding takes that of the last token.
    pub fn own_positions(&self, q: &Tensor) -> Expr {
        let positions = self.past(4) + Expr::coordinate(q.shape(), 2);
        if self.valid.is_some() { positions.min(self.last(4)) } else { positions }
    }

    /// The position of the last token, along the first of `rank` axes.
    pub fn last(&self, rank: usize) -> Expr {
        self.last.padded_rank(0, rank - 1).expr().cast(DataType::Int32)
    }

    /// The number of tokens before the queries, along the first of `rank` axes.
    pub fn past(&self, rank: usize) -> Expr {
        match &self.valid {
            Some(valid) => self.last(rank) + 1 - valid.padded_rank(0, rank - 1),
            None if self.is_prompt() => Expr::from(0),
            None => (self.last(rank) + 1 - self.queries).max(0),
        }
    }

    /// Both caches with the new keys and values, in place where that is possible.
    pub fn extend(
        &self,
        cx: &mut Context,
        [past_key, past_value]: [Option<Tensor>; 2],
        [key, value]: [Tensor; 2],
    ) -> Result<(Tensor, Tensor)> {
        let appendix = self.appendix(cx, past_key.as_ref())?;
        let keys = self.append(cx, appendix.as_ref(), past_key.as_ref(), &key, true)?;
        // Two dispatches that report to the status word could not run side by side.
        let values =
            self.append(cx, appendix.as_ref(), past_value.as_ref(), &value, keys.is_none())?;
        let keys = keys.map_or_else(|| self.write(cx, past_key, key), Ok)?;
        Ok((keys, values.map_or_else(|| self.write(cx, past_value, value), Ok)?))
    }

    /// Where the new tokens go in `past`, if that can be told while planning.
    ///
    /// Only the GPU may know the lengths, so they are taken to differ as they last did.
    fn appendix(&self, cx: &mut Context, past: Option<&Tensor>) -> Result<Option<Appendix>> {
        let Some(past) = past.filter(|_| self.valid.is_none()) else { return Ok(None) };
        let (start, batch) = (self.total - self.queries, self.last.shape().elements());
        let lags = if self.is_prompt() {
            None
        } else if may_assume(cx, past) {
            let lags = headroom_of(cx, past).filter(|own| own.length == start);
            lags.and_then(|own| own.lags.clone()).filter(|lags| lags.len() == batch)
        } else {
            let Some(lags) = self.read_lags(cx)? else { return Ok(None) };
            lags.iter().any(|&lag| lag > 0).then_some(lags)
        };
        Ok(Some(Appendix { axis: 2, start, lags, keeps_tail: false }))
    }

    /// `None` if a sequence is longer than the total, or shorter than the queries.
    pub fn read_lags(&self, cx: &mut Context) -> Result<Option<Lags>> {
        let lag = |last: i64| {
            let last = usize::try_from(last).ok()?;
            (self.queries..=self.total).contains(&(last + 1)).then(|| self.total - 1 - last)
        };
        Ok(cx.value::<Vec<i64>>(&self.last)?.into_iter().map(lag).collect())
    }

    /// If it `checks`, a shader holds the appendix against the lengths.
    fn append(
        &self,
        cx: &mut Context,
        appendix: Option<&Appendix>,
        past: Option<&Tensor>,
        new: &Tensor,
        checks: bool,
    ) -> Result<Option<Tensor>> {
        let Some((appendix, past)) = appendix.zip(past) else { return Ok(None) };
        let known = head_sizes(past)?[2];
        let fits = past.shape().with(2, self.queries) == *new.shape()
            && past.dtype() == new.dtype()
            && new.shape()[0] == self.last.shape().elements()
            && new.shape().elements() > 0
            && (known == appendix.start || known >= self.total);
        if !fits {
            return Ok(None);
        }
        let holds = checks.then(|| match self.is_prompt() {
            true => self.last(4).lt(self.total),
            false => (self.last(4) + appendix.lag(4)).eq(self.total - 1),
        });
        appendix.write(cx, past, new, holds)
    }

    /// The cache with the `new` keys or values behind each entry's past, and zeros behind those.
    fn write(&self, cx: &mut Context, past: Option<Tensor>, new: Tensor) -> Result<Tensor> {
        let length = head_sizes(&new)?[2];
        let past = past.map_or_else(|| new.narrow(2, 0, 0), Ok)?;
        let known = head_sizes(&past)?[2];
        let fits = past.shape().with(2, length) == *new.shape() && past.dtype() == new.dtype();
        ensure!(fits, "cannot append {new:?} to the cache {past:?}");
        let shape = new.shape().with(2, known.max(self.total)).checked()?;
        if self.is_prompt() && shape == *new.shape() {
            return Ok(new);
        }

        // A layer that shares another's cache brings no keys of its own.
        let start = if length == 0 { self.last(4) + 1 } else { self.past(4) };
        let is_inside = start.ge(0) & start.le(known) & self.last(4).lt(self.total);
        let start =
            start.require(is_inside, "seqlens_k does not fit the cache and its total length");
        let mut coordinates = Expr::coordinates(&shape);
        let kept = past.at(&coordinates);
        let place = &coordinates[2] - start;
        let mut is_new = place.lt(length);
        if self.valid.is_some() {
            is_new = is_new & coordinates[2].le(self.last(4));
        }
        coordinates[2] = place.clone();
        let appended = is_new.select(new.at(&coordinates), 0);
        cx.map_in_order(&place.lt(0).select(kept, appended), &[0, 1, 2, 3])
    }
}
