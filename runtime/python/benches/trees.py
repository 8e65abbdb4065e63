"""Times an ensemble of trees beside ONNX Runtime's CPU provider, NumPy in to NumPy out.

    python runtime/python/benches/trees.py

It needs numpy, onnx and onnxruntime. It fails unless the scores agree, opweave is 10 times as fast,
and ten times the trees or the rows cost at most 11 times the time and the memory.
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import opweave

SPEED_UP = 10
GROWTH = 11


@dataclass(frozen=True)
class Workload:
    trees: int
    rows: int
    depth: int
    features: int


@dataclass(frozen=True)
class Figures:
    load_ms: float
    ms: float
    new_rows_ms: float
    peak_mb: float
    rival_ms: float
    error: float


def ensemble(work: Workload) -> bytes:
    """A regressor of complete trees, with random features and thresholds."""
    rng = np.random.default_rng(0)
    size = 2 ** (work.depth + 1) - 1
    trees, nodes = np.divmod(np.arange(work.trees * size), size)
    is_leaf = nodes >= size // 2
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=trees.tolist(),
        nodes_nodeids=nodes.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=rng.integers(work.features, size=len(nodes)).tolist(),
        nodes_values=rng.normal(0, 0.5, len(nodes)).tolist(),
        nodes_truenodeids=np.where(is_leaf, 0, 2 * nodes + 1).tolist(),
        nodes_falsenodeids=np.where(is_leaf, 0, 2 * nodes + 2).tolist(),
        target_treeids=trees[is_leaf].tolist(),
        target_nodeids=nodes[is_leaf].tolist(),
        target_ids=[0] * int(is_leaf.sum()),
        target_weights=rng.normal(0, work.trees**-0.5, is_leaf.sum()).tolist(),
    )
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", work.features])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["rows", 1])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph([node], "trees", [x], [y])
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


def milliseconds(call: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(work: Workload, model: bytes, repeats: int) -> Figures:
    """The memory is how far the process's peak rises, beyond the model's bytes and the input."""
    x = np.random.default_rng(1).standard_normal((work.rows, work.features), np.float32)
    before, start = peak_megabytes(), time.perf_counter()
    session = opweave.InferenceSession(model)
    load_ms = (time.perf_counter() - start) * 1e3
    [scores] = session.run(None, {"x": x})
    # A GPU lowers its clocks during a long load.
    busy_until = time.perf_counter() + 0.3
    while time.perf_counter() < busy_until:
        session.run(None, {"x": x})
    ms = milliseconds(lambda: session.run(None, {"x": x}), repeats)
    fewer = iter(range(work.rows - 1, 0, -1))
    new_rows_ms = milliseconds(lambda: session.run(None, {"x": x[: next(fewer)]}), repeats)
    peak_mb = peak_megabytes() - before

    rival = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    error = float(np.abs(scores - rival.run(None, {"x": x})[0]).max())
    rival_ms = milliseconds(lambda: rival.run(None, {"x": x}), min(repeats, 5))
    return Figures(load_ms, ms, new_rows_ms, peak_mb, rival_ms, error)


def report(work: Workload, repeats: int) -> Figures:
    # A child inherits its parent's peak, so the model is made in a process of its own too.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        model = pool.apply(ensemble, (work,))
        it = pool.apply(measure, (work, model, repeats))
    print(
        f"{work.trees:>6} {work.rows:>9} {it.load_ms:>8.0f} {it.ms:>8.2f} {it.new_rows_ms:>12.2f}"
        f" {it.peak_mb:>8.0f} {it.rival_ms:>11.1f} {it.rival_ms / it.ms:>9.1f} {it.error:>8.1e}",
        flush=True,
    )
    return it


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    defaults = {"trees": 500, "rows": 100_000, "depth": 8, "features": 32, "repeats": 21}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    print(" trees      rows  load ms       ms  new rows ms  peak MB  ORT CPU ms  speed-up    error")
    base, *larger = (
        report(Workload(args.trees * a, args.rows * b, args.depth, args.features), args.repeats)
        for a, b in [(1, 1), (10, 1), (1, 10)]
    )
    goals = {
        "the scores agree within 1e-4": all(it.error < 1e-4 for it in [base, *larger]),
        f"{SPEED_UP} times as fast": base.rival_ms >= SPEED_UP * base.ms,
        "time grows with the job": all(it.ms <= GROWTH * base.ms for it in larger),
        "memory grows with the job": all(it.peak_mb <= GROWTH * base.peak_mb for it in larger),
    }
    for goal, is_met in goals.items():
        print("met:   " if is_met else "MISSED:", goal)
    return 0 if all(goals.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
