"""Kernels that are written in Python: expressions, templates and NumPy functions."""

import traceback

import numpy as np
import pytest
from text_models import open_text, parse, profile_of

import opweave

X = np.array([[0.5, -1.0, 2.0], [0.0, 1.5, -0.25]], np.float32)
BETWEEN_MAPS = """g (float[n, 3] x) => (float[n, 3] y) {
    a = Neg(x)  b = my.Mine<alpha = 2.0>(a)  y = Abs(b)
}"""
ALONE = "g (float[n, 3] x) => (float[n, 3] y) { y = my.Mine(x) }"
SCALE = "{% <each_element> %} write_y(index, read_x(index) * uniforms.alpha); {% </each_element> %}"


def mine(function=None, **keys):
    declare = opweave.kernel(**({"domain": "my", "since": 1, "op": "Mine"} | keys))
    return declare(function) if function else declare


def run(session, x=X):
    return session.run(None, {"x": x})[0]


def snake(x, alpha=1.0):
    return x + np.sin(alpha * x) ** 2 / alpha


def scale(x, *, alpha):
    return opweave.Dispatch(SCALE, {"y": x}, floats={"alpha": alpha})


FORMS = {
    "expression": (snake, False, abs(snake(-X, 2.0))),
    "template": (scale, False, abs(2 * X)),
    "host": (snake, True, abs(snake(-X, 2.0))),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_runs_between_built_in_nodes(form):
    function, host, expected = FORMS[form]
    session = open_text(BETWEEN_MAPS, mine(function, types=["floats"], host=host))
    np.testing.assert_allclose(run(session), expected, atol=1e-5)
    np.testing.assert_allclose(run(session, X[:1]), expected[:1], atol=1e-5)
    assert run(session, X[:0]).shape == (0, 3)


def test_an_expression_adds_no_dispatch(tmp_path):
    events = profile_of(BETWEEN_MAPS, [mine(snake)], {"x": X}, tmp_path)
    assert [it["args"]["op_name"] for it in events if it["cat"] == "Node"] == ["Neg+Mine+Abs"]


def test_the_profile_shows_the_wait_of_a_host_kernel(tmp_path):
    events = profile_of(BETWEEN_MAPS, [mine(snake, host=True)], {"x": X}, tmp_path)
    assert [it["name"] for it in events if it["cat"] == "Wait"] == ["b_wait"]


def test_a_repeated_shape_calls_only_the_host_function():
    calls = []

    @opweave.kernel(domain="my", since=1)
    def plus_one(x):
        calls.append("expression")
        return x + 1

    @opweave.kernel(domain="my", since=1)
    def twice(x):
        calls.append("template")
        return scale(x, alpha=2)

    @opweave.kernel(domain="my", since=1, host=True)
    def flip(x):
        calls.append("host")
        return x[::-1]

    text = (
        "g (float[n, 3] x) => (float[n, 3] y) { a = my.Flip(x) b = my.Twice(a) y = my.PlusOne(b) }"
    )
    session = open_text(text, plus_one, twice, flip)
    for _ in range(3):
        np.testing.assert_array_equal(run(session), 2 * X[::-1] + 1)
    assert calls == ["host", "template", "expression", "host", "host"]


FUNCTIONS = [
    lambda x: np.where(x > 0, np.sqrt(abs(x)), np.expm1(x)) - np.clip(x, -0.5, 1),
    lambda x: np.maximum(x, 0.25) ** 1.5 + 2**x - np.tan(x) + 1 / np.cosh(x) + np.sinh(x),
    lambda x: np.sign(x) * np.log2(np.square(x) + 1) + np.fmod(x, 0.75) + np.arctan(-x),
    lambda x: ((x >= 0) & (x != 1.5) | np.isnan(x)).astype(np.float32) + np.round(x),
    lambda x: (np.sign(abs(x).astype(np.uint8)) ^ 255).astype(x.dtype),
    lambda x: ((np.floor(x).astype(np.int32) << 2) ^ 5).astype(x.dtype) - np.float32(3) * x,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_an_expression_means_what_it_does_in_numpy(function):
    np.testing.assert_allclose(run(open_text(ALONE, mine(function))), function(X), atol=1e-4)


def test_a_number_keeps_all_64_bits():
    @mine
    def scramble(x):
        return x ^ 0x9E3779B97F4A7C15

    x = np.array([1, 2**63 + 5], np.uint64)
    session = open_text("g (uint64[n] x) => (uint64[n] y) { y = my.Mine(x) }", scramble)
    assert run(session, x).tolist() == scramble(x).tolist()


@pytest.mark.parametrize("host", [False, True])
def test_optional_and_variadic_inputs_attributes_and_two_outputs(host):
    @mine(host=host)
    def mix(x, bias=None, *others, weights, label="none", absent=None):
        assert (bias, label, absent) == (None, "mixed", None)
        total = x + sum(weight * other for weight, other in zip(weights, others, strict=True))
        return total, total > 0

    text = """g (float[n, 3] x, float[3] row) => (float[n, 3] y, bool[n, 3] z) {
        y, z = my.Mine<weights = [2.0, -1.0], label = "mixed">(x, "", x, row)
    }"""
    y, z = open_text(text, mix).run(None, {"x": X, "row": X[0]})
    np.testing.assert_allclose(y, 3 * X - X[0])
    np.testing.assert_array_equal(z, y > 0)


def test_a_template_with_its_own_shapes_and_a_broadcast():
    wgsl = """{% <each_element> %}
        var total = f32(uniforms.start);
        for (var at = index * uniforms.x_shape1; at < (index + 1u) * uniforms.x_shape1; at++) {
            total += read_x(at) {{ operator }} read_row(at);
        }
        write_totals(index, total);
        write_rows(index, i32(index));
    {% </each_element> %}"""

    @mine
    def dots(x, row):
        outputs = {"totals": (x.shape[:1], x.dtype), "rows": (x.shape[:1], np.int32)}
        return opweave.Dispatch(
            wgsl,
            outputs,
            inputs={"row": np.broadcast_to(row, x.shape)},
            integers={"start": -1},
            sizes={"x_shape": x.shape},
            constants={"operator": "*"},
        )

    text = "g (float[n, 3] x, float[3] row) => (float[n] y, int32[n] z) { y, z = my.Mine(x, row) }"
    y, z = open_text(text, dots).run(None, {"x": X, "row": X[0]})
    np.testing.assert_allclose(y, X @ X[0] - 1)
    assert z.tolist() == [0, 1]


def test_a_host_function_of_strings_through_the_options():
    @mine(types=["string"], host=True)
    def split(text):
        return np.array(text.item().split())

    options = opweave.SessionOptions()
    options.add_kernel(split)
    model = parse("g (string x) => (string[n] y) { y = my.Mine(x) }")
    session = opweave.InferenceSession(model, options)
    assert run(session, np.array("grüße an alle")).tolist() == ["grüße", "an", "alle"]


@pytest.mark.parametrize("host", [False, True])
def test_an_exception_has_its_node_and_its_traceback(host):
    @mine(host=host)
    def picky(x):
        if x.shape[0] == 1:
            raise ValueError("one row is too few")
        return x

    session = open_text(ALONE, picky)
    with pytest.raises(opweave.Fail, match=r'"y" \(my Mine.*ValueError: one row is') as caught:
        run(session, X[:1])
    assert traceback.extract_tb(caught.value.__cause__.__traceback__)[-1].name == "picky"
    np.testing.assert_array_equal(run(session), X)


def test_an_interrupt_is_not_turned_into_an_error():
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(open_text(ALONE, mine(interrupted, host=True)))


MISTAKES = [
    (lambda x: x.astype(float), True, r"wrong type: the kernel gives float64\[1, 3\], and the"),
    (lambda x: x[:, :2], True, r"wrong shape: .*\[1, 2\], and the model declares float32\[n, 3\]"),
    (lambda x: x.ravel(), True, "wrong rank"),
    (lambda x: None, True, "type NoneType; it must give NumPy arrays"),
    (lambda x: (), True, "the node has 1 outputs, but the function gives 0"),
    (lambda x: x > 0, False, "wrong type: the kernel gives bool"),
    (lambda x: np.zeros(3), False, "type ndarray; .* unless it has host=True"),
    (lambda x: np.sort(x), False, "has no sort; use a Dispatch, or host=True"),
    (lambda x: x if x > 0 else -x, False, "choose with np.where"),
    (lambda x: x.astype(np.int32) * 0.5, False, "a float meets int32"),
    (lambda x: x.astype(np.uint8) < 256, False, "256 lies outside the range of uint8"),
    (lambda x: np.clip(x.astype(np.uint8), -1, 9), False, "-1 lies outside the range of uint8"),
    (lambda x: x.astype(np.int32) + 2**31, False, "outside the range of int32"),
    (lambda x: opweave.Dispatch(SCALE, {"y": x}), False, "(?s)does not compile.*uniforms.alpha"),
    (lambda x: opweave.Dispatch(SCALE, {"y": x.shape}), False, "a pair of a shape and a type"),
]


@pytest.mark.parametrize(("mistake", "host", "message"), MISTAKES)
def test_a_mistake_is_named_and_the_session_stays_usable(mistake, host, message):
    session = open_text(ALONE, mine(lambda x: mistake(x) if x.shape[0] == 1 else x, host=host))
    with pytest.raises(opweave.Error, match=message) as caught:
        run(session, X[:1])
    assert 'node "y" (my Mine, opset 1)' in str(caught.value)
    np.testing.assert_array_equal(run(session), X)


def test_a_size_that_is_left_over_from_a_fixed_batch_is_not_held_against_a_kernel():
    text = "g (float[n, 3] x) => (float[1, 3] y) { y = my.Mine(x) }"
    np.testing.assert_array_equal(run(open_text(text, mine(lambda x: -x))), -X)


def test_a_declaration_is_checked():
    with pytest.raises(opweave.InvalidArgument, match='"reals" is neither a type'):
        mine(snake, types=["reals"])
    with pytest.raises(TypeError, match=r"that opweave\.kernel has declared"):
        open_text(ALONE, snake)
    with pytest.raises(opweave.InvalidGraph, match='"alpha" is missing'):
        open_text(ALONE, mine(scale))
    with pytest.raises(opweave.NotImplemented, match=r"float32 is not supported; .* are float16"):
        run(open_text(ALONE, mine(snake, types=[np.float16])))
