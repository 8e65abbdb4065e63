//! The operators that the runtime's rewrites find in plain exports of language models.

use crate::ops::tensor::shape::reshaped_sizes;
use crate::primitives::{Attention, Scoring, attend, head_sizes};
use crate::record::prelude::*;

#[kernel(domain = "opweave", since = 1, types = [floats], note = "a spelled-out SwiGLU")]
fn gated_silu(cx: &mut Context, gate: Tensor, up: Tensor) -> Result<Tensor> {
    cx.map(swiglu([gate.expr(), up.expr()]))
}

pub(super) fn swiglu([gate, up]: [Expr; 2]) -> Expr {
    &gate * gate.sigmoid() * up
}

/// Turns the first `width` elements along the last axis. `cos` and `sin` broadcast with those.
#[kernel(domain = "opweave", since = 1, types = [floats], note = "a spelled-out rotary embedding")]
fn rotate(
    cx: &mut Context,
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    #[attr] interleaved: bool,
    #[attr] width: usize,
) -> Result<Tensor> {
    let last = x.shape().axis(-1)?;
    let (front, half) = (x.narrow(last, 0, width)?, width / 2);
    let place = Expr::coordinate(&x.shape()[last..], 0);
    let (is_first, partner) = match interleaved {
        true => ((&place & 1).eq(0), &place ^ 1),
        false => (place.lt(half), place.lt(half).select(&place + half, &place - half)),
    };
    let other = along_last(&front, partner);
    let turn = |cos: Expr, sin: Expr| x.expr() * cos + is_first.select(-&other, &other) * sin;
    if width == x.shape()[last] {
        return cx.map(turn(cos.expr(), sin.expr()));
    }
    let [cos, sin] = [cos, sin].map(|table| table.broadcast_to(front.shape()));
    let turned = turn(along_last(&cos?, place.clone()), along_last(&sin?, place.clone()));
    cx.map(place.lt(width).select(turned, &x))
}

/// The elements of `x` at `places` of its last axis.
fn along_last(x: &Tensor, places: Expr) -> Expr {
    let mut coordinates = Expr::coordinates(x.shape());
    coordinates[x.rank() - 1] = places;
    x.at(&coordinates)
}

/// Attention over `[batch, heads, length, size]`.
///
/// With an expansion, `k` or `v` stands for `Reshape(Expand(Unsqueeze(x, 2), expansion), target)`,
/// and the default target merges the new axis with the heads. With a `cut_axis`, the mask ends
/// there after as many items as there are keys.
#[kernel(domain = "opweave", since = 1, types = [f16, f32], note = "attention with repeated key and value heads")]
fn grouped_attention(
    cx: &mut Context,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Option<Tensor>,
    k_expansion: Option<Host<Shape>>,
    k_target: Option<Host<Vec<i64>>>,
    v_expansion: Option<Host<Shape>>,
    v_target: Option<Host<Vec<i64>>>,
    #[attr] scale: f32,
    #[attr(default = 0.0)] softcap: f32,
    #[attr] zeroes_nan: bool,
    #[attr] cut_axis: Option<i64>,
    #[attr(default = false)] allowzero: bool,
) -> Result<Tensor> {
    let k = Repeated::new(k, k_expansion.as_deref(), k_target, allowzero)?;
    let v = Repeated::new(v, v_expansion.as_deref(), v_target, allowzero)?;
    let ([batch, heads, queries, _], keys) = (head_sizes(&q)?, k.sizes[2]);
    let mask = match (mask, cut_axis) {
        (Some(mask), Some(axis)) => {
            let axis = mask.shape().axis(axis)?;
            Some(mask.narrow(axis, 0, keys.min(mask.shape()[axis]))?)
        }
        (mask, _) => mask,
    };

    let is_grouped = k_expansion.is_some()
        && [&k, &v].iter().all(|x| x.repeats_heads() && x.sizes[..2] == [batch, heads])
        && k.original.shape()[1] == v.original.shape()[1]
        && mask.iter().all(|mask| mask.broadcast_to(&[batch, heads, queries, keys]).is_ok());
    if is_grouped {
        let mut attention = Attention::new(cx, [&q, &k.original, &v.original], Some(scale))?;
        if let Some(mask) = mask {
            attention.add_bias(attention.align(cx, &mask)?);
        }
        attention.cap(softcap);
        attention.zero_nan(zeroes_nan);
        Ok(attention.run(cx, None)?.0)
    } else {
        let (k, v) = (cx.reshape(&k.expanded, k.sizes)?, cx.reshape(&v.expanded, v.sizes)?);
        let bias = mask.map(|mask| mask.expr().widened());
        attend(cx, [&q, &k, &v], &Scoring { softcap, bias, zeroes_nan, ..Scoring::new(scale) })
    }
}

/// Keys or values on their way through Unsqueeze, Expand and Reshape, before any copy is made.
struct Repeated {
    original: Tensor,
    expanded: Tensor,
    /// The four sizes that they end up with.
    sizes: Shape,
}

impl Repeated {
    fn new(
        x: Tensor,
        expansion: Option<&Shape>,
        target: Option<Host<Vec<i64>>>,
        allowzero: bool,
    ) -> Result<Self> {
        head_sizes(&x)?;
        let mut expanded = x.unsqueeze(&[2])?;
        if let Some(expansion) = expansion {
            expanded = expanded.broadcast_to(&expanded.shape().broadcast(expansion)?)?;
        }
        let apart = expanded.shape();
        let sizes = match target {
            Some(target) => reshaped_sizes(apart, &target, allowzero)?,
            None => Shape::join([&[apart[0], apart[1] * apart[2]], &apart[3..]]),
        };
        ensure!(sizes.rank() == 4, "expected [batch, heads, length, size], found {sizes}");
        Ok(Self { original: x, expanded, sizes })
    }

    /// Whether all that happens is that each head is repeated.
    fn repeats_heads(&self) -> bool {
        let (own, members) = (self.original.shape(), self.expanded.shape()[2]);
        self.expanded.rank() == 5
            && own.elements() > 0
            && self.sizes == own.with(1, own[1] * members)
            && self.sizes.elements() == self.expanded.shape().elements()
    }
}
