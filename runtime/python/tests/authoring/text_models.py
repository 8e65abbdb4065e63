"""Models in ONNX's own syntax, with the domain `my` for operators of an author's."""

import json
from pathlib import Path

import onnx.parser

import opweave

HEADER = '<ir_version: 10, opset_import: ["": 21, "my": 1]>'


def parse(text):
    return onnx.parser.parse_model(HEADER + text).SerializeToString()


def open_text(text, *kernels, entries=None, **options):
    options = opweave.SessionOptions(**options)
    for key, value in (entries or {}).items():
        options.add_session_config_entry(key, value)
    return opweave.InferenceSession(parse(text), options, kernels=kernels)


def profile_of(text, kernels, feed, folder):
    """The events of one run."""
    prefix = str(folder / "profile")
    session = open_text(text, *kernels, enable_profiling=True, profile_file_prefix=prefix)
    session.run(None, feed)
    return json.loads(Path(session.end_profiling()).read_text())
