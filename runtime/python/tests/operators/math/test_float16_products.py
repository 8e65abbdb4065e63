"""The setting that lets float32 models use cooperative matrices, where the adapter has them."""

import numpy as np
import pytest

import opweave
from differential import draw, on_onnxruntime, single_node


def open_with(model, setting):
    options = opweave.SessionOptions()
    options.add_session_config_entry("opweave.float16_products", setting)
    return opweave.InferenceSession(model.SerializeToString(), options)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("MatMul", [(70, 72), (72, 48)]),
        ("MatMul", [(70, 33), (33, 21)]),
        ("Conv", [(2, 8, 9, 9), (16, 8, 3, 3)]),
        ("Attention", [(1, 2, 40, 32)] * 3),
    ],
)
def test_results_are_as_exact_as_the_operands(op, shapes):
    rng = np.random.default_rng(0)
    model, feed = single_node(op, [draw(rng, shape) for shape in shapes])
    (want,) = on_onnxruntime(model, feed)
    for setting, limit in [("0", 1e-5), ("1", 1e-3)]:
        (got,) = open_with(model, setting).run(None, feed)
        assert got.dtype == np.float32
        assert np.linalg.norm(got - want) < limit * np.linalg.norm(want)


def test_the_setting_is_0_or_1():
    model, _ = single_node("Relu", [np.ones(1, np.float32)])
    with pytest.raises(opweave.InvalidArgument, match='expected "0" or "1", got "yes"'):
        open_with(model, "yes")
