"""Opsets 1 to 6, against the same node in a later one, and the operators that ONNX withdrew."""

import numpy as np
import pytest
from onnx import TensorProto

import opweave
from differential import (
    Constant,
    check,
    check_model,
    draw,
    on_onnxruntime,
    parse,
    run,
    single_node,
)

RNG = np.random.default_rng(0)
X = draw(RNG, (2, 3, 5, 3))


def later(op, inputs, **attributes):
    return on_onnxruntime(*single_node(op, inputs, **{"opset": 13} | attributes))


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div", "Pow", "Less", "Greater"])
@pytest.mark.parametrize(("shape", "axis"), [((3,), 1), ((2, 1), 0), ((3,), None), ((1, 1), 3)])
def test_the_second_operand_starts_at_the_axis(op, shape, axis):
    a, b = np.abs(X), draw(RNG, shape)
    aligned = b if axis is None else b.reshape(shape + (1,) * (4 - axis - len(shape)))
    check(op, [a, b], opset=6, broadcast=1, axis=axis, expected=later(op, [a, aligned]))


@pytest.mark.parametrize("op", ["And", "Or", "Xor", "Equal"])
def test_truth_values_are_aligned_too(op):
    a, b = draw(RNG, (3, 3), bool), np.array([True, False, True])
    check(op, [a, b], opset=1, broadcast=1, axis=0, expected=later(op, [a, b[:, None]]))


def test_an_operand_that_does_not_fit_its_axis_is_refused():
    with pytest.raises(opweave.Fail, match=r"does not fit .* from axis 3"):
        run(*single_node("Add", [X, X[0, 0]], opset=6, broadcast=1, axis=3))


def test_rewrites_do_not_take_an_old_sum_for_a_bias():
    x, u, v = (draw(RNG, (8, 8)) for _ in range(3))
    constants = {"u": u, "v": v, "b": draw(RNG, 8)}
    text = """p = MatMul(x, u) q = MatMul(x, v)
        y = Add<broadcast = 1, axis = 0>(p, b) z = Add<broadcast = 1, axis = 0>(q, b)"""
    model = parse(text, {"x": x}, ("y", "z"), constants, opset=6)
    check_model(model, {"x": x}, [x @ w + constants["b"][:, None] for w in (u, v)])


@pytest.mark.parametrize("op", ["Relu", "Tanh", "Elu", "Abs", "Sum", "Clip", "HardSigmoid"])
def test_consumed_inputs_change_nothing(op):
    check(op, [X], opset=1, consumed_inputs=[0], expected=later(op, [X]))
    with pytest.raises(opweave.NotImplemented, match="consumed_inputs"):
        run(*single_node(op, [X], opset=6, consumed_inputs=[0]))


@pytest.mark.parametrize(
    ("attributes", "outputs", "trains"),
    [({"is_test": 1}, 1, False), ({}, 1, False), ({"is_test": 0}, 1, True), ({}, 5, True)],
)
def test_batch_normalization(attributes, outputs, trains):
    inputs = [X, *(np.abs(draw(RNG, 3)) for _ in range(4))]
    want = later("BatchNormalization", inputs, opset=9, outputs=5 if trains else 1)[:outputs]
    old = {"opset": 1, "spatial": 1, "consumed_inputs": [0, 0, 0, 1, 1], "outputs": outputs}
    check("BatchNormalization", inputs, expected=want, **old, **attributes)


def test_dropout_drops_only_when_told_to():
    check("Dropout", [X], opset=6, is_test=1, outputs=2, expected=[X, np.ones_like(X)])
    check("Dropout", [X], opset=1, ratio=0.9, expected=[X])
    y, mask = run(*single_node("Dropout", [X], opset=6, is_test=0, outputs=2))
    assert 0.2 < mask.mean() < 0.8
    np.testing.assert_allclose(y, X * mask * 2)


def test_attributes_that_became_inputs():
    check("Reshape", [X], opset=4, shape=[0, -1, 3], expected=[X.reshape(2, -1, 3)])
    check("Clip", [X], opset=1, min=-0.5, max=0.25, expected=[X.clip(-0.5, 0.25)])
    padded = np.pad(X, [(0, 0), (1, 0), (2, 1), (0, 2)], "reflect")
    check("Pad", [X], opset=1, paddings=[0, 1, 2, 0, 0, 0, 1, 2], mode="reflect", expected=[padded])
    counts = [Constant(3, np.float32), Constant(2, np.float32)]
    check("Tile", [X, *counts], opset=1, expected=[np.tile(X, (1, 1, 3, 1))])
    sizes = Constant([1, 4], np.float32)
    check("Split", [X, sizes], opset=1, axis=2, outputs=2, expected=np.split(X, [1], 2))


@pytest.mark.parametrize("name", ["DOUBLE", "FLOAT16", "INT64", "INT8", "BOOL"])
def test_cast_names_its_type(name):
    want = later("Cast", [X], to=getattr(TensorProto, name))
    check("Cast", [X], opset=5, to=name, expected=want)


@pytest.mark.parametrize(("old", "new"), [("nearest", "nearest"), ("bilinear", "linear")])
def test_upsample(old, new):
    want = later("Upsample", [X], opset=7, mode=new, scales=[1.0, 1.0, 2.0, 3.0])
    check("Upsample", [X], opset=1, mode=old, height_scale=2.0, width_scale=3.0, expected=want)


def test_prelu_has_a_slope_for_each_channel():
    slope = draw(RNG, 3)
    check("PRelu", [X, slope], opset=6, expected=later("PRelu", [X, slope[:, None, None]]))
    check("PRelu", [X, slope[:1]], opset=6, expected=later("PRelu", [X, slope[:1]]))


def test_gemm_flattens_an_image():
    w, c = draw(RNG, (4, 45)), draw(RNG, 4)
    check("Gemm", [X, w, c], opset=3, broadcast=1, transB=1, expected=[X.reshape(2, 45) @ w.T + c])


def test_pools_take_a_fractional_power():
    want = (np.abs(X) ** 1.5).sum((2, 3), keepdims=True) ** (1 / 1.5)
    check("GlobalLpPool", [X], opset=1, p=1.5, expected=[want])
    window = {"kernel_shape": [2, 2], "pads": [1, 0, 0, 1], "strides": [2, 1]}
    check("LpPool", [X], opset=1, p=3.0, expected=later("LpPool", [X], p=3, **window), **window)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(op, gates):
    inputs = [X[0], draw(RNG, (1, 2 * gates, 3)), draw(RNG, (1, 2 * gates, 2))]
    want = later(op, inputs, hidden_size=2)
    check(op, inputs, opset=1, hidden_size=2, output_sequence=1, expected=want)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Affine", {"alpha": -1.5, "beta": 0.25}),
        ("Scale", {"scale": 3.0}),
        ("ScaledTanh", {"alpha": 1.7, "beta": -0.6}),
        ("ParametricSoftplus", {"alpha": 0.3, "beta": 40.0}),
        ("ThresholdedRelu", {"alpha": 0.3}),
        ("ImageScaler", {"scale": 0.5, "bias": [1.0, -2.0, 3.0]}),
        ("Crop", {"border": [0, 2, 1, 1]}),
        ("Crop", {"border": [1, 1, 1, 2], "scale": [4, 2]}),
        *(
            ("MeanVarianceNormalization", {"across_channels": across, "normalize_variance": scaled})
            for across in (0, 1)
            for scaled in (0, 1)
        ),
    ],
)
def test_withdrawn_operators(op, attributes):
    check(op, [X], opset=8, **attributes)


def test_dynamic_slice():
    bounds = [np.array([1, -4]), np.array([100, -1]), np.array([3, 2])]
    check("DynamicSlice", [X, *bounds], opset=9)


@pytest.mark.parametrize("border", [[2, 0, 2, 0], [-1, 0, 0, 0], [1, 1]])
def test_a_crop_outside_the_image_is_refused(border):
    with pytest.raises(opweave.Fail, match="do not fit"):
        run(*single_node("Crop", [X], opset=8, border=border))
