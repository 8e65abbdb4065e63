//! Mixtures of experts: each token passes through a few of many feed-forward networks.

use opweave_macros::Named;

use crate::ops::math::activation::swish_of;
use crate::ops::math::gelu::fast_gelu_of;
use crate::primitives::{
    BlockMatrix, ExpertWeights, Reduction, Routing, SortOrder, argsort, reduce, softmax, unpack,
};
use crate::record::Off;
use crate::record::prelude::*;
use crate::types::bucket;

/// What an expert applies between its two products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Named)]
pub(crate) enum ExpertActivation {
    /// The positive part.
    Relu = 0,
    /// GELU's tanh approximation.
    Gelu = 1,
    /// `x * sigmoid(x)`.
    Silu = 2,
    /// Nothing.
    Identity = 3,
    /// A gate through SiLU, times a linear part; both may be clamped.
    Swiglu = 4,
    /// The square of the positive part.
    Relu2 = 5,
    /// A gate through GELU, times a linear part.
    Geglu = 6,
}

#[kernel(domain = "com.microsoft", op = "MoE", since = 1, types = [f16, bf16, f32], note = "no sparse mixer")]
fn mixture_of_experts(
    cx: &mut Context,
    input: Tensor,
    router_probs: Tensor,
    fc1_experts_weights: Tensor,
    fc1_experts_bias: Option<Tensor>,
    fc2_experts_weights: Tensor,
    fc2_experts_bias: Option<Tensor>,
    fc3_experts_weights: Option<Tensor>,
    fc3_experts_bias: Option<Tensor>,
    #[attr(default = 1)] k: usize,
    #[attr(default = false)] normalize_routing_weights: bool,
    #[attr(default = ExpertActivation::Relu)] activation_type: ExpertActivation,
    #[attr(default = 1.0)] activation_alpha: f32,
    #[attr(default = 0.0)] activation_beta: f32,
    #[attr(default = 0)] swiglu_fusion: i64,
    #[attr] swiglu_limit: Option<f32>,
    #[attr(default = false)] swiglu_limit_after_activation: bool,
    #[attr] _use_sparse_mixer: Off,
) -> Result<Tensor> {
    let router = Router::new(cx, &router_probs, k)?;
    let shares = match normalize_routing_weights {
        true => router.softmax_of_chosen(cx)?,
        false => softmax_of_rows(cx, router_probs.expr()).and_then(|all| router.pick(cx, &all))?,
    };
    let mut layer = |weights: Tensor, bias| {
        let [experts, columns, depth] = router.stack_sizes(&weights)?;
        ensure!(weights.dtype() == input.dtype(), "cannot multiply {input:?} by {weights:?}");
        let weights = ExpertWeights::Floats(cx.reshape(&weights, [experts * columns, depth])?);
        Ok(Layer { weights, bias })
    };
    let network = Network {
        first: layer(fc1_experts_weights, fc1_experts_bias)?,
        linear: fc3_experts_weights.map(|it| layer(it, fc3_experts_bias)).transpose()?,
        last: layer(fc2_experts_weights, fc2_experts_bias)?,
        activation: activation_type,
        alpha: activation_alpha,
        beta: activation_beta,
        fusion: swiglu_fusion,
        limit: swiglu_limit,
        limits_afterwards: swiglu_limit_after_activation,
    };
    network.mix(cx, &input, router, &shares)
}

#[kernel(domain = "com.microsoft", op = "QMoE", since = 1, types = [f16, bf16, f32], note = "integers of 2, 4 and 8 bits; no sparse mixer")]
fn quantized_mixture_of_experts(
    cx: &mut Context,
    input: Tensor,
    router_probs: Tensor,
    fc1_experts_weights: Tensor,
    fc1_scales: Option<Tensor>,
    fc1_experts_bias: Option<Tensor>,
    fc2_experts_weights: Tensor,
    fc2_scales: Option<Tensor>,
    fc2_experts_bias: Option<Tensor>,
    fc3_experts_weights: Option<Tensor>,
    fc3_scales: Option<Tensor>,
    fc3_experts_bias: Option<Tensor>,
    fc1_zero_points: Option<Tensor>,
    fc2_zero_points: Option<Tensor>,
    fc3_zero_points: Option<Tensor>,
    router_weights: Option<Tensor>,
    #[attr(default = 1)] k: usize,
    #[attr(default = false)] normalize_routing_weights: bool,
    #[attr(default = ExpertActivation::Relu)] activation_type: ExpertActivation,
    #[attr(default = 1.0)] activation_alpha: f32,
    #[attr(default = 0.0)] activation_beta: f32,
    #[attr(default = 0)] swiglu_fusion: i64,
    #[attr] swiglu_limit: Option<f32>,
    #[attr(default = false)] swiglu_limit_after_activation: bool,
    #[attr(default = 4)] expert_weight_bits: usize,
    #[attr] fc1_expert_weight_bits: Option<usize>,
    #[attr] fc2_expert_weight_bits: Option<usize>,
    #[attr] fc3_expert_weight_bits: Option<usize>,
    #[attr(default = 0)] block_size: usize,
    #[attr(default = "int")] quant_type: &str,
    #[attr(default = -1)] weights_prepacked: i64,
    #[attr] _accuracy_level: Option<i64>,
    #[attr] _use_sparse_mixer: Off,
) -> Result<Tensor> {
    ensure!(quant_type == "int", Unsupported, "weights of {quant_type:?} are not supported");
    ensure!(weights_prepacked < 1, Unsupported, "the weights are packed for CUDA alone");
    let router = Router::new(cx, &router_probs, k)?;
    let shares = match router_weights {
        // ONNX Runtime's CPU provider normalizes these, whatever the attribute says.
        None => router.softmax_of_chosen(cx)?,
        Some(weights) => {
            let shares = router.pick(cx, &weights)?;
            let total = reduce(cx, &shares, &[false, true], Reduction::Sum)?.expr();
            let total = total.eq(0).select(1, &total);
            if normalize_routing_weights { cx.map(shares.expr() / total)? } else { shares }
        }
    };
    let mut layer = |codes: Tensor, [scales, zero_points, bias]: [Option<Tensor>; 3], bits| {
        router.stack_sizes(&codes)?;
        let scales = scales.ok_or_else(|| error!(InvalidModel, "{codes:?} has no scales"))?;
        let bits = Option::unwrap_or(bits, expert_weight_bits);
        let matrix = stacked_blocks(cx, &codes, &scales, zero_points, bits, block_size)?;
        Ok(Layer { weights: ExpertWeights::Blocks(matrix.into()), bias })
    };
    let first = [fc1_scales, fc1_zero_points, fc1_experts_bias];
    let last = [fc2_scales, fc2_zero_points, fc2_experts_bias];
    let linear = [fc3_scales, fc3_zero_points, fc3_experts_bias];
    let network = Network {
        first: layer(fc1_experts_weights, first, fc1_expert_weight_bits)?,
        linear: (fc3_experts_weights.map(|it| layer(it, linear, fc3_expert_weight_bits)))
            .transpose()?,
        last: layer(fc2_experts_weights, last, fc2_expert_weight_bits)?,
        activation: activation_type,
        alpha: activation_alpha,
        beta: activation_beta,
        fusion: swiglu_fusion,
        limit: swiglu_limit,
        limits_afterwards: swiglu_limit_after_activation,
    };
    network.mix(cx, &input, router, &shares)
}

/// The matrix of `codes`, which are `[experts, columns, bytes]`. Scales of two axes are one a column.
fn stacked_blocks(
    cx: &mut Context,
    codes: &Tensor,
    scales: &Tensor,
    zero_points: Option<Tensor>,
    bits: usize,
    block_size: usize,
) -> Result<BlockMatrix> {
    ensure!([2, 4, 8].contains(&bits), Unsupported, "weights of {bits} bits are not supported");
    let is_bytes = |x: &Tensor| x.dtype() == DataType::Uint8;
    ensure!(is_bytes(codes) && zero_points.iter().all(is_bytes), "{codes:?} should be uint8");
    let (stack, bytes) = (&codes.shape()[..2], codes.shape()[2]);
    let (columns, depth) = (stack[0] * stack[1], bytes * 8 / bits);
    let has_blocks = scales.rank() == 3 && block_size > 0;
    let block_size = if has_blocks { block_size } else { bucket(depth).max(16) };
    let is_usual = block_size.is_power_of_two() && block_size >= 16;
    ensure!(is_usual, InvalidModel, "block_size {block_size} is no power of two from 16");
    let blocks = depth.div_ceil(block_size);
    let fits = scales.shape().starts_with(stack) && scales.shape().elements() == columns * blocks;
    let fits = fits && scales.dtype().widened() == DataType::Float32;
    ensure!(fits, "the scales {scales:?} do not fit {codes:?} in blocks of {block_size}");

    let zero_points = zero_points.map(|packed| {
        if packed.rank() == 3 {
            return cx.reshape(&packed, [columns, (blocks * bits).div_ceil(8)]);
        }
        ensure!(blocks == 1, "the zero points {packed:?} have none for each of {blocks} blocks");
        let packed = cx.reshape(&packed, [stack[0], (stack[1] * bits).div_ceil(8)])?;
        let zeros = unpack(&packed, &Expr::coordinates(stack), bits).cast(DataType::Uint8);
        let zeros = cx.map(zeros.broadcast(stack))?;
        cx.reshape(&zeros, [columns, 1])
    });
    Ok(BlockMatrix {
        zero_points: zero_points.transpose()?,
        codes: cx.reshape(codes, [columns, bytes])?,
        scales: cx.reshape(scales, [columns, blocks])?,
        row_blocks: None,
        depth,
        bits,
        block_size,
    })
}

/// The best experts of each token.
struct Router {
    /// Of `[tokens, experts]`.
    logits: Tensor,
    /// Of `[tokens, k]`.
    chosen: Tensor,
}

impl Router {
    fn new(cx: &mut Context, logits: &Tensor, k: usize) -> Result<Self> {
        let fits = logits.rank() == 2 && (1..=logits.shape()[1]).contains(&k);
        ensure!(fits, "cannot choose {k} experts by {logits:?}");
        // Of equal experts, ONNX Runtime takes the later one.
        let from_last = argsort(cx, &logits.flipped(1)?, SortOrder::Descending, k)?;
        let chosen = cx.map(Expr::from(logits.shape()[1] - 1) - from_last)?;
        Ok(Self { logits: logits.clone(), chosen: chosen.varying_as(logits.shape()) })
    }

    fn stack_sizes(&self, weights: &Tensor) -> Result<[usize; 3]> {
        let experts = self.logits.shape()[1];
        let sizes = <[usize; 3]>::try_from(&weights.shape()[..]).ok();
        let sizes = sizes.filter(|sizes| sizes[0] == experts);
        sizes.ok_or_else(|| error!("{weights:?} is no stack of {experts} experts"))
    }

    /// The chosen ones among `values`, which are like the logits, as `float32`.
    fn pick(&self, cx: &mut Context, values: &Tensor) -> Result<Tensor> {
        ensure!(values.shape() == self.logits.shape(), "{values:?} is unlike {:?}", self.logits);
        let token = Expr::coordinate(self.chosen.shape(), 0);
        cx.map(values.at(&[token, self.chosen.expr()]).widened())
    }

    fn softmax_of_chosen(&self, cx: &mut Context) -> Result<Tensor> {
        let logits = self.pick(cx, &self.logits)?;
        softmax_of_rows(cx, logits.expr())
    }
}

fn softmax_of_rows(cx: &mut Context, x: Expr) -> Result<Tensor> {
    let x = cx.map(x.widened())?;
    softmax(cx, &x, &[false, true])
}

/// One product of every expert.
struct Layer {
    weights: ExpertWeights,
    /// Of `[experts, columns]`.
    bias: Option<Tensor>,
}

impl Layer {
    fn apply(&self, cx: &mut Context, routing: &Routing, x: &Tensor) -> Result<Tensor> {
        let y = routing.multiply(cx, x, &self.weights)?;
        let Some(bias) = &self.bias else { return Ok(y) };
        let fits = bias.shape()[..] == [routing.experts(), y.shape()[2]];
        ensure!(fits, "the bias {bias:?} does not fit results of {y:?}");
        cx.map(y.expr() + routing.pick(bias).cast(y.dtype()))
    }
}

struct Network {
    first: Layer,
    /// What the activated result of the first is multiplied by, unless that holds both.
    linear: Option<Layer>,
    last: Layer,
    activation: ExpertActivation,
    alpha: f32,
    beta: f32,
    /// With 2, the gates come before the linear parts. Otherwise they alternate.
    fusion: i64,
    limit: Option<f32>,
    limits_afterwards: bool,
}

impl Network {
    /// The results of the chosen experts, weighted by their `shares` and added.
    fn mix(&self, cx: &mut Context, x: &Tensor, router: Router, shares: &Tensor) -> Result<Tensor> {
        let (tokens, experts) = (router.logits.shape()[0], router.logits.shape()[1]);
        let width = x.shape().last().copied().unwrap_or(1);
        let rows = cx.reshape(x, [tokens, 1, width])?;
        let routing = Routing::new(cx, router.chosen, experts)?;

        let inner = self.first.apply(cx, &routing, &rows)?;
        let linear = self.linear.as_ref().map(|it| it.apply(cx, &routing, &rows)).transpose()?;
        let inner = cx.map_in_order(&self.activate(inner, linear)?.cast(x.dtype()), &[0, 1, 2])?;
        let results = self.last.apply(cx, &routing, &inner)?;

        let weighted = results.expr().widened() * shares.padded_rank(0, 1);
        let sums = reduce(cx, weighted, &[false, true, false], Reduction::Sum)?;
        let y = cx.map(sums.expr().cast(x.dtype()))?;
        cx.reshape(&y, x.shape())
    }

    fn activate(&self, first: Tensor, linear: Option<Tensor>) -> Result<Expr> {
        use ExpertActivation::{Geglu, Gelu, Identity, Relu, Relu2, Silu, Swiglu};
        let (gate, linear) = match linear {
            None if matches!(self.activation, Swiglu | Geglu) => {
                self.split(&first).map(|(gate, linear)| (gate, Some(linear)))?
            }
            linear => (first, linear),
        };
        let (gate, mut linear) = (gate.expr().widened(), linear.map(|it| it.expr().widened()));
        let gate = match self.activation {
            Relu => gate.max(0),
            Relu2 => gate.max(0).square(),
            Gelu | Geglu => fast_gelu_of(&gate),
            Silu => swish_of(&gate, 1.0),
            Identity => gate,
            Swiglu => {
                let limit = self.limit.unwrap_or(f32::INFINITY);
                linear = linear.map(|linear| linear.clamp(-limit, limit) + self.beta);
                match self.limits_afterwards {
                    true => swish_of(&gate, self.alpha).min(limit),
                    false => swish_of(&gate.min(limit), self.alpha),
                }
            }
        };
        Ok(linear.map_or(gate.clone(), |linear| gate * linear))
    }

    /// The gates and the linear parts in the result of one product.
    fn split(&self, both: &Tensor) -> Result<(Tensor, Tensor)> {
        let half = both.shape()[2] / 2;
        ensure!(both.shape()[2] == 2 * half, "{both:?} has no linear part for each gate");
        Ok(match self.fusion {
            2 => (both.narrow(2, 0, half)?, both.narrow(2, half, half)?),
            0 | 1 => (both.stepped(2, 0, half, 2)?, both.stepped(2, 1, half, 2)?),
            other => bail!(InvalidModel, "swiglu_fusion is {other}, not 0, 1 or 2"),
        })
    }
}
