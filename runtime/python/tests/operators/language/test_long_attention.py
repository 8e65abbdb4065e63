"""Attention with enough queries for each thread to keep its own in registers."""

import numpy as np
import pytest

from differential import check, draw

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("size", "mask_shape", "dtype"),
    [(64, None, np.float32), (28, (131, 77), np.float32), (80, (1, 77), np.float32)],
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
