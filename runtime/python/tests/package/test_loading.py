"""Loading drops nothing that a model asks for, and needs no more than a readable file."""

import os
import subprocess
import sys

import numpy as np
import onnx.parser
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import AttributeProto, helper, numpy_helper

import opweave

X = np.arange(8, dtype=np.float32).reshape(2, 2, 2)
FUNCTION = '<domain: "local", opset_import: [{imports}]> F (a) => (b) {{ b = {body}(a) }}'


def parse(node, imports='"": 17', functions=""):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: [{imports}, "local": 1]>'
        f"g (float[2, 2, 2] x) => (float[2, 2, 2] y) {{ y = {node} }} {functions}"
    )


def run(model):
    [y] = opweave.InferenceSession(model.SerializeToString()).run(None, {"x": X})
    return y


@pytest.mark.parametrize("imports", ['"": 11, "": 17', '"": 17, "": 11', '"": 11, "ai.onnx": 17'])
def test_of_two_imports_the_higher_counts(imports):
    # Before opset 13, Softmax spans all axes from the second on.
    wanted = np.exp(X) / np.exp(X).sum(-1, keepdims=True)
    assert_allclose(run(parse("Softmax(x)", imports)), wanted, rtol=1e-5)
    function = FUNCTION.format(imports=imports, body="Softmax")
    assert_allclose(run(parse("local.F(x)", functions=function)), wanted, rtol=1e-5)


def test_an_opset_from_the_future_is_refused_where_it_is_used():
    imports = '"": 17, "ai.onnx.ml": 99'
    assert_array_equal(run(parse("Neg(x)", imports)), -X)
    with pytest.raises(opweave.Error, match=r"needs opset 99 of ai\.onnx\.ml"):
        run(parse("ai.onnx.ml.Binarizer(x)", imports))


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ([helper.make_attribute("alpha", value) for value in (0.5, 0.25)], "two different values"),
        (
            [AttributeProto(name="alpha", type=AttributeProto.FLOAT, i=2)],
            "as a float, but holds an integer",
        ),
        (
            [AttributeProto(name="alpha", type=AttributeProto.FLOAT, ref_attr_name="slope")],
            "outside a function",
        ),
    ],
)
def test_an_attribute_that_has_no_one_value(attributes, cause):
    model = parse("LeakyRelu(x)")
    model.graph.node[0].attribute.extend(attributes)
    with pytest.raises(opweave.Error, match=cause):
        run(model)


def test_a_function_is_defined_once_and_takes_only_its_inputs():
    negate, keep = (FUNCTION.format(imports='"": 17', body=body) for body in ("Neg", "Abs"))
    assert_array_equal(run(parse("local.F(x)", functions=negate + negate)), -X)
    with pytest.raises(opweave.Error, match="two different definitions"):
        run(parse("local.F(x)", functions=negate + keep))
    with pytest.raises(opweave.Error, match="the function has 1 inputs, not 2"):
        run(parse("local.F(x, x)", functions=negate))


def test_a_nameless_initializer_is_no_omitted_input():
    model = parse("Clip(x, , top)")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.float32(5), name) for name in ("", "top")
    )
    assert_array_equal(run(model), np.minimum(X, 5))


@pytest.mark.skipif(sys.platform != "linux", reason="needs TMPDIR and /dev/stdin")
@pytest.mark.parametrize("has_room", [True, False])
def test_a_model_loads_from_a_pipe_and_without_a_temporary_folder(tmp_path, has_room):
    script = "import opweave; print(opweave.InferenceSession('/dev/stdin').get_outputs()[0].name)"
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=parse("Neg(x)").SerializeToString(),
        env=os.environ | {"TMPDIR": str(tmp_path if has_room else tmp_path / "absent")},
        capture_output=True,
        check=True,
    )
    assert done.stdout.split() == [b"y"]
    assert (b"cannot hold a copy" in done.stderr) != has_room
