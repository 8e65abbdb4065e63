"""Times opweave beside ONNX Runtime on seeded models, and a large MatMul on its own.

    cargo xtask bench

A network's time is the median from a NumPy input to a NumPy output. Its error is the relative
2-norm against the float32 network on ONNX Runtime's CPU provider. The MatMul's operands and product
stay on the GPU; its time is that of 20 runs and one wait for the GPU, divided by 20. The exit
status is 1 if opweave fails or exceeds the limit of error.
"""

import argparse
import itertools
import json
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from onnx import ModelProto

import networks
import opweave
import runtimes
from networks import Array, Precision

PRECISIONS: dict[str, Precision] = {"f32": np.float32, "f16": np.float16}
ERROR_LIMITS = {"f32": 1e-4, "f16": 1e-2}
FEWEST_RUNS = 5
CHECKED_ROWS = 16
RUNS_IN_A_ROW = 20

Result = dict[str, float]
Network = Callable[[Precision, Array], ModelProto]
# Measures a workload on the runtime of this name.
Measure = Callable[[str], Result]


def median_milliseconds(run: Callable[[], object], seconds: float) -> float:
    """The first third of the runs is left out: it compiles shaders and raises the GPU's clocks."""
    run()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < FEWEST_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[len(times) // 3 :])


def relative_error(actual: Array, expected: Array) -> float:
    return float(np.linalg.norm(actual.astype(np.float64) - expected) / np.linalg.norm(expected))


def time_network(
    model: bytes, inputs: Array, answers: Array, seconds: float, runtime: str
) -> Result:
    run = runtimes.RUNTIMES[runtime](model, answers[0])
    # The inputs take turns, so that a stale answer shows as an error.
    turns = itertools.cycle(inputs)
    milliseconds = median_milliseconds(lambda: run(next(turns)), seconds)
    error = relative_error(np.stack([run(x) for x in inputs]), answers)
    return {"ms": milliseconds, "error": error}


def time_matmul(precision: Precision, size: int, seconds: float, runtime: str) -> Result:
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32).astype(precision)
    session = opweave.InferenceSession(networks.matmul(precision, size).SerializeToString())
    binding = session.io_binding()
    for name, matrix in (("a", a), ("b", b)):
        binding.bind_ortvalue_input(name, opweave.OrtValue.ortvalue_from_numpy(matrix, "webgpu"))
    binding.bind_output("y", "webgpu")

    def run(count: int) -> None:
        for _ in range(count):
            session.run_with_iobinding(binding)
        binding.synchronize_outputs()

    milliseconds = median_milliseconds(partial(run, RUNS_IN_A_ROW), seconds / 2) / RUNS_IN_A_ROW
    alone = median_milliseconds(partial(run, 1), seconds / 2)
    rows = np.linspace(0, size - 1, CHECKED_ROWS).astype(int)
    expected = a[rows].astype(np.float64) @ b.astype(np.float64)
    error = relative_error(binding.get_outputs()[0].numpy()[rows], expected)
    rates = {"tflops": milliseconds, "tflops_alone": alone}
    rates = {name: 2 * size**3 / time / 1e9 for name, time in rates.items()}
    return {"ms": milliseconds, "error": error, **rates}


def all_networks(is_small: bool) -> Iterator[tuple[str, Network, Array]]:
    """The name of each network, its builder, and two inputs."""
    random = np.random.default_rng(1)
    if is_small:
        resnet = partial(networks.resnet, width=8, depths=[1])
        encoder = partial(networks.encoder, width=64, layers=1)
        batches, pixels, length = [2], 16, 8
    else:
        resnet = partial(networks.resnet, width=64, depths=[3, 4, 6, 3])
        encoder = partial(networks.encoder, width=768, layers=6)
        batches, pixels, length = [1, 32], 224, 128
    for batch in batches:
        images = random.standard_normal((2, batch, 3, pixels, pixels), np.float32)
        yield f"resnet-b{batch}", resnet, images
    for batch in batches:
        tokens = random.integers(networks.VOCABULARY, size=(2, batch, length), dtype=np.int32)
        yield f"encoder-{batch}x{length}", encoder, tokens


def workloads(options: argparse.Namespace) -> Iterator[tuple[str, float, list[str], Measure]]:
    """The name of each chosen workload, its limit of error, its runtimes and how to measure it."""
    for stem, network, inputs in all_networks(options.small):
        for suffix, precision in PRECISIONS.items():
            if options.only.search(name := f"{stem}-{suffix}"):
                exact = runtimes.cpu_session(network(np.float32, inputs[0]).SerializeToString())
                answers = np.stack([runtimes.from_host_to_host(exact)(x) for x in inputs])
                del exact  # Its threads would spin beside the timed runs.
                model = network(precision, inputs[0]).SerializeToString()
                measure = partial(time_network, model, inputs, answers, options.seconds)
                yield name, ERROR_LIMITS[suffix], options.runtimes, measure
    for suffix, precision in PRECISIONS.items():
        name = f"matmul-{options.matmul_size}-{suffix}"
        if options.only.search(name) and "opweave" in options.runtimes:
            measure = partial(time_matmul, precision, options.matmul_size, options.seconds)
            yield name, ERROR_LIMITS[suffix], ["opweave"], measure


def in_own_process(measure: Measure, runtime: str) -> Result:
    """So that no runtime inherits another's memory or threads, and a crash costs one figure."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, runtime).result()


def print_row(name: str, runtime: str, result: Result, ours: Result | None, limit: float) -> None:
    remarks = []
    if ours is not None and runtime != "opweave":
        remarks.append(f"{result['ms'] / ours['ms']:.2f} times opweave's time")
    if "tflops" in result:
        remarks.append(f"{result['tflops']:.3g} TFLOP/s")
        remarks.append(f"{result['tflops_alone']:.3g} if each run is waited for")
    if not result["error"] <= limit:
        remarks.append(f"the error exceeds {limit:g}")
    figures = f"{result['ms']:10.3f}{result['error']:10.1e}"
    print(f"{name:20}{runtime:12}{figures}  {'; '.join(remarks)}".rstrip(), flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Times opweave beside ONNX Runtime.")
    add = parser.add_argument
    add("--only", type=re.compile, default="", metavar="REGEX", help="the workloads to run")
    add("--runtimes", nargs="+", choices=runtimes.RUNTIMES, default=runtimes.installed())
    add("--seconds", type=float, default=2.0, help="how long to time each (default: 2)")
    add("--small", action="store_true", help="tiny networks, for a software driver")
    add("--matmul-size", type=int, default=4096, metavar="N", help="(default: 4096)")
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args()
    if options.matmul_size < 1:
        parser.error(f"--matmul-size is {options.matmul_size}, and must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    if runtimes.installed() != list(runtimes.RUNTIMES):
        print("note: the package onnxruntime-ep-webgpu is not installed", file=sys.stderr)
    print(f"{'workload':20}{'runtime':12}{'ms':>10}{'error':>10}")
    results: dict[str, dict[str, Result]] = {}
    faults = []
    for name, limit, chosen, measure in workloads(options):
        row = results[name] = {}
        for runtime in chosen:
            try:
                row[runtime] = in_own_process(measure, runtime)
            except Exception as error:
                print(f"{name:20}{runtime:12}failed: {error!r}", flush=True)
            else:
                print_row(name, runtime, row[runtime], row.get("opweave"), limit)
        if "opweave" in chosen and not ("opweave" in row and row["opweave"]["error"] <= limit):
            faults.append(name)
        if options.json:
            options.json.write_text(json.dumps(results, indent=2) + "\n")
    if not results:
        sys.exit(f"no workload matches {options.only.pattern!r}")
    if faults:
        sys.exit(f"opweave failed on {', '.join(faults)}")


if __name__ == "__main__":
    main()
