"""A GPU that has no room for the weights refuses the run, and serves on."""

import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import opweave

# A software driver takes its memory from the process, where a limit can make it scarce.
SCARCITY = """
import pathlib, resource, sys
import numpy as np, opweave

small, large = map(opweave.InferenceSession, sys.argv[1:])
feed = {"x": np.array([3])}
small.run(None, feed)
taken = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
usual = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (taken + (100 << 20), usual[1]))
try:
    large.run(None, feed)
except opweave.Fail as error:
    print(error)
resource.setrlimit(resource.RLIMIT_AS, usual)
print(*small.run(None, feed), *large.run(None, feed))
"""


def lookup(path, size):
    x = helper.make_tensor_value_info("x", TensorProto.INT64, [1])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1])
    graph = helper.make_graph([helper.make_node("Gather", ["w", "x"], ["y"])], "lookup", [x], [y])
    graph.initializer.append(numpy_helper.from_array(np.arange(size, dtype=np.float32), "w"))
    opsets = [helper.make_opsetid("", 18)]
    path.write_bytes(helper.make_model(graph, opset_imports=opsets).SerializeToString())
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")
def test_no_room_for_a_weight_loses_neither_the_device_nor_the_session(tmp_path):
    if opweave._native.Device({}).kind != "software":
        pytest.skip("a GPU has memory of its own")
    paths = lookup(tmp_path / "small.onnx", 1 << 16), lookup(tmp_path / "large.onnx", 30 << 20)
    printed = subprocess.check_output([sys.executable, "-c", SCARCITY, *paths], text=True)
    assert printed.splitlines() == ["the GPU is out of memory", "[3.] [3.]"]
