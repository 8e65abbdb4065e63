//! Appends to a tensor that the caller feeds back from run to run, without copying its past.

use crate::ir::{Appending, BufferId, BufferSpec, Headroom, Lags, Source, Template, builtin};
use crate::record::prelude::*;
use crate::types::bucket;

static APPEND: Template = builtin!("tensor", "append");

/// A tensor with headroom is read back by one copy for each run of adjacent elements.
const MAX_RUNS: usize = 1 << 12;

/// Each lag is a uniform, and a comparison in the shader.
const MAX_LAGS: usize = 128;

/// Where new items go in a cache. One that has more than `start` items keeps its size.
pub(crate) struct Appendix {
    pub axis: usize,
    pub start: usize,
    /// So much earlier they go in each entry of the first axis. None exceeds `start`.
    pub lags: Option<Lags>,
    /// Whether the cache keeps what it has behind them. Otherwise that becomes zero.
    pub keeps_tail: bool,
}

impl Appendix {
    /// Behind all of `past`.
    pub fn behind(past: &Tensor, axis: usize) -> Self {
        Self { axis, start: past.shape()[axis], lags: None, keeps_tail: false }
    }

    /// The lag of each entry, along the first of `rank` axes.
    pub fn lag(&self, rank: usize) -> Expr {
        let none = Expr::literal(0, DataType::Int32);
        let Some(lags) = &self.lags else { return none };
        let entry = Expr::coordinate(&Shape::from(&vec![1; rank][..]).with(0, lags.len()), 0);
        // As literals they are revised for all layers at once, and padded they share shaders.
        (0..bucket(lags.len())).fold(none, |others, own| {
            entry.eq(own).select(lags.get(own).copied().unwrap_or(0), others)
        })
    }

    /// `past` with `new` written into it, and headroom for more. Their other sizes are equal.
    ///
    /// `None` unless `past` is an input that may grow. If a shader finds that `holds` is false, the
    /// run starts again, and no longer [assumes](may_assume) anything.
    pub fn write(
        &self,
        cx: &mut Context,
        past: &Tensor,
        new: &Tensor,
        holds: Option<Expr>,
    ) -> Result<Option<Tensor>> {
        let Some(input) = input_of(cx, past, self.axis) else { return Ok(None) };
        let (roomy, shape) = self.result(past, new);
        let appending = cx.buffers[input.index()].appending;
        let own = headroom_of(cx, past).filter(|own| own.axis == self.axis).cloned();
        let may_grow = match appending {
            Appending::Measures(_) if self.keeps_tail => false,
            Appending::Moves(axes) | Appending::Measures(axes) => {
                roomy.is_fixed || axes.contains(self.axis)
            }
            Appending::Claimed => own.is_some(),
            Appending::Plain | Appending::Extends(_) => false,
        };
        if !may_grow || new.source == past.source || !fits(cx, &roomy, &shape, past.dtype()) {
            return Ok(None);
        }

        let extended = Appending::Extends(input);
        let is_free = appending == Appending::Claimed
            && cx.buffers.iter().all(|buffer| buffer.appending != extended);
        let has_room = |own: &Headroom| {
            (own.length, &own.lags, own.is_fixed) == (self.start, &self.lags, roomy.is_fixed)
                && (own.is_fixed || roomy.length < own.capacity)
        };
        let (headroom, appending) = match own.filter(|own| is_free && has_room(own)) {
            Some(own) => (Headroom { length: roomy.length, ..own }, extended),
            None => (roomy, Appending::Plain),
        };
        let plain = BufferSpec::of(&headroom.whole(&shape), past.dtype())?;
        let buffer =
            cx.add_buffer(BufferSpec { headroom: Some(headroom.clone()), appending, ..plain });
        if appending != extended && past.shape().elements() > 0 {
            store(cx, self.moved(past, &headroom), buffer, &headroom, 0, None)?;
        }
        let new = holds.map_or(new.expr(), |holds| new.expr().assume(holds));
        let lag = self.lags.is_some().then(|| self.lag(1));
        store(cx, new, buffer, &headroom, self.start, lag)?;
        Ok(Some(Tensor::new(past.dtype(), headroom.layout(&shape), Source::Device(buffer))))
    }

    /// The headroom that a new buffer would have, and the shape of the tensor in it.
    fn result(&self, past: &Tensor, new: &Tensor) -> (Headroom, Shape) {
        let Self { axis, start, .. } = *self;
        let length = start.saturating_add(new.shape()[axis]);
        let is_fixed = past.shape()[axis] > start;
        let shape = match is_fixed {
            true => past.shape().clone(),
            false => past.shape().with(axis, length).varying_at(axis),
        };
        let capacity = if is_fixed { shape[axis] } else { capacity(&shape, axis) };
        let item = shape[axis + 1..].iter().product();
        (Headroom { axis, item, length, capacity, is_fixed, lags: self.lags.clone() }, shape)
    }

    /// What a new buffer starts with. It may be a used one, so any gaps must be cleared.
    fn moved(&self, past: &Tensor, headroom: &Headroom) -> Expr {
        if !headroom.has_gaps() {
            return past.expr();
        }
        let coordinates = Expr::coordinates(&headroom.whole(past.shape()));
        let (old, place) = (past.at(&coordinates), &coordinates[self.axis] + self.lag(past.rank()));
        let used = place.lt(self.start).select(&old, 0);
        if self.keeps_tail { used.assume(place.lt(headroom.length) | old.eq(0)) } else { used }
    }
}

/// The buffer of `past`. An empty tensor has none, so an empty input that may grow along `axis`
/// stands in.
fn input_of(cx: &Context, past: &Tensor, axis: usize) -> Option<BufferId> {
    if let Source::Device(buffer) = past.source {
        return Some(buffer);
    }
    let stands_in = |buffer: &BufferSpec| {
        (buffer.dtype, buffer.elements) == (past.dtype(), 0)
            && matches!(buffer.appending, Appending::Moves(axes) if axes.contains(axis))
    };
    (past.shape().elements() == 0).then(|| cx.buffers.iter().position(stands_in))?.map(BufferId::at)
}

/// The headroom of the buffer that `tensor` is the whole of.
pub(crate) fn headroom_of<'a>(cx: &'a Context, tensor: &Tensor) -> Option<&'a Headroom> {
    let Source::Device(buffer) = tensor.source else { return None };
    let BufferSpec { headroom, elements, .. } = &cx.buffers[buffer.index()];
    headroom.as_ref().filter(|headroom| headroom.describes(&tensor.layout, *elements))
}

/// Whether a kernel may assume that the sequences in `past` go on where they last ended.
pub(crate) fn may_assume(cx: &Context, past: &Tensor) -> bool {
    let Source::Device(buffer) = past.source else { return true };
    !matches!(cx.buffers[buffer.index()].appending, Appending::Measures(_))
}

/// The items to make room for. Moving to a larger buffer takes as long as several tokens do.
fn capacity(shape: &Shape, axis: usize) -> usize {
    const LEAST_ITEMS: usize = 256;
    /// Unless those would be more elements than this.
    const MAX_SPARE: usize = 1 << 19;
    /// From so many elements on, a cache grows by at most a quarter.
    const LARGE: usize = 1 << 22;

    let item = bucket(shape.with(axis, 1).elements().max(1));
    // A full buffer would read as a dense one, and so need other shaders.
    let least = shape[axis].saturating_add(1);
    let doubled = bucket(least).max((MAX_SPARE / item).min(LEAST_ITEMS));
    let is_large = doubled.saturating_mul(item) >= LARGE;
    if is_large { least.next_multiple_of(doubled.div_ceil(8)) } else { doubled }
}

/// Whether items are whole quads of whole bytes, and one binding spans them all.
fn fits(cx: &Context, headroom: &Headroom, shape: &Shape, dtype: DataType) -> bool {
    let elements = headroom.whole(shape).elements();
    let is_bindable = |bytes| bytes as u64 <= cx.capabilities.binding_size;
    dtype.fits_gpu_buffer()
        && dtype.bits() >= Some(8)
        && headroom.runs(shape) <= MAX_RUNS
        && headroom.lags.as_ref().is_none_or(|lags| lags.len() <= MAX_LAGS)
        && headroom.item.is_multiple_of(4)
        && i32::try_from(elements).is_ok()
        && dtype.size_in_bytes(elements).is_some_and(is_bindable)
}

/// Stores the items of `x` from the item `start` on, less the `lag` of their entry.
fn store(
    cx: &mut Context,
    x: Expr,
    buffer: BufferId,
    headroom: &Headroom,
    start: usize,
    lag: Option<Expr>,
) -> Result<()> {
    let Headroom { axis, item, capacity, .. } = *headroom;
    let (elements, run) = (x.shape().elements(), x.shape()[axis] * item);
    let mut dispatch = (cx.dispatch(&APPEND))
        .divisor("run", run)
        .uniform("pitch", capacity * item)
        .uniform("start", start * item);
    if let Some(lag) = lag {
        dispatch = dispatch.divisor("entry", elements / x.shape()[0]).input("lag", lag * item);
    }
    let [] = (dispatch.input("x", x))
        .quads(true)
        .streamed()
        .overwrite("y", buffer)
        .quads(true)
        .threads(elements / 4)
        .run()?;
    Ok(())
}
