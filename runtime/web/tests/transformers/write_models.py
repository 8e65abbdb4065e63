"""Writes the models of pipelines.js as transformers.js finds them: MiniLM, and a tiny Llama."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from llama import Config, Fused

MINILM = "Xenova/all-MiniLM-L6-v2"
TOKENIZER = ["tokenizer.json", "tokenizer_config.json"]
LAYERS, HEADS, KV_HEADS, HEAD_SIZE = 2, 4, 2, 16


def tiny_llama(vocabulary):
    config = Config(LAYERS, HEADS, KV_HEADS, HEAD_SIZE, inner_size=96, vocabulary=vocabulary)
    rng, weights = np.random.default_rng(0), {}
    for name, shape in config.weight_shapes().items():
        noise = rng.standard_normal(shape, np.float32)
        weights[name] = 1 + noise / 8 if len(shape) == 1 else noise / shape[1] ** 0.5
    model = Fused(config, weights).model()
    # By this name, transformers.js knows the size of an empty cache.
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = "batch_size"
    return model.SerializeToString()


def write_models(folder):
    files = {"encoder": [*TOKENIZER, "config.json", "onnx/model.onnx"], "decoder": TOKENIZER}
    for model, names in files.items():
        (folder / model / "onnx").mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(hf_hub_download(MINILM, name), folder / model / name)
    config = {
        "model_type": "llama",
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "hidden_size": HEADS * HEAD_SIZE,
    }
    (folder / "decoder/config.json").write_text(json.dumps(config))
    (folder / "decoder/generation_config.json").write_text("{}")
    (folder / "decoder/onnx/model.onnx").write_bytes(tiny_llama(vocabulary=30_522))


if __name__ == "__main__":
    write_models(Path(sys.argv[1]))
