"""opweave under the name onnxruntime. Each test has an interpreter of its own."""

from pathlib import Path

import numpy as np
import pytest
from small_models import python

import opweave

INSTALLS = """
import importlib.metadata, importlib.util, sys
import opweave

opweave.install_as_onnxruntime()
opweave.install_as_onnxruntime()
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidProtobuf
from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile, NotImplemented
from onnxruntime.transformers.io_binding_helper import TypeHelper

assert onnxruntime.InferenceSession is opweave.InferenceSession
assert (NoSuchFile, NotImplemented) == (opweave.NoSuchFile, opweave.NotImplemented)
assert importlib.util.find_spec("onnxruntime").origin == onnxruntime.__file__
assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
assert tuple(map(int, onnxruntime.__version__.split("."))) >= (1, 24, 2)
assert TypeHelper.ort_type_to_numpy_type("tensor(float)").__name__ == "float32"
assert TypeHelper.get_input_type(onnxruntime.InferenceSession(sys.argv[1]), "x") == "tensor(float)"
print(len(list(importlib.metadata.distributions(name="onnxruntime"))))
"""

WORKERS = """
import multiprocessing, subprocess, sys

def runtime():
    import onnxruntime
    return onnxruntime.InferenceSession.__module__.partition(".")[0]

if __name__ == "__main__":
    if "install" in sys.argv:
        import opweave
        opweave.install_as_onnxruntime()
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(runtime))
    if "subprocess" in sys.argv:
        sys.exit(subprocess.call([sys.executable, __file__]))
"""


def test_stands_in_for_the_installed_package(model_path):
    assert python("-W", "error", "-c", INSTALLS, model_path).stdout == "2\n"


def test_stands_in_where_only_numpy_is_installed(model_path, tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    for package in (Path(np.__file__).parent, Path(opweave.__file__).parent):
        (site / package.name).symlink_to(package)
    assert python("-S", "-c", INSTALLS, model_path, PYTHONPATH=str(site)).stdout == "1\n"


def test_warns_if_it_comes_too_late_for_earlier_imports():
    program = "import onnxruntime, opweave; opweave.install_as_onnxruntime(); import onnxruntime;"
    result = python("-c", program + "assert onnxruntime.OrtValue is opweave.OrtValue")
    assert "onnxruntime was imported before" in result.stderr


def test_the_real_packages_python_tools_stay_importable():
    program = """
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.capi._pybind_state import InferenceSession
print(InferenceSession.__module__)
"""
    assert python("-m", "opweave", "-c", program).stdout.startswith("opweave.")


@pytest.mark.parametrize(("launcher", "mode"), [([], "install"), (["-m", "opweave"], "subprocess")])
def test_workers_get_opweave_too(tmp_path, launcher, mode):
    script = tmp_path / "workers.py"
    script.write_text(WORKERS)
    assert set(python(*launcher, script, mode).stdout.split()) == {"opweave"}


def test_the_launcher_keeps_options_arguments_and_the_scripts_folder(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import sys; print(__name__, sys.flags.optimize, sys.path[0], *sys.argv)")
    said = python("-Om", "opweave", script, "--help", "-m").stdout
    assert said == f"__main__ 1 {tmp_path} {script} --help -m\n"
