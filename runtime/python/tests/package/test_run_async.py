"""`run_async`, with a callback and with asyncio."""

import asyncio
import inspect
import queue
import threading

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from small_models import BIAS, X, affine, open_model, python

import opweave


def test_run_async_reports_outputs_or_the_error(session):
    results = queue.Queue()
    session.run_async(["sum"], {"x": X}, lambda *result: results.put(result), "first")
    outputs, user_data, error = results.get(timeout=60)
    assert (user_data, error) == ("first", "")
    assert_array_equal(outputs, [X + BIAS])
    session.run_async(None, {"x": np.int8(1)}, lambda *result: results.put(result), None)
    assert "wrong type" in results.get(timeout=60)[2]


def test_its_parameters_are_onnxruntimes():
    ours, theirs = (module.InferenceSession.run_async for module in (opweave, onnxruntime))
    assert list(inspect.signature(ours).parameters) == list(inspect.signature(theirs).parameters)


def test_many_calls_share_four_threads():
    session, results, gate = open_model(affine()), queue.Queue(), threading.Event()

    def callback(outputs, number, error):
        gate.wait()
        results.put((number, outputs[0][0, 0], threading.current_thread()))

    for number in range(500):
        session.run_async(["sum"], {"x": X + number}, callback, number)
    gate.set()
    numbers, sums, threads = zip(*(results.get(timeout=120) for _ in range(500)), strict=True)
    assert sorted(numbers) == list(range(500))
    assert_array_equal(sums, np.add(numbers, X[0, 0] + BIAS[0]))
    assert len(set(threads)) <= 4


def test_a_callback_that_raises_is_reported_and_stops_no_other(session, monkeypatch):
    reported = queue.Queue()
    monkeypatch.setattr(threading, "excepthook", lambda facts: reported.put(facts.exc_type))
    for _ in range(10):
        session.run_async(None, {"x": X}, lambda *_: 1 / 0, None)
    assert [reported.get(timeout=60) for _ in range(10)] == [ZeroDivisionError] * 10


def test_queued_runs_end_before_the_process_does(model_path):
    program = """
import sys, opweave
session = opweave.InferenceSession(sys.argv[1])
for _ in range(20):
    session.run_async(None, {"x": [[1, 2, 3]]}, lambda *_: sys.stdout.write("."), None)
"""
    assert python("-c", program, model_path).stdout == "." * 20


def test_asyncio_awaits_outputs_and_errors(session):
    async def main():
        runs = (session.run_async(["sum"], {"x": X + number}) for number in range(20))
        for number, outputs in enumerate(await asyncio.gather(*runs)):
            assert_array_equal(outputs, [X + number + BIAS])
        with pytest.raises(opweave.InvalidArgument, match="wrong type"):
            await session.run_async(None, {"x": np.int8(1)})

    asyncio.run(main())


def test_cancelling_a_task_ends_its_run():
    session, started, ended = open_model(affine()), threading.Event(), queue.Queue()

    def run_until_terminated(names, feed, options):
        started.set()
        while not options.terminate:
            threading.Event().wait(0.001)
        ended.put(True)

    async def main():
        task = asyncio.create_task(session.run_async(None, {}))
        await asyncio.to_thread(started.wait)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    session.run = run_until_terminated
    asyncio.run(main())
    assert ended.get(timeout=60)
