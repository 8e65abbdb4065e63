"""Loads and plans chains of 10,000 and 100,000 nodes. The longer may take 12 times the CPU time."""

import sys
import time

import numpy as np
from onnx import TensorProto, helper

import opweave

SHORT, LONG = 10_000, 100_000
MOST_RATIO = 12
REPEATS = 3
CHAINS = {"maps": ["Neg", "Abs"], "views": ["Transpose"], "dispatches": ["Softmax", "Neg"]}


def chain(operators: list[str], length: int) -> bytes:
    nodes = [
        helper.make_node(operators[at % len(operators)], [str(at)], [str(at + 1)])
        for at in range(length)
    ]
    x, y = (helper.make_tensor_value_info(str(at), TensorProto.FLOAT, [2, 2]) for at in [0, length])
    graph = helper.make_graph(nodes, "chain", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return bytes(model.SerializeToString())


def seconds(model: bytes) -> float:
    """Of this thread, to the end of the first run. A software driver works on other threads."""
    start = time.thread_time()
    opweave.InferenceSession(model).run(None, {"0": np.ones((2, 2), np.float32)})
    return time.thread_time() - start


def compare(short: bytes, long: bytes) -> tuple[float, float]:
    """A shared core changes its speed, so short runs surround the long one, and last as long."""
    times = [seconds(model) for model in [*[short] * 5, long, *[short] * 5]]
    long_time = times.pop(5)
    return sum(times) / len(times), long_time


def main() -> int:
    ratios = []
    for name, operators in CHAINS.items():
        models = chain(operators, SHORT), chain(operators, LONG)
        seconds(models[0])  # compiles the shaders
        short, long = np.mean([compare(*models) for _ in range(REPEATS)], axis=0)
        ratios.append(long / short)
        print(f"{name}: {short:.3f} s and {long:.3f} s, ratio {ratios[-1]:.1f}", flush=True)
    return int(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
