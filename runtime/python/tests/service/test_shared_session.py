"""Eight threads share one session. This file also runs as a script, with only numpy and onnx."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import opweave

THREADS = 8
WIDTH = 8
# More than a session keeps plans for, so that threads evict each other's.
SHAPES = 80


def attention_block():
    """Self-attention, and a NonZero, whose readback splits the runs that ask for it."""
    rng = np.random.default_rng(0)
    weights = {name: rng.standard_normal((WIDTH, WIDTH), np.float32) / 6 for name in "qkv"}
    nodes = [helper.make_node("MatMul", ["x", name], [f"x{name}"]) for name in weights]
    nodes += [
        helper.make_node("Transpose", ["xk"], ["keys"], perm=[0, 2, 1]),
        helper.make_node("MatMul", ["xq", "keys"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["shares"]),
        helper.make_node("MatMul", ["shares", "xv"], ["mixed"]),
        helper.make_node("Add", ["mixed", "x"], ["y"]),
        helper.make_node("NonZero", ["mask"], ["places"]),
    ]
    inputs = [
        helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", "length", WIDTH]),
        helper.make_tensor_value_info("mask", TensorProto.BOOL, ["length"]),
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in ["y", "places"]]
    initializers = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "block", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def without_nonzero(model):
    """The same block, whose plans are kept and replayed."""
    del model.graph.node[-1], model.graph.output[-1]
    return model


def check(model, rounds):
    rng = np.random.default_rng(1)
    shapes = [(3 + number % 2, 65 + number // 2) for number in range(SHAPES)]
    feeds = [
        {"x": rng.standard_normal((*shape, WIDTH), np.float32), "mask": rng.random(shape[1]) < 0.5}
        for shape in shapes
    ]
    alone, shared = (opweave.InferenceSession(model.SerializeToString()) for _ in range(2))
    answers = [alone.run(None, feed) for feed in feeds]
    start = threading.Barrier(THREADS)

    def work(seed):
        start.wait()
        for number in np.random.default_rng(seed).integers(SHAPES, size=rounds):
            for got, want in zip(shared.run(None, feeds[number]), answers[number], strict=True):
                np.testing.assert_array_equal(got, want)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))


def test_threads_get_the_answers_of_one_thread():
    check(without_nonzero(attention_block()), rounds=20)


def test_also_when_runs_wait_for_the_gpu():
    check(attention_block(), rounds=5)


if __name__ == "__main__":
    for block in [without_nonzero(attention_block()), attention_block()]:
        check(block, rounds=200)
    print(f"{THREADS} threads, {2 * 200 * THREADS} runs: every answer equals that of one thread")
