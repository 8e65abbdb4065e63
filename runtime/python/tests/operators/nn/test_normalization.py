"""Normalizations, with ONNX Runtime's fused ones, and the losses."""

import numpy as np
import pytest

import opweave
from differential import (
    Constant,
    check,
    check_model,
    draw,
    on_onnx_reference,
    parse,
    run,
    single_node,
)

MICROSOFT = {"domain": "com.microsoft"}


def draw_all(*shapes, dtype=np.float32):
    rng = np.random.default_rng(0)
    return [draw(rng, shape, dtype) for shape in shapes]


def standardize(x, axes):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


@pytest.mark.parametrize(
    ("op", "shapes", "node"),
    [
        ("InstanceNormalization", [(2, 5, 33, 9), 5, 5], {}),
        ("GroupNormalization", [(2, 12, 10, 7), 12, 12], {"num_groups": 3}),
        ("RMSNormalization", [(3, 6, 50), (6, 50)], {"axis": 1}),
        ("LayerNormalization", [(3, 6, 50), 50, 50], {"opset": 12, "outputs": 3}),
        ("SimplifiedLayerNormalization", [(3, 6, 52), 52], {"opset": 14, "outputs": 2}),
        ("LpNormalization", [(4, 70, 3)], {"axis": 1, "p": 1}),
        ("MeanVarianceNormalization", [(3, 4, 9, 5)], {}),
        ("LRN", [(2, 11, 5, 6)], {"size": 5, "alpha": 0.5, "beta": 0.6, "bias": 2.0}),
    ],
)
def test_against_onnxruntime(op, shapes, node):
    check(op, draw_all(*shapes), **node)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_group_normalization_18_scales_whole_groups(dtype):
    x, scale, bias = draw_all((2, 6, 25), 3, 3, dtype=dtype)
    y = standardize(x.reshape(2, 3, 50), 2) * scale[:, None] + bias[:, None]
    expected = [y.reshape(x.shape).astype(dtype)]
    check("GroupNormalization", [x, scale, bias], opset=18, num_groups=3, expected=expected)


def test_batch_normalization_in_training():
    *inputs, variance = draw_all((4, 3, 30), 3, 3, 3, 3)
    check("BatchNormalization", [*inputs, abs(variance)], outputs=3, training_mode=1, momentum=0.7)


def test_lp_normalization_of_extreme_rows():
    x = np.float32([[0, 0], [3e30, -4e30], [3e-30, 4e-30]])
    check("LpNormalization", [x], expected=[np.float32([[0, 0], [0.6, -0.8], [0.6, 0.8]])])


def test_lrn_with_an_even_window():
    check("LRN", draw_all((2, 7, 9)), size=4, alpha=0.5, expected=on_onnx_reference)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("SkipLayerNormalization", [(2, 5, 72), (1, 5, 72), 72, 72, 72]),
        ("SkipSimplifiedLayerNormalization", [(2, 5, 70), (2, 5, 70), 70, 70]),
    ],
)
@pytest.mark.parametrize("with_sum", [False, True])
def test_skip_layer_normalizations(op, shapes, with_sum):
    model, feed = single_node(op, draw_all(*shapes), outputs=1 + with_sum, **MICROSOFT)
    model.graph.node[0].output[:] = ["y0", "", "", "y1"] if with_sum else ["y0"]
    check_model(model, feed)


@pytest.mark.parametrize("with_options", [False, True])
def test_embed_layer_normalization(with_options):
    rng = np.random.default_rng(1)
    words, segments, positions = (rng.integers(0, n, (3, 7), np.int32) for n in (50, 2, 9))
    tables = [Constant(table) for table in draw_all((50, 24), (9, 24), (2, 24), 24, 24)]
    mask = (np.arange(7) < [[7], [2], [4]]).astype(np.int32)
    inputs = [words, segments, *tables, mask, positions]
    if not with_options:
        inputs = [words, None, *tables[:2], None, *tables[3:]]
    check("EmbedLayerNormalization", inputs, outputs=3, **MICROSOFT)


@pytest.mark.parametrize("with_segments", [False, True])
def test_quantized_embed_layer_normalization(with_segments):
    rng = np.random.default_rng(1)
    words, segments = (rng.integers(0, n, (3, 7), np.int32) for n in (50, 2))
    tables = [draw(rng, shape, np.uint8) for shape in [(50, 24), (9, 24), (2, 24), 24, 24]]
    scales, zero_points = list(rng.random(5, np.float32)), list(draw(rng, 5, np.uint8))
    if not with_segments:
        segments = tables[2] = scales[2] = zero_points[2] = None
    mask = (np.arange(7) < [[7], [2], [4]]).astype(np.int32)
    tables = [None if table is None else Constant(table) for table in tables]
    inputs = [words, segments, *tables, mask, *scales, *zero_points]
    check("QEmbedLayerNormalization", inputs, outputs=2, **MICROSOFT)


@pytest.mark.parametrize(
    ("channels_last", "skip_shape"), [(1, None), (1, (2, 12)), (0, (2, 5, 6, 12))]
)
def test_group_norm(channels_last, skip_shape):
    x, gamma, beta, skip, bias = draw_all((2, 5, 6, 12), 12, 12, skip_shape or (), 12)
    total = x + (skip if skip.ndim == 4 else skip[:, None, None]) + bias if skip_shape else x
    y = standardize(total.reshape(2, 30, 4, 3), (1, 3)).reshape(x.shape) * gamma + beta
    y = (y / (1 + np.exp(-y))).astype(np.float32)
    if not channels_last:
        x, skip, total, y = (np.moveaxis(image, -1, 1) for image in (x, skip, total, y))
    node = {"groups": 4, "activation": 1, "channels_last": channels_last, **MICROSOFT}
    if skip_shape:
        check("SkipGroupNorm", [x, gamma, beta, skip, bias], outputs=2, expected=[y, total], **node)
    else:
        check("GroupNorm", [x, gamma, beta], expected=[y], **node)


@pytest.mark.parametrize(
    ("op", "outputs", "reduction"),
    [
        ("NegativeLogLikelihoodLoss", 1, "none"),
        ("NegativeLogLikelihoodLoss", 1, "sum"),
        ("SoftmaxCrossEntropyLoss", 2, "mean"),
    ],
)
def test_losses(op, outputs, reduction):
    scores, weights = draw_all((6, 11, 50), 11)
    labels = np.random.default_rng(2).choice([*range(11), 2**32 + 1], (6, 50))
    node = {"outputs": outputs, "reduction": reduction, "ignore_index": 2**32 + 1}
    check(op, [scores, labels, abs(weights)], expected=on_onnx_reference, **node)


def test_a_label_out_of_range_is_reported():
    with pytest.raises(opweave.Fail, match="out of range"):
        run(*single_node("NegativeLogLikelihoodLoss", [*draw_all((2, 3)), np.array([0, 3])]))


@pytest.mark.parametrize("opset", [7, 9])
@pytest.mark.parametrize("outputs", [["y"], ["y", "m", "v", "saved_m", "saved_v"]])
def test_an_old_batch_normalization_trains_if_it_has_five_outputs(opset, outputs):
    rng = np.random.default_rng(0)
    feed = {"x": draw(rng, (4, 3, 5, 5))}
    constants = {name: rng.uniform(0.5, 2, 3).astype(np.float32) for name in "abcd"}
    constants["w"] = draw(rng, (3, 3, 1, 1))
    text = """f = Conv(x, w)
        y, m, v, saved_m, saved_v = BatchNormalization<momentum = 0.8>(f, a, b, c, d)"""
    check_model(parse(text, feed, outputs, constants, opset), feed)


def test_an_old_batch_normalization_whose_other_outputs_are_omitted_does_not_train():
    rng = np.random.default_rng(0)
    inputs = [draw(rng, (4, 3, 5)), *rng.uniform(0.5, 2, (4, 3)).astype(np.float32)]
    model, feed = single_node("BatchNormalization", inputs, opset=9)
    want = run(model, feed)
    model.graph.node[0].output.extend([""] * 4)
    check_model(model, feed, want)


def test_a_batch_normalization_that_is_not_spatial_trains_each_activation():
    x, ones = draw(np.random.default_rng(0), (6, 3, 5)), np.ones((3, 5), np.float32)
    mean, factor = x.mean(0), (x.var(0) + 1e-5) ** -0.5
    want = [(x - mean) * factor + 1, 0.9 + 0.1 * mean, 0.9 + 0.1 * x.var(0), mean, factor]
    check("BatchNormalization", [x, *[ones] * 4], outputs=5, opset=7, spatial=0, expected=want)
