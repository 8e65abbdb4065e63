"""Programs are linked against ONNX Runtime, and then run with either library."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or Path(__file__).parents[3] / "target").resolve()
HEADERS_AND_LIBRARY = "onnxruntime-cpp=1.24.2=*cpu*"


@pytest.fixture(scope="session")
def library():
    path = Path(os.environ.get("OPWEAVE_LIBRARY") or TARGET / "debug/libonnxruntime.so").resolve()
    assert path.exists(), "build it first: cargo build --package opweave-c"
    return path


@pytest.fixture(scope="session")
def swapped(library, tmp_path_factory):
    """The environment in which a program gets opweave in the place of ONNX Runtime."""
    folder = tmp_path_factory.mktemp("library")
    (folder / "libonnxruntime.so.1").symlink_to(library)
    return os.environ | {"LD_LIBRARY_PATH": str(folder)}


@pytest.fixture(scope="session")
def onnxruntime_cpp():
    """The folder of conda-forge's package."""
    prefix = TARGET / "onnxruntime-cpp"
    if not (prefix / "lib/libonnxruntime.so").exists():
        if not shutil.which("micromamba"):
            pytest.skip("ONNX Runtime's headers are installed with micromamba")
        command = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix]
        command += ["--override-channels", "--channel", "conda-forge", HEADERS_AND_LIBRARY]
        subprocess.run(command, check=True)
    return prefix


@pytest.fixture(scope="session")
def build(onnxruntime_cpp, tmp_path_factory):
    def build(compiler, *arguments):
        program, libraries = tmp_path_factory.mktemp("build") / "program", onnxruntime_cpp / "lib"
        headers = onnxruntime_cpp / "include/onnxruntime/core/session"
        command = [compiler, "-Wall", "-Werror", "-g", "-o", program, *arguments]
        command += ["-isystem", headers, "-I", Path(__file__).parents[1] / "include"]
        # LD_LIBRARY_PATH comes before a RUNPATH. The package's own C++ library is newer than ours.
        command += [libraries / "libonnxruntime.so", f"-Wl,--enable-new-dtags,-rpath,{libraries}"]
        subprocess.run([*command, "-Wl,--allow-shlib-undefined"], check=True)
        return program

    return build
