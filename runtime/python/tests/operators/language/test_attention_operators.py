"""The attention operators of both domains, and rotary embeddings."""

import numpy as np
import pytest

import opweave
from differential import (
    Constant,
    assert_same,
    check,
    draw,
    on_onnx_reference,
    on_onnxruntime,
    open_session,
    run,
    single_node,
)

MICROSOFT = "com.microsoft"


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def draw_all(rng, *shapes):
    return [draw(rng, shape) for shape in shapes]


def int32(values):
    return np.array(values, np.int32)


def rotary_tables(rng, positions, pairs):
    angles = rng.uniform(0, 6, (positions, pairs)).astype(np.float32)
    return [Constant(np.cos(angles)), Constant(np.sin(angles))]


def test_grouped_causal_attention_with_a_past(rng):
    operands = draw_all(rng, (2, 37, 6 * 16), (2, 37, 2 * 16), (2, 37, 2 * 24))
    mask, *past = draw_all(rng, (6, 37, 70), (2, 2, 33, 16), (2, 2, 33, 24))
    node = {"q_num_heads": 6, "kv_num_heads": 2, "is_causal": 1, "outputs": 3}
    check("Attention", [*operands, mask, *past], expected=on_onnx_reference, **node)


@pytest.mark.parametrize("attributes", [{}, {"softcap": 1.5}])
def test_one_token_behind_a_past(rng, attributes):
    operands = draw_all(rng, (2, 6, 1, 16), (2, 2, 1, 16), (2, 2, 1, 16))
    inputs = [*operands, draw(rng, (2, 1, 1, 41), bool), *draw_all(rng, *[(2, 2, 40, 16)] * 2)]
    check("Attention", inputs, expected=on_onnx_reference, outputs=3, **attributes)


@pytest.mark.parametrize(
    ("queries", "keys", "sizes"), [(1, 256, (64, 64)), (3, 700, (20, 72)), (1, 20_000, (4, 8))]
)
def test_few_queries_are_split_along_the_keys(rng, queries, keys, sizes):
    operands = draw_all(rng, (2, 4, queries, sizes[0]), *((2, 2, keys, size) for size in sizes))
    mask = draw(rng, (2, 1, queries, keys), bool)
    mask[1, ..., : keys // 2] = False
    check("Attention", [*operands, mask], expected=on_onnx_reference)


def test_a_query_without_keys_gives_zeros(rng):
    mask = draw(rng, (2, 1, 20, 40), bool)
    mask[1, 0, 3] = False
    inputs = [*draw_all(rng, (2, 3, 20, 8), (2, 3, 45, 8), (2, 3, 45, 8)), mask]
    check("Attention", inputs, expected=on_onnx_reference, opset=24)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(rng, interleaved):
    x, positions = draw(rng, (2, 3, 7, 12)), rng.integers(0, 30, (2, 7))
    node = {"interleaved": interleaved, "rotary_embedding_dim": 8}
    check("RotaryEmbedding", [x, *rotary_tables(rng, 30, 4), positions], **node)
    inputs = [draw(rng, (2, 7, 36)), np.array([11]), *rotary_tables(rng, 30, 6)]
    check("RotaryEmbedding", inputs, domain=MICROSOFT, interleaved=interleaved)


@pytest.mark.parametrize("layout", [0, 1])
def test_multimodal_rotary_embedding(rng, layout):
    node = {"domain": MICROSOFT, "mrope_layout": layout, "mrope_section": [4, 2, 1]}
    others = [rng.integers(0, 30, (3, 2, 5)), *rotary_tables(rng, 30, 7)]
    part = {"num_heads": 3, "rotary_embedding_dim": 14, "scale": 1.5}
    check("MRotaryEmbedding", [draw(rng, (2, 5, 48)), *others], **node, **part)
    check("MRotaryEmbedding", [draw(rng, (2, 3, 5, 14)), *others], **node, interleaved=1)


def test_a_position_past_the_tables_fails(rng):
    inputs = [draw(rng, (1, 2, 2, 8)), *rotary_tables(rng, 5, 4), np.array([[4, 5]])]
    with pytest.raises(opweave.Error, match="out of range for an axis of size 5"):
        run(*single_node("RotaryEmbedding", inputs))


@pytest.mark.parametrize("form", ["ends and starts", "pairs"])
def test_microsoft_attention_masks(rng, form):
    mask = {
        "ends and starts": [40, 17, 5, 0],
        "pairs": rng.integers(0, 2, (2, 40, 40)),
    }[form]
    x, weights, bias, scores = draw_all(rng, (2, 40, 12), (12, 34), 34, (1, 2, 40, 40))
    inputs = [x, Constant(weights / 4), Constant(bias), int32(mask), None, scores]
    check("Attention", inputs, domain=MICROSOFT, num_heads=2, qkv_hidden_sizes=[12, 12, 10])


def test_quantized_attention_with_a_past(rng):
    x, weights = draw(rng, (2, 5, 16), np.uint8), draw(rng, (16, 36), np.uint8)
    scales, zeros = [np.float32(0.01), np.float32(0.004)], [np.uint8(120), np.uint8(131)]
    bias, past = draw_all(rng, 36, (2, 2, 2, 6, 6))
    inputs = [x, Constant(weights), bias, *scales, int32([11, 9]), *zeros, past]
    check("QAttention", inputs, domain=MICROSOFT, outputs=2, num_heads=2, unidirectional=1)


def test_multi_head_attention_with_a_past(rng):
    operands = draw_all(rng, (2, 35, 24), (2, 35, 24), (2, 35, 24), 72)
    past = draw_all(rng, (2, 3, 4, 8), (2, 3, 4, 8))
    inputs = [*operands, int32([39, 20]), None, *past]
    check("MultiHeadAttention", inputs, domain=MICROSOFT, outputs=3, num_heads=3, unidirectional=1)


def test_multi_head_attention_to_keys_that_come_as_heads(rng):
    inputs = draw_all(rng, (2, 5, 18), (2, 3, 41, 6), (2, 3, 41, 6), 54)
    check("MultiHeadAttention", inputs, domain=MICROSOFT, num_heads=3)


def test_multi_head_attention_with_packed_operands(rng):
    packed = draw(rng, (2, 9, 3, 3, 6))
    q, k, v = (packed[:, :, :, part].reshape(2, 9, 18) for part in range(3))
    want = on_onnx_reference(*single_node("Attention", [q, k, v], q_num_heads=3, kv_num_heads=3))
    for inputs in [[packed], [q, packed[:, :, :, 1:]]]:
        check("MultiHeadAttention", inputs, expected=want, domain=MICROSOFT, num_heads=3)


def group_query_inputs(rng, queries, capacity, lengths):
    batch = len(lengths)
    operands = draw_all(rng, (batch, queries, 96), (batch, queries, 32), (batch, queries, 32))
    past = draw_all(rng, (batch, 2, capacity, 16), (batch, 2, capacity, 16))
    return [*operands, *past, int32(lengths) - 1, np.int32(max(lengths))]


GROUPS = {"domain": MICROSOFT, "num_heads": 6, "kv_num_heads": 2, "outputs": 3}


@pytest.mark.parametrize(
    ("queries", "capacity", "lengths", "attributes"),
    [
        (37, 0, [37, 37], {"local_window_size": 9}),
        (1, 40, [41, 17, 1], {"rotary_interleaved": 1}),
        (1, 40, [41, 5], {"local_window_size": 9}),
        (1, 40, [41, 30], {"local_window_size": 12, "softcap": 1.5}),
        (1, 64, [20, 33], {"smooth_softmax": 1, "scale": 0.1}),
    ],
)
def test_group_query_attention(rng, queries, capacity, lengths, attributes):
    inputs = [*group_query_inputs(rng, queries, capacity, lengths), *rotary_tables(rng, 64, 8)]
    check("GroupQueryAttention", inputs, do_rotary=1, **GROUPS, **attributes)


def test_group_query_attention_with_packed_operands_positions_a_bias_and_sinks(rng):
    q, k, v, *rest = group_query_inputs(rng, 3, 8, [11])
    extras = [np.array([[4, 9, 2]]), *draw_all(rng, (1, 6, 3, 11), 6)]
    inputs = [np.concatenate([q, k, v], -1), None, None, *rest, *rotary_tables(rng, 64, 8), *extras]
    check("GroupQueryAttention", inputs, do_rotary=1, **GROUPS)


@pytest.mark.parametrize("attributes", [{"qk_output": 1}, {"qk_output": 2, "causal": 0}])
def test_group_query_attention_shows_its_scores(rng, attributes):
    node = GROUPS | {"outputs": 4} | attributes
    check("GroupQueryAttention", group_query_inputs(rng, 3, 4, [7]), **node)


def test_group_query_attention_normalizes_heads(rng):
    def normalized(x, weight):
        heads = x.reshape(1, 3, -1, 16)
        return (heads / np.sqrt((heads**2).mean(-1, keepdims=True)) * weight).reshape(x.shape)

    q, k, *rest = group_query_inputs(rng, 3, 4, [7])
    weights, node = draw_all(rng, 16, 16), GROUPS | {"softcap": 9.0}
    plain = [*map(normalized, [q, k], weights), *rest]
    want = on_onnxruntime(*single_node("GroupQueryAttention", plain, **node))
    check("GroupQueryAttention", [q, k, *rest, *[None] * 7, *weights], expected=want, **node)


def test_a_shorter_entry_never_writes_into_a_past_on_the_device(rng):
    def step(known, lengths):
        inputs = draw_all(rng, (2, 1, 32), (2, 1, 16), (2, 1, 16), *[(2, 1, known, 16)] * 2)
        node = {"domain": MICROSOFT, "outputs": 3, "num_heads": 2, "kv_num_heads": 1}
        inputs += [int32(lengths), Constant(known + 1, np.int32)]
        return single_node("GroupQueryAttention", inputs, **node)

    def run_on_device(model, feed):
        session = open_session(model)
        binding = session.io_binding()
        for name, value in feed.items():
            binding.bind_cpu_input(name, value)
        for name in ["y0", "y1", "y2"]:
            binding.bind_output(name, "webgpu")
        session.run_with_iobinding(binding)
        return binding.get_outputs()

    _, *cache = run_on_device(*step(8, [8, 8]))
    model, feed = step(9, [9, 9])
    _, *cache = run_on_device(model, feed | {"x3": cache[0], "x4": cache[1]})
    before = [value.numpy() for value in cache]
    model, feed = step(10, [10, 6])
    outputs = run_on_device(model, feed | {"x3": cache[0], "x4": cache[1]})
    expected = run(model, feed | {"x3": before[0], "x4": before[1]})
    assert_same([value.numpy() for value in outputs], expected)
    np.testing.assert_array_equal([value.numpy() for value in cache], before)


def test_a_length_past_the_cache_fails(rng):
    with pytest.raises(opweave.Error, match="seqlens_k does not fit the cache"):
        run(
            *single_node(
                "GroupQueryAttention", group_query_inputs(rng, 3, 4, [9]), softcap=9.0, **GROUPS
            )
        )


@pytest.mark.parametrize(("q_heads", "v_heads"), [(4, 0), (2, 6)])
def test_linear_attention(rng, q_heads, v_heads):
    heads = v_heads or 2
    q, k, v = draw_all(rng, (2, 9, q_heads * 40), (2, 9, 2 * 40), (2, 9, heads * 7))
    state, decay, beta = draw_all(rng, (2, heads, 40, 7), (2, 9, heads * 40), (2, 9, heads))
    inputs = [q, k / 6, v, state, -np.abs(decay), np.abs(beta) / 3]
    node = {"q_num_heads": q_heads, "kv_num_heads": 2, "v_num_heads": v_heads}
    check("LinearAttention", inputs, expected=on_onnx_reference, opset=29, outputs=3, **node)


def test_linear_attention_over_more_tokens_than_one_loop_takes(rng):
    q, k, v = (rng.integers(-2, 3, (1, 40_000, 1)).astype(np.float32) for _ in range(3))
    node = {"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "linear"}
    check("LinearAttention", [q, k, v], expected=[q * np.cumsum(k * v, 1)], opset=29, **node)
