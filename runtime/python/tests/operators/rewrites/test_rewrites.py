"""Spelled-out patterns give the same answers whether or not they are recognised and fused."""

import numpy as np
import pytest
from onnx.helper import make_node

from differential import assert_same, check_model, draw, make_model, on_onnxruntime, run


def attention(feed, scale, softmax_axis=-1):
    nodes = [
        make_node("Transpose", ["k"], ["kt"], perm=[0, 1, 3, 2]),
        make_node("MatMul", ["q", "kt"], ["products"]),
        make_node("Div", ["products", "scale"], ["scores"]),
        make_node("Add", ["mask", "scores"], ["logits"]),
        make_node("Softmax", ["logits"], ["weights"], axis=softmax_axis),
        make_node("MatMul", ["weights", "v"], ["y"]),
    ]
    return make_model(nodes, feed, ["y"], {"scale": np.asarray(scale, feed["q"].dtype)})


def exact_attention(feed, scale):
    q, k, v, mask = (feed[name].astype(np.float64) for name in ["q", "k", "v", "mask"])
    logits = q @ k.swapaxes(-1, -2) / scale + mask
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return [(weights / weights.sum(-1, keepdims=True) @ v).astype(feed["q"].dtype)]


def attention_feed(queries, keys, size, value_size, mask_shape, dtype):
    rng = np.random.default_rng(0)
    shapes = {
        "q": (2, 3, queries, size),
        "k": (2, 3, keys, size),
        "v": (2, 3, keys, value_size),
        "mask": mask_shape,
    }
    return {name: draw(rng, shape, dtype) for name, shape in shapes.items()}


@pytest.mark.parametrize(
    ("sizes", "mask_shape", "dtype"),
    [
        ((70, 45, 32, 32), (2, 1, 1, 45), np.float32),
        ((1, 100, 64, 20), (1, 100), np.float32),
        ((9, 9, 6, 5), (9, 9), np.float32),
        ((70, 100, 64, 40), (70, 100), np.float16),
    ],
)
def test_attention(sizes, mask_shape, dtype):
    feed = attention_feed(*sizes, mask_shape, dtype)
    check_model(attention(feed, 8.0), feed, exact_attention(feed, 8.0))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_attention_whose_highest_score_keeps_rising(dtype):
    feed = attention_feed(40, 130, 32, 32, (40, 130), dtype)
    feed["mask"] = (feed["mask"] + np.outer(np.linspace(0, 0.5, 40), np.arange(130))).astype(dtype)
    feed["mask"][::3, :64] = -np.inf
    check_model(attention(feed, 4.0), feed, exact_attention(feed, 4.0))


def test_softmax_over_another_axis_is_no_attention():
    feed = attention_feed(8, 8, 4, 4, (8, 8), np.float32)
    check_model(attention(feed, 2.0, softmax_axis=2), feed)


def layer_norm(x, axes):
    nodes = [
        make_node("ReduceMean", ["x"], ["mean"], axes=axes),
        make_node("Sub", ["x", "mean"], ["deviation"]),
        make_node("Pow", ["deviation", "two"], ["squares"]),
        make_node("ReduceMean", ["squares"], ["variance"], axes=axes),
        make_node("Add", ["variance", "epsilon"], ["padded"]),
        make_node("Sqrt", ["padded"], ["spread"]),
        make_node("Div", ["deviation", "spread"], ["y"]),
    ]
    constants = {"two": x.dtype.type(2), "epsilon": x.dtype.type(1e-3)}
    return make_model(nodes, {"x": x}, ["y"], constants, opset=13)


@pytest.mark.parametrize("axes", [[-1], [1], [0, 2]])
def test_layer_norm(axes):
    feed = {"x": draw(np.random.default_rng(1), (5, 6, 36)) + 3}
    model = layer_norm(feed["x"], axes)
    check_model(model, feed)
    assert_same(run(model, feed, optimize=False), on_onnxruntime(model, feed))


def test_float16_layer_norm_does_not_overflow():
    x = (draw(np.random.default_rng(2), (4, 64)) * 2000).astype(np.float16)
    wide = x.astype(np.float64)
    want = (wide - wide.mean(-1, keepdims=True)) / wide.std(-1, keepdims=True)
    check_model(layer_norm(x, [-1]), {"x": x}, [want.astype(np.float16)])


def test_batch_normalization_after_a_convolution():
    rng = np.random.default_rng(3)
    feed = {"x": draw(rng, (2, 4, 9, 7))}
    constants = {name: draw(rng, (6,)) for name in ["scale", "bias", "mean"]}
    constants |= {"w": draw(rng, (6, 4, 3, 3)), "variance": rng.random(6, np.float32)}
    nodes = [
        make_node("Conv", ["x", "w"], ["sums"]),
        make_node("BatchNormalization", ["sums", "scale", "bias", "mean", "variance"], ["y"]),
    ]
    check_model(make_model(nodes, feed, ["y"], constants), feed)


@pytest.mark.parametrize("shape", [(2, 7, 12), (12,), (0, 12)])
def test_projections_of_one_input(shape):
    rng = np.random.default_rng(4)
    feed = {"x": draw(rng, shape)}
    widths = {"q": 16, "k": 8, "v": 24, "g": 8}
    constants = {f"w{name}": draw(rng, (12, width)) for name, width in widths.items()}
    constants |= {f"b{name}": draw(rng, (width,)) for name, width in widths.items()}
    nodes = [make_node("MatMul", ["x", f"w{name}"], [name]) for name in widths]
    nodes += [make_node("Add", [f"b{name}", name], [f"{name}+"]) for name in "qvg"]
    check_model(make_model(nodes, feed, ["q+", "k", "v+", "g", "g+"], constants), feed)


def test_gemms_of_one_input():
    rng = np.random.default_rng(4)
    feed = {"x": draw(rng, (8, 8))}
    kinds = [{"transB": 1}, {}, {"transB": 1, "alpha": 1.0}, {"beta": 0.5}, {"transA": 1}, {}]
    constants = {f"w{at}": draw(rng, (8, 8)) for at in range(6)} | {"w0": draw(rng, (16, 8))}
    constants |= {f"b{at}": draw(rng, (8,)) for at in range(6)} | {"b5": draw(rng, (8, 1))}
    nodes = [
        make_node("Gemm", ["x", f"w{at}", f"b{at}" if at else ""], [f"y{at}"], **attributes)
        for at, attributes in enumerate(kinds)
    ]
    check_model(make_model(nodes, feed, [f"y{at}" for at in range(6)], constants), feed)


@pytest.mark.parametrize("factor", [0.5, np.linspace(0.1, 1, 8)])
def test_attention_with_scaled_operands(factor):
    feed = attention_feed(5, 6, 8, 8, (1,), np.float32)
    nodes = [
        make_node("Mul", ["q", "factor"], ["scaled_q"]),
        make_node("Transpose", ["k"], ["kt"], perm=[0, 1, 3, 2]),
        make_node("Mul", ["half", "kt"], ["scaled_kt"]),
        make_node("MatMul", ["scaled_q", "scaled_kt"], ["scores"]),
        make_node("Softmax", ["scores"], ["weights"]),
        make_node("MatMul", ["weights", "v"], ["y"]),
    ]
    constants = {"factor": np.float32(factor), "half": np.float32([0.5])}
    check_model(make_model(nodes, feed, ["y"], constants), feed)


def test_gelu():
    special = [-np.inf, np.inf, np.nan, -1e30, 1e30, -50, 50]
    feed = {"x": np.float32([*np.linspace(-8, 8, 1001), *special])}
    nodes = [
        make_node("Div", ["x", "root"], ["scaled"]),
        make_node("Erf", ["scaled"], ["erf"]),
        make_node("Add", ["erf", "one"], ["y"]),
    ]
    model = make_model(nodes, feed, ["y"], {"root": np.float32(2**0.5), "one": np.float32(1)})
    np.testing.assert_allclose(run(model, feed), on_onnxruntime(model, feed), rtol=0, atol=5e-7)


@pytest.mark.parametrize("order", [["rows", "columns", "rest"], ["columns", "rows", "rest"]])
def test_reshape_to_sizes_of_its_input(order):
    feed = {"x": draw(np.random.default_rng(5), (2, 3, 8))}
    nodes = [make_node("Shape", ["x"], ["shape"])]
    for name, axis in [("rows", "zero"), ("columns", "one")]:
        nodes.append(make_node("Gather", ["shape", axis], [f"{name}_count"]))
        nodes.append(make_node("Unsqueeze", [f"{name}_count", "front"], [name]))
    nodes.append(make_node("Concat", order, ["target"], axis=0))
    nodes.append(make_node("Reshape", ["x", "target"], ["y"]))
    constants = {"zero": 0, "one": 1, "front": [0], "rest": [4, -1]}
    check_model(make_model(nodes, feed, ["y"], constants), feed)


def test_scaling_after_a_pattern_whose_result_is_also_an_output():
    rng = np.random.default_rng(6)
    feed = {"x": draw(rng, (5, 12)), "scale": draw(rng, (3, 1, 12)), "bias": draw(rng, (12,))}
    pattern = layer_norm(feed["x"], [-1]).graph
    nodes = [
        *pattern.node,
        make_node("Mul", ["scale", "y"], ["scaled"]),
        make_node("Add", ["scaled", "bias"], ["shifted"]),
        make_node("Mul", ["shifted", "two"], ["doubled"]),
        make_node("Erf", ["doubled"], ["erf"]),
        make_node("Add", ["one", "erf"], ["gate"]),
        make_node("Mul", ["gate", "shifted"], ["gated"]),
        make_node("Mul", ["two", "gated"], ["z"]),
    ]
    constants = {"one": np.float32(1), "two": np.float32(2), "epsilon": np.float32(1e-3)}
    check_model(make_model(nodes, feed, ["y", "scaled", "z"], constants, opset=13), feed)
