"""`optimized_model_filepath`. ONNX's checker and ONNX Runtime judge each file."""

import os

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper
from small_models import BIAS, X, affine, open_model, options_with

import opweave

DATA_FILE = "session.optimized_model_external_initializers_file_name"
DATA_BYTES = "session.optimized_model_external_initializers_min_size_in_bytes"
W = np.linspace(-1, 1, 900, dtype=np.float32).reshape(300, 3)


def parse(text, header='ir_version: 10, opset_import: ["": 18, "local": 1]', **weights):
    model = onnx.parser.parse_model(f"<{header}> {text}")
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def linear():
    text = """g (float[n, 3] x) => (float[n, 300] y) {
        t = Transpose(w)  i = Identity(x)  a = Add(i, b)  again = Add(x, b)  unused = Exp(x)
        s = Mul(a, again)  y = MatMul(s, t) }"""
    return parse(text, w=W, b=BIAS)


def operators(model):
    return [node.op_type for node in model.graph.node]


@pytest.fixture
def save(tmp_path):
    """Saves a model, and holds the new one to the old one's results."""

    def save(model, options=None, feed=None, **kwargs):
        options, feed = options or opweave.SessionOptions(), feed or {"x": X}
        options.optimized_model_filepath = path = tmp_path / "saved.onnx"
        open_model(model, options, **kwargs)
        onnx.checker.check_model(path, full_check=True)
        expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
        for runtime in (onnxruntime, opweave):
            outputs = runtime.InferenceSession(path).run(None, feed)
            for output, wanted in zip(outputs, expected, strict=True):
                assert_allclose(output, wanted, rtol=1e-4, atol=1e-5, strict=True)
        return onnx.load(path, load_external_data=False)

    return save


def test_folds_merges_and_prunes_under_the_sources_names(save):
    model = onnx.shape_inference.infer_shapes(linear())
    model.graph.node[-1].name, model.graph.node[-1].doc_string = "head", "the last"
    onnx.helper.set_model_props(model, {"labels": "a, b"})
    saved = save(model)
    assert operators(saved) == ["Add", "Mul", "MatMul"]
    assert saved.graph.node[-1].name == "head"
    assert saved.graph.node[-1].doc_string == "the last"
    assert saved.metadata_props == model.metadata_props
    assert [info.name for info in saved.graph.value_info] == ["t", "a", "s"]
    weights = {own.name: numpy_helper.to_array(own) for own in saved.graph.initializer}
    assert list(weights) == ["b", "t"]
    assert_array_equal(weights["t"], W.T)


def test_patterns_stay_spelled_out(save):
    text = """g (float[n, 3] x) => (float[n, 3] y) {
        axes = Constant<value_ints = [-1]>()  tiny = Constant<value_float = 1e-5>()
        squares = Mul(x, x)  mean = ReduceMean(squares, axes)  safe = Add(mean, tiny)
        root = Sqrt(safe)  unit = Div(x, root)  y = Mul(unit, b) }"""
    saved = save(parse(text, b=BIAS))
    assert operators(saved) == ["Mul", "ReduceMean", "Add", "Sqrt", "Div", "Mul"]


@pytest.mark.parametrize("allowzero", [0, 1])
def test_reshapes_that_copy_sizes_get_targets_of_their_own(save, allowzero):
    text = f"""g (float[n, 3] x) => (float[n, 3, 1] y, float[n, 3, 1] z, float[n, 3] y_target) {{
        rows = Shape<end = 1>(x)  target = Concat<axis = 0>(rows, rest)  y_target = Neg(x)
        y = Reshape<allowzero = {allowzero}>(x, target)  z = Reshape(y_target, target) }}"""
    saved = save(parse(text, rest=np.int64([3, 1])))
    assert operators(saved) == ["Neg", "Reshape", "Reshape"]
    assert [numpy_helper.to_array(t).tolist() for t in saved.graph.initializer] == [[0, 3, 1]] * 2


def test_outputs_subgraphs_and_functions_keep_what_they_name(save):
    text = """g (float[n, 3] x, bool c) => (float[n, 3] same, float[3] fixed, float[n, 3] y) {
        same = Identity(x)  fixed = Neg(b)  copy = Identity(x)  folded = Mul(b, b)
        chosen = If(c) <
            then_branch = t () => (float[n, 3] p) { p = Add(copy, folded) },
            else_branch = e () => (float[n, 3] q) { q = Neg(x) }>
        scaled, constant = local.scale<by = 3.0>(chosen)
        y = Add(scaled, constant) }
    <domain: "local", opset_import: ["": 18]>
    scale <by> (v) => (r, k) { k = Constant<value_float: float = @by>()  r = Mul(v, k) }"""
    saved = save(parse(text, b=BIAS), feed={"x": X, "c": np.array(True)})
    assert operators(saved) == ["Identity", "Identity", "If", "scale", "Add"]


def test_a_default_can_still_be_overridden(save):
    text = "g (float[n, 3] x, float[3] b) => (float[n, 3] y) { m = Neg(b)  y = Add(x, m) }"
    save(parse(text, b=BIAS), feed={"x": X, "b": 5 * BIAS})


def test_the_listed_initializers_of_an_old_model_are_constants(save):
    text = "g (float[n, 3] x, float[3] b) => (float[n, 3] y) { m = Neg(b)  y = Add(x, m) }"
    saved = save(parse(text, 'ir_version: 3, opset_import: ["": 8]', b=BIAS))
    assert operators(saved) == ["Add"]
    assert [info.name for info in saved.graph.input] == ["x"]


def test_the_file_does_not_grow(save):
    text = """g (float[n, 3] x) => (float[n, 3] y, float[1000, 1000] z) {
        d = DequantizeLinear(q, scale)  y = Add(x, d)  z = ConstantOfShape(shape) }"""
    model = parse(text, q=np.int8([1, 2, 3]), scale=np.float32(0.5), shape=np.int64([1000, 1000]))
    assert operators(save(model)) == operators(model)


def test_optimizers_can_be_turned_off(save):
    level = opweave.GraphOptimizationLevel.ORT_DISABLE_ALL
    entry = {"optimization.disable_specified_optimizers": "GeluFusion;ConstantFolding"}
    for arguments in (
        {"options": opweave.SessionOptions(graph_optimization_level=level)},
        {"options": options_with(entry)},
        {"disabled_optimizers": ["ConstantFolding"]},
    ):
        assert operators(save(linear(), **arguments)) == operators(linear())


@pytest.mark.parametrize(("by", "key"), [("name", "n"), ("denotation", "DATA_BATCH")])
def test_free_dimensions_are_fixed(save, by, key):
    model = parse("g (float[n, 3] x) => (int64[2] y) { y = Shape(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options = opweave.SessionOptions()
    getattr(options, f"add_free_dimension_override_by_{by}")(key, 2)
    saved = save(model, options)
    assert saved.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 2
    assert operators(saved) == []


@pytest.mark.parametrize(("entries", "external"), [({}, ["t"]), ({DATA_BYTES: "12"}, ["b", "t"])])
def test_large_initializers_go_to_the_data_file(save, tmp_path, entries, external):
    saved = save(linear(), options_with({DATA_FILE: "weights", **entries}))
    assert [own.name for own in saved.graph.initializer if own.external_data] == external
    (tmp_path / "plain").touch()
    assert sorted(os.listdir(tmp_path)) == ["plain", "saved.onnx", "weights"]
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "source.onnx"
    onnx.save(linear(), path, save_as_external_data=True, location="source.data")
    return path


def test_the_new_model_needs_no_file_of_the_source(source, tmp_path):
    options = opweave.SessionOptions(optimized_model_filepath=str(tmp_path / "saved.onnx"))
    (expected,) = opweave.InferenceSession(source, options).run(None, {"x": X})
    (tmp_path / "source.data").unlink()
    session = onnxruntime.InferenceSession(options.optimized_model_filepath)
    assert_allclose(session.run(None, {"x": X})[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "entries", "message"),
    [
        ("source.onnx", {}, "belongs to the source model"),
        ("source.data", {}, "belongs to the source model"),
        ("new.onnx", {DATA_FILE: "./source.data"}, "belongs to the source model"),
        ("new.onnx", {DATA_FILE: "source.onnx"}, "belongs to the source model"),
        ("new.onnx", {DATA_FILE: "new.onnx"}, "both the model and its data"),
        ("new.onnx", {DATA_FILE: "../new.data"}, "outside the model's folder"),
        ("new.onnx", {DATA_FILE: "absent/new.data"}, "cannot write"),
        ("new.onnx", {DATA_BYTES: "-1"}, "expected a count"),
        ("absent/new.onnx", {}, "cannot write"),
        ("new.ort", {}, "format ORT"),
    ],
)
@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_refusal_changes_no_file(source, tmp_path, name, entries, message, is_replaced):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    options = options_with(entries)
    options.optimized_model_filepath = str(tmp_path / name)
    if is_replaced:
        options.add_external_initializers(["w"], [opweave.OrtValue.ortvalue_from_numpy(W)])
    with pytest.raises(opweave.Error, match=message):
        opweave.InferenceSession(source, options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_replaced_initializer_is_saved(tmp_path):
    options = opweave.SessionOptions(optimized_model_filepath=str(tmp_path / "saved.onnx"))
    options.add_initializer("bias", opweave.OrtValue.ortvalue_from_numpy(-BIAS))
    open_model(affine(), options)
    session = onnxruntime.InferenceSession(options.optimized_model_filepath)
    assert_array_equal(session.run(["sum"], {"x": X})[0], X - BIAS)
