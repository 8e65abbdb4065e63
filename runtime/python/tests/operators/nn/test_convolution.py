"""Conv, ConvTranspose and their relatives."""

import numpy as np
import pytest

import opweave
from differential import (
    TIERS,
    Constant,
    assert_same,
    check,
    draw,
    on_onnx_reference,
    on_onnxruntime,
    run,
    single_node,
)


def in_float32(op, inputs, **node):
    """ONNX Runtime's answer for float32 copies of `inputs`, in the type of the first."""
    (y,) = on_onnxruntime(*single_node(op, [x.astype(np.float32) for x in inputs], **node))
    return [y.astype(inputs[0].dtype)]


def check_convolution(op, x_shape, w_shape, dtype, attributes, tiers=TIERS):
    rng = np.random.default_rng(0)
    filters = w_shape[0] if op == "Conv" else w_shape[1] * attributes.get("group", 1)
    # Small multiples of a quarter, so that one reference is exact for every type.
    x, w, b = (
        (rng.integers(-4, 5, shape) / 4).astype(dtype) for shape in (x_shape, w_shape, filters)
    )
    expected = in_float32(op, [x, w, b], **attributes)
    weights = w if dtype == np.float16 else Constant(w)
    model, feed = single_node(op, [x, weights, Constant(b)], **attributes)
    for tier in tiers:
        assert_same(run(model, feed, tier=tier), expected)


@pytest.mark.parametrize(
    ("x", "w", "dtype", "attributes"),
    [
        ((2, 16, 19, 17), (72, 16, 3, 3), np.float32, {"pads": [1, 0, 2, 1]}),
        ((1, 7, 150), (13, 7, 5), np.float32, {"dilations": [3], "strides": [2], "pads": [6, 1]}),
        ((1, 10, 9, 8, 7), (6, 5, 2, 3, 2), np.float16, {"group": 2, "auto_pad": "SAME_LOWER"}),
        ((2, 12, 15, 14), (12, 1, 3, 3), np.float16, {"group": 12, "strides": [2, 1]}),
        ((1, 5, 11, 9), (15, 1, 3, 2), np.float32, {"group": 5, "dilations": [2, 3]}),
        ((2, 33, 9, 9), (18, 33, 1, 1), np.float32, {}),
        ((1, 4, 6, 5), (6, 2, 3, 2), np.float64, {"group": 2, "pads": [1, 1, 0, 1]}),
    ],
)
def test_conv(x, w, dtype, attributes):
    check_convolution("Conv", x, w, dtype, attributes)


@pytest.mark.parametrize(
    ("x", "w", "dtype", "attributes"),
    [
        ((2, 24, 70), (24, 12, 16), np.float32, {"strides": [8], "pads": [4, 4]}),
        (
            (1, 6, 9, 7),
            (6, 5, 4, 3),
            np.float16,
            {"strides": [2, 1], "dilations": [1, 2], "group": 2},
        ),
        ((1, 3, 5, 6), (3, 2, 2, 2), np.float32, {"strides": [2, 2], "pads": [3, 0, 2, 5]}),
        (
            (2, 10, 9, 8),
            (10, 7, 3, 3),
            np.float32,
            {"strides": [2, 2], "group": 2, "output_padding": [1, 0]},
        ),
        (
            (1, 5, 4, 3, 5),
            (5, 3, 2, 3, 2),
            np.float32,
            {"strides": [3, 2, 2], "dilations": [2, 1, 2]},
        ),
        ((2, 6, 40), (6, 2, 3), np.float32, {"strides": [2], "group": 6, "auto_pad": "SAME_UPPER"}),
        ((1, 2, 4, 4), (2, 3, 4, 3), np.float64, {"strides": [2, 3], "output_shape": [7, 11]}),
    ],
)
def test_conv_transpose(x, w, dtype, attributes):
    check_convolution("ConvTranspose", x, w, dtype, attributes)


@pytest.mark.parametrize("seed", range(30))
def test_conv_transpose_of_any_geometry(seed):
    """In float64 on the host, which compiles no shader."""
    rng = np.random.default_rng(seed)
    rank, groups, channels, filters = rng.integers(1, 3, 4).tolist()
    strides = rng.integers(1, 4, rank)
    kernel = strides * rng.integers(1, 3, rank) if seed % 2 else rng.integers(1, 5, rank)
    attributes = {
        "group": groups,
        "strides": strides.tolist(),
        "dilations": rng.choice([1, 1, 2], rank).tolist(),
        "output_padding": rng.integers(0, strides).tolist(),
        "pads": rng.integers(0, np.tile(strides + 1, 2)).tolist(),
    }
    x = (1, groups * channels, *rng.integers(4, 6, rank))
    w = (x[1], filters, *kernel)
    check_convolution("ConvTranspose", x, w, np.float64, attributes, ["baseline"])


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_an_empty_batch_stays_empty(op):
    x, w = np.ones((0, 2, 5), np.float32), np.ones((2, 2, 3), np.float32)
    check(op, [x, w], expected=[np.ones((0, 2, 3 if op == "Conv" else 7), np.float32)])


def test_conv_transpose_refuses_pads_beyond_its_output():
    x = np.ones((1, 1, 2), np.float32)
    with pytest.raises(opweave.Fail, match="size -5"):
        run(*single_node("ConvTranspose", [x, x], pads=[4, 4]))


ACTIVATIONS = [
    ("Relu", [], lambda y: np.maximum(y, 0)),
    ("Tanh", [], np.tanh),
    ("Sigmoid", [], lambda y: 1 / (1 + np.exp(-y))),
    ("LeakyRelu", [0.3], lambda y: np.where(y < 0, 0.3 * y, y)),
    ("Clip", [-0.04, 0.6], lambda y: np.clip(y, -0.04, 0.6)),
    ("HardSigmoid", [0.3, 0.4], lambda y: np.clip(0.3 * y + 0.4, 0, 1)),
    ("HardSwish", [], lambda y: y * np.clip(y / 6 + 0.5, 0, 1)),
    ("QuickGelu", [1.5], lambda y: y / (1 + np.exp(-1.5 * y))),
    ("Elu", [0.7], lambda y: np.where(y < 0, 0.7 * np.expm1(y), y)),
]


@pytest.mark.parametrize(("activation", "parameters", "function"), ACTIVATIONS)
def test_fused_conv(activation, parameters, function):
    rng = np.random.default_rng(1)
    x, w, b, z = (draw(rng, shape) for shape in [(1, 3, 6, 5), (3, 1, 3, 3), 3, (1, 3, 4, 3)])
    (y,) = in_float32("Conv", [x, w, b], group=3)
    fused = {"activation": activation} | ({"activation_params": parameters} if parameters else {})
    expected = [function(y + z)]
    check("FusedConv", [x, w, b, z], domain="com.microsoft", expected=expected, group=3, **fused)


def test_deform_conv():
    rng = np.random.default_rng(2)
    shapes = [(2, 6, 7, 6), (4, 3, 2, 3), (2, 36, 4, 3), 4, (2, 18, 4, 3)]
    attributes = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 1, 0, 0]}
    inputs = [draw(rng, shape) for shape in shapes]
    check("DeformConv", inputs, group=2, offset_group=3, **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_col2im(dtype):
    columns = np.random.default_rng(3).integers(-(2**40), 2**40, (2, 18, 20)).astype(dtype)
    sizes = [Constant([8, 9]), Constant([3, 2])]
    attributes = {"strides": [2, 2], "dilations": [1, 3], "pads": [1, 2, 1, 1]}
    check("Col2Im", [columns, *sizes], expected=on_onnx_reference, **attributes)


@pytest.mark.parametrize("length", [1, 37])
def test_causal_conv_with_state(length):
    rng = np.random.default_rng(4)
    inputs = [draw(rng, shape) for shape in [(2, 8, length), (8, 1, 4), 8, (2, 8, 6)]]
    node = {"opset": 29, "outputs": 2, "activation": "silu", "dilation": 2}
    check("CausalConvWithState", inputs, expected=on_onnx_reference, **node)


@pytest.mark.parametrize(
    ("x_shape", "filters", "pads"),
    [
        ((2, 16, 15, 31), 40, [1, 1, 1, 1]),
        ((1, 144, 8, 16), 8, [1, 1, 1, 1]),
        ((1, 32, 23, 18), 3, [0, 0, 2, 0]),
    ],
)
def test_float16_images_in_patches(x_shape, filters, pads):
    check_convolution("Conv", x_shape, (filters, x_shape[1], 3, 3), np.float16, {"pads": pads})


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("channels", "kernel"), [(1, 3), (3, 7)])
def test_images_of_few_channels(channels, kernel, dtype):
    attributes = {"pads": [3, 2, 1, 0], "strides": [2, 1]}
    filters = (20, channels, kernel, kernel)
    check_convolution("Conv", (2, channels, 37, 29), filters, dtype, attributes)
