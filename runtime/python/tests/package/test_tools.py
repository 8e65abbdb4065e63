"""The tools around ONNX Runtime, unchanged, under `python -m opweave`."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from small_models import python

import opweave

PREPROCESS = """
from onnxruntime.quantization.shape_inference import quant_pre_process
quant_pre_process(source, target)
"""
QUANTIZE = """
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32)
quantizer.process()
quantizer.model.save_model_to_file(target, True)
"""
SIMPLIFY = """
import onnxsim
model, is_equal = onnxsim.simplify(source, check_n=1)
assert is_equal
onnx.save(model, target)
"""
# The two steps of Optimum's ORTOptimizer. A higher `opt_level` takes both, but imports PyTorch.
FUSE = """
from onnxruntime.transformers.optimizer import optimize_model
import onnxruntime
options = onnxruntime.SessionOptions()
options.optimized_model_filepath = target
onnxruntime.InferenceSession(source, options)
optimize_model(target, "bert", opt_level=0).save_model_to_file(target)
"""

RANDOM = np.random.default_rng(0)
FEED = {"x": RANDOM.normal(size=(1, 4, 32)).astype(np.float32)}


@pytest.fixture
def source(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17]>
        g (float[1, 4, 32] x) => (float[1, 4, 32] y) {
            one = Constant<value = float {1}>()  half = Constant<value = float {0.5}>()
            two = Add(one, one)  root = Sqrt(two)  h = MatMul(x, w)
            scaled = Div(h, root)  erf = Erf(scaled)  gate = Add(erf, one)
            gated = Mul(h, gate)  y = Mul(gated, half) }""")
    weight = RANDOM.normal(size=(32, 32)).astype(np.float32) / 6
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, path := tmp_path / "source.onnx")
    return path


@pytest.mark.parametrize(
    ("tool", "added", "removed", "loss"),
    [
        pytest.param(PREPROCESS, set(), "Sqrt", 1e-5, id="quant_pre_process"),
        pytest.param(QUANTIZE, {"MatMulNBits"}, "MatMul", 0.5, id="matmul_nbits_quantizer"),
        pytest.param(SIMPLIFY, set(), "Sqrt", 1e-5, id="onnxsim"),
        pytest.param(FUSE, {"Gelu"}, "Erf", 1e-5, id="optimize_model"),
    ],
)
def test_a_tool_makes_a_model_that_runs(source, tool, added, removed, loss):
    target = source.with_name("target.onnx")
    start = "import sys, onnx; _, source, target = sys.argv"
    python("-m", "opweave", "-c", start + tool, source, target)
    operators = {node.op_type for node in onnx.load(target).graph.node}
    assert added <= operators
    assert removed not in operators

    (ours,) = opweave.InferenceSession(target).run(None, FEED)
    for path, tolerance in ((target, 1e-5), (source, loss)):
        (theirs,) = onnxruntime.InferenceSession(path).run(None, FEED)
        assert_allclose(ours, theirs, atol=tolerance)


def test_native_helpers_survive_an_earlier_import_of_the_real_package():
    program = """
from onnxruntime.capi._pybind_state import quantize_matmul_4bits as real
import opweave
opweave.install_as_onnxruntime()
from onnxruntime.capi._pybind_state import InferenceSession, quantize_matmul_4bits
assert quantize_matmul_4bits is real and InferenceSession is opweave.InferenceSession
"""
    python("-c", program)


def test_cuda_is_listed_only_beside_optimum():
    program = """
import sys, onnxruntime
print(*onnxruntime.get_available_providers())
sys.modules["optimum.onnxruntime"] = sys
print(*onnxruntime.get_available_providers())
"""
    alone, beside = python("-m", "opweave", "-c", program).stdout.splitlines()
    assert alone == "WebGpuExecutionProvider CPUExecutionProvider"
    assert beside == "WebGpuExecutionProvider CUDAExecutionProvider CPUExecutionProvider"
