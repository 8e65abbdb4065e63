"""Small models, and a server for them in a process of its own."""

import contextlib
import os
import subprocess
import sys

import onnx
import onnx.parser
import psutil
import tritonclient.http as triton
from tritonclient.utils import np_to_triton_dtype

MODELS = {
    "scale/1/model.onnx": "(float[N, 3] x) => (float[N, 3] y) { y = Neg(x) }",
    "scale/2/model.onnx": "(float[N, 3] x) => (float[N, 3] y) { y = Add(x, x) }",
    "centre.onnx": """(float[N, 3] x) => (float[N, 3] y) {
        mean = ReduceMean(x) y = Sub(x, mean) }""",
    "lookup.onnx": """(int64[N] x) => (float[N] y) {
        table = Constant<value = float[3] {10, 20, 30}>() y = Gather(table, x) }""",
    "greet.onnx": """(string[N] x) => (string[N] y) {
        hello = Constant<value = string {"hello "}>() y = StringConcat(hello, x) }""",
}


def save(graph, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> g {graph}'), path)


@contextlib.contextmanager
def started(*arguments, **environment):
    """A Python process and its first line. Nothing that it starts may outlive it."""
    command = [sys.executable, *map(str, arguments)]
    with psutil.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as it:
        try:
            lines = (line for line in it.stdout if line.startswith(("Serving", "Cluster")))
            yield it, next(lines).split()[-1].removeprefix("http://")
        finally:
            children = it.children(recursive=True)
            it.terminate()
            it.communicate(timeout=120)
    assert it.returncode == 0
    psutil.wait_procs(children, timeout=60)
    assert not [child for child in children if is_alive(child)]


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def server(folder, *options, **environment):
    return started("-m", "opweave.serve", folder, "--port=0", *options, **environment)


def client(address):
    return triton.InferenceServerClient(address, network_timeout=300)


def infer(connection, model, x, binary=True, **options):
    tensor = triton.InferInput("x", x.shape, np_to_triton_dtype(x.dtype))
    tensor.set_data_from_numpy(x, binary_data=binary)
    outputs = [triton.InferRequestedOutput("y", binary_data=binary)]
    return connection.infer(model, [tensor], outputs=outputs, **options).as_numpy("y")
