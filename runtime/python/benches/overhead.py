"""What the binding adds to a run of a one-node model, beside the same run called from Rust.

    maturin develop --release && python runtime/python/benches/overhead.py

The two calls take turns on one session, so that the machine's drift reaches both alike. The exit
status is 1 if the binding adds more than the budget.
"""

import argparse
import statistics
import sys
import time

import numpy as np
from onnx import TensorProto, helper

import opweave

BUDGET_MICROSECONDS = 50
WARMUP_RUNS = 200


def relu_model() -> bytes:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n"]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    return bytes(model.SerializeToString())


def measure(session: opweave.InferenceSession, size: int, runs: int) -> list[float]:
    """The median microseconds of a run from Rust, of one from Python, and of their difference."""
    feed = {"x": np.ones(size, np.float32)}
    native_feed = session._input_converter.convert(feed)
    times = []
    for _ in range(WARMUP_RUNS + runs):
        _, rust, _ = session._native_session.measure(native_feed, (), (), None)
        start = time.perf_counter()
        session.run(None, feed)
        python = time.perf_counter() - start
        times.append((rust, python, python - rust))
    return [1e6 * statistics.median(column) for column in zip(*times[WARMUP_RUNS:], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Times the Python binding beside the Rust call.")
    parser.add_argument("--runs", type=int, default=5000, help="timed runs of each kind")
    runs = parser.parse_args().runs

    session = opweave.InferenceSession(relu_model())
    print(f"Relu on {session.get_device_info().adapter}: medians of {runs} runs, in microseconds")
    print(f"{'elements':>10}{'Rust':>10}{'Python':>10}{'added':>10}")
    most_added = 0.0
    for size in (4, 65_536):
        rust, python, added = measure(session, size, runs)
        most_added = max(most_added, added)
        print(f"{size:10}{rust:10.1f}{python:10.1f}{added:10.1f}")
    if most_added > BUDGET_MICROSECONDS:
        sys.exit(f"the binding adds more than {BUDGET_MICROSECONDS} microseconds")


if __name__ == "__main__":
    main()
