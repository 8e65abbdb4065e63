"""Each limit refuses what is beyond it, at once, and admits what is within it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

import opweave
from differential import make_model

X = {"x": np.ones(4, np.float32)}
HUGE = np.array([1 << 15, 1 << 14])


def limited(model, optimize=True, **limits):
    options = opweave.SessionOptions()
    if not optimize:
        options.graph_optimization_level = opweave.GraphOptimizationLevel.ORT_DISABLE_ALL
    for name, value in limits.items():
        options.add_session_config_entry(f"opweave.limits.{name}", str(value))
    return opweave.InferenceSession(model.SerializeToString(), options)


def negations(count):
    names = ["x", *(f"y{position}" for position in range(count))]
    nodes = [make_node("Neg", [names[at]], [names[at + 1]]) for at in range(count)]
    return make_model(nodes, X, names[-1:])


def nested_functions(depth):
    imports = [helper.make_opsetid("", 23), helper.make_opsetid("local", 1)]
    calls = [make_node("Neg", ["x"], ["y"])]
    calls += [make_node(f"f{level}", ["x"], ["y"], domain="local") for level in range(depth)]
    functions = [
        helper.make_function("local", f"f{level}", ["x"], ["y"], [calls[level]], imports)
        for level in range(depth)
    ]
    return make_model(calls[-1:], X, ["y"], functions=functions)


def test_nodes():
    assert_array_equal(limited(negations(3), nodes=3).run(None, X), [-X["x"]])
    with pytest.raises(opweave.InvalidGraph, match="more than 2 nodes"):
        limited(negations(3), nodes=2)


def test_nesting():
    with pytest.raises(opweave.InvalidGraph, match="more than 32 deep"):
        limited(nested_functions(63))
    assert_array_equal(limited(nested_functions(63), nesting=64).run(None, X), [-X["x"]])
    with pytest.raises(opweave.InvalidGraph, match="more than 64 deep"):
        limited(nested_functions(64), nesting=10**6)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("source", ["x", "weight"])
def test_the_rank_of_a_result(source, optimize):
    nodes = [make_node("Unsqueeze", [source, "axes"], ["y"]), make_node("Squeeze", ["y"], ["z"])]
    model = make_model(nodes, X, ["z"], {"axes": np.arange(40), "weight": X["x"]})
    with pytest.raises(opweave.NotImplemented, match=r'node "y".*41 axes exceed the limit rank'):
        limited(model, optimize).run(None, X)
    assert_array_equal(limited(model, optimize, rank=41).run(None, X), [X["x"]])


def test_the_rank_and_size_of_weights_and_inputs():
    weights = {"w": np.ones((2, 4), np.float32)}
    model = make_model([make_node("Add", ["x", "w"], ["y"])], X, ["y"], weights)
    with pytest.raises(opweave.NotImplemented, match=r'tensor "w": 2 axes'):
        limited(model, rank=1)
    with pytest.raises(opweave.Fail, match=r'tensor "w".*32 bytes exceed the limit tensor_bytes'):
        limited(model, tensor_bytes=31)
    with pytest.raises(opweave.Fail, match="16 bytes exceed the limit tensor_bytes of 15"):
        limited(negations(1), tensor_bytes=15).run(None, X)


def test_the_size_of_a_stored_result():
    nodes = [
        make_node("MatMul", ["column", "row"], ["square"]),
        make_node("MatMul", ["row", "square"], ["y"]),
    ]

    def feed(size):
        return {"column": np.ones((size, 1), np.float32), "row": np.ones((1, size), np.float32)}

    session = limited(make_model(nodes, feed(1), ["y"]), tensor_bytes=1024)
    with pytest.raises(opweave.Fail, match="1156 bytes exceed the limit tensor_bytes of 1024"):
        session.run(None, feed(17))
    assert_array_equal(session.run(None, feed(16))[0], np.full((1, 16), 16))


def test_a_session_works_after_it_was_out_of_memory():
    session = limited(negations(1), gpu_bytes=1 << 20)
    for size in [4, 1 << 20, 50_000, 1 << 17, 4]:
        x = np.arange(size, dtype=np.float32)
        if size <= 50_000:
            assert_array_equal(session.run(None, {"x": x}), [-x])
        else:
            with pytest.raises(opweave.Fail, match="exceed the limit gpu_bytes of 1048576"):
                session.run(None, {"x": x})


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    ("value", "node"),
    [
        (1.0, make_node("Neg", ["huge"], ["y"])),
        (1.0, make_node("ReduceSum", ["huge"], ["y"])),
        (1.0, make_node("Concat", ["huge", "huge"], ["y"], axis=0)),
        (np.float32(1), make_node("Identity", ["huge"], ["y"])),
        (1, make_node("Reshape", ["x", "huge"], ["y"])),
        (np.array("a", object), make_node("StringConcat", ["huge", "huge"], ["y"])),
        (np.array("a", object), make_node("RegexFullMatch", ["huge"], ["y"], pattern="a")),
    ],
    ids=lambda value: getattr(value, "op_type", ""),
)
def test_the_host_refuses_a_huge_broadcast(value, node, optimize):
    nodes = [make_node("Expand", ["value", "shape"], ["huge"]), node]
    model = make_model(nodes, X, ["y"], {"value": value, "shape": HUGE})
    with pytest.raises(opweave.Fail, match="exceed the limit host_elements of 67108864"):
        limited(model, optimize).run(None, X)


def test_a_string_cannot_double_for_ever():
    nodes = [make_node("StringConcat", [f"s{at}"] * 2, [f"s{at + 1}"]) for at in range(50)]
    model = make_model(nodes, {}, ["s50"], {"s0": np.array("a", object)})
    with pytest.raises(opweave.Fail, match="host_elements of 1000"):
        limited(model, host_elements=1000).run(None, {})


def test_each_node_has_its_own_allowance():
    x = {"x": np.arange(1000.0)}
    nodes = [make_node("Neg", [source], [result]) for source, result in ["xa", "ab", "by"]]
    assert_array_equal(
        limited(make_model(nodes, x, ["y"]), host_elements=1000).run(None, x), [-x["x"]]
    )


def test_a_sparse_weight_is_not_filled_in_without_bound():
    model = make_model([make_node("Add", ["x", "w"], ["y"])], X, ["y"])
    values = helper.make_tensor("w", TensorProto.FLOAT, [1], [1])
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([0])), HUGE)
    model.graph.sparse_initializer.append(sparse)
    with pytest.raises(opweave.Fail, match=r'tensor "w".*host_elements'):
        limited(model)


@pytest.mark.parametrize(
    ("limits", "why"), [({"ranks": 1}, "did you mean"), ({"rank": -1}, "expected a count")]
)
def test_a_mistaken_limit_is_an_error(limits, why):
    with pytest.raises(opweave.InvalidArgument, match=why):
        limited(negations(1), **limits)
