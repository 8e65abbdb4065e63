"""Operators that move elements: by index, by value, or into a border."""

import numpy as np
import pytest
from onnx import helper

import opweave
from differential import Constant, check, check_model, draw, make_model, run, single_node
from gpu_and_host import check_both


@pytest.mark.parametrize(
    ("reduction", "dtype"),
    [
        ("none", "uint8"),
        ("none", "float64"),
        ("add", "int64"),
        ("add", "bool"),
        ("mul", "int8"),
        ("max", "float16"),
        ("min", "float64"),
        ("mean", "int64"),
        ("mean", "float32"),
    ],
)
def test_scatter_nd_with_duplicates(reduction, dtype):
    rng = np.random.default_rng(0)
    indices = np.stack([rng.integers(-3, 3, (20, 30)), rng.integers(0, 3, (20, 30))], -1)
    data, updates = draw(rng, (3, 5, 3), dtype), draw(rng, (20, 30, 3), dtype)
    updates = updates | 1 if reduction == "mul" else updates
    check_both("ScatterND", [data, indices, updates], reduction=reduction)


def test_one_element_takes_more_updates_than_a_thread_can_loop_over():
    rng = np.random.default_rng(0)
    indices, updates = rng.integers(0, 400, 90_000), draw(rng, 90_000, np.int32)
    indices[rng.random(90_000) < 0.8] = 7
    want = np.zeros(500, np.int32)
    np.add.at(want, indices, updates)
    check("ScatterElements", [want * 0, indices, updates], expected=[want], reduction="add")


def test_elements_are_scattered_and_gathered_along_an_inner_axis():
    rng = np.random.default_rng(0)
    data, indices = draw(rng, (4, 7, 5)), rng.integers(-7, 7, (3, 9, 4)).astype(np.int32)
    check("GatherElements", [data, indices], axis=-2)
    check("ScatterElements", [data, indices, draw(rng, indices.shape)], axis=1)


def test_gather_nd_with_batch_axes():
    rng = np.random.default_rng(0)
    data, indices = draw(rng, (2, 3, 4, 5, 3), np.int16), rng.integers(-4, 4, (2, 3, 7, 2))
    check_both("GatherND", [data, indices], batch_dims=2)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("GatherElements", [[1, 2], [2**32]], "out of range"),
        ("GatherND", [[1, 2], [[0, 0]]], "do not fit"),
        ("ScatterND", [[1, 2], [[-3]], [5]], "out of range"),
        ("ScatterElements", [[1, 2], [0], [5, 6]], "do not fit"),
        ("TensorScatter", [[[[1], [2]]], [[[5]]], [2]], "leaves a cache of 2"),
        ("ReverseSequence", [[[1], [2]], [3]], "between 0 and 2"),
        ("TopK", [[1, 2], [3]], "cannot take 3"),
        ("Range", [0, 5, 0], "step of 0"),
        ("Pad", [[1, 2], [-2, -1]], "cannot pad"),
    ],
)
def test_bad_operands_fail_the_run(op, inputs, message):
    with pytest.raises(opweave.Fail, match=message):
        run(*single_node(op, inputs, opset=24))


@pytest.mark.parametrize(
    ("shape", "axis", "k", "largest", "dtype"),
    [
        ((2, 70_001), 1, 50, 1, "float32"),
        ((1, 90_113), 1, 1000, 0, "float16"),
        ((3, 8193), 1, 256, 1, "int32"),
        ((777, 2), 0, 1, 0, "float32"),
        ((3, 1025), 1, 1025, 0, "float32"),
        ((2, 523, 3), 1, 9, 1, "int8"),
        ((700,), 0, 1, 0, "int64"),
        ((5, 90), -1, 7, 1, "float64"),
    ],
)
def test_top_k_breaks_ties_by_position(shape, axis, k, largest, dtype):
    rng = np.random.default_rng(0)
    values = draw(rng, 200, dtype)
    if "float" in dtype:
        values[:6] = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
    inputs = [rng.choice(values, shape), Constant([k])]
    check_both("TopK", inputs, outputs=2, axis=axis, largest=largest)


@pytest.mark.parametrize(
    ("shape", "share"), [((3, 50, 41), 0.3), ((3, 50, 41), 0), ((), 1), ((2, 0), 1)]
)
def test_non_zero(shape, share):
    check_both("NonZero", [np.asarray(np.random.default_rng(0).random(shape) < share)])


def test_compress_with_a_short_condition():
    rng = np.random.default_rng(0)
    check_both("Compress", [draw(rng, (3, 300, 2)), draw(rng, 250, bool)], axis=-2)


@pytest.mark.parametrize(
    ("shape", "dtype", "attributes"),
    [
        ((30, 20), "float32", {}),
        ((2, 300, 3), "int64", {"axis": 1, "sorted": 0}),
        ((90, 3), "float64", {"axis": 0}),
        ((90, 2), "bool", {"axis": 0}),
        ((0,), "float32", {}),
    ],
)
def test_unique(shape, dtype, attributes):
    rng = np.random.default_rng(0)
    values = draw(rng, 3, dtype) if attributes else np.r_[draw(rng, 99, dtype), np.float32("nan")]
    check_both("Unique", [rng.choice(values, shape)], outputs=4, **attributes)


def test_strings_move_on_the_host():
    words = np.array(["b", "", "a", "b"], object)
    check_both("Unique", [words], list(np.unique(words, True, True, True)), outputs=4)
    check_both("NonZero", [words], np.array([[0, 2, 3]]))
    check_both("Pad", [words, Constant([1, -2])], np.array(["", "b", ""], object))
    check_both("ScatterND", [words, np.array([[1]]), words[2:3]], words[[0, 2, 2, 3]])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_borders_may_be_longer_than_the_cropped_axis(mode):
    x = draw(np.random.default_rng(0), (2, 5, 3), np.uint8)
    want = np.pad(x[:, 1:], [(0, 0), (0, 9), (7, 2)], mode)
    check_both("Pad", [x, Constant([7, -1, 2, 9]), None, Constant([-1, 1])], want, mode=mode)


def test_range_keeps_all_64_bits():
    bounds = [2**62, -(2**62), -(2**55) - 1]
    check_both("Range", [np.int64(n) for n in bounds], np.array(range(*bounds)))


def test_a_map_too_large_to_bind_is_computed_where_it_is_read():
    rng = np.random.default_rng(0)
    a, b, rows = draw(rng, (30_000, 1)), draw(rng, 20_000), np.array([-1, 5, 12_345])
    nodes = [
        helper.make_node("Add", ["a", "b"], ["sum"]),
        helper.make_node("Relu", ["sum"], ["large"]),
        helper.make_node("Gather", ["large", "rows"], ["some_rows"]),
        helper.make_node("Gather", ["large", "column"], ["one_column"], axis=1),
    ]
    feed = {"a": a, "b": b, "rows": rows}
    model = make_model(nodes, feed, ["some_rows", "one_column"], {"column": 7})
    check_model(model, feed, [np.maximum(a[rows] + b, 0), np.maximum(a[:, 0] + b[7], 0)])
