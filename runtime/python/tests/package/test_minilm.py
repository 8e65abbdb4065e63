"""The real all-MiniLM-L6-v2 from Hugging Face, directly and through an unmodified library."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from small_models import python

import opweave

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json"]

FASTEMBED = """
import json, sys
import onnxruntime
from fastembed import TextEmbedding

folder = sys.argv[1]
model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", folder, specific_model_path=folder)
embeddings = model.embed(["A cat sleeps.", "The central bank left interest rates unchanged."])
print(json.dumps([onnxruntime.InferenceSession.__module__, [e.tolist() for e in embeddings]]))
"""


@pytest.fixture(scope="module")
def minilm():
    return hf_hub_download(REPOSITORY, "onnx/model.onnx")


def relative_error(got, want):
    assert np.shape(got) == np.shape(want)
    return np.linalg.norm(np.subtract(got, want)) / np.linalg.norm(want)


def test_agrees_with_onnxruntime_at_three_shapes_in_one_session(minilm):
    ours = opweave.InferenceSession(minilm)
    theirs = onnxruntime.InferenceSession(minilm, providers=["CPUExecutionProvider"])
    rng = np.random.default_rng(0)
    for batch, length in [(1, 5), (3, 37), (2, 128)]:
        # Each row has more padding than the one before.
        mask = np.arange(length) < length - 11 * np.arange(batch)[:, None]
        feed = {
            "input_ids": rng.integers(0, 30_522, (batch, length)),
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": rng.integers(0, 2, (batch, length)),
        }
        assert relative_error(ours.run(None, feed), theirs.run(None, feed)) < 1e-4


def test_fastembed_gives_the_embeddings_that_it_gives_on_onnxruntime(minilm, tmp_path):
    (tmp_path / "model.onnx").symlink_to(minilm)
    for file in TOKENIZER_FILES:
        shutil.copy(hf_hub_download(REPOSITORY, file), tmp_path)
    # fastembed pads to a fixed length if the file says so, which would only make the test slow.
    tokenizer = json.loads((tmp_path / "tokenizer.json").read_bytes())
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer | {"padding": None}))

    reference, want = json.loads(python("-c", FASTEMBED, tmp_path).stdout)
    runtime, got = json.loads(python("-m", "opweave", "-c", FASTEMBED, tmp_path).stdout)
    assert reference.startswith("onnxruntime.")
    assert runtime.startswith("opweave.")
    assert relative_error(got, want) < 1e-4
