"""The runs a second that one session gives to one thread, and to several.

    python runtime/python/benches/threads.py MODEL INPUT.npy ...

Each input is named after its file.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import opweave


def throughput(
    session: opweave.InferenceSession, feed: dict[str, Any], threads: int, seconds: float
) -> float:
    """Runs a second, from NumPy inputs to NumPy outputs."""
    start = time.perf_counter()

    def work(_: int) -> int:
        runs = 0
        while time.perf_counter() < start + seconds:
            session.run(None, feed)
            runs += 1
        return runs

    with ThreadPoolExecutor(threads) as pool:
        runs = sum(pool.map(work, range(threads)))
    return runs / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description="Times threads that share one session.")
    parser.add_argument("model")
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each number of threads")
    args = parser.parse_args()

    session = opweave.InferenceSession(args.model)
    feed = {file.stem: np.load(file) for file in args.inputs}
    session.run(None, feed)
    throughput(session, feed, 4, args.seconds / 3)
    rates = {count: throughput(session, feed, count, args.seconds) for count in (1, 2, 4, 8)}
    print(f"{'threads':>8}{'runs/s':>10}{'gain':>8}")
    for count, rate in rates.items():
        print(f"{count:8}{rate:10.0f}{rate / rates[1]:8.2f}")


if __name__ == "__main__":
    main()
