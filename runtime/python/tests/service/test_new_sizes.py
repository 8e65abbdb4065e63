"""One session meets size after size, so that most of its plans are revisions of earlier ones."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import opweave
from differential import assert_same, draw, make_model, on_onnxruntime, open_session

node = helper.make_node
RNG = np.random.default_rng(0)
# Two sizes that start equal and part, and that cross multiples of four and the end of a bucket.
SIZES = [(10, 10), (11, 10), (10, 11), (12, 16), (13, 9), (16, 16), (9, 9), (17, 14), (14, 15)]


def feed_of(rows, others):
    return {"x": draw(RNG, (rows, 8)), "z": draw(RNG, (others, 8))}


def check_sizes(nodes, outputs, constants=None):
    model = make_model(nodes, feed_of(1, 1), outputs, constants)
    session = open_session(model)
    for sizes in SIZES:
        feed = feed_of(*sizes)
        assert_same(session.run(None, feed), on_onnxruntime(model, feed))


def test_layers_that_are_alike_only_at_first():
    nodes, constants = [], {}
    for name in "xz":
        value = name
        for layer in range(3):
            weight, product, result = (f"{name}{layer}{part}" for part in "wpr")
            constants[weight] = draw(RNG, (8, 8))
            nodes += [
                node("MatMul", [value, weight], [product]),
                node("Softmax", [product], [result], axis=layer % 2),
            ]
            value = result
    check_sizes(nodes, ["x2r", "z2r"], constants)


def test_data_that_the_host_computes_from_sizes():
    nodes = []
    for name in "xz":
        nodes += [
            node("Shape", [name], [f"{name}_shape"]),
            node("Tile", [f"{name}_shape", "four"], [f"{name}_tiled"]),
            node("Cast", [f"{name}_tiled"], [f"{name}_sizes"], to=TensorProto.FLOAT),
            node("Add", [name, f"{name}_sizes"], [f"{name}_sum"]),
            node("Mul", [name, f"{name}_sizes"], [f"{name}_product"]),
        ]
    outputs = [f"{name}_{part}" for name in "xz" for part in ["sum", "product", "sizes"]]
    check_sizes(nodes, outputs, {"four": np.array([4])})


def test_large_weights_that_the_host_reads():
    first, second = np.zeros((2, 40), np.float32)
    second[11:] = np.arange(11, 40)
    nodes = [node("Shape", ["x"], ["rows"], end=1)]
    for name in ["first", "second"]:
        nodes += [
            node("Gather", [name, "rows"], [f"{name}_entry"]),
            node("Add", ["x", f"{name}_entry"], [f"{name}_sum"]),
        ]
    check_sizes(nodes, ["first_sum", "second_sum"], {"first": first, "second": second})


def test_a_branch_that_a_size_chooses():
    def branch(op):
        result = helper.make_empty_tensor_value_info(op)
        return helper.make_graph([node(op, ["x"], [op], axis=0)], op, [], [result])

    nodes = [
        node("Size", ["z"], ["size"]),
        node("Greater", ["size", "limit"], ["is_large"]),
        node(
            "If", ["is_large"], ["y"], then_branch=branch("Softmax"), else_branch=branch("Hardmax")
        ),
    ]
    check_sizes(nodes, ["y"], {"limit": np.array(85)})


def test_a_slice_that_is_the_whole_tensor_at_first():
    nodes = [
        node("Exp", ["x"], ["raised"]),
        node("Slice", ["raised", "start", "end"], ["front"]),
        node("Neg", ["front"], ["y"]),
    ]
    check_sizes(nodes, ["y"], {"start": np.array([0]), "end": np.array([10])})


def test_a_failed_check_names_its_own_node_and_the_present_size():
    nodes = [node("Gather", ["x", name], [f"{name}_rows"], f"by {name}") for name in "ij"]
    feed = {"x": draw(RNG, (10, 8)), "i": np.array([0]), "j": np.array([9])}
    session = open_session(make_model(nodes, feed, ["i_rows", "j_rows"]))
    session.run(None, feed)
    with pytest.raises(opweave.Fail, match=r'"by j".* size 9$'):
        session.run(None, feed | {"x": draw(RNG, (9, 8))})
