"""A group normalization as PyTorch spells it, and what only looks like one."""

import numpy as np
import pytest

from differential import check_model, draw, parse

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("image", "grouped", "restored"),
    [
        ((2, 12, 5, 7), (0, 4, -1), (2, 12, 5, 7)),
        ((2, 12, 45, 37), (0, 4, -1), (2, 12, 45, 37)),
        ((1, 12, 71, 67), (0, 2, -1), (0, 0, -1)),
        ((2, 12, 5, 8), (0, 8, -1), (2, 12, 5, 8)),
        ((2, 12, 5, 7), (4, 3, -1), (2, 12, 35)),
    ],
)
@pytest.mark.parametrize("order", ["0, 1, 2, 3", "0, 3, 1, 2"])
def test_groups_in_either_layout(order, image, grouped, restored):
    stored = image if order == "0, 1, 2, 3" else (image[0], *image[2:], image[1])
    feed = {"x": draw(RNG, stored) + np.float32(5)}
    constants = {name: draw(RNG, grouped[1]) for name in ["scale", "bias"]}
    constants |= {"grouped": np.array(grouped), "restored": np.array(restored)}
    text = f"""
        image = Transpose<perm = [{order}]>(x)
        groups = Reshape(image, grouped)
        normalized = InstanceNormalization<epsilon = 0.01>(groups, scale, bias)
        y = Reshape(normalized, restored)"""
    check_model(parse(text, feed, constants=constants), feed)
