"""The server on a cluster that it joins."""

import contextlib
import secrets
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from serving import client, infer, server, started
from tritonclient.utils import InferenceServerException


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        with started(Path(__file__).with_name("two_nodes.py")) as cluster:
            yield cluster


def replicas(cluster):
    found = []
    for process in cluster.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if "ray::ServeReplica" in " ".join(process.cmdline()):
                found.append(process)
    return found


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_killed_replicas_come_back_and_no_answer_is_wrong(cluster, models):
    nodes, ray_address = cluster
    answers, is_over = [], threading.Event()

    def ask(number):
        triton, rng = client(address), np.random.default_rng(number)
        while not is_over.wait(0.05):
            x = rng.standard_normal((1, 3), np.float32)
            try:
                np.testing.assert_array_equal(infer(triton, "scale", x), 2 * x)
                answers.append(number)
            except InferenceServerException as error:
                if error.status() != "503":
                    raise

    def wait_for_answers():
        wanted = len(answers) + 20
        wait_until(lambda: len(answers) >= wanted or any(asker.done() for asker in askers))

    with server(models, "--address", ray_address) as (_, address), ThreadPoolExecutor(4) as pool:
        originals = replicas(nodes)
        assert len({replica.ppid() for replica in originals}) == len(originals) == 2
        askers = [pool.submit(ask, number) for number in range(4)]
        try:
            # Once both have been killed, only a new one can answer.
            for replica in originals:
                wait_for_answers()
                replica.kill()
            wait_for_answers()
            wait_until(lambda: len(set(replicas(nodes)) - set(originals)) == 2)
        finally:
            is_over.set()
        for asker in askers:
            asker.result()
    wait_until(lambda: not replicas(nodes))


def test_a_broken_model_is_named(cluster, tmp_path):
    (tmp_path / "broken.onnx").write_text("not a model")
    command = [sys.executable, "-m", "opweave.serve", tmp_path, "--port=0", "--address", cluster[1]]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert done.returncode == 1
    assert f"\nerror: cannot serve {tmp_path / 'broken.onnx'}: " in done.stderr
