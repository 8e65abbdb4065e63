"""The profile of a session, and the release of its memory."""

import gc
import json
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from small_models import BIAS, X, affine, open_model

import opweave


@pytest.fixture
def options(tmp_path):
    return opweave.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "p"))


def test_a_profile_has_each_run_with_its_phases_and_nodes(options):
    session = open_model(affine(), options)
    for _ in range(2):
        assert_array_equal(session.run(None, {"x": X})[0], X + BIAS)
    events = json.loads(Path(session.end_profiling()).read_text())
    runs, phases, nodes = (
        [e for e in events if e["cat"] == c] for c in ("Session", "Phase", "Node")
    )

    assert [(run["name"], run["args"]) for run in runs] == [
        ("model_run", {"format_version": 1})
    ] * 2
    assert {"plan", "encode", "wait"} <= {phase["name"] for phase in phases}
    for phase in phases:
        # Starts and durations are each rounded to a microsecond.
        assert any(0 <= phase["ts"] - r["ts"] <= r["dur"] - phase["dur"] + 2 for r in runs)
    operators = [name for node in nodes for name in node["args"]["op_name"].split("+")]
    assert sorted(operators) == ["Add", "Add", "Mul", "Mul"]
    assert all(node["name"].endswith("_kernel_time") and node["dur"] >= 0 for node in nodes)


def test_each_profile_is_written_once_to_a_file_of_its_own(options, tmp_path):
    sessions = [open_model(affine(), options) for _ in range(3)]
    paths = {session.end_profiling() for session in sessions[:2]}
    assert sessions[0].end_profiling() == open_model(affine()).end_profiling() == ""
    assert len(paths) == 2
    assert paths == set(map(str, tmp_path.iterdir()))
    sessions.clear()
    gc.collect()
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("by_entry", [False, True])
def test_released_memory_is_allocated_again(by_entry):
    session, shrinking = open_model(affine()), opweave.RunOptions()
    shrinking.add_run_config_entry("memory.enable_memory_arena_shrinkage", "gpu:0")

    def buffers_made_by_a_run():
        before = session._native_device.buffers_created()
        assert_array_equal(session.run(None, {"x": X})[0], X + BIAS)
        return session._native_device.buffers_created() - before

    buffers_made_by_a_run()
    assert buffers_made_by_a_run() == 0
    if by_entry:
        assert_array_equal(session.run(None, {"x": X}, shrinking)[0], X + BIAS)
    else:
        session.release_memory()
    assert buffers_made_by_a_run() > 0
    assert buffers_made_by_a_run() == 0
