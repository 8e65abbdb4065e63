"""`opweave.check`, and the two options that follow up on it."""

import json

import numpy as np
import pytest
from text_models import open_text, parse

import opweave

X = np.array([[300, -400, 0], [3, 4, 12]], np.float16)
NORM = """g (float16[n, 3] x) => (float16[n, 1] y) <int64[1] last = {-1}> {
    [square] squares = Mul(x, x)
    [sum] total = ReduceSum(squares, last)
    [root] y = Sqrt(total)
}"""
MIXED = """g (float[n, 3] x, bool flag) => (float[n, 3] y) {
    a = my.Body(x)
    b = If(flag) <
        then_branch = t () => (float[n, 3] u) { u = Add(a, x) },
        else_branch = e () => (float[n, 3] v) { v = Neg(a) }
    >
    both = SequenceConstruct(a, b)
    c = ConcatFromSequence<axis = 0>(both)
    [softplus] d = Softplus(c)
    y, rest = Split<num_outputs = 2>(d)
}
<domain: "my", opset_import: ["": 21]>
Body (p) => (q) { half = Constant<value_float = 0.5>() q = Mul(p, half) }"""
FEED = {"x": X.astype(np.float32) / 100, "flag": np.array(True)}


def test_an_overflow_is_found_and_mended():
    report = opweave.check(parse(NORM), {"x": X})
    assert (report.cause, report.node) == ("overflow", "square")
    assert report.overflows == ["square", "sum"]
    assert "Nodes to keep in float32: square,sum,root" in str(report)
    assert json.loads(report.to_json())["finding"]["node"] == "square"

    session = open_text(NORM, entries={"opweave.float32_nodes": ",".join(report.float32_nodes)})
    (y,) = session.run(None, {"x": X})
    assert (y.dtype, y.tolist()) == (np.float16, [[500], [13]])
    assert opweave.check(session, {"x": X}).cause is None


@pytest.mark.parametrize("reference", ["float32", "unoptimized", "baseline", "onnxruntime"])
def test_each_reference_follows_functions_branches_and_sequences(reference):
    report = opweave.check(parse(MIXED), FEED, reference=reference)
    assert report.cause is None, report.table()
    assert [value["name"] for value in report.values[-5:]] == ["b", "both", "c", "d", "y"]
    assert not any(value["unchecked"] for value in report.values), report.table()
    assert report.outputs[0]["error"] < 1e-5


@pytest.mark.parametrize("reference", ["float32", "onnxruntime"])
def test_a_wrong_kernel_is_found(reference):
    @opweave.kernel(domain="ai.onnx", since=1)
    def softplus(x):
        return np.maximum(x, 0)

    report = opweave.check(open_text(MIXED, softplus), FEED, reference=reference)
    assert (report.cause, report.node) == ("own_error", "softplus")
    assert report.values[-1]["own_error"] == 0 < report.values[-1]["inherited_error"]
    assert opweave.check(open_text(MIXED, softplus), FEED, tolerance=0.5).cause is None


def test_a_node_that_onnx_runtime_lacks_is_passed_over():
    text = "g (float[n, 3] x) => (float[n, 3] y) { a = my.Negate(x) y = Exp(a) }"
    negate = opweave.kernel(domain="my", since=1, op="Negate")(lambda x: -x)
    report = opweave.check(open_text(text, negate), {"x": FEED["x"]}, reference="onnxruntime")
    assert report.cause is None
    assert [bool(value["unchecked"]) for value in report.values] == [True, False]


def test_rounding_that_the_model_amplifies_is_no_fault_of_a_node():
    text = """g (float16[n, 3] x) => (float16[n, 3] y) {
        thousand = Constant<value_float = 1000.0>()
        large = CastLike(thousand, x)
        up = Add(x, large)
        keep = Transpose(up)
        back = Transpose(keep)
        y = Sub(back, large)
    }"""
    options = {"graph_optimization_level": opweave.GraphOptimizationLevel.ORT_DISABLE_ALL}
    report = opweave.check(open_text(text, **options), {"x": np.full((2, 3), 0.3, np.float16)})
    assert (report.cause, report.node) == ("inherited", "y")


def test_missing_inputs_are_made_up():
    report = opweave.check(parse(NORM))
    assert report.values[0]["value_type"] == "float16[1, 3]"
    assert str(report).startswith("Made up the input x: float16[1, 3]")


def test_bad_arguments_are_named():
    with pytest.raises(opweave.InvalidArgument, match=r'no reference "cpu"; .* or onnxruntime'):
        opweave.check(parse(NORM), {"x": X}, reference="cpu")
    with pytest.raises(opweave.InvalidArgument, match="tolerance"):
        opweave.check(parse(NORM), {"x": X}, tolerance=-1)


def test_an_inner_value_is_an_output():
    session = open_text(NORM, entries={"opweave.extra_outputs": "total,squares"})
    assert [it.name for it in session.get_outputs()] == ["y", "total", "squares"]
    assert session.run(["total"], {"x": X[1:]})[0].tolist() == [[169]]
    with pytest.raises(opweave.InvalidArgument, match='no value "totl"; did you mean "total"'):
        open_text(NORM, entries={"opweave.extra_outputs": "totl"})
