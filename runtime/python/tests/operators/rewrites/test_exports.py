"""What real exports contain, although the specification forbids it or never thought of it."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

import opweave
from differential import assert_same, check, check_model, draw, make_model, open_session, run

X = np.array([[1, -2, 3]], np.float32)


def test_nameless_nodes_out_of_order_with_odd_names():
    first, second = "fn main() { / }", "日本:0"
    nodes = [make_node("Sub", [second, first], ["y"]), make_node("Abs", [first], [second])]
    model = make_model([*nodes, make_node("Neg", ["x"], [first])], {"x": X}, ["y"])
    check_model(model, {"x": X}, [np.abs(X) + X])


def test_a_subgraph_reads_a_value_that_is_stored_after_it():
    branch = onnx.parser.parse_graph("b () => (float[] z) { z = Neg(late) }")
    nodes = [
        make_node("If", ["c"], ["y"], then_branch=branch, else_branch=branch),
        make_node("Abs", ["x"], ["late"]),
    ]
    feed = {"x": X, "c": np.array([True])}
    check_model(make_model(nodes, feed, ["y"]), feed, [-np.abs(X)])


def test_unused_domains_and_the_default_one_by_name():
    model = make_model([make_node("Relu", ["x"], ["y"], domain="ai.onnx")], {"x": X}, ["y"])
    del model.opset_import[:]
    imports = [("org.pytorch.aten", 1), ("ai.onnx.ml", 99), ("ai.onnx", 17)]
    model.opset_import.extend(helper.make_opsetid(*pair) for pair in imports)
    check_model(model, {"x": X}, [np.maximum(X, 0)])


@pytest.mark.parametrize("ir_version", [3, 8])
def test_initializers_listed_as_inputs(ir_version):
    model = make_model([make_node("Add", ["w", "x"], ["y"])], {"w": X, "x": X}, ["y"], {"w": X})
    model.ir_version = ir_version
    session = open_session(model)
    assert [value.name for value in session.get_inputs()] == ["x"]
    if ir_version > 3:
        assert_same(session.run(None, {"x": X, "w": 2 * X}), [3 * X])
    assert_same(session.run(None, {"x": X}), [2 * X])


def test_wrong_declared_shapes_and_one_symbol_with_two_sizes():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
    g (float[n] a, float[n] b) => (float[n, 7] y) <float[1] joined> {
        joined = Concat<axis = 0>(a, b)
        y = Neg(joined)
    }""")
    a, b = np.ones(2, np.float32), np.zeros(3, np.float32)
    check_model(model, {"a": a, "b": b}, [-np.concatenate([a, b])])


def test_an_empty_name_for_an_attributes_default():
    check("MaxPool", [X[None]], kernel_shape=[2], auto_pad="")


def test_operators_of_the_first_opset():
    check("Concat", [X, -X], expected=[np.hstack([X, -X])], opset=1)
    sizes = np.array([1, 2], np.float32)
    check("Split", [X, sizes], expected=[X[:, :1], X[:, 1:]], outputs=2, axis=1, opset=1)
    inputs, want = [X[None], sizes[:1], sizes[1:]], (X[None] - X.mean()) / X.std() + 2
    check("InstanceNormalization", inputs, expected=[want], consumed_inputs=[0, 0, 0], opset=1)


def test_outputs_that_no_node_computes():
    nodes = [make_node("Identity", ["x"], ["same"]), make_node("Constant", [], ["c"], value_int=4)]
    feed = {"x": X, "unused": X}
    model = make_model(nodes, feed, ["x", "same", "w", "c"], {"w": 2 * X, "spare": X})
    check_model(model, feed, [X, X, 2 * X, np.array(4)])


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float64"]
)
def test_tensors_in_typed_fields(dtype):
    values = draw(np.random.default_rng(0), (2, 3), dtype)
    model = make_model([make_node("Transpose", ["w"], ["y"])], {}, ["y"])
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    model.graph.initializer.append(helper.make_tensor("w", code, values.shape, values.ravel()))
    assert not model.graph.initializer[0].raw_data
    assert_same(run(model, {}), [values.T])


def external(name, values, **entries):
    tensor = numpy_helper.from_array(values, name)
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def test_external_data_unaligned_whole_and_within_a_branch(tmp_path):
    a, b, c = X * 2, X * 3, X * 5
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights" / "whole").write_bytes(a.tobytes())
    (tmp_path / "shared").write_bytes(b"abc" + b.tobytes() + b"d" + c.tobytes())
    branch = onnx.parser.parse_graph("b () => (float[] z) { z = Sum(x, a, b, c) }")
    branch.initializer.append(external("c", c, location="shared", offset=16))
    feed = {"x": X, "go": np.array(True)}
    nodes = [
        make_node(
            "Constant", [], ["b"], value=external("", b, location="shared", offset=3, length=12)
        ),
        make_node("If", ["go"], ["y"], then_branch=branch, else_branch=branch),
    ]
    model = make_model(nodes, feed, ["y"])
    model.graph.initializer.append(external("a", a, location="weights/whole"))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert_same(opweave.InferenceSession(tmp_path / "model.onnx").run(None, feed), [X * 11])
