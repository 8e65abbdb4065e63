"""Norms and softmaxes in float16, spelled out as exporters do, whose steps float16 cannot hold."""

import numpy as np
import onnx
import pytest

from differential import assert_same, draw, make_model, on_onnxruntime, run
from gpu_and_host import within

NUMBERS = {"epsilon": 1e-3, "two": 2, "minus_half": -0.5}
LISTS = {"last": np.array([-1]), "first": np.array([0])}

NORMS = {
    "rms by a power": """squares = Pow(x, two) mean = ReduceMean<axes = [-1]>(squares)
        padded = Add(mean, epsilon) factor = Pow(padded, minus_half) y = Mul(x, factor)""",
    "l2 with a floor": """sum = ReduceSumSquare<axes = [-1]>(x) floored = Max(sum, epsilon)
        root = Sqrt(floored) factor = Reciprocal(root) y = Mul(x, factor)""",
    "by pools": """mean = GlobalAveragePool(x) d = Sub(x, mean) squares = Mul(d, d)
        variance = GlobalAveragePool(squares) padded = Add(variance, epsilon)
        root = Sqrt(padded) y = Div(d, root)""",
    "by the mean of squares": """mean = ReduceMean<axes = [-1]>(x) squares = Mul(x, x)
        moment = ReduceMean<axes = [-1]>(squares) squared = Mul(mean, mean)
        variance = Sub(moment, squared) root = Sqrt(variance) d = Sub(x, mean) y = Div(d, root)""",
    "over axes that lie apart": """mean = ReduceMean<axes = [0, 2]>(x) d = Sub(x, mean)
        squares = Mul(d, d) variance = ReduceMean<axes = [0, 2]>(squares)
        padded = Add(variance, epsilon) root = Sqrt(padded) inverse = Reciprocal(root)
        factor = Mul(inverse, two) scaled = Mul(x, factor) shift = Mul(mean, factor)
        y = Sub(scaled, shift)""",
}
SOFTMAXES = {
    "plain": "powers = Exp(x) sum = ReduceSum(powers, last) y = Div(powers, sum)",
    "unsqueezed": """powers = Exp(x) sum = ReduceSum<keepdims = 0>(powers, first)
        kept = Unsqueeze(sum, first) factor = Reciprocal(kept) y = Mul(factor, powers)""",
    "shifted": """peak = ReduceMax<axes = [-1]>(x) d = Sub(x, peak)
        powers = Exp(d) sum = ReduceSum(powers, last) y = Div(powers, sum)""",
}
NO_SOFTMAXES = {
    "a sum without its axis": """powers = Exp(x) sum = ReduceSum<keepdims = 0>(powers, last)
        y = Div(powers, sum)""",
    "an axis put back elsewhere": """powers = Exp(x) sum = ReduceSum<keepdims = 0>(powers, last)
        kept = Unsqueeze(sum, first) y = Div(powers, kept)""",
    "the peak of another axis": SOFTMAXES["shifted"].replace("[-1]", "[0]"),
}


def both_answers(text, x):
    """opweave's in the type of `x`, and ONNX Runtime's in float32."""
    nodes = onnx.parser.parse_graph(f"g () => () {{ {text} }}").node

    def answer(runtime, dtype):
        feed = {"x": x.astype(dtype)}
        constants = LISTS | {name: np.array(value, dtype) for name, value in NUMBERS.items()}
        return runtime(make_model(nodes, feed, ["y"], constants, opset=17), feed)

    return answer(run, x.dtype), [y.astype(x.dtype) for y in answer(on_onnxruntime, np.float32)]


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_of_large_values(name):
    x = 600 * draw(np.random.default_rng(0), (3, 4, 96), np.float16)
    assert_same(*both_answers(NORMS[name], x))


@pytest.mark.parametrize("name", SOFTMAXES)
def test_a_softmax_of_large_logits(name):
    x = 20 + draw(np.random.default_rng(1), (5, 37), np.float16)
    assert_same(*both_answers(SOFTMAXES[name], x))


def test_a_softmax_whose_sum_is_large():
    # The weights are denormal, and so have few digits.
    within(1e-2)(*both_answers(SOFTMAXES["shifted"], np.ones((2, 70_000), np.float16)))


@pytest.mark.parametrize("name", NO_SOFTMAXES)
def test_what_only_looks_like_a_softmax(name):
    assert_same(*both_answers(NO_SOFTMAXES[name], draw(np.random.default_rng(2), (6, 6))))
