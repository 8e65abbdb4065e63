"""Sequences and optionals."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node

from differential import Constant, check, check_model, draw, make_model, run, single_node


@pytest.mark.parametrize(
    ("split", "attributes"),
    [
        (None, {}),
        (None, {"axis": -1, "keepdims": 0}),
        (np.array(2, np.int32), {"axis": 1}),
        (Constant(9, np.int64), {"axis": 1}),
        (Constant([1, 0, 4], np.int64), {"axis": -2}),
    ],
)
def test_split_to_sequence(split, attributes):
    check("SplitToSequence", [draw(np.random.default_rng(0), (2, 5, 3)), split], **attributes)


@pytest.mark.parametrize("seed", range(6))
def test_edits_of_a_sequence(seed):
    rng = np.random.default_rng(seed)
    dtype = [np.float32, np.int64, np.float64][seed % 3]
    feed = {name: draw(rng, (2, 3), dtype) for name in "abcd"}
    feed |= {"insert": rng.integers(-3, 4), "erase": rng.integers(-5, 5), "at": rng.integers(-3, 3)}
    feed = {name: np.asarray(value) for name, value in feed.items()}
    axis = int(rng.integers(-2, 2))
    nodes = [
        make_node("SequenceConstruct", ["a", "b", "c"], ["three"]),
        make_node("SequenceInsert", ["three", "d", "insert"], ["four"]),
        make_node("SequenceInsert", ["four", "a"], ["five"]),
        make_node("SequenceErase", ["five", "erase"], ["fewer"]),
        make_node("SequenceErase", ["fewer"], ["rest"]),
        make_node("SequenceAt", ["rest", "at"], ["item"]),
        make_node("SequenceLength", ["three"], ["length"]),
        make_node("ConcatFromSequence", ["five"], ["joined"], axis=axis, new_axis=seed % 2),
    ]
    check_model(make_model(nodes, feed, ["rest", "item", "length", "joined"]), feed)


@pytest.mark.parametrize("op", ["SequenceAt", "SequenceErase"])
@pytest.mark.parametrize("position", [1, -2, -(2**63)])
def test_a_position_out_of_range(op, position):
    feed = {"x": np.ones(2, np.float32), "at": np.array(position)}
    nodes = [make_node("SequenceConstruct", ["x"], ["s"]), make_node(op, ["s", "at"], ["y"])]
    with pytest.raises(Exception, match=f"position {position} is out of range"):
        run(make_model(nodes, feed, ["y"]), feed)


def test_parts_must_add_up():
    with pytest.raises(Exception, match=r"the parts \[1, 1\] do not add up"):
        run(*single_node("SplitToSequence", [np.ones(3, np.float32), np.array([1, 1])]))


def test_optionals():
    feed = {"x": np.arange(3, dtype=np.float32)}
    floats = helper.make_tensor_type_proto(TensorProto.FLOAT, [3])
    nodes = [
        make_node("Optional", ["x"], ["some"]),
        make_node("Optional", [], ["none"], type=floats),
        make_node("OptionalHasElement", ["some"], ["yes"]),
        make_node("OptionalHasElement", ["none"], ["no"]),
        make_node("OptionalGetElement", ["some"], ["content"]),
    ]
    check_model(make_model(nodes, feed, ["yes", "no", "content"]), feed)
    nodes.append(make_node("OptionalGetElement", ["none"], ["nothing"]))
    with pytest.raises(Exception, match="the optional is empty"):
        run(make_model(nodes, feed, ["nothing"]), feed)
