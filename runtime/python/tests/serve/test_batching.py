"""Requests that run together get the answers that they get alone."""

import asyncio
import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from huggingface_hub import hf_hub_download

import opweave
from opweave.serve._model import Model
from opweave.serve._protocol import Request

PRELUDE = """
    zero = Constant<value = int64 {0}>()
    first = Constant<value = int64[1] {0}>()
    second = Constant<value = int64[1] {1}>()
    last = Constant<value = int64[1] {-1}>()
    rare = Constant<value = float {42}>()
    w = Constant<value = float[4, 4] {1, 2, 3, 4, 5, 6, 7, 8, 9, 8, 7, 6, 5, 4, 3, 2}>()
    rows = Shape<end = 1>(x)
"""

INDEPENDENT = {
    "dense": "h = MatMul(x, w) y = Relu(h)",
    "softmax": "y = Softmax(x)",
    "row mean": "m = ReduceMean(x, second) y = Sub(x, m)",
    "transposed": "t = Transpose(x) s = CumSum(t, zero) y = Transpose(s)",
    "computed shape": "s = Concat<axis = 0>(rows, second, last) y = Reshape(x, s)",
    "flat": "f = Reshape(x, last) s = Concat<axis = 0>(rows, last) y = Reshape(f, s)",
    "token": "s = Concat<axis = 0>(rows, second) t = Expand(rare, s) y = Concat<axis = 1>(t, x)",
    "columns": "y = Slice(x, first, last, second)",
}
ENTANGLED = {
    "batch mean": "m = ReduceMean(x, first) y = Sub(x, m)",
    "softmax": "y = Softmax<axis = 0>(x)",
    "running sum": "y = CumSum(x, zero)",
    "transposed softmax": "t = Transpose(x) s = Softmax(t) y = Transpose(s)",
    "similarity": "t = Transpose(x) s = MatMul(x, t) y = MatMul(s, x)",
    "reversed": "end = Constant<value = int64[1] {-99}>() y = Slice(x, last, end, first, last)",
    "shifted": "p = Constant<value = int64[4] {1, 0, -1, 0}>() y = Pad(x, p)",
    "sorted": "y, i = TopK<axis = 0>(x, rows)",
    "reinterpreted": "s = Concat<axis = 0>(last, rows) r = Reshape(x, s) y = Transpose(r)",
    "quantized": "q, scale, point = DynamicQuantizeLinear(x) y = DequantizeLinear(q, scale, point)",
    "divided by count": "n = Cast<to = 1>(rows) y = Div(x, n)",
    "scaled by count": "n = Cast<to = 1>(rows) y = Mul(x, n)",
    "large batches": "n = Cast<to = 1>(rows) m = Max(n, rare) y = Mul(x, m)",
    "rare value": "e = Equal(x, rare) c = Cast<to = 1>(e) m = ReduceMax(c) y = Add(x, m)",
    "total": "y = ReduceSum(x, first)",
    "rows last": "y = Transpose(x)",
    "twice the rows": "y = Concat<axis = 0>(x, x)",
    "constant": "y = Identity(w)",
    "branch": "c = Constant<value = bool {1}>() y = If(c) <"
    "then_branch = a () => (float[?, ?] t) { t = Softmax<axis = 0>(x) }, "
    "else_branch = b () => (float[?, ?] e) { e = Identity(x) }>",
}


def save(folder, body, signature="(float[N, 4] x) => (float[] y)"):
    text = f'<ir_version: 10, opset_import: ["" : 21]> g {signature} {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    return folder / "model.onnx"


def request(model, feed):
    names = {"float32": "FP32", "int64": "INT64"}
    inputs = [
        {"name": name, "datatype": names[it.dtype.name], "shape": it.shape, "data": it.tolist()}
        for name, it in feed.items()
    ]
    return Request(json.dumps({"inputs": inputs}).encode(), None, model.outputs)


def run_together(path, feeds, max_batch=32):
    """The outcomes, and the rows of each run that gave them."""
    model = Model(path, [], max_batch, timeout=300)
    runs, run = [], model._session.run

    def counted(outputs, feed, options):
        runs.append(len(next(iter(feed.values()))))
        return run(outputs, feed, options)

    model._session.run = counted
    return asyncio.run(model.run_all([request(model, feed) for feed in feeds])), runs


def runs_for_right_answers(path, feeds, **options):
    outcomes, runs = run_together(path, feeds, **options)
    session = opweave.InferenceSession(path)
    for feed, outcome in zip(feeds, outcomes, strict=True):
        for got, want in zip(outcome, session.run(None, feed), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    return runs


def feeds(*rows):
    rng = np.random.default_rng(0)
    return [{"x": rng.standard_normal((count, 4), np.float32)} for count in rows]


@pytest.mark.parametrize("case", INDEPENDENT)
def test_independent_rows_run_as_one_batch(case, tmp_path):
    path = save(tmp_path, PRELUDE + INDEPENDENT[case])
    assert runs_for_right_answers(path, feeds(1, 3, 2)) == [6]


@pytest.mark.parametrize("case", ENTANGLED)
def test_rows_that_may_affect_each_other_run_apart(case, tmp_path):
    path = save(tmp_path, PRELUDE + ENTANGLED[case])
    assert runs_for_right_answers(path, feeds(1, 3, 2)) == [1, 3, 2]


def test_a_batch_has_at_most_the_rows_allowed(tmp_path):
    path = save(tmp_path, "y = Relu(x)")
    assert runs_for_right_answers(path, feeds(2, 2, 3, 1, 1), max_batch=4) == [4, 4, 1]


def test_a_request_that_fails_leaves_the_rest_of_its_batch_right(tmp_path):
    body = "table = Constant<value = float[3] {10, 20, 30}>() y = Gather(table, i)"
    path = save(tmp_path, body, "(int64[N] i) => (float[N] y)")
    (good, bad, other), runs = run_together(path, [{"i": np.array([at])} for at in (2, 7, 0)])
    assert runs == [3, 1, 1, 1]
    assert (good[0].tolist(), other[0].tolist()) == ([30], [10])
    assert "Gather" in str(bad)


def test_minilm_batches_sentences_of_equal_length():
    rng = np.random.default_rng(0)
    sentences = [
        {
            "input_ids": rng.integers(0, 30_522, (1, length)),
            "attention_mask": (np.arange(length) < words)[None].astype(np.int64),
            "token_type_ids": np.zeros((1, length), np.int64),
        }
        for length, words in [(6, 6), (5, 5), (6, 3)]
    ]
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    assert runs_for_right_answers(path, sentences) == [2, 1]
