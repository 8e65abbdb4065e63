"""Runs small models on opweave and on an independent reference, and compares the answers."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import opweave
from opweave._native import Device

# Those that the adapter has. It would run any other as its highest.
TIERS = [tier for tier in ["baseline", "native", "matrix"] if Device({"tier": tier}).tier == tier]
TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 4e-3, "bfloat16": 3e-2}


class Constant:
    """An input that is an initializer of the model, where others are fed to the run."""

    def __init__(self, value, dtype=None):
        self.value = np.asarray(value, dtype)


def draw(rng, shape, dtype=np.float32):
    """Normal floats, fair bools, or integers from the whole range of `dtype`."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    return np.asarray(rng.standard_normal(shape)).astype(dtype)


def make_model(nodes, feed, outputs, constants=None, opset=23, **model_fields):
    """A model whose inputs have the types and ranks of `feed`, and free sizes."""
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(value.dtype), [None] * value.ndim
        )
        for name, value in feed.items()
    ]
    graph = helper.make_graph(
        nodes,
        "test",
        inputs,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()],
    )
    opsets = {node.domain: 1 for node in nodes} | {"": opset}
    opsets |= {"com.ms.internal.nhwc": opset} if "com.ms.internal.nhwc" in opsets else {}
    imports = [helper.make_opsetid(*item) for item in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=11, **model_fields)


def single_node(op, inputs, *, outputs=1, opset=23, domain="", **attributes):
    """A model of one node, and its feed. An input is an array, a `Constant`, or None to omit it."""
    named = {f"x{position}": value for position, value in enumerate(inputs)}
    feed = {k: np.asarray(v) for k, v in named.items() if not isinstance(v, Constant | None)}
    constants = {k: v.value for k, v in named.items() if isinstance(v, Constant)}
    results = [f"y{position}" for position in range(outputs)]
    names = ["" if value is None else name for name, value in named.items()]
    node = helper.make_node(op, names, results, domain=domain, **attributes)
    return make_model([node], feed, results, constants, opset), feed


def open_session(model, tier=TIERS[-1], optimize=True, options=None):
    options = options or opweave.SessionOptions()
    if not optimize:
        options.graph_optimization_level = opweave.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers = [("WebGpuExecutionProvider", {"tier": tier})]
    return opweave.InferenceSession(model.SerializeToString(), options, providers)


def run(model, feed, **settings):
    return open_session(model, **settings).run(None, feed)


def profile(model, feed, **settings):
    """What a profile tells of each dispatch of a run."""
    with tempfile.TemporaryDirectory() as folder:
        options = opweave.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        session = open_session(model, options=options, **settings)
        session.run(None, feed)
        events = json.loads(Path(session.end_profiling()).read_text())
    return [event["args"] for event in events if event["cat"] == "Node"]


def on_onnxruntime(model, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def on_onnx_reference(model: onnx.ModelProto, feed):
    return ReferenceEvaluator(model).run(None, feed)


def assert_same(got, want):
    """Types and shapes are equal. Floats agree to their type's tolerance, anything else exactly."""
    if isinstance(want, list | tuple):
        assert len(got) == len(want)
        for one, wanted in zip(got, want, strict=True):
            assert_same(one, wanted)
        return
    want = np.asarray(want)
    assert got.shape == want.shape
    assert got.dtype == want.dtype or want.dtype.kind in "OU"
    if "float" not in want.dtype.name:
        np.testing.assert_array_equal(got, want)
        return
    tolerance = TOLERANCES.get(want.dtype.name, 0)
    got, want = got.astype(np.float64), want.astype(np.float64)
    # A sum that cancels is only as exact as its typical term.
    finite = np.abs(want[np.isfinite(want)])
    scale = np.median(finite) if finite.size else 0
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * max(scale, 1e-2))


def check_model(model, feed, expected=on_onnxruntime):
    """Compares every tier with `expected`: the outputs, or a function of the model and the feed."""
    want = expected(model, feed) if callable(expected) else expected
    for tier in TIERS:
        assert_same(run(model, feed, tier=tier), want)


def check(op, inputs, *, expected=on_onnxruntime, **node):
    """`check_model` for the model that `single_node` makes."""
    check_model(*single_node(op, inputs, **node), expected)


def parse(text, feed, outputs=("y",), constants=None, opset=23):
    """A model whose nodes are in ONNX's text syntax."""
    nodes = onnx.parser.parse_graph(f"g () => () {{ {text} }}").node
    return make_model(nodes, feed, outputs, constants, opset)


def every_way(text, feed, **model_fields):
    """The outputs on each tier, without fusion, and with constant inputs, which are folded."""
    model = parse(text, feed, **model_fields)
    yield from (run(model, feed, tier=tier) for tier in TIERS)
    yield run(model, feed, optimize=False)
    yield run(parse(text, {}, constants=feed, **model_fields), {})
