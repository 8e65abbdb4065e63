"""Random operators. Each bound on a statistic is at least six standard deviations wide."""

import math

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.helper import make_node

from differential import TIERS, Constant, check, make_model, open_session, run, single_node

COUNT = 40_000


def distance(samples, cdf):
    """The Kolmogorov-Smirnov statistic."""
    return np.abs(cdf(np.sort(samples.ravel())) - np.arange(samples.size) / samples.size).max()


@pytest.mark.parametrize("seed", [{}, {"seed": 3.0}])
def test_uniform(seed):
    [y] = run(*single_node("RandomUniform", [], shape=[4, COUNT // 4], low=-2.0, high=6.0, **seed))
    assert (y.dtype, y.shape) == (np.float32, (4, COUNT // 4))
    assert -2 <= y.min() < y.max() <= 6
    assert distance(y, lambda x: (x + 2) / 8) < 0.02
    for lag in [1, 2, 256]:
        assert abs(np.corrcoef(y.ravel()[lag:], y.ravel()[:-lag])[0, 1]) < 0.035


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_normal(dtype):
    [y] = run(*single_node("RandomNormalLike", [np.zeros(COUNT, dtype)], mean=1.0, scale=3.0))
    assert y.dtype == dtype
    standard = (y.astype(np.float64) - 1) / 3
    assert distance(standard, np.vectorize(lambda x: (1 + math.erf(x / 2**0.5)) / 2)) < 0.02


@pytest.mark.parametrize("shape", [[3], [200]])
def test_without_a_seed_every_run_and_node_draws_anew(shape):
    nodes = [make_node("RandomNormal", [], [name], shape=shape) for name in "ab"]
    session = open_session(make_model(nodes, {}, ["a", "b"]))
    draws = [y.tobytes() for _ in range(3) for y in session.run(None, {})]
    assert len(set(draws)) == 6


def test_a_seed_repeats_on_every_tier():
    def draw(seed, tier):
        return run(*single_node("RandomUniform", [], shape=[99], seed=seed), tier=tier)[0].tobytes()

    assert len({draw(1.0, tier) for tier in TIERS}) == 1
    assert draw(1.0, TIERS[0]) != draw(2.0, TIERS[0])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("RandomUniform", [], {"shape": [64], "seed": 1.0}),
        ("RandomNormal", [], {"shape": [3], "seed": 1.0, "dtype": TensorProto.DOUBLE}),
        ("RandomUniformLike", [Constant(np.zeros(64, np.float16))], {"seed": 1.0}),
        ("RandomNormalLike", [np.zeros(64, np.float32)], {"seed": 0.0}),
        ("Bernoulli", [np.full(64, 0.5, np.float32)], {"seed": 1.0}),
        ("Multinomial", [np.zeros((64, 4), np.float32)], {"seed": 1.0}),
        ("Dropout", [np.ones(64, np.float32), None, Constant(True)], {"seed": 1}),
    ],
)
def test_a_seed_starts_a_series_that_a_new_session_repeats(op, inputs, attributes):
    model, feed = single_node(op, inputs, **attributes)

    def series(**settings):
        session = open_session(model, **settings)
        return [session.run(None, feed)[0].tobytes() for _ in range(5)]

    assert len(set(series())) == 5
    assert series() == series(tier=TIERS[0]) == series(optimize=False)


def test_seeded_runs_are_independent():
    session = open_session(single_node("RandomUniform", [], shape=[COUNT], seed=1.0)[0])
    runs = np.array([session.run(None, {})[0] for _ in range(5)])
    assert np.abs(np.corrcoef(runs) - np.eye(5)).max() < 0.035
    assert np.isin(runs[0], runs[1]).mean() < 0.01


@pytest.mark.parametrize("seed", ["", ", seed = 1.0"])
def test_each_iteration_of_a_loop_draws_anew(seed):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
    g (int64 n) => (float[?, 2] all) {{
        all = Loop(n, "") <body = b (int64 i, bool c) => (bool go, float[2] item) {{
            go = Identity(c)
            item = RandomUniform<shape = [2]{seed}>()
        }}>
    }}""")
    [y] = run(model, {"n": np.array(4)})
    assert len({row.tobytes() for row in y}) == 4


def test_bernoulli():
    chances = np.array([0, 0.2, 0.9, 1], np.float32)
    [y] = run(*single_node("Bernoulli", [np.tile(chances, (COUNT, 1))], dtype=TensorProto.BOOL))
    assert y.dtype == bool
    assert y[:, 3].all()
    assert not y[:, 0].any()
    np.testing.assert_allclose(y.mean(0), chances, atol=0.015)


def test_multinomial():
    logits = np.array([[500, 501, -np.inf, 499], [0, 0, 0, 0]], np.float32)
    [y] = run(*single_node("Multinomial", [logits], sample_size=COUNT, dtype=TensorProto.INT64))
    assert (y.dtype, y.shape) == (np.int64, (2, COUNT))
    assert 2 not in y[0]
    for row, classes in zip(logits, y, strict=True):
        weights = np.exp(row - row.max())
        np.testing.assert_allclose(np.bincount(classes) / COUNT, weights / weights.sum(), atol=0.02)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dropout_in_training_agrees_with_its_mask(dtype):
    x = np.arange(1, COUNT + 1, dtype=dtype)
    y, mask = run(*single_node("Dropout", [x, Constant(0.25, dtype), np.array(True)], outputs=2))
    assert abs(mask.mean() - 0.75) < 0.015
    np.testing.assert_allclose(y, x * mask / 0.75, rtol=1e-6)


@pytest.mark.parametrize(("opset", "mask"), [(7, np.float32), (10, bool), (22, bool)])
def test_dropout_in_inference_keeps_everything(opset, mask):
    x = np.arange(5, dtype=np.float32)
    check("Dropout", [x], outputs=2, opset=opset, expected=[x, np.ones(5, mask)])
