"""Each failure is the right exception, with the runtime's own text."""

import pickle

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from small_models import BIAS, INT64, X, affine, model, open_model, tensor

import opweave


def one_node(op, inputs=("x",), **fields):
    node = helper.make_node(op, inputs, ["y"])
    return model([node], [tensor("x")], [tensor("y")], **fields).SerializeToString()


@pytest.mark.parametrize(
    ("contents", "exception", "message"),
    [
        (b"", opweave.InvalidProtobuf, "the file is empty"),
        (one_node("Relu")[:20], opweave.InvalidProtobuf, "truncated"),
        (b"<!DOCTYPE html>", opweave.InvalidProtobuf, "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\n", opweave.InvalidProtobuf, "git lfs pull"),
        (one_node("Sharpen"), opweave.NotImplemented, "unsupported operator: ai.onnx Sharpen"),
        (one_node("Relu", opset=500), opweave.NotImplemented, "opset 500"),
        (one_node("Relu", ["y"]), opweave.InvalidGraph, "cycle"),
        (one_node("Relu", ["nowhere"]), opweave.InvalidGraph, '"nowhere" is no input'),
        (one_node("Concat"), opweave.InvalidGraph, '"axis" is missing'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_model_is_refused_at_once(tmp_path, contents, exception, message):
    path = tmp_path / "broken.onnx"
    path.write_bytes(contents)
    for source in (path, contents):
        with pytest.raises(exception, match=message):
            opweave.InferenceSession(source)


def test_external_data_is_found_beside_the_model(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(affine(), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    assert_array_equal(opweave.InferenceSession(path).run(None, {"x": X})[0], X + BIAS)
    with pytest.raises(opweave.InvalidGraph, match="open the model by its path"):
        opweave.InferenceSession(path.read_bytes())
    for file in ("weights.bin", "model.onnx"):
        (tmp_path / file).unlink()
        with pytest.raises(opweave.NoSuchFile, match=f"no such file: .*{file}"):
            opweave.InferenceSession(path)


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({}, 'missing input "x" (float32[batch, 3])'),
        ({"image": X}, 'the model has no input "image"; its inputs are ["x"]'),
        ({"x": np.ones((2, 3))}, "wrong type: expected float32[batch, 3], got float64[2, 3]"),
        ({"x": X[0]}, "wrong rank: expected float32[batch, 3], got float32[3]"),
        ({"x": X.T}, "wrong shape: expected float32[batch, 3], got float32[3, 2]"),
        ({"x": None}, "expected float32[batch, 3], got nothing"),
        ({"x": np.zeros(3, "M8[s]")}, "ONNX has no element type for NumPy's datetime64[s]"),
    ],
)
def test_a_wrong_input_says_what_was_expected_and_what_came(session, feed, message):
    with pytest.raises(opweave.InvalidArgument) as caught:
        session.run(None, feed)
    assert str(caught.value).removeprefix('input "x": ') == message


def test_a_wrong_output_name_lists_the_right_ones(session):
    with pytest.raises(opweave.InvalidArgument, match=r'no output "y".*"sum", "product"'):
        session.run(["y"], {"x": X})


def test_a_session_works_after_a_failed_run():
    node = helper.make_node("Gather", ["table", "index"], ["y"], name="lookup")
    session = open_model(model([node], [tensor("index", [1], INT64)], [tensor("y")], {"table": X}))
    with pytest.raises(opweave.Fail, match='node "lookup"'):
        session.run(None, {"index": [2]})
    assert_array_equal(session.run(None, {"index": [1]})[0], X[1:])


def test_an_exception_survives_the_way_back_from_a_worker():
    error = pickle.loads(pickle.dumps(opweave.NotImplemented("why")))
    assert (type(error), str(error)) == (opweave.NotImplemented, "why")
