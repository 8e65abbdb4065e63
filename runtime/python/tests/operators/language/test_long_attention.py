"""Attention with enough queries for each thread to keep its own in registers."""

import numpy as np
import pytest

from differential import check, draw

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("size", "mask_shape", "dtype"),
    [
        (64, None, np.float32),
        (28, (131, 77), np.float32),
        (80, (1, 77), np.float32),
        (128, (131, 77), np.float32),
    ],
)
def test_heads_of_each_size(size, mask_shape, dtype):
    q, k, v = (draw(RNG, (2, 3, length, size), dtype) for length in (131, 77, 77))
    inputs = [q, k, v]
    if mask_shape:
        # The highest score keeps rising, after keys that are hidden.
        mask = draw(RNG, mask_shape, dtype) + np.arange(77, dtype=dtype) / 2
        mask[:, :9] = -np.inf
        inputs.append(np.ascontiguousarray(np.broadcast_to(mask, (131, 77))))
    check("Attention", inputs)


@pytest.mark.parametrize("keys", [8, 72, 80])
@pytest.mark.parametrize("rows", [(131,), (2, 1, 1), (3, 131)])
def test_float16_biases_of_whole_octets(rows, keys):
    q, k, v = (draw(RNG, (2, 3, length, 32), np.float16) for length in (131, keys, keys))
    bias = 4 * draw(RNG, (*rows, keys), np.float16)
    scores = q.astype(np.float64) @ k.swapaxes(2, 3) / 32**0.5 + bias
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    want = weights / weights.sum(-1, keepdims=True) @ v
    check("Attention", [q, k, v, bias], expected=[want.astype(np.float16)])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("magnitude", [1, 8, 8000])
def test_scores_that_keep_rising_to_any_height(magnitude, dtype):
    q = np.abs(draw(RNG, (2, 3, 131, 40))) * magnitude
    k = np.ones((2, 3, 77, 40)) * np.linspace(-magnitude, magnitude, 77)[:, None]
    q, k, v = q.astype(dtype), k.astype(dtype), draw(RNG, (2, 3, 77, 40), dtype)
    scores = q.astype(np.float64) @ k.swapaxes(2, 3) / 40**0.5
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    want = weights / weights.sum(-1, keepdims=True) @ v
    check("Attention", [q, k, v], expected=[want.astype(dtype)])


@pytest.mark.parametrize(
    ("queries", "size", "dtype"),
    [
        (3, 24, "float32"),
        (70, 24, "float32"),
        (131, 64, "float32"),
        (1, 72, "float16"),
        (70, 40, "float16"),
        (37, 136, "float16"),
    ],
)
@pytest.mark.parametrize(("window", "softcap"), [(-1, 0.0), (21, 1.5)])
def test_keys_out_of_reach_are_skipped(queries, size, dtype, window, softcap):
    past = 300 if queries < 5 else 45
    q = draw(RNG, (2, 4, queries, size), dtype)
    k, v, past_k, past_v = (
        draw(RNG, (2, 1, length, size), dtype) for length in (queries, queries, past, past)
    )
    keys, values = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)
    scores = q.astype(np.float64) @ keys.swapaxes(2, 3) / size**0.5
    scores = softcap * np.tanh(scores / softcap) if softcap else scores
    behind = past + np.arange(queries)[:, None] - np.arange(past + queries)
    weights = np.exp(scores) * ((behind >= 0) & ((behind <= window) | (window < 0)))
    want = (weights / weights.sum(-1, keepdims=True) @ values).astype(dtype)
    settings = {"is_causal": 1, "left_window_size": window, "softcap": softcap, "opset": 25}
    inputs = [q, k, v, None, past_k, past_v]
    check("Attention", inputs, outputs=3, expected=[want, keys, values], **settings)
