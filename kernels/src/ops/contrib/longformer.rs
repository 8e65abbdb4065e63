//! Longformer's attention: within a window, and to and from a few global tokens.

use crate::ops::language::multi_head_attention::{add_bias, cut_projection};
use crate::primitives::{Attention, matmul, merge_heads, split_heads};
use crate::record::prelude::*;

/// `mask` is added to the scores of keys, and a token for which it is negative gives zeros.
#[kernel(domain = "com.microsoft", since = 1, types = [f16, f32], note = "as costly as full attention")]
fn longformer_attention(
    cx: &mut Context,
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    mask: Tensor,
    global_weight: Tensor,
    global_bias: Tensor,
    global: Tensor,
    #[attr] num_heads: usize,
    #[attr] window: usize,
) -> Result<Tensor> {
    let (&[batch, length, width], 2, 2) = (&input.shape()[..], weight.rank(), global_weight.rank())
    else {
        bail!("cannot project {input:?} by {weight:?} and {global_weight:?}")
    };
    let per_key = |x: &Tensor| x.broadcast_to(&[batch, length])?.unsqueeze(&[1, 2]);
    let mut attend = |weight: &Tensor, bias: Tensor, is_local: bool| {
        let product = matmul(cx, &input, weight)?;
        let operands = cut_projection(&add_bias(cx, product, Some(bias))?, &[width as i64; 3])?;
        let [q, k, v] = operands.map(|x| split_heads(cx, &x, num_heads));
        let mut attention = Attention::new(cx, [&q?, &k?, &v?], None)?;
        attention.add_bias(attention.align(cx, &per_key(&mask)?)?);
        if is_local {
            let is_near = (attention.key() - attention.query()).abs().le(window.min(length));
            attention.keep(is_near | attention.align(cx, &per_key(&global)?)?.expr().gt(0));
        }
        let (heads, _) = attention.run(cx, None)?;
        merge_heads(cx, &heads)
    };
    let (near, far) = (attend(&weight, bias, true)?, attend(&global_weight, global_bias, false)?);
    let [mask, global] = [&mask, &global].map(|x| x.padded_rank(0, 1).expr());
    cx.map(mask.lt(0).select(0, global.gt(0).select(far, near)))
}
