"""Bodies of requests and responses, and the layout of a folder of models."""

import json
import re

import numpy as np
import pytest

from opweave import InvalidArgument, NoSuchFile
from opweave.serve._protocol import JSON_LENGTH, Request
from opweave.serve._repository import scan


def read(tensor, binary=b"", **fields):
    tensor = {"name": "x", "datatype": "FP32", "shape": [2]} | tensor
    head = json.dumps({"inputs": [tensor], **fields}).encode()
    return Request(head + binary, str(len(head)), ["y", "z"])


def binary(size):
    return {"parameters": {"binary_data_size": size}}


@pytest.mark.parametrize("data", [[1, 2, 3, 2**63 - 1], [[1, 2], [3, 2**63 - 1]]])
def test_data_is_flat_or_nested(data):
    feed = read({"datatype": "INT64", "shape": [2, 2], "data": data}).feed
    assert feed["x"].tolist() == [[1, 2], [3, 2**63 - 1]]


def test_each_output_is_binary_or_json_as_asked():
    outputs = [{"name": "z"}, {"name": "y", "parameters": {"binary_data": False}}]
    parameters = {"binary_data_output": True}
    request = read({"data": [1, 2]}, id="7", outputs=outputs, parameters=parameters)
    reply = request.reply("m", "1", [np.array(["é", ""], object), np.array(1.5, np.float16)])
    length = int(reply.headers[JSON_LENGTH])
    assert reply.body[length:] == b"\2\0\0\0\xc3\xa9\0\0\0\0"
    assert json.loads(reply.body[:length]) == {
        "model_name": "m",
        "model_version": "1",
        "id": "7",
        "outputs": [
            {"name": "z", "datatype": "BYTES", "shape": [2], **binary(10)},
            {"name": "y", "datatype": "FP16", "shape": [], "data": [1.5]},
        ],
    }


@pytest.mark.parametrize(
    ("tensor", "block", "cause"),
    [
        ({}, b"", "either data or the parameter binary_data_size"),
        ({"data": [1, 2, 3]}, b"", "3 elements do not make the shape [2]"),
        ({"data": [1], "shape": [2**40, 2**40]}, b"", "1 elements do not make"),
        ({"data": [1], "shape": [-1]}, b"", "inputs.0.shape.0: Input should be greater"),
        ({"data": [1, "2"]}, b"", "must be numbers"),
        ({"data": [1, None]}, b"", "must be numbers"),
        ({"data": [[1], [2, 3]]}, b"", "lists of equal length"),
        ({"data": [1, 1.5], "datatype": "INT32"}, b"", "would change 1.5"),
        ({"data": [1, 256], "datatype": "UINT8"}, b"", "256"),
        ({"data": [1, 2], "datatype": "FLOAT"}, b"", "'FLOAT' is none of"),
        ({"data": [1, 2]}, b"xx", "last 2 bytes belong to no input"),
        (binary(2**70), b"1234", "only 4 bytes are left"),
        (binary(7), b"1234567", "no whole number of float32"),
        (binary(5) | {"datatype": "BYTES"}, b"\xff\0\0\0a", "string 0 is longer"),
        (binary(5) | {"datatype": "BYTES", "shape": [1]}, b"\1\0\0\0\xff", "utf-8"),
        ({"parameters": {"shared_memory_region": "a"}}, b"", "region: this is not supported"),
    ],
)
def test_a_bad_tensor_is_refused_with_its_cause(tensor, block, cause):
    with pytest.raises(InvalidArgument, match=re.escape(cause)):
        read(tensor, block)


@pytest.mark.parametrize(
    ("body", "length", "cause"),
    [
        (b"{", None, "Invalid JSON"),
        (b"[" * 100_000, None, "Invalid JSON"),
        (b"{}", None, "inputs: Field required"),
        (b"{}", "3", "the body has 2 bytes"),
        (b"{}", "-1", "the body has 2 bytes"),
        (b'{"inputs": [], "outputs": [{"name": "q"}]}', None, 'no output "q"'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_with_its_cause(body, length, cause):
    with pytest.raises(InvalidArgument, match=cause):
        Request(body, length, ["y"])


def test_a_folder_has_files_and_versions(tmp_path):
    with pytest.raises(NoSuchFile, match="has no NAME"):
        scan(tmp_path)
    for name in ["a.onnx", "._a.onnx", "b/10/model.onnx", "b/9/model.onnx", "b/notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert {name: list(it) for name, it in scan(tmp_path).items()} == {"a": ["1"], "b": ["9", "10"]}
    (tmp_path / "b.onnx").touch()
    with pytest.raises(InvalidArgument, match='two models called "b"'):
        scan(tmp_path)
