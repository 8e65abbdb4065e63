"""What ONNX Runtime's optimizer writes for CUDA, against the layers that it replaces."""

from functools import partial

import numpy as np
import pytest

import differential
from differential import Constant, check_model, draw, on_onnxruntime, parse, single_node

check = partial(differential.check, domain="com.microsoft")
RNG = np.random.default_rng(0)
HEADS, WIDTH = 2, 16


def by_heads(x):
    return x.reshape(*x.shape[:2], HEADS, -1).transpose(0, 2, 1, 3)


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def merged(heads):
    return heads.transpose(0, 2, 1, 3).reshape(heads.shape[0], heads.shape[2], -1)


def attend(q, k, v, bias):
    weights = softmax(q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]) + bias)
    return merged(weights @ v).astype(np.float32)


def project(x, weights, bias):
    return map(by_heads, np.split(x @ weights + bias, 3, -1))


def layer():
    return [draw(RNG, (WIDTH, 3 * WIDTH)) / 4, draw(RNG, 3 * WIDTH)]


def test_packing_gives_what_the_padded_batch_does():
    x, counts, bias = draw(RNG, (4, 5, WIDTH)), np.int32([2, 5, 0, 1]), draw(RNG, (1, HEADS, 5, 5))
    weights, shift = layer()
    is_token = np.arange(5) < counts[:, None]
    scores = bias + np.where(is_token, 0, -1e4)[:, None, None]
    want = attend(*project(x, weights, shift), scores) * is_token[..., None]
    offsets = np.argsort(~is_token.ravel(), kind="stable").reshape(4, 5).astype(np.int32)
    ends = np.int32([0, 2, 7, 7, 8])

    feed = {"x": x, "counts": counts, "bias": bias}
    text = """packed, offsets, ends, longest = com.microsoft.RemovePadding(x, counts)
        a = com.microsoft.PackedAttention<num_heads = 2>(packed, w, b, offsets, ends, bias)
        y = com.microsoft.RestorePadding(a, offsets)"""
    model = parse(text, feed, ("y", "offsets", "ends", "longest"), {"w": weights, "b": shift})
    check_model(model, feed, [want, offsets, ends, np.int32([5])])

    operands, rest = np.split(x[is_token] @ weights, 3, -1), [offsets, ends, bias]
    packed = partial(check, "PackedMultiHeadAttention", num_heads=HEADS, expected=[want[is_token]])
    packed([*operands, shift, *rest])
    together = (x[is_token] @ weights + shift).reshape(8, 3, HEADS, -1).swapaxes(1, 2)
    packed([together, None, None, None, *rest])


@pytest.mark.parametrize("width", [0, 4])
def test_attention_turns_its_queries_and_keys(width):
    x, parameters, past = draw(RNG, (2, 3, WIDTH)), layer(), draw(RNG, (2, 2, HEADS, 4, 8))
    pairs = (width or 8) // 2
    angles = np.arange(7)[:, None] * 10_000 ** (-np.arange(pairs) / pairs)
    tables = [np.float32(np.cos(angles)), np.float32(np.sin(angles)), np.tile([4, 5, 6], (2, 1))]

    def turned(heads):
        node = single_node("RotaryEmbedding", [heads, *tables], rotary_embedding_dim=2 * pairs)
        return on_onnxruntime(*node)[0]

    q, k, v = project(x, *parameters)
    present = np.concatenate([past, [turned(k), v]], 3)
    want = attend(turned(q), *present, np.triu(np.full((3, 7), -1e4), 5))
    modes = {"do_rotary": 1, "rotary_embedding_dim": width, "unidirectional": 1, "outputs": 2}
    inputs = [x, *parameters, None, past]
    check("Attention", inputs, num_heads=HEADS, expected=[want, present], **modes)


def test_longformer():
    x, local, spanning = draw(RNG, (2, 8, WIDTH)), layer(), layer()
    mask, is_global = np.zeros((2, 8), np.float32), np.zeros((2, 8), np.int32)
    mask[1, 5:], is_global[0, [0, 6]], is_global[1, 0] = -1e4, 1, 1
    is_seen = (np.abs(np.arange(8) - np.arange(8)[:, None]) <= 2) | is_global[:, None, None]
    near = attend(*project(x, *local), np.where(is_seen, mask[:, None, None], -1e9))
    far = attend(*project(x, *spanning), mask[:, None, None])
    want = np.where(is_global[..., None], far, near) * (mask == 0)[..., None]
    inputs = [x, *local, mask, *spanning, is_global]
    check("LongformerAttention", inputs, num_heads=HEADS, window=2, expected=[want])


@pytest.mark.parametrize("both_ways", [0, 1])
def test_relative_position_bias_has_the_buckets_of_t5(both_ways):
    table, ahead = draw(RNG, (32, 3)), np.arange(150) - np.arange(150)[:, None]
    count = 16 if both_ways else 32
    distance, exact = np.abs(ahead) if both_ways else np.maximum(-ahead, 0), count // 2
    octaves = np.log(np.float32(np.maximum(distance, 1) / exact)) / np.float32(np.log(128 / exact))
    far = np.minimum(exact + np.int64(octaves * exact), count - 1)
    buckets = np.where(distance < exact, distance, far) + both_ways * count * (ahead > 0)
    inputs = [Constant(table.T.reshape(32, 3)), np.array(150), np.array(150)]
    want = [table[buckets].transpose(2, 0, 1)[None]]
    check(
        "RelativePositionBias", inputs, max_distance=128, is_bidirectional=both_ways, expected=want
    )


def test_gated_relative_position_bias():
    shapes = [(2, 5, WIDTH), WIDTH, (1, HEADS, 5, 5), (8, 6), 6, (1, HEADS, 1, 1)]
    inputs = x, shift, positions, weight, bias, gain = [draw(RNG, shape) for shape in shapes]
    sums = (by_heads(x + shift) @ weight + bias).reshape(2, HEADS, 5, 2, 3).sum(-1)
    update, reset = np.split(1 / (1 + np.exp(-sums)), 2, -1)
    want = [(update * (reset * gain - 1) + 2) * positions]
    check("GatedRelativePositionBias", inputs, num_heads=HEADS, expected=want)


def codes(values, scale):
    return np.clip(np.round(values / scale), -128, 127).astype(np.int8)


def by_columns(weights):
    return Constant(weights.T.reshape(weights.shape))


def test_ordered_layers():
    x, w, c = (draw(RNG, shape, np.int8) for shape in [(2, 3, WIDTH), (WIDTH, 5), (2, 3, 5)])
    step, fine, gain, bias = np.float32(1 / 32), np.float32(1 / 512), draw(RNG, WIDTH), draw(RNG, 5)
    [gelu] = on_onnxruntime(*single_node("Gelu", [x * step]))
    check("QOrderedGelu", [x, step, step], order_X=1, order_Y=1, expected=[codes(gelu, step)])
    [normalized] = on_onnxruntime(*single_node("LayerNormalization", [x * step, gain, gain]))
    want = [codes(normalized, step)]
    check("QOrderedLayerNormalization", [x, step, gain, gain, step], expected=want)
    want = [codes((x * step) @ (w * fine) + bias + c * fine, step)]
    inputs = [x, step, by_columns(w), fine, step, bias, c, fine]
    check("QOrderedMatMul", inputs, order_A=1, order_B=0, order_Y=1, expected=want)


def test_ordered_attention():
    x, mask = draw(RNG, (2, 3, WIDTH), np.int8), np.int32([[1, 1, 1], [1, 1, 0]])
    weights, biases = draw(RNG, (3, WIDTH, WIDTH), np.int8), draw(RNG, (3, WIDTH))
    coarse, step, fine, tiny = np.float32([1 / 4, 1 / 32, 1 / 128, 1 / 1024])
    q, k, v = (
        by_heads(codes((x * step) @ (w * tiny) + bias, step) * step)
        for w, bias in zip(weights, biases, strict=True)
    )
    scores = codes(q @ k.swapaxes(2, 3), coarse) * coarse / np.sqrt(8)
    shares = codes(softmax(scores + (mask[:, None, None] - 1) * 1e4), fine) * fine
    inputs = [x, *[step] * 4, *map(by_columns, weights), *[tiny] * 3, *biases, coarse, fine, step]
    orders = {"order_input": 1, "order_weight": 0, "order_output": 1}
    want = [codes(merged(shares @ v), step)]
    check("QOrderedAttention", [*inputs, mask], num_heads=HEADS, expected=want, **orders)
