"""Seeded random graphs agree with ONNX Runtime, and damaged ones are refused without a panic.

OPWEAVE_SEEDS=100:2000 tries those seeds instead of the usual few.
"""

import contextlib
import os

import pytest
from random_graphs import RandomGraph, ReadingGraph, mutate

import opweave
from differential import TIERS, assert_same, on_onnxruntime, open_session


def seeds(usual):
    return range(*map(int, os.environ.get("OPWEAVE_SEEDS", f"0:{usual}").split(":")))


def tier_for(seed):
    return TIERS[seed % len(TIERS)]


@pytest.mark.parametrize("seed", seeds(12))
def test_a_random_graph_with_and_without_rewrites(seed):
    model, feed = RandomGraph(seed).grow(8)
    want = on_onnxruntime(model, feed)
    for optimize in [True, False]:
        assert_same(open_session(model, tier_for(seed), optimize).run(None, feed), want)


@pytest.mark.parametrize("seed", seeds(3))
def test_one_session_with_random_shapes(seed):
    graph = RandomGraph(seed)
    model, feed = graph.grow(6, any_shape=True)
    session = open_session(model, tier_for(seed))
    for _ in range(6):
        sizes = graph.rng.choice([1, 2, 3, 4, 7, 16, 33], 4)
        feed = {name: graph.values(sizes[: x.ndim]) for name, x in feed.items()}
        assert_same(session.run(None, feed), on_onnxruntime(model, feed))


@pytest.mark.parametrize("seed", seeds(4))
def test_one_session_that_reads_values_back(seed):
    graph = ReadingGraph(seed)
    model, feed = graph.grow(5)
    session = open_session(model, tier_for(seed))
    # Sizes of one class, so that most plans are revised or replayed.
    shapes = [[*graph.rng.choice([11, 13, 15], 2), 1, 1] for _ in range(3)]
    for _ in range(12):
        shape = graph.pick(shapes)[: feed["a"].ndim]
        feed = {"a": graph.values(shape), "b": graph.values([5, 1, 1, 1][: len(shape)])}
        assert_same(session.run(None, feed), on_onnxruntime(model, feed))


# A panic is a `RuntimeException`, which is not among these.
REFUSALS = (
    opweave.Fail,
    opweave.InvalidArgument,
    opweave.InvalidGraph,
    opweave.InvalidProtobuf,
    opweave.NotImplemented,
)


@pytest.mark.parametrize("seed", seeds(12))
def test_a_damaged_model_runs_or_is_refused(seed):
    graph = RandomGraph(seed)
    model, feed = graph.grow(8)
    options = opweave.SessionOptions()
    options.add_session_config_entry("opweave.limits.tensor_bytes", str(1 << 20))
    options.add_session_config_entry("opweave.limits.host_elements", str(1 << 16))
    providers = [("WebGpuExecutionProvider", {"tier": tier_for(seed)})]

    def run(data):
        return opweave.InferenceSession(data, options, providers).run(None, feed)

    intact, runs = model.SerializeToString(), 0
    for attempt in range(100):
        damaged = mutate(model, graph.rng)
        with contextlib.suppress(*REFUSALS):
            run(damaged)
            runs += damaged != intact
        if runs and attempt >= 11:
            break
    # Much damage is harmless, so refusing everything is as wrong as a panic.
    assert runs, "every damaged model was refused"
    assert_same(run(intact), on_onnxruntime(model, feed))
