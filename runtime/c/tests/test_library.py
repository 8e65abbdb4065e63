"""The library, from C, C++ and Node.js."""

import json
import os
import re
import subprocess
from pathlib import Path

import models
import numpy as np
import pytest
from numpy.testing import assert_allclose
from write_models import tiny_llama, write_models

HERE = Path(__file__).parent
IN_NODE = HERE / "../../web/tests/transformers/in_node.js"
SHARED_GROUPS = ["sessions", "values", "runs", "threads"]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def api_tests(build):
    return build("cc", "-fsanitize=address", "-pthread", *HERE.glob("api/*.c"))


def test_the_tests_in_c_pass_and_nothing_leaks(api_tests, swapped, tmp_path):
    models.write(tmp_path)
    groups = [*SHARED_GROUPS, "guards", "devices"]
    assert run(api_tests, *groups, env=swapped, cwd=tmp_path).split() == groups


def test_onnx_runtime_passes_those_that_are_not_about_opweave(api_tests, tmp_path):
    models.write(tmp_path)
    unchecked = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    assert run(api_tests, *SHARED_GROUPS, env=unchecked, cwd=tmp_path).split() == SHARED_GROUPS


def test_cpp_generates_with_its_cache_on_the_gpu(build, swapped, tmp_path):
    program, model = build("c++", "-std=c++17", HERE / "generate.cpp"), tmp_path / "llama.onnx"
    model.write_bytes(tiny_llama(vocabulary=100))
    *expected, _ = run(program, model).splitlines()
    *logits, memory = run(program, model, env=swapped).splitlines()
    assert (len(logits), memory) == (8, "WebGPU_Buf")
    assert_allclose(np.loadtxt(logits), np.loadtxt(expected), rtol=0, atol=1e-4)


def test_transformers_js_gives_its_own_results(swapped, tmp_path):
    write_models(tmp_path)
    expected = json.loads(run("node", IN_NODE, tmp_path))
    got = json.loads(run("node", IN_NODE, tmp_path, env=swapped))
    assert got["text"] == expected["text"]
    for name in ["features", "logits"]:
        # Equal bits would mean that the same library has run twice.
        assert got[name] != expected[name]
        assert_allclose(got[name], expected[name], rtol=0, atol=1e-4)


@pytest.mark.parametrize("version", ["VERS_1.8.1", "VERS_1.30.0", "VERS_7.0.0"])
def test_a_program_that_was_linked_against_any_version_starts(version, swapped, tmp_path):
    symbols = "OrtGetApiBase", "OrtSessionOptionsAppendExecutionProvider_CPU"
    (tmp_path / "versions").write_text(f"{version} {{ global: Ort*; }};")
    (tmp_path / "library.c").write_text("".join(f"void {name}(void) {{}}" for name in symbols))
    (tmp_path / "main.c").write_text(
        "void *{0}(void), *{1}(void *, int); int main() {{ return !{0}() || !{1}(0, 0); }}".format(
            *symbols
        )
    )
    flags = "-Wl,--version-script=versions,-soname,libonnxruntime.so.1"
    run("cc", "-shared", "-o", "original.so", flags, "library.c", cwd=tmp_path)
    run("cc", "-o", "program", "main.c", "./original.so", cwd=tmp_path)
    run(tmp_path / "program", env=swapped)


def test_every_function_survives_zeros_and_names_itself(build, onnxruntime_cpp, swapped, tmp_path):
    header = onnxruntime_cpp / "include/onnxruntime/core/session/onnxruntime_c_api.h"
    table = header.read_text().split("struct OrtApi {")[1].split("\n};")[0]
    names = re.findall(r"^  ORT_API2_STATUS\((\w+)", table, re.MULTILINE)
    program = build(
        "cc", f"-DNAMES={' '.join(f'CALL({name})' for name in names)}", HERE / "zeros.c"
    )
    messages = dict(zip(names, run(program, env=swapped).splitlines(), strict=True))
    assert len(messages) > 300
    assert messages.pop("ReleaseAvailableProviders") == ""
    assert {name: text for name, text in messages.items() if name not in text} == {}
