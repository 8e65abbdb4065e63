"""If, Loop, Scan, SequenceMap and local functions."""

import numpy as np
import onnx
import pytest

import opweave
from differential import (
    assert_same,
    check_model,
    draw,
    on_onnx_reference,
    on_onnxruntime,
    open_session,
    run,
)


def parse(text, opset=21):
    imports = f'["": {opset}, "local": 1, "ai.onnx.preview": 1]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}> {text}")


def check_runs(model, feeds):
    """One session answers all the feeds, with and without rewrites."""
    wanted = [on_onnxruntime(model, feed) for feed in feeds]
    for optimize in [True, False]:
        session = open_session(model, optimize=optimize)
        for feed, want in zip(feeds, wanted, strict=True):
            assert_same(session.run(None, feed), want)


def count(value):
    return np.array(value, np.int64)


def nested_ifs(depth):
    """The else-branches share their names, and give a value of the main graph at another rank."""
    if depth == 0:
        return "y0 = Add(x, doubled)"
    return f"""
        limit{depth} = Constant<value = float {{{depth}.0}}>()
        low{depth} = Less(total, limit{depth})
        y{depth} = If(low{depth}) <
            then_branch = deeper () => (float[] y{depth - 1}) {{ {nested_ifs(depth - 1)} }},
            else_branch = here () => (float[] y0) {{
                axes = Constant<value = int64[{depth}] {{{",".join(map(str, range(depth)))}}}>()
                y0 = Unsqueeze(doubled, axes)
            }}>"""


def test_nested_ifs_whose_branches_differ_in_rank():
    model = parse(f"""g (float[n] x) => (float[] y4) {{
        doubled = Add(x, x)
        total = ReduceSum<keepdims = 0>(x)
        {nested_ifs(4)}
    }}""")
    totals = [0.5, 4.5, 1.5, 3.5, 2.5, 0.5]
    check_runs(model, [{"x": np.full(100, total / 100, np.float32)} for total in totals])


def test_a_branch_that_is_not_taken_may_be_faulty():
    model = parse("""g (float[n] x, bool c) => (float[] y) {
        y = If(c) <
            then_branch = a () => (float[] z) { z = Neg(x) },
            else_branch = b () => (float[] z) {
                shape = Constant<value = int64[1] {7}>()
                z = Reshape(x, shape)
            }>
    }""")
    session, x = open_session(model), np.ones(3, np.float32)
    with pytest.raises(Exception, match=r"Reshape.*cannot reshape \[3\] to \[7\]"):
        session.run(None, {"x": x, "c": np.array(False)})
    assert_same(session.run(None, {"x": x, "c": np.array(True)}), [-x])


WHILE = """g (float[n] x, float limit, bool start) => (float[n] last, float[k, n] all) {
    step = Abs(x)
    last, all = Loop("", start, x) <body = b (int64 i, bool c, float[n] v)
        => (bool go, float[n] next, float[n] item) {
        next = Add(v, step)
        total = ReduceSum<keepdims = 0>(next)
        go = Less(total, limit)
        item = Neg(v)
    }>
}"""


def test_a_loop_without_a_trip_count_ends_by_its_data():
    x, start = np.ones(70, np.float32), np.array(True)
    limits = [np.array(limit, np.float32) for limit in [0, 1500, 400]]
    check_runs(parse(WHILE), [{"x": x, "limit": limit, "start": start} for limit in limits])


def test_no_iterations_give_empty_stacks_of_the_true_shape():
    x = np.ones(5, np.float32)
    feed = {"x": x, "limit": np.array(9, np.float32), "start": np.array(False)}
    assert_same(run(parse(WHILE), feed), [x, np.zeros((0, 5), np.float32)])


def test_no_iterations_of_a_body_that_would_fail_give_the_declared_type():
    model = parse("""g (int64 n) => (int32[k, 3] all) {
        none = SequenceEmpty<dtype = 6>()
        all = Loop(n, "") <body = b (int64 i, bool c) => (bool go, int32[3] item) {
            go = Identity(c)
            item = SequenceAt(none, i)
        }>
    }""")
    assert_same(run(model, {"n": count(0)}), [np.zeros((0, 3), np.int32)])


def test_nested_loops_with_a_growing_value_and_a_sequence():
    model = parse("""g (float[m] x, int64 n) => (float[?] grown, float[?] joined) {
        none = SequenceEmpty()
        grown, items = Loop(n, "", x, none) <body = outer
            (int64 i, bool c, float[?] v, seq(float) s) => (bool go, float[?] w, seq(float) t) {
            go = Identity(c)
            part = Loop(i, "", x) <body = inner (int64 j, bool d, float[m] a)
                => (bool on, float[m] b) {
                on = Identity(d)
                sum = Add(i, j)
                factor = Cast<to = 1>(sum)
                b = Add(a, factor)
            }>
            w = Concat<axis = 0>(v, part)
            t = SequenceInsert(s, part)
        }>
        joined = ConcatFromSequence<axis = 0>(items)
    }""")
    x = draw(np.random.default_rng(0), 3)
    check_runs(model, [{"x": x, "n": count(n)} for n in [4, 1, 4]])


def test_a_counter_that_is_declared_as_a_vector():
    model = parse("""g (int64 n) => (int64[k, 1] all) {
        all = Loop(n, "") <body = b (int64[1] i, bool[1] c) => (bool[1] go, int64[1] item) {
            go = Identity(c)
            item = Identity(i)
        }>
    }""")
    check_runs(model, [{"n": count(70)}])


def test_a_loop_that_is_longer_than_one_segment():
    model = parse("""g (int32[m] x, int64 n) => (int32[m] last, int32[k, m] all) {
        step = Abs(x)
        last, all = Loop(n, "", x) <body = b (int64 i, bool c, int32[m] v)
            => (bool go, int32[m] next, int32[m] item) {
            go = Identity(c)
            a = Add(v, step)
            b = Add(a, step)
            d = Sub(b, step)
            e = Add(d, step)
            next = Sub(e, step)
            item = Identity(next)
        }>
    }""")
    x, n = np.array([1, -2, 3], np.int32), 4000
    want = x + np.abs(x) * np.arange(1, n + 1, dtype=np.int32)[:, None]
    assert_same(run(model, {"x": x, "n": count(n)}), [want[-1], want])


def test_stacked_outputs_must_keep_their_shape():
    model = parse("""g (float[m] x, int64 n) => (float[?] last, float[?, ?] all) {
        last, all = Loop(n, "", x) <body = b (int64 i, bool c, float[?] v)
            => (bool go, float[?] next, float[?] item) {
            go = Identity(c)
            next = Concat<axis = 0>(v, x)
            item = Identity(v)
        }>
    }""")
    with pytest.raises(Exception, match=r"gives float32\[2\], and a later one float32\[4\]"):
        run(model, {"x": np.ones(2, np.float32), "n": count(3)})


SCAN_BODY = """body = b ({0} state, {0} p, {0} q) => ({0} next, {0} u, {0} v) {{
    product = Mul(p, q)
    next = Add(state, product)
    u = Identity(next)
    v = Sub(p, state)
}}"""


@pytest.mark.parametrize("seed", range(4))
def test_scan_along_any_axis_in_either_direction(seed):
    rng = np.random.default_rng(seed)
    name, dtype = [("float", np.float32), ("double", np.float64)][seed % 2]
    axes, directions = rng.integers(-3, 3, 4).tolist(), rng.integers(0, 2, 4).tolist()
    model = parse(f"""g ({name}[] s, {name}[] a, {name}[] b)
        => ({name}[] f, {name}[] y, {name}[] z) {{
        f, y, z = Scan(s, a, b) <num_scan_inputs = 2, {SCAN_BODY.format(name + "[2, 3]")},
            scan_input_axes = {axes[:2]}, scan_input_directions = {directions[:2]},
            scan_output_axes = {axes[2:]}, scan_output_directions = {directions[2:]}>
    }}""")
    length = [1, 5, 21, 6][seed]
    a, b = (np.moveaxis(draw(rng, (length, 2, 3), dtype), 0, axis).copy() for axis in axes[:2])
    check_model(model, {"s": draw(rng, (2, 3), dtype), "a": a, "b": b})


def test_scan_of_nothing_keeps_its_state():
    model = parse(f"""g (float[] s, float[] a) => (float[] f, float[] y, float[] z) {{
        f, y, z = Scan(s, a, a) <num_scan_inputs = 2, {SCAN_BODY.format("float[]")},
            scan_output_axes = [0, 1]>
    }}""")
    state, nothing = np.ones(3, np.float32), np.zeros((0, 3), np.float32)
    assert_same(run(model, {"s": state, "a": nothing}), [state, nothing, nothing.T])


def test_scan_8_pads_the_shorter_sequences_of_a_batch():
    text = f"""g (int64[] n, float[] s, float[] a, float[] b)
        => (float[] f, float[] y, float[] z) {{
        f, y, z = Scan(n, s, a, b) <num_scan_inputs = 2, {SCAN_BODY.format("float[2]")},
            directions = [0, 1]>
    }}"""
    rng = np.random.default_rng(0)
    feed = {"s": draw(rng, (3, 2)), "a": draw(rng, (3, 4, 2)), "b": draw(rng, (3, 4, 2))}
    check_model(parse(text, opset=8), feed | {"n": count([4, 1, 3])})


def test_sequence_map_with_a_sequence_a_tensor_and_an_outer_value():
    model = parse("""g (seq(float) xs, seq(float) ys, float w) => (seq(float) a, seq(int64) b) {
        square = Mul(w, w)
        a, b = SequenceMap(xs, ys, w) <body = f (float[] x, float[] y, float[] k)
            => (float[] sum, int64[] shape) {
            sum = Sum(x, y, k, square)
            shape = Shape(x)
        }>
    }""")
    xs = [draw(np.random.default_rng(size), size) for size in [3, 0, 80]]
    w = np.array(2, np.float32)
    want = [[x + x + 6 for x in xs], [count(x.shape) for x in xs]]
    check_model(model, {"xs": xs, "ys": xs, "w": w}, want)
    check_model(model, {"xs": [], "ys": [], "w": w}, [[], []])


def test_flex_attention_with_grouped_heads_and_both_modifiers():
    model = parse("""g (float[] q, float[] k, float[] v) => (float[] y) {
        y = ai.onnx.preview.FlexAttention(q, k, v) <
            score_mod = s (float[] scores) => (float[] capped) { capped = Tanh(scores) },
            prob_mod = p (float[] chances) => (float[] sharp) { sharp = Mul(chances, chances) }>
    }""")
    shapes = {"q": (2, 4, 3, 8), "k": (2, 2, 5, 8), "v": (2, 2, 5, 6)}
    rng = np.random.default_rng(0)
    check_model(
        model, {name: draw(rng, shape) for name, shape in shapes.items()}, on_onnx_reference
    )


FUNCTIONS = """
<domain: "local", opset_import: ["": 21]>
leak <slope: float = 0.25> (x, bias) => (y, unchanged) {
    t = LeakyRelu<alpha: float = @slope>(x)
    y = Clip(t, bias)
    unchanged = Identity(x)
}
<domain: "local", opset_import: ["": 21, "local": 1]>
twice <inner> (x, c) => (y) {
    t = local.leak<slope: float = @inner>(x)
    y = If(c) <
        then_branch = a () => (float[] z) { z = local.leak<slope: float = @inner>(t) },
        else_branch = b () => (float[] z) { z = Neg(t) }>
}
<domain: "local", opset_import: ["": 21]>
either <first, second> (c) => (y) {
    u = If(c) <then_branch: graph = @first, else_branch: graph = @second>
    v = If(c) <then_branch: graph = @second, else_branch: graph = @first>
    y = Div(u, v)
}
"""


@pytest.mark.parametrize("optimize", [True, False])
def test_functions_with_references_defaults_and_graph_attributes(optimize):
    model = parse(f"""g (float[n] x, float low, bool c)
        => (float[] t, float[] y, float[] z, float[] w, float[] q) {{
        t, y = local.leak(x, low)
        z = local.twice<inner = 0.5>(x, c)
        w = local.twice(x, c)
        q = local.either(c) <
            first = a () => (float[] r) {{ r = Mul(x, x) }},
            second = b () => (float[] r) {{ r = Add(x, x) }}>
    }} {FUNCTIONS}""")
    session, x = open_session(model, optimize=optimize), np.array([-16, -2, 4], np.float32)
    for c, z, w, q in [
        (True, [-4, -0.5, 4], [-1, -0.125, 4], x / 2),
        (False, [8, 1, -4], [4, 0.5, -4], 2 / x),
    ]:
        got = session.run(None, {"x": x, "low": np.array(-1, np.float32), "c": np.array(c)})
        assert_same(got, [np.array(want, np.float32) for want in [[-1, -0.5, 4], x, z, w, q]])


def test_a_function_that_calls_itself_is_refused():
    model = parse("""g (float[n] x) => (float[n] y) { y = local.again(x) }
        <domain: "local", opset_import: ["local": 1]> again (x) => (y) { y = local.again(x) }""")
    with pytest.raises(Exception, match="nested more than"):
        opweave.InferenceSession(model.SerializeToString())
