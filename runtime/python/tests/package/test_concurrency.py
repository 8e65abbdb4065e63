"""Threads and processes."""

import _thread
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper
from small_models import BIAS, INT64, X, model, open_model, python, tensor

import opweave


def test_threads_share_a_session_with_mixed_shapes(session):
    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(20):
            x = rng.standard_normal((rng.integers(1, 40), 3), np.float32)
            assert_array_equal(session.run(None, {"x": x}), [x + BIAS, x * BIAS])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_a_run_releases_the_gil(session):
    """With a long switch interval, the other thread gets a turn only if a run gives way."""
    start, had_turn = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: start.wait() and had_turn.set())
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        start.set()
        gave_way = any(session.run(None, {"x": X}) and had_turn.is_set() for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert gave_way


@pytest.fixture(scope="module")
def counter():
    """Adds `x` to itself `trips` times."""
    go_on = tensor("go_on", [], TensorProto.BOOL)
    step = helper.make_node("Add", ["sum", "x"], ["next"])
    inputs = [tensor("trip", [], INT64), go_on, tensor("sum")]
    body = helper.make_graph([step], "body", inputs, [go_on, tensor("next")])
    loop = helper.make_node("Loop", ["trips", "", "x"], ["y"], body=body)
    return open_model(model([loop], [tensor("trips", [], INT64), tensor("x")], [tensor("y")]))


def test_terminate_ends_an_endless_run(counter):
    options = opweave.RunOptions()
    threading.Timer(0.3, setattr, [options, "terminate", True]).start()
    with pytest.raises(opweave.Fail, match="terminate is set"):
        counter.run(None, {"trips": 2**62, "x": X}, options)
    assert_array_equal(counter.run(None, {"trips": 2, "x": X})[0], 3 * X)


def test_ctrl_c_ends_an_endless_run(counter):
    # A process that a script starts in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        counter.run(None, {"trips": 2**62, "x": X})
    assert_array_equal(counter.run(None, {"trips": 2, "x": X})[0], 3 * X)


FORKS = """
import multiprocessing, sys
import opweave

def attempt():
    try:
        print(opweave.InferenceSession(sys.argv[1]).run(None, {"x": [[1, 1, 1]]})[0], flush=True)
    except opweave.Fail as error:
        print(error, flush=True)

def attempt_in_child():
    child = multiprocessing.get_context("fork").Process(target=attempt)
    child.start()
    child.join()

opweave.get_device(), opweave.get_available_providers(), opweave.SessionOptions()
attempt_in_child()
attempt()
attempt_in_child()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_process_may_fork_until_it_opens_the_gpu(model_path):
    before, parent, after = python("-c", FORKS, model_path).stdout.splitlines()
    assert before == parent == "[[2. 3. 4.]]"
    assert "forked after its parent opened the GPU" in after
