"""`float64` work beside ONNX Runtime's CPU provider.

    python runtime/python/benches/float64.py

With `OPWEAVE_TIER=baseline` the host computes, as on an adapter without `f64`.
The exit status is 1 if an answer differs, or takes more than five times as long.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnxruntime
from onnx import NodeProto, TensorProto, helper, numpy_helper

import opweave
from networks import Array

BUDGET = 5


def model(nodes: list[NodeProto], x: Array, **constants: Array) -> bytes:
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        nodes,
        "float64",
        [helper.make_tensor_value_info("x", kind, x.shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 18)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())


def workloads(shrink: int) -> Iterator[tuple[str, bytes, Array]]:
    rng, node = np.random.default_rng(0), helper.make_node
    rows, weight = rng.standard_normal((5000 // shrink, 128)), rng.standard_normal((128, 128))
    yield "MatMul", model([node("MatMul", ["x", "w"], ["y"])], rows, w=weight), rows

    frame = rng.integers(0, 256, (1080 // shrink, 1920 // shrink, 3), np.uint8)
    widen = node("Cast", ["x"], ["wide"], to=TensorProto.DOUBLE)
    centre = [
        widen,
        node("Sub", ["wide", "mean"], ["centred"]),
        node("Cast", ["centred"], ["y"], to=TensorProto.FLOAT),
    ]
    mean = np.array([123.675, 116.28, 103.53])
    yield "a frame less a mean", model(centre, frame, mean=mean), frame
    planes = np.ascontiguousarray(frame.transpose(2, 0, 1))
    yield "the same in planes", model(centre, planes, mean=mean[:, None, None]), planes
    average = [widen, node("ReduceMean", ["wide", "axes"], ["y"])]
    yield "a frame's mean", model(average, frame, axes=np.array([0, 1])), frame
    yield "the same in planes", model(average, planes, axes=np.array([1, 2])), planes


def measure(session: Any, x: Array, repeats: int) -> tuple[float, Array]:
    """The median milliseconds of a run, and its answer."""
    (y,), times = session.run(None, {"x": x}), []
    for _ in range(repeats):
        start = time.perf_counter()
        session.run(None, {"x": x})
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times), y


def main() -> None:
    parser = argparse.ArgumentParser(description="Times float64 work beside ONNX Runtime.")
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--shrink", type=int, default=1, help="divides the sizes")
    args = parser.parse_args()

    options = onnxruntime.SessionOptions()
    # Left to itself, it would put its threads on cores that `taskset` has taken away.
    if sys.platform == "linux" and len(cores := os.sched_getaffinity(0)) != os.cpu_count():
        options.intra_op_num_threads = len(cores)

    print(f"{'ms':24}{'opweave':>10}{'ORT':>10}{'ratio':>8}")
    ratios = []
    for name, proto, x in workloads(args.shrink):
        own, got = measure(opweave.InferenceSession(proto), x, args.repeats)
        peer = onnxruntime.InferenceSession(proto, options, providers=["CPUExecutionProvider"])
        theirs, want = measure(peer, x, args.repeats)
        del peer  # Its threads spin for a while.
        np.testing.assert_allclose(got, want, rtol=1e-11, atol=1e-11)
        ratios.append(own / theirs)
        print(f"{name:24}{own:10.2f}{theirs:10.2f}{ratios[-1]:8.2f}")
    if max(ratios) > BUDGET:
        sys.exit(f"a workload takes more than {BUDGET} times as long")


if __name__ == "__main__":
    main()
