"""Caches that are quantized, that slide, or that have a fixed size."""

import ml_dtypes
import numpy as np
import pytest

import opweave
from differential import (
    TIERS,
    assert_same,
    check,
    check_model,
    draw,
    on_onnxruntime,
    profile,
    run,
    single_node,
)

RNG = np.random.default_rng(0)
CONTRIB = {"domain": "com.microsoft", "outputs": 3}
GROUPED = CONTRIB | {"num_heads": 4, "kv_num_heads": 2}
SIZE = 16


def floats(*shape):
    return draw(RNG, shape)


def floats_as(inputs, dtype):
    return [x.astype(dtype) if x is not None and x.dtype.kind == "f" else x for x in inputs]


def step(count, lengths, pasts):
    """The inputs of GroupQueryAttention for so many tokens, after which it has these `lengths`."""
    operands = [floats(len(lengths), count, heads * SIZE) for heads in (4, 2, 2)]
    return [*operands, *pasts, np.int32(lengths) - 1, np.array(max(lengths), np.int32)]


@pytest.mark.parametrize(("count", "lengths"), [(1, [7, 7]), (3, [9]), (5, [5, 5])])
@pytest.mark.parametrize(
    ("bits", "mode"), [(8, "PER_TENSOR"), (8, "PER_CHANNEL"), (4, "PER_CHANNEL")]
)
def test_a_quantized_cache(bits, mode, count, lengths):
    shape = (len(lengths), 2, lengths[0] - count, SIZE * bits // 8)
    pasts = [draw(RNG, shape, np.int8 if bits == 8 else np.uint8) for _ in "kv"]
    scale_shape = (1,) if mode == "PER_TENSOR" else (1, 2, 1, SIZE)
    scales = [RNG.uniform(2, 4, scale_shape).astype(np.float32) / 2**bits for _ in "kv"]
    inputs = [*step(count, lengths, pasts), *[None] * 5, *scales]
    attributes = {"k_quant_type": mode, "v_quant_type": mode, "kv_cache_bit_width": bits}
    check("GroupQueryAttention", inputs, **attributes, **GROUPED)


@pytest.mark.parametrize("window", [-1, 150])
@pytest.mark.parametrize("has_bias", [False, True])
def test_a_long_quantized_cache_with_sinks(has_bias, window):
    pasts = [draw(RNG, (2, 2, 1300, SIZE), np.int8) for _ in "kv"]
    scales = [RNG.uniform(0.01, 0.02, (1, 2, 1, SIZE)).astype(np.float32) for _ in "kv"]
    bias = floats(1, 4, 1, 1301) if has_bias else None
    inputs = [*step(1, [1301, 1301], pasts), None, None, None, bias, floats(4) + 6, *scales]
    modes = {"k_quant_type": "PER_CHANNEL", "v_quant_type": "PER_CHANNEL", "kv_cache_bit_width": 8}
    check("GroupQueryAttention", inputs, local_window_size=window, **modes, **GROUPED)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("codes", [np.int8, ml_dtypes.float8_e4m3fn])
def test_a_token_reads_the_codes_as_they_are(codes, dtype):
    pasts = [RNG.integers(-15, 16, (1, 2, 40, SIZE)).astype(codes) for _ in "kv"]
    inputs = step(1, [41], pasts)
    inputs[1:3] = [np.round(8 * x).clip(-15, 15) / 8 for x in inputs[1:3]]
    inputs[:3] = floats_as(inputs[:3], dtype)
    decoded = [*floats_as(inputs[:3], "f"), *(past.astype("f") / 8 for past in pasts), *inputs[5:]]
    want = on_onnxruntime(*single_node("GroupQueryAttention", decoded, **GROUPED))[0]
    inputs += [*[None] * 5, np.float32([1 / 8]), np.float32([1 / 8])]
    modes = {"k_quant_type": "PER_TENSOR", "v_quant_type": "PER_TENSOR", "kv_cache_bit_width": 8}
    model, feed = single_node("GroupQueryAttention", inputs, **modes, **GROUPED)
    for tier in TIERS:
        assert_same(run(model, feed, tier=tier)[0], want.astype(dtype))


@pytest.mark.parametrize(
    ("count", "dtype"), [(1, "float16"), (20, "float32"), (70, "float16"), (300, "float32")]
)
def test_sinks_of_any_score_in_one_shader(count, dtype):
    inputs = step(count, [count + 9], [floats(1, 2, 9, SIZE) for _ in "kv"])
    inputs += [*[None] * 4, np.float32([-np.inf, 0.5, 4, 200])]
    narrow = floats_as(inputs, dtype)
    want = on_onnxruntime(*single_node("GroupQueryAttention", floats_as(narrow, "f"), **GROUPED))
    model, feed = single_node("GroupQueryAttention", narrow, **GROUPED)
    check_model(model, feed, [array.astype(dtype) for array in want])
    assert any(step["shader"].startswith("attention") for step in profile(model, feed))


def resident(length, capacity, window):
    step = capacity - window + 1
    return length - step * -(-max(length - capacity, 0) // step)


@pytest.mark.parametrize(("capacity", "window"), [(4, 4), (7, 3)])
@pytest.mark.parametrize(
    ("count", "lengths"), [(1, [2, 8, 13]), (3, [3]), (9, [9]), (2, [8]), (11, [21])]
)
def test_a_sliding_cache(count, lengths, capacity, window):
    pasts = [floats(len(lengths), 2, capacity, SIZE) for _ in "kv"]
    angles = RNG.uniform(0, 6, (32, SIZE // 2)).astype(np.float32)
    bias = floats(1, 4, count, max(lengths))
    inputs = [*step(count, lengths, pasts), np.cos(angles), np.sin(angles), None, bias]
    attributes = {"sliding_window_cache": 1, "local_window_size": window, "do_rotary": 1}
    model, feed = single_node("GroupQueryAttention", inputs, **attributes, **GROUPED)
    want = on_onnxruntime(model, feed)
    # What lies behind the resident positions is unspecified. Here it is zero.
    for entry, length in enumerate(lengths):
        for cache in want[1:]:
            cache[entry, :, resident(length, capacity, window) :] = 0
    for tier in TIERS:
        assert_same(run(model, feed, tier=tier), want)


def fixed(count, known):
    operands = [floats(4, count, 2 * SIZE) for _ in "qkv"]
    beams = RNG.integers(0, 2, (2, 2, 9), np.int32)
    return operands, [floats(4, 2, 9, SIZE) for _ in "kv"], np.int32([known]), beams


@pytest.mark.parametrize(("count", "known"), [(1, 0), (1, 5), (1, 8), (3, 4)])
def test_multi_head_attention_on_a_fixed_cache(count, known):
    operands, pasts, known, beams = fixed(count, known)
    inputs = [*operands, floats(6 * SIZE), None, None, *pasts, known, beams]
    check("MultiHeadAttention", inputs, num_heads=2, unidirectional=1, **CONTRIB)


@pytest.mark.parametrize("has_beams", [False, True])
def test_a_masked_decoder(has_beams):
    operands, pasts, known, beams = fixed(1, 5)
    mask = np.int32(RNG.random((4, 6)) < 0.7) | np.int32(np.arange(6) == 5)
    search = [np.int32([2]), beams] if has_beams else [None, None]
    inputs = [*operands, mask, floats(1, 2, 1, 6), *pasts, known, *search, floats(6 * SIZE)]
    attributes = {"num_heads": 2, "past_present_share_buffer": 1}
    check("DecoderMaskedMultiHeadAttention", inputs, **attributes, **CONTRIB)


def test_a_masked_decoder_attends_to_an_encoder():
    (query, *_), pasts, *_ = fixed(1, 0)
    check("DecoderMaskedMultiHeadAttention", [query, *pasts], domain="com.microsoft", num_heads=2)


@pytest.mark.parametrize("known", [-1, 9])
def test_a_fixed_cache_without_room_is_refused(known):
    operands, pasts, known, _ = fixed(1, known)
    inputs = [*operands, None, None, None, *pasts, known]
    with pytest.raises(opweave.Fail, match="has no room for 1 items"):
        run(*single_node("MultiHeadAttention", inputs, num_heads=2, **CONTRIB))


@pytest.mark.parametrize(
    ("slides", "count", "lengths", "valid"),
    [(0, 4, [6, 3], [2, 3]), (0, 4, [12, 3], [1, 3]), (1, 8, [4, 3], [2, 3])],
)
def test_padding_neither_enters_the_cache_nor_needs_a_position(slides, count, lengths, valid):
    inputs = step(count, lengths, [floats(2, 2, 16, SIZE) for _ in "kv"])
    for operand in inputs[1:3]:
        for entry, own in enumerate(valid):
            operand[entry, own:] = np.nan
    angles = RNG.uniform(0, 6, (12, SIZE // 2)).astype(np.float32)
    inputs += [np.cos(angles), np.sin(angles), *[None] * 7, np.int32(valid)]
    attributes = {"sliding_window_cache": slides, "local_window_size": 4, "do_rotary": 1}
    model, feed = single_node("GroupQueryAttention", inputs, **attributes, **GROUPED)
    got, want = run(model, feed)[0], on_onnxruntime(model, feed)[0]
    for entry, own in enumerate(valid):
        assert np.isfinite(want[entry, :own]).all()
        assert_same(got[entry, :own], want[entry, :own])
