"""Resize, and sampling at the points of a grid."""

import numpy as np
import pytest
from onnx import helper

from differential import (
    Constant,
    assert_same,
    check,
    check_model,
    draw,
    make_model,
    on_onnx_reference,
    on_onnxruntime,
    open_session,
    run,
    single_node,
)

COORDINATE_MODES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]


def draw_resize(rng, mode, coordinates):
    """The inputs and attributes of a Resize of some axes, by scales or by sizes."""
    x = draw(rng, rng.integers(3, 12, 3), np.float64)
    axes = rng.permutation(3)[: rng.integers(1, 3)] - 3 * rng.integers(2)
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": coordinates,
        "axes": axes.tolist(),
    }
    if mode == "nearest":
        rules = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
        attributes["nearest_mode"] = str(rng.choice(rules))
    else:
        attributes["antialias"], attributes["exclude_outside"] = rng.integers(2, size=2).tolist()
        attributes["cubic_coeff_a"] = rng.choice([-0.5, -0.75])
    roi = None
    if coordinates == "tf_crop_and_resize":
        bounds = [rng.integers(-2, 4, axes.size), rng.integers(5, 11, axes.size)]
        roi = Constant(np.concatenate(bounds) / 8, np.float32)
        attributes["extrapolation_value"] = 9.0
    if rng.integers(2):
        return [x, roi, Constant(rng.integers(3, 24, axes.size) / 8, np.float32)], attributes
    attributes["keep_aspect_ratio_policy"] = str(
        rng.choice(["stretch", "not_larger", "not_smaller"])
    )
    return [x, roi, None, Constant(rng.integers(2, 12, axes.size))], attributes


@pytest.mark.parametrize("coordinates", COORDINATE_MODES)
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_of_any_geometry(mode, coordinates):
    """In float64 on the host, which compiles no shader. The reference's weights are float32."""
    rng = np.random.default_rng(list(f"{mode} {coordinates}".encode()))
    inputs, attributes = draw_resize(rng, mode, coordinates)
    model, feed = single_node("Resize", inputs, **attributes)
    (got,), (want,) = run(model, feed, tier="baseline"), on_onnx_reference(model, feed)
    assert_same(got.astype(np.float32), want.astype(np.float32))


@pytest.mark.parametrize(
    ("dtype", "sizes", "attributes"),
    [
        (np.float16, [2, 3, 61, 20], {"mode": "linear"}),
        (np.float32, [3, 3, 9, 11], {"mode": "cubic", "antialias": 1}),
        (np.int8, [2, 5, 40, 45], {"coordinate_transformation_mode": "tf_crop_and_resize"}),
    ],
)
def test_resize(dtype, sizes, attributes):
    x = draw(np.random.default_rng(0), (2, 3, 30, 37), dtype)
    inputs = [x, Constant([0, 0, -0.25, 0.125, 1, 1, 0.75, 1.25]), None, Constant(sizes)]
    check("Resize", inputs, expected=on_onnx_reference, extrapolation_value=9.0, **attributes)


def test_bytes_round_and_saturate():
    x = np.random.default_rng(0).choice(np.uint8([0, 255]), (1, 3, 9, 7))
    inputs = [x, None, Constant([1, 1, 2, 2], np.float32)]
    check("Resize", inputs, mode="cubic", expected=on_onnx_reference)


@pytest.mark.parametrize("coordinates", ["asymmetric", "half_pixel", "align_corners"])
@pytest.mark.parametrize("rule", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_nearest_picks_onnx_runtimes_pixels_at_inexact_scales(coordinates, rule):
    """In float64 on the host, which compiles no shader."""
    rng = np.random.default_rng(0)
    node = {"coordinate_transformation_mode": coordinates, "nearest_mode": rule}
    for _ in range(10):
        x = np.arange(rng.integers(30, 200), dtype=np.float32)
        scale = np.divide(*rng.integers(1, 12, 2))
        for target in [[Constant([scale], np.float32)], [None, Constant([round(scale * x.size)])]]:
            wide = single_node("Resize", [x.astype(np.float64), None, *target], **node)
            (got,) = run(*wide, tier="baseline")
            (want,) = on_onnxruntime(*single_node("Resize", [x, None, *target], **node))
            np.testing.assert_array_equal(got, want)


def test_nearest_keeps_all_64_bits():
    x = draw(np.random.default_rng(1), (9, 10), np.int64)
    check("Resize", [x, None, None, Constant([27, 10])], expected=[x.repeat(3, axis=0)])


def test_a_reversed_view_is_resized():
    constants = {"starts": [-1], "ends": [-99], "axes": [1], "steps": [-2]}
    nodes = [
        helper.make_node("Slice", ["x", *constants], ["view"]),
        helper.make_node("Resize", ["view", "", "", "sizes"], ["y"], mode="linear"),
    ]
    feed = {"x": draw(np.random.default_rng(2), (6, 15))}
    check_model(make_model(nodes, feed, ["y"], constants | {"sizes": [9, 11]}), feed)


def test_a_size_is_rounded_as_float32():
    x = draw(np.random.default_rng(2), (1, 1, 10, 20))
    check("Resize", [x, None, Constant([1, 1, 0.7, 0.7], np.float32)], mode="linear")


def test_one_session_resizes_inputs_of_changing_sizes():
    rng = np.random.default_rng(3)
    inputs = [draw(rng, (1, 2, 9, 9)), None, None, Constant([1, 2, 16, 16])]
    model, _ = single_node("Resize", inputs, mode="linear")
    session = open_session(model)
    for size in (9, 10, 11, 9):
        feed = {"x0": draw(rng, (1, 2, size, size))}
        assert_same(session.run(None, feed), on_onnxruntime(model, feed))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_versions(mode):
    x = draw(np.random.default_rng(4), (1, 2, 8, 9))
    check("Upsample", [x], opset=7, mode=mode, scales=[1.0, 1.0, 2.5, 2.0])
    check("Upsample", [x, np.float32([1, 1, 2.5, 2])], opset=9, mode=mode)
    check("Resize", [x, np.float32([1, 1, 0.625, 2])], opset=10, mode=mode)


def test_tf_half_pixel_for_nn():
    x, nothing = draw(np.random.default_rng(5), (1, 2, 8, 9)), Constant([], np.float32)
    inputs = [x, nothing, nothing, Constant([1, 2, 5, 18])]
    check("Resize", inputs, opset=11, coordinate_transformation_mode="tf_half_pixel_for_nn")


@pytest.mark.parametrize(
    ("rank", "mode", "padding", "align_corners"),
    [
        (2, "linear", "zeros", 0),
        (2, "nearest", "reflection", 1),
        (2, "cubic", "reflection", 0),
        (2, "cubic", "border", 1),
        (3, "linear", "reflection", 1),
        (3, "nearest", "zeros", 0),
    ],
)
def test_grid_sample(rank, mode, padding, align_corners):
    rng = np.random.default_rng(6)
    x, grid = draw(rng, (2, 3, 5, 8, 4)[: 2 + rank]), draw(rng, (2, *(6, 7, 3)[:rank], rank)) * 2
    check("GridSample", [x, grid], mode=mode, padding_mode=padding, align_corners=align_corners)


def test_grid_sample_is_zero_far_outside_an_infinite_image():
    x = np.full((1, 1, 2, 2), np.inf, np.float32)
    grid = np.float32([[[[1e30, 0], [0, -np.inf], [-3, 0]]]])
    check("GridSample", [x, grid], expected=[np.zeros((1, 1, 1, 3), np.float32)])


@pytest.mark.parametrize(("size", "align_corners"), [((2, 3, 9, 14), 0), ((2, 1, 4, 5, 6), 1)])
def test_affine_grid(size, align_corners):
    theta = draw(np.random.default_rng(7), (2, len(size) - 2, len(size) - 1))
    check("AffineGrid", [theta, Constant(size)], align_corners=align_corners)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    ("coordinates", "length", "scale"), [("half_pixel", 1401, 3), ("asymmetric", 17, 300)]
)
def test_a_long_signal_that_grows_by_a_whole_factor(mode, coordinates, length, scale):
    x = draw(np.random.default_rng(0), (1, 2, length))
    inputs, attributes = [x, None, Constant([1, 1, scale], np.float32)], {"mode": mode}
    attributes["coordinate_transformation_mode"] = coordinates
    check("Resize", inputs, expected=on_onnx_reference, **attributes)
