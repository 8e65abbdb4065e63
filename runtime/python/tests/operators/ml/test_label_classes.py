"""LabelEncoder's first version, which maps between a list's strings and their places."""

import numpy as np
import pytest

from differential import check


@pytest.mark.parametrize(
    ("x", "default"),
    [
        (np.array([["b", "z", "a"]], object), {"default_int64": 7}),
        (np.int64([[1, 2], [-1, 0]]), {"default_string": "other"}),
    ],
)
def test_classes_map_both_ways(x, default):
    check("LabelEncoder", [x], domain="ai.onnx.ml", classes_strings=["a", "b"], **default)
