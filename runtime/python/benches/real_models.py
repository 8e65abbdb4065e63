"""Compares opweave's answers with ONNX Runtime's CPU provider on models from Hugging Face.

    pip install torch transformers onnxscript
    python runtime/python/benches/real_models.py

For each input, the error is the relative 2-norm against ONNX Runtime at its default optimization
level, and the spread is that of ONNX Runtime itself without optimizations. The exit status is 1 if
an error exceeds 1e-3 in a model that does not amplify rounding.
"""

import argparse
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

import opweave
from compare import relative_error
from networks import Array
from runtimes import ERRORS_ONLY

ERROR_LIMIT = 1e-3

Feed = dict[str, Array]
Draw = Callable[[np.random.Generator], Feed]


class Model(NamedTuple):
    name: str
    # Gives the model's file, which it may put in this folder.
    fetch: Callable[[Path], Path]
    draw: Draw
    amplifies_rounding: bool = False


def tokens(rng: np.random.Generator, batch: int, length: int) -> Feed:
    """Each row has more padding than the one before."""
    mask = np.arange(length) < length - 2 * np.arange(batch)[:, None]
    return {
        "input_ids": rng.integers(1000, 30_000, mask.shape),
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros(mask.shape, np.int64),
    }


def sentences(rng: np.random.Generator) -> Feed:
    return tokens(rng, int(rng.integers(1, 4)), int(rng.integers(8, 129)))


def images(rng: np.random.Generator) -> Feed:
    shape = [int(rng.integers(1, 4)), 3, *rng.integers(64, 225, 2).tolist()]
    return {"pixel_values": rng.standard_normal(shape, np.float32)}


def piper_phonemes(rng: np.random.Generator) -> Feed:
    """The scales are those of the noise, the length and the durations' noise."""
    length = rng.integers(8, 40)
    return {
        "input": rng.integers(1, 120, (1, length)),
        "input_lengths": np.array([length]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def kokoro_phonemes(rng: np.random.Generator) -> Feed:
    """A random style stands in for a voice."""
    return {
        "input_ids": np.array([[0, *rng.integers(43, 69, rng.integers(4, 9)), 0]]),
        "style": rng.standard_normal((1, 256), np.float32) / 10,
        "speed": np.ones(1, np.float32),
    }


def download(repository: str, file: str, folder: Path) -> Path:
    return Path(hf_hub_download(repository, file))


def export(repository: str, draw: Draw, free_axes: list[int], dynamo: bool, folder: Path) -> Path:
    import exports

    # An exporter takes a batch of 1 for a constant.
    example = {k: np.concatenate([v, v]) for k, v in draw(np.random.default_rng(1)).items()}
    exports.export(repository, example, free_axes, dynamo, folder / "model.onnx")
    return folder / "model.onnx"


def models() -> Iterator[Model]:
    for exporter, dynamo in [("torchscript", False), ("dynamo", True)]:
        bert = partial(export, "google-bert/bert-base-uncased", sentences, [0, 1], dynamo)
        yield Model(f"bert-{exporter}", bert, sentences)
        resnet = partial(export, "microsoft/resnet-50", images, [0, 2, 3], dynamo)
        yield Model(f"resnet-{exporter}", resnet, images)
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    yield Model("piper", partial(download, "rhasspy/piper-voices", voice), piper_phonemes)
    minilm = partial(download, "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    yield Model("minilm-quantized", minilm, sentences, amplifies_rounding=True)
    kokoro = partial(download, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    yield Model("kokoro", kokoro, kokoro_phonemes, amplifies_rounding=True)


def measure(path: Path, feeds: list[Feed]) -> list[list[float]]:
    """The error for each feed, and the spread for each."""
    unoptimized = onnxruntime.SessionOptions()
    unoptimized.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    on_cpu = partial(onnxruntime.InferenceSession, path, providers=["CPUExecutionProvider"])
    sessions = [on_cpu(), opweave.InferenceSession(path), on_cpu(unoptimized)]
    expected, *others = ([session.run(None, feed)[0] for feed in feeds] for session in sessions)
    return [list(map(distance, answers, expected)) for answers in others]


def distance(actual: Array, expected: Array) -> float:
    return relative_error(actual, expected) if actual.shape == expected.shape else np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description="Compares real models with ONNX Runtime.")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the models of this name")
    parser.add_argument("--inputs", type=int, default=8, help="seeded inputs for each model")
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(ERRORS_ONLY)

    print(f"{'':20}{'error: median':>16}{'worst':>10}{'spread: median':>18}{'worst':>10}")
    wrong = []
    for model in models():
        if not re.search(arguments.only, model.name):
            continue
        rng = np.random.default_rng(0)
        feeds = [model.draw(rng) for _ in range(arguments.inputs)]
        with tempfile.TemporaryDirectory() as folder:
            errors, spreads = measure(model.fetch(Path(folder)), feeds)
        ours = f"{statistics.median(errors):16.2e}{max(errors):10.2e}"
        print(f"{model.name:20}{ours}{statistics.median(spreads):18.2e}{max(spreads):10.2e}")
        if not model.amplifies_rounding and not all(error <= ERROR_LIMIT for error in errors):
            wrong.append(model.name)
    if wrong:
        sys.exit(f"the error exceeds {ERROR_LIMIT} in {', '.join(wrong)}")


if __name__ == "__main__":
    main()
