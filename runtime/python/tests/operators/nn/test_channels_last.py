"""The domain com.ms.internal.nhwc, against ONNX Runtime's standard operators on transposed data."""

import numpy as np
import pytest

from differential import Constant, check, on_onnxruntime, single_node

WINDOW = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 0, 1]}
CLIP = {"activation": "Clip", "activation_params": [0.5, 3.0]}
NHWC = {"domain": "com.ms.internal.nhwc", "opset": 19}


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "fused"),
    [
        ("Conv", [(8, 1, 3, 2), 8], WINDOW | {"group": 8}, CLIP),
        ("ConvTranspose", [(8, 1, 3, 2), 8], WINDOW | {"group": 8}, CLIP),
        ("AveragePool", [], WINDOW, CLIP),
        ("MaxPool", [], WINDOW, {}),
        ("GlobalAveragePool", [], {}, {}),
        ("GlobalMaxPool", [], {}, {}),
        ("BatchNormalization", [8, 8, 8, 8], {}, CLIP),
        ("InstanceNormalization", [8, 8], {}, CLIP),
        ("GridSample", [(2, 4, 5, 2)], {"mode": "bilinear"}, {}),
        ("DepthToSpace", [], {"blocksize": 2, "mode": "CRD"}, {}),
    ],
)
def test_only_the_image_is_transposed(op, shapes, attributes, fused):
    rng = np.random.default_rng(0)
    x, *others = (rng.random(shape, np.float32) for shape in [(2, 8, 7, 6), *shapes])
    (y,) = on_onnxruntime(*single_node(op, [x, *others], opset=19, **attributes))
    y = y.clip(*fused["activation_params"]) if fused else y
    x, y = np.moveaxis(x, 1, -1), np.moveaxis(y, 1, -1)
    check(op, [x, *others], expected=[y], **NHWC, **attributes, **fused)


def test_resize_has_its_scales_transposed_too():
    x = np.random.default_rng(1).random((2, 7, 6, 3), np.float32)
    inputs = [x, None, Constant([1, 2, 1.5, 1], np.float32)]
    expected = on_onnxruntime(*single_node("Resize", inputs, mode="linear"))
    check("Resize", inputs, expected=expected, mode="linear", **NHWC)


def test_nhwc_conv_has_its_weights_transposed_too():
    rng = np.random.default_rng(2)
    x, w, b = (rng.random(shape, np.float32) for shape in [(2, 8, 7, 6), (6, 4, 3, 2), 6])
    (y,) = on_onnxruntime(*single_node("Conv", [x, w, b], group=2, **WINDOW))
    x, w, y = (np.moveaxis(tensor, 1, -1) for tensor in (x, w, y))
    check("NhwcConv", [x, Constant(w), b], expected=[y], domain="com.microsoft", group=2, **WINDOW)


@pytest.mark.parametrize(
    ("shape", "groups", "dtype"),
    [
        ((2, 37, 31, 20), 2, "float32"),
        ((1, 9, 5, 72), 72, "float32"),
        ((3, 33, 35, 12), 4, "float16"),
    ],
)
def test_groups_whose_mean_dwarfs_their_spread(shape, groups, dtype):
    rng = np.random.default_rng(3)
    x = (rng.standard_normal(shape) + 100).astype(dtype)
    gamma, beta = (rng.random(shape[-1], np.float32) + 4 for _ in range(2))
    grouped = x.astype(np.float64).reshape(shape[0], -1, groups, shape[-1] // groups)
    centred = grouped - grouped.mean((1, 3), keepdims=True)
    y = centred / np.sqrt(centred.var((1, 3), keepdims=True) + 1e-5)
    want = (y.reshape(shape) * gamma + beta).astype(dtype)
    settings = {"domain": "com.microsoft", "groups": groups, "activation": 0}
    check("GroupNorm", [x, Constant(gamma), Constant(beta)], expected=[want], **settings)


def test_groups_with_an_outlier_in_their_corner():
    x = np.random.default_rng(4).standard_normal((1, 256, 256, 4), np.float32) / 100
    x[0, 0, 0] = 1000
    grouped = x.astype(np.float64).reshape(-1, 2, 2)
    y = (grouped - grouped.mean((0, 2), keepdims=True)) / grouped.std((0, 2), keepdims=True)
    inputs = [x, Constant(np.ones(4), np.float32), Constant(np.zeros(4), np.float32)]
    settings = {"domain": "com.microsoft", "groups": 2, "activation": 0}
    check("GroupNorm", inputs, expected=[y.reshape(x.shape).astype(np.float32)], **settings)
