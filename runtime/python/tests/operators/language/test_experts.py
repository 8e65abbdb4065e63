"""Mixtures of experts, for one token, for a few, and for enough to be sorted into tiles."""

import numpy as np
import pytest

from differential import Constant, check, check_model, draw, on_onnxruntime, single_node

RNG = np.random.default_rng(0)
EXPERTS = 5
SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "activation_alpha": 1.702,
    "activation_beta": 1.0,
    "swiglu_limit": 2.0,
}


def weight(*shape):
    return Constant(draw(RNG, (EXPERTS, *shape)) / 3)


def tokens(count, width):
    return [draw(RNG, (count, width)), draw(RNG, (count, EXPERTS))]


@pytest.mark.parametrize(
    ("count", "width", "inner", "attributes"),
    [
        (1, 16, 24, SWIGLU | {"k": 2, "normalize_routing_weights": 1}),
        (37, 20, 12, SWIGLU | {"k": 3}),
        (7, 8, 28, {"activation_type": "gelu", "k": 2}),
        (3, 7, 5, {"activation_type": "silu", "k": EXPERTS}),
        (2, 12, 6, {"activation_type": "relu", "k": 1}),
    ],
)
def test_float_experts(count, width, inner, attributes):
    first = 2 * inner if "swiglu_fusion" in attributes else inner
    weights = [weight(first, width), weight(first), weight(width, inner), weight(width)]
    check("MoE", [*tokens(count, width), *weights], domain="com.microsoft", **attributes)


def test_of_equal_experts_the_later_is_chosen():
    x, logits = tokens(2, 8)
    inputs = [x[None], np.zeros_like(logits), weight(4, 8), None, weight(8, 4)]
    check("MoE", inputs, domain="com.microsoft", k=2, activation_type="identity")


def test_gates_may_lie_before_the_linear_parts_or_in_weights_of_their_own():
    inputs, gate, linear, last = tokens(6, 8), weight(12, 8), weight(12, 8), weight(8, 12)
    joined = np.stack([gate.value, linear.value], 2).reshape(EXPERTS, 24, 8)

    def model(*weights, fusion):
        attributes = SWIGLU | {"swiglu_fusion": fusion, "k": 2}
        return single_node("MoE", [*inputs, *weights], domain="com.microsoft", **attributes)

    want = on_onnxruntime(*model(Constant(joined), None, last, fusion=1))
    halves = Constant(np.concatenate([gate.value, linear.value], 1))
    check_model(*model(halves, None, last, fusion=2), want)
    check_model(*model(gate, None, last, None, linear, fusion=0), want)


def quantized(columns, depth, bits, block, has_zeros):
    """Codes, scales and zero points, and the floats that they stand for."""

    def pack(codes):
        per_byte = 8 // bits
        codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % per_byte)])
        groups = codes.reshape(*codes.shape[:-1], -1, per_byte)
        return Constant((groups << bits * np.arange(per_byte)).sum(-1), np.uint8)

    shape = (EXPERTS, columns, depth // block) if block else (EXPERTS, columns)
    codes = RNG.integers(0, 2**bits, (EXPERTS, columns, depth))
    scales = RNG.uniform(0.5, 1, shape).astype(np.float32) / 2**bits
    zeros = RNG.integers(0, 2**bits, shape) if has_zeros else np.full(shape, 2 ** (bits - 1))
    spread = [
        np.repeat(x.reshape(EXPERTS, columns, -1), block or depth, 2) for x in (zeros, scales)
    ]
    floats = Constant((codes - spread[0]) * spread[1], np.float32)
    return pack(codes), Constant(scales), pack(zeros) if has_zeros else None, floats


@pytest.mark.parametrize(
    ("count", "width", "bits", "block", "has_zeros"),
    [
        (1, 64, 4, 32, False),
        (45, 64, 4, 16, True),
        (5, 32, 8, 32, True),
        (4, 64, 2, 32, False),
        (3, 24, 4, 0, True),
        (3, 6, 8, 0, False),
    ],
)
def test_quantized_experts_equal_their_floats(count, width, bits, block, has_zeros):
    inner = 32
    first = quantized(2 * inner, width, bits, block, has_zeros)
    last = quantized(width, inner, bits, block, has_zeros)
    inputs, biases = tokens(count, width), [weight(2 * inner), weight(width)]
    attributes = SWIGLU | {"k": 2, "normalize_routing_weights": 1, "domain": "com.microsoft"}
    # ONNX Runtime's QMoE rounds the activations of 8-bit experts.
    floats = [*inputs, first[3], biases[0], last[3], biases[1]]
    want = on_onnxruntime(*single_node("MoE", floats, **attributes))
    codes = [*first[:2], biases[0], *last[:2], biases[1], None, None, None, first[2], last[2]]
    attributes |= {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    check("QMoE", [*inputs, *codes], expected=want, **attributes)


@pytest.mark.parametrize("normalizes", [0, 1])
@pytest.mark.parametrize("has_weights", [False, True])
def test_the_shares_of_quantized_experts(has_weights, normalizes):
    first, last = quantized(32, 32, 4, 32, True), quantized(32, 32, 4, 32, True)
    shares = RNG.uniform(0.1, 1, (3, EXPERTS)).astype(np.float32) if has_weights else None
    if has_weights:
        shares[1] = 0
    codes = [*first[:2], None, *last[:2], None, None, None, None, first[2], last[2], None]
    attributes = {"k": 2, "block_size": 32, "normalize_routing_weights": normalizes}
    inputs = [*tokens(3, 32), *codes, shares]
    check("QMoE", inputs, domain="com.microsoft", activation_type="silu", **attributes)
