"""SmolLM2-135M-Instruct from the Hugging Face hub, as an ONNX model in float32.

The graph has no weights of its own. It refers to one file, which holds the checkpoint's tensors
in the order of their names. Run as a program, this writes the graph that `chat.rs` embeds.
"""

import math
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
import safetensors
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from llama import Config, Fused, Llama

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIG = Config(layers=30, heads=9, kv_heads=3, head_size=64, inner_size=1536, vocabulary=49152)
WEIGHTS = "weights.f32"
# What the generator reads beside a model.
COMPANIONS = ["config.json", "tokenizer.json", "tokenizer_config.json"]


def turn(message: str) -> str:
    """The user's message, and the start of the answer."""
    return f"<|im_start|>user\n{message}<|im_end|>\n<|im_start|>assistant\n"


def fetch_tokenizer() -> Tokenizer:
    return Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))


def fetch_model(form: type[Llama]) -> Path:
    """The path of the model in this form. The first call downloads 270 MB and writes 540 MB."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opweave", REPOSITORY)
    if not (folder / WEIGHTS).exists():
        folder.mkdir(parents=True, exist_ok=True)
        widen(Path(hf_hub_download(REPOSITORY, "model.safetensors")), folder / WEIGHTS)
    for name in COMPANIONS:
        if not (folder / name).exists():
            shutil.copy(hf_hub_download(REPOSITORY, name), folder / name)
    path = folder / f"{form.__name__.lower()}.onnx"
    path.write_bytes(graph(form))
    return path


def widen(checkpoint: Path, destination: Path) -> None:
    """Writes a safetensors file's bfloat16 tensors as float32, of which they are the upper half."""
    tensors = dict(safetensors.deserialize(checkpoint.read_bytes()))
    with tempfile.NamedTemporaryFile(dir=destination.parent, delete=False) as partial:
        for name, shape in sorted(CONFIG.weight_shapes().items()):
            if tensors[name]["dtype"] != "BF16" or tuple(tensors[name]["shape"]) != shape:
                raise ValueError(f"{name} is not bfloat16 of shape {shape}")
            halves = np.frombuffer(tensors[name]["data"], "<u2")
            partial.write((halves.astype("<u4") << 16).tobytes())
    Path(partial.name).replace(destination)


def graph(form: type[Llama]) -> bytes:
    weights, offset = {}, 0
    for name, shape in sorted(CONFIG.weight_shapes().items()):
        tensor = onnx.TensorProto(dims=shape, data_type=onnx.TensorProto.FLOAT)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        size = 4 * math.prod(shape)
        for key, value in {"location": WEIGHTS, "offset": offset, "length": size}.items():
            tensor.external_data.add(key=key, value=str(value))
        weights[name], offset = tensor, offset + size
    return bytes(form(CONFIG, weights).model().SerializeToString())


if __name__ == "__main__":
    Path(__file__).with_suffix(".onnx").write_bytes(graph(Fused))
