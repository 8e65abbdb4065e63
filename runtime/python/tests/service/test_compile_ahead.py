"""A process may end, fork or drop a session while shaders are being compiled for it."""

import os
import subprocess
import sys

import numpy as np
import pytest

from differential import parse

START = """
import ctypes, os, sys, time
import numpy as np
import opweave

options = opweave.SessionOptions()
options.add_session_config_entry("opweave.compile_ahead", "1")
session = opweave.InferenceSession(sys.argv[1], options)
device = session._native_device
for shape in [(3, 5), (200, 300)]:
    session.run(None, {"x": np.ones(shape, np.float32)})
"""
ENDINGS = {
    "leak": "ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))",
    "fork": "sys.exit(os.wait()[1] if os.fork() else 0)",
    "drop": """
del session
count = device.pipelines_created()
time.sleep(0.5)
assert device.pipelines_created() == count
""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_workers_are_left_behind_safely(ending, tmp_path):
    if ending == "fork" and not hasattr(os, "fork"):
        pytest.skip("this system cannot fork")
    feed, path = {"x": np.ones((1, 1), np.float32)}, tmp_path / "model.onnx"
    model = parse("t = Transpose(x) p = MatMul(x, t) y = Softmax(p)", feed)
    path.write_bytes(model.SerializeToString())
    command = [sys.executable, "-c", START + ENDINGS[ending], path]
    environment = os.environ | {"MESA_SHADER_CACHE_DISABLE": "true"}
    done = subprocess.run(command, env=environment, capture_output=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
