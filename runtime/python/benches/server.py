"""Times MiniLM through the server: what it adds to one request, and what batching gains.

It needs `pip install "opweave[serve]" "tritonclient[http]" huggingface_hub`.
"""

import argparse
import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tritonclient.http as triton
from huggingface_hub import hf_hub_download

import opweave
from opweave._values.arrays import Array


@contextlib.contextmanager
def server(folder: str, max_batch: int) -> Iterator[str]:
    options = ["--port=0", "--replicas=1", f"--max-batch={max_batch}"]
    command = [sys.executable, "-m", "opweave.serve", folder, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(it for it in process.stdout or [] if "http://" in it).split("//")[1].strip()
        finally:
            process.terminate()


def client(address: str, feed: dict[str, Array]) -> Callable[[], object]:
    connection = triton.InferenceServerClient(address)
    inputs = [
        triton.InferInput(name, array.shape, "INT64").set_data_from_numpy(array)
        for name, array in feed.items()
    ]
    return lambda: connection.infer("minilm", inputs)


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


def throughput(address: str, feed: dict[str, Array], clients: int, seconds: float) -> float:
    start = time.perf_counter()

    def count(_: int) -> int:
        call, done = client(address, feed), 0
        while time.perf_counter() < start + seconds:
            call()
            done += 1
        return done

    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(count, range(clients))) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a file of MiniLM, in place of a download")
    parser.add_argument("--tokens", type=int, default=16, help="the length of each sentence")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=15, help="for each throughput")
    arguments = parser.parse_args()

    model = arguments.model or hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ids = np.random.default_rng(0).integers(0, 30_522, (1, arguments.tokens))
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    session = opweave.InferenceSession(model)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(model, Path(folder, "minilm.onnx"))
        for max_batch in [1, 32]:
            with server(folder, max_batch) as address:
                # This compiles the shaders for each size of batch.
                throughput(address, feed, arguments.clients, arguments.seconds)
                rate = throughput(address, feed, arguments.clients, arguments.seconds)
                calls = [lambda: session.run(None, feed), client(address, feed)]
                turns = [[milliseconds(call) for call in calls] for _ in range(50)]
            direct, served = map(statistics.median, zip(*turns, strict=True))
            print(
                f"--max-batch {max_batch}: {rate:.1f} requests/s from {arguments.clients} clients; "
                f"a lone request takes {served:.1f} ms, and {direct:.1f} ms without the server"
            )


if __name__ == "__main__":
    main()
