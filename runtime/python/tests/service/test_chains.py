"""One session reads other values back in run after run, and meets some of them again."""

from pathlib import Path

import numpy as np
import pytest

import opweave
from differential import assert_same, draw, on_onnxruntime, open_session, parse

RNG = np.random.default_rng(0)
# The rows of `x` and the value of `n`. Each stays while the other changes, and pairs recur.
RUNS = [(9, 3), (9, 3), (9, 5), (11, 5), (9, 3), (11, 1), (13, 7), (11, 5), (16, 0), (9, 7)]
CONSTANTS = {"zero": 0, "one": 1, "first": [0], "yes": True, "half": np.float32(0.5)}


def feed_of(rows, n):
    return {"x": draw(RNG, (rows, 4)), "n": np.array(n)}


def check_runs(text, outputs=("y",), constants=None):
    """`text` may use `m`, which is `n` as the GPU has computed it."""
    constants = CONSTANTS | (constants or {})
    model = parse("m = Abs(n)" + text, feed_of(1, 1), outputs, constants)
    session = open_session(model)
    for run in RUNS:
        feed = feed_of(*run)
        assert_same(session.run(None, feed), on_onnxruntime(model, feed))


@pytest.mark.parametrize("count", ["m", "n"])
def test_a_length_from_data_and_a_result_that_outlasts_it(count):
    text = f"""
        raised = Exp(x)
        places = Range(zero, {count}, one)
        rows = Gather(raised, places)
        sums = ReduceSum(rows, first)
        y = Add(raised, sums)
    """
    check_runs(text, ["y", "rows", "places"])


def test_a_value_that_is_read_again_after_another_readback():
    text = """
        places = Range(zero, m, one)
        positive = Greater(x, half)
        where = NonZero(positive)
        end = Unsqueeze(m, first)
        y = Slice(x, first, end)
    """
    check_runs(text, ["places", "where", "y"])


@pytest.mark.parametrize("columns", [1, 4])
def test_a_mask_that_is_used_again_after_an_expand(columns):
    text = """
        front = Slice(x, first, columns, second)
        mask = Greater(front, half)
        places = NonZero(mask)
        shape = Shape(x)
        expanded = Expand(mask, shape)
        y = NonZero(expanded)
    """
    check_runs(text, ["y", "places"], {"columns": [columns], "second": [1]})


@pytest.mark.parametrize(("first", "second"), [("mask", "rest"), ("rest", "mask")])
def test_a_mask_and_its_inverse_are_counted_once(first, second, tmp_path):
    text = f"""
        mask = Greater(x, half)
        rest = Not(mask)
        places = NonZero({first})
        y = NonZero({second})
    """
    check_runs(text, ["y", "places"])
    options = opweave.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    feed = feed_of(9, 3)
    session = open_session(parse(text, feed, ["y", "places"], CONSTANTS), options=options)
    session.run(None, feed)
    assert Path(session.end_profiling()).read_text().count('"cat": "Wait"') == 1


def test_plans_that_are_made_ahead_for_guessed_values():
    text = """
        m = Abs(n)
        places = Range(zero, m, one)
        rows = Gather(x, places)
        large = Greater(rows, limit)
        y = NonZero(large)
    """
    constants = CONSTANTS | {"limit": np.float32(2.5)}
    model = parse(text, feed_of(1, 1), ["y", "rows"], constants)
    options = opweave.SessionOptions()
    options.add_session_config_entry("opweave.compile_ahead", "1")
    session = open_session(model, options=options)
    for rows in range(33, 64):
        feed = feed_of(rows, 5 + rows // 7)
        assert_same(session.run(None, feed), on_onnxruntime(model, feed))


def test_a_float_that_the_host_reads():
    text = """
        largest = ReduceMax<keepdims = 0>(x)
        limit = Add(largest, five)
        y = Range(largest, limit, step)
    """
    check_runs(text, constants={"five": np.float32(5), "step": np.float32(0.7)})


@pytest.mark.parametrize("copies", [1, 3000])
def test_strings_that_the_host_makes_of_a_result_and_carries_on(copies):
    text = """
        whole = Cast<to = 6>(x)
        many = Tile(whole, copies)
        texts = Cast<to = 8>(many)
        y = Range(zero, m, one)
        again = Identity(texts)
    """
    check_runs(text, ["y", "again"], {"copies": [1, copies]})


@pytest.mark.parametrize(("trips", "last"), [("six", "m"), ("m", "six"), ("six", "six")])
def test_a_loop_that_carries_and_collects(trips, last):
    text = f"""
        y, stack = Loop({trips}, yes, x) <body = g (int64 i, bool c, float[?, 4] state)
            => (bool goes_on, float[?, 4] next, float[?, 4] item) {{
            goes_on = Less(i, {last})
            number = Cast<to = 1>(i)
            sum = Add(state, number)
            next = Sin(sum)
            item = Mul(next, x)
        }}>
        total = ReduceSum<keepdims = 0>(stack)
    """
    check_runs(text, ["y", "total"], {"six": 6})


def test_a_scan_with_a_branch_that_its_items_choose():
    text = """
        start = ReduceMax<keepdims = 0>(x, first)
        y, stack = Scan(start, x) <num_scan_inputs = 1, body = g (float[4] state, float[4] row)
            => (float[4] next, float[4] item) {
            lead = Gather(row, zero)
            is_high = Greater(lead, half)
            next = If(is_high) <
                then_branch = t () => (float[4] sum) { sum = Add(state, row) },
                else_branch = e () => (float[4] product) { product = Mul(state, half) }
            >
            item = Neg(next)
        }>
    """
    check_runs(text, ["y", "stack"])


def test_a_sequence_that_outlasts_a_readback():
    text = """
        raised = Exp(x)
        minus = Neg(x)
        pair = SequenceConstruct(raised, minus)
        position = Mod(m, two)
        y = SequenceAt(pair, position)
        longer = SequenceInsert(pair, y)
    """
    check_runs(text, ["y", "longer"], {"two": 2})


def test_a_recurrent_layer_over_a_length_from_data():
    text = """
        more = Mul(m, twenty)
        count = Add(more, one)
        places = Range(zero, count, one)
        rests = Mod(places, nine)
        rows = Gather(x, rests)
        steps = Unsqueeze(rows, second)
        y, last = LSTM<hidden_size = 132>(steps, w, r)
    """
    weights = {"w": draw(RNG, (1, 528, 4)), "r": draw(RNG, (1, 528, 132)) / 20}
    check_runs(text, ["y", "last"], weights | {"twenty": 20, "nine": 9, "second": [1]})


def test_each_round_of_a_loop_draws_its_own_numbers_whether_traced_or_revised():
    text = """
        m = Abs(n)
        y = Loop(nine, yes) <body = g (int64 i, bool c) => (bool goes_on, float[?, 4] noise) {
            goes_on = Less(i, m)
            noise = RandomUniformLike<seed = 1.0>(x)
        }>
    """
    session = open_session(parse(text, feed_of(1, 1), constants=CONSTANTS | {"nine": 9}))
    for rows, n in RUNS:
        [y] = session.run(None, feed_of(rows, n))
        assert len(np.unique(y.reshape(n + 1, -1), axis=0)) == n + 1


def test_a_failed_check_after_a_readback_names_the_present_size():
    text = "m = Abs(n) places = Range(zero, m, one) y = Gather(x, places)"
    session = open_session(parse(text, feed_of(1, 1), constants=CONSTANTS))
    session.run(None, feed_of(101, 99))
    with pytest.raises(opweave.Fail, match=r"size 97$"):
        session.run(None, feed_of(97, 99))
