"""Arrays as people pass them, and the arrays that they get back."""

import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper
from small_models import FLOAT, INT64, X, doubler, identity, model, open_model, python, tensor

import opweave

BLOCK = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
NUMERIC_TYPES = sorted(set(TensorProto.DataType.keys()) - {"UNDEFINED", "STRING"})


@pytest.fixture(scope="module")
def doubles():
    return open_model(doubler())


def through_identity(value_type, value):
    return open_model(identity(value_type)).run(None, {"x": value})[0]


@pytest.mark.parametrize(
    "value",
    [
        pytest.param(BLOCK[:, ::2, ::-1], id="strided"),
        pytest.param(np.asfortranarray(BLOCK), id="Fortran order"),
        pytest.param(np.broadcast_to(np.float32(2), (2, 4)), id="broadcast"),
        pytest.param(np.frombuffer(BLOCK.tobytes(), np.float32), id="read-only"),
        pytest.param(np.frombuffer(b"." + BLOCK.tobytes(), np.float32, offset=1), id="misaligned"),
        pytest.param(BLOCK.astype(">f4").T, id="big-endian"),
        pytest.param(BLOCK.view(np.recarray), id="subclass"),
        pytest.param(np.array(1.5, np.float32), id="0-d"),
        pytest.param(np.zeros((2, 0, 3), np.float32), id="empty"),
        pytest.param(np.float32(1.5), id="NumPy scalar"),
        pytest.param([[1, 2.5], [3, 4]], id="nested list"),
        pytest.param([BLOCK[0], BLOCK[1]], id="list of arrays"),
        pytest.param([], id="empty list"),
        pytest.param(1.5, id="Python float"),
    ],
)
def test_takes_any_layout(doubles, value):
    (y,) = doubles.run(None, {"x": value})
    assert type(y) is np.ndarray
    assert_array_equal(y, np.asarray(2 * np.asarray(value), np.float32), strict=True)


def test_a_list_takes_the_inputs_type_unless_an_integer_would_change():
    session = open_model(doubler(INT64))
    assert session.run(None, {"x": [2**40 + 1, -3]})[0].tolist() == [2**41 + 2, -6]
    for refused in ([1.5], [2**63], [[1], [2, 3]], ["1"], {"a": 1}):
        with pytest.raises(opweave.InvalidArgument, match='input "x"'):
            session.run(None, {"x": refused})


@pytest.mark.parametrize(
    ("element", "value", "change"),
    [
        (FLOAT, 16777217, "16777217 to 16777216"),
        (FLOAT, [[0.1], [16777217]], "16777217 to 16777216"),
        (FLOAT, [np.array([16777217])], "16777217 to 16777216"),
        (FLOAT, [1e39], "1e+39 to inf"),
        (TensorProto.DOUBLE, [0.5, 2**53 + 1], "9007199254740993 to 9007199254740992"),
        (TensorProto.FLOAT16, [70000.0], "70000.0 to inf"),
        (TensorProto.BFLOAT16, [257], "257 to 256"),
        (TensorProto.FLOAT8E4M3FN, [np.inf], "inf to nan"),
        (TensorProto.FLOAT4E2M1, [100.5], "100.5 to 6"),
        (TensorProto.COMPLEX64, [1j, 16777217], "16777217 to (16777216"),
        (TensorProto.BOOL, 2, "2 to True"),
    ],
)
def test_a_number_that_the_inputs_type_cannot_hold_is_refused(element, value, change):
    with pytest.raises(opweave.InvalidArgument, match=re.escape(f"would change {change}")):
        through_identity(helper.make_tensor_type_proto(element, None), value)


def test_a_list_of_floats_is_rounded():
    x = [0.1, 16777217.0, 2**24, 2**60, 1e-50, -np.inf, np.nan, True]
    y = through_identity(helper.make_tensor_type_proto(FLOAT, None), x)
    assert_array_equal(y, np.float32(x), strict=True)


@pytest.mark.parametrize("name", NUMERIC_TYPES)
def test_every_element_type_goes_in_and_comes_out(name):
    element = TensorProto.DataType.Value(name)
    x = np.array([1, 0.5, 1, 1, 0.5]).astype(helper.tensor_dtype_to_np_dtype(element))
    session = open_model(model([], [tensor("x", [5], element)], [tensor("x", [5], element)]))
    assert session.get_inputs()[0].type == f"tensor({name.lower()})"
    assert_array_equal(session.run(None, {"x": x})[0], x, strict=True)


@pytest.mark.parametrize(
    ("element", "values"),
    [
        (TensorProto.INT4, [-8, 7, -1, 0, 3]),
        (TensorProto.INT2, [-2, 1, -1, 0, 1]),
        (TensorProto.FLOAT4E2M1, [-6, 0.5, 1.5, 0, 3]),
        (TensorProto.FLOAT6E2M3, [-7.5, 0.125, 1.5, 0, 3]),
        (TensorProto.BFLOAT16, [-256, 0.125, 1.5, 0, 3]),
    ],
)
def test_narrow_types_are_packed_as_onnx_packs_them(element, values):
    x = np.array(values).astype(helper.tensor_dtype_to_np_dtype(element))
    stored = open_model(model([], [], [tensor("x", [5], element)], {"x": x}))
    assert_array_equal(stored.run(None, {})[0], x, strict=True)


@pytest.mark.parametrize(
    "value", [["a", "é€", ""], np.array(["a", "é€", ""]), np.array([b"a", "é€".encode(), b""])]
)
def test_strings_come_back_as_objects(value):
    y = through_identity(helper.make_tensor_type_proto(TensorProto.STRING, [3]), value)
    assert (y.dtype, y.tolist()) == (object, ["a", "é€", ""])


def test_a_sequence_is_a_list_and_an_absent_optional_is_none():
    sequence = helper.make_sequence_type_proto(helper.make_tensor_type_proto(FLOAT, None))
    x = helper.make_value_info("x", helper.make_optional_type_proto(sequence))
    session = open_model(model([], [x], [x]))
    assert session.get_inputs()[0].type == "optional(seq(tensor(float)))"
    assert session.run(None, {"x": None}) == session.run(None, {}) == [None]
    assert session.run(None, {"x": []}) == [[]]
    (items,) = session.run(None, {"x": [X.T, [1, 2]]})
    assert [item.tolist() for item in items] == [X.T.tolist(), [1, 2]]


def test_outputs_share_memory_with_nothing():
    """Not with an input, a weight, another output, or the output of another run."""
    nodes = [helper.make_node("Relu", ["x"], ["relu"])]
    outputs = [tensor(name) for name in ("x", "weight", "relu")]
    session = open_model(model(nodes, [tensor("x")], outputs, {"weight": X}))
    x, names = X.copy(), ["x", "weight", "relu", "relu"]
    expected = [X, X, np.maximum(X, 0), np.maximum(X, 0)]
    first, second = session.run(names, {"x": x}), session.run(names, {"x": x})
    for output, wanted in zip(first + second, expected * 2, strict=True):
        assert_array_equal(output, wanted)
        output.fill(np.nan)
    assert_array_equal(x, X)
    assert_array_equal(session.run(names, {"x": x}), expected)


def test_a_run_lets_go_of_its_inputs(doubles):
    x = X.copy()
    references = sys.getrefcount(x)
    doubles.run(None, {"x": x})
    assert sys.getrefcount(x) == references


def test_ml_dtypes_is_needed_only_for_its_types():
    program = """
import sys
sys.modules["ml_dtypes"] = sys.modules["onnx"] = None
import opweave
print(opweave.OrtValue.ortvalue_from_shape_and_type([1], 10).numpy().dtype)
try:
    opweave.OrtValue.ortvalue_from_shape_and_type([1], 16)
except opweave.NotImplemented as error:
    print(error)
"""
    assert python("-c", program).stdout.splitlines() == [
        "float16",
        "NumPy needs ml_dtypes for bfloat16 arrays: pip install --upgrade ml_dtypes",
    ]
