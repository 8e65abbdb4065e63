"""Maps and sequences of maps, as inputs and outputs."""

import numpy as np
import onnx
import onnxruntime
import pytest

from differential import assert_same, on_onnxruntime, open_session, run

HEADER = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3]> g '
X = np.random.default_rng(0).standard_normal((70, 3), np.float32)
CLASSIFIER = """(float[N, 3] x) => (string[N] label, seq(map(string, float)) p, string[N] twice) {
    label, s = ai.onnx.ml.LinearClassifier <classlabels_strings = ["c", "a", "b"],
        coefficients = [1., 0., 0., 0., 1., 0., 0., 0., 1.], intercepts = [0., 0., 0.]> (x)
    p = ai.onnx.ml.ZipMap <classlabels_strings = ["c", "a", "b"]> (s)
    twice = StringConcat(label, label)
}"""


def parse(text):
    return onnx.parser.parse_model(HEADER + text)


def zip_map(key, labels):
    body = f"p = ai.onnx.ml.ZipMap <classlabels_{key}s = {labels}> (x)"
    return parse(f"(float[N, 3] x) => (seq(map({key}, float)) p) {{ {body} }}")


def vectorizer(key="string", value="float", vocabulary='["b", "a", "z"]'):
    body = f"y = ai.onnx.ml.DictVectorizer <{key}_vocabulary = {vocabulary}> (x)"
    return parse(f"(map({key}, {value}) x) => ({value}[1, 3] y) {{ {body} }}")


@pytest.mark.parametrize(
    ("key", "labels"),
    [("int64", "[0, 1, 2]"), ("int64", "[5, -1, 3]"), ("string", '["b", "é", "a"]')],
)
@pytest.mark.parametrize("rows", [0, 1, 70])
def test_zip_map_gives_dicts_in_the_order_of_onnxruntime(key, labels, rows):
    model, feed = zip_map(key, labels), {"x": X[:rows]}
    [got], [want] = run(model, feed), on_onnxruntime(model, feed)
    assert [list(row.items()) for row in got] == [list(row.items()) for row in want]


def test_types_are_spelled_as_in_onnxruntime():
    for model in [zip_map("int64", "[0, 1, 2]"), vectorizer()]:
        sessions = open_session(model), onnxruntime.InferenceSession(model.SerializeToString())
        own, other = (
            [(a.type, a.shape) for a in s.get_inputs() + s.get_outputs()] for s in sessions
        )
        assert own == other


def test_a_plan_gives_each_run_its_own_labels():
    session = open_session(parse(CLASSIFIER))
    for x, names in [(X, ["label", "p"]), (-X, ["label", "p"]), (X[:9], None), (-X[:9], None)]:
        labels, maps, *twice = session.run(names, {"x": x})
        assert labels.tolist() == ["cab"[best] for best in x.argmax(1)]
        assert maps == [dict(zip("cab", row, strict=True)) for row in x.tolist()]
        assert all(it.tolist() == [label * 2 for label in labels] for it in twice)


def test_maps_and_labels_come_to_the_host_when_bound_to_the_gpu():
    session = open_session(parse(CLASSIFIER))
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("label", "webgpu")
    binding.bind_output("p", "webgpu")
    session.run_with_iobinding(binding)
    labels, maps = binding.copy_outputs_to_cpu()
    assert [labels.tolist(), maps] == [list(it) for it in session.run(["label", "p"], {"x": X})]


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        (vectorizer(), [{"a": 1.5, "q": 2.0}, {"z": 1.0, "b": 3.0}, {"z": 4.0, "b": 3.0}]),
        (vectorizer("int64", "float", "[7, 1, 4]"), [{1: 2.0, 7: 3.0}]),
    ],
)
def test_dict_vectorizer(model, feeds):
    session = open_session(model)
    for x in feeds:
        assert_same(session.run(None, {"x": x}), on_onnxruntime(model, {"x": x}))
    assert not session.run(None, {"x": {}})[0].any()


@pytest.mark.parametrize(
    ("value", "want"), [("double", 0.1), ("int64", 2**60 + 1), ("string", "x")]
)
def test_dict_vectorizer_keeps_the_type_of_the_values(value, want):
    [y] = run(vectorizer(value=value), {"x": {"a": want}})
    assert y.tolist() == [[type(want)(), want, type(want)()]]


@pytest.mark.parametrize("form", ["DENSE", "SPARSE"])
@pytest.mark.parametrize("to", ["float", "int64", "string"])
def test_cast_map(form, to):
    x = {3: 2.5, 0: -1.0, 9: 7.0}
    attributes = f'cast_to = "TO_{to.upper()}", map_form = "{form}", max_map = 5'
    body = f"y = ai.onnx.ml.CastMap <{attributes}> (x)"
    model = parse(f"(map(int64, float) x) => ({to}[1, N] y) {{ {body} }}")
    assert_same(run(model, {"x": x}), on_onnxruntime(model, {"x": x}))


@pytest.mark.parametrize(
    ("declared", "x"),
    [
        ("map(string, int64)", {"a": 1}),
        ("seq(map(int64, float))", [{1: 0.5, 2: 1.0}, {2: 3, 1: 4}]),
    ],
)
def test_maps_pass_through(declared, x):
    assert run(parse(f"({declared} x) => ({declared} y) {{ y = Identity(x) }}"), {"x": x}) == [x]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (X, "expected map"),
        ([{}, {}], "expected map"),
        ({1: 1.0}, "expected UTF-8 strings"),
        ({"a": "b"}, "expected float32 values"),
        ({"a": [1.0, 2.0]}, "expected numbers or strings"),
    ],
)
def test_wrong_maps_are_refused(x, message):
    with pytest.raises(Exception, match=message):
        run(vectorizer(), {"x": x})
