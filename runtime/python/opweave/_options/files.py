"""What a session's options say about reading and writing its model, for the native module."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import _environment
from .._errors import InvalidArgument, NotImplemented
from .._values import arrays
from .._values.ort_value import OrtValue
from .classes import GraphOptimizationLevel, SessionOptions

if TYPE_CHECKING:
    from .._native import _HostTensor

DATA_FOLDER = "session.model_external_initializers_file_folder_path"
SAVED_DATA_FILE = "session.optimized_model_external_initializers_file_name"
SAVED_DATA_BYTES = "session.optimized_model_external_initializers_min_size_in_bytes"
DISABLED_OPTIMIZERS = "optimization.disable_specified_optimizers"

# ONNX Runtime's names for what is done to a saved model. Here they are one pass.
SIMPLIFICATIONS = {
    "CastElimination",
    "CommonSubexpressionElimination",
    "ConstantFolding",
    "EliminateIdentity",
    "EliminateSlice",
    "ExpandElimination",
}


@dataclass(frozen=True)
class Loading:
    entries: dict[str, str]
    data_folder: str | None
    data_files: dict[str, bytes]
    initializers: dict[str, _HostTensor]
    shared_initializers: dict[str, _HostTensor]
    seed: int | None


@dataclass(frozen=True)
class Saving:
    path: str
    optimize: bool
    data_file: str | None
    min_external_bytes: int | None
    named_sizes: dict[str, int]
    denoted_sizes: dict[str, int]


def loading(options: SessionOptions) -> Loading:
    return Loading(
        entries=options._entries,
        data_folder=options._entries.get(DATA_FOLDER) or None,
        data_files={name: bytes(data) for name, data in options._data_files.items()},
        initializers=_tensors(options._external_initializers),
        shared_initializers=_tensors(options._initializers),
        seed=_environment.seed,
    )


def saving(options: SessionOptions, disabled_optimizers: Iterable[str] | None) -> Saving | None:
    """None if no model is to be written."""
    path, entries = os.fsdecode(options.optimized_model_filepath or ""), options._entries
    if not path:
        return None
    if path.lower().endswith(".ort") and entries.get("session.save_model_format") != "ONNX":
        raise NotImplemented(f"opweave cannot write {path} in the format ORT; name a .onnx file")
    size = entries.get(SAVED_DATA_BYTES)
    if size is not None and not size.isdecimal():
        raise InvalidArgument(f'config entry "{SAVED_DATA_BYTES}": expected a count, got "{size}"')

    disabled = {
        *(disabled_optimizers or ()),
        *re.split("[,;]", entries.get(DISABLED_OPTIMIZERS, "")),
    }
    is_enabled = options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
    return Saving(
        path=path,
        optimize=is_enabled and disabled.isdisjoint(SIMPLIFICATIONS),
        data_file=entries.get(SAVED_DATA_FILE) or None,
        min_external_bytes=None if size is None else int(size),
        named_sizes=_sizes(options._dimensions),
        denoted_sizes=_sizes(options._denotations),
    )


def _tensors(values: dict[str, OrtValue]) -> dict[str, _HostTensor]:
    return {name: arrays.to_tensor(value.numpy()) for name, value in values.items()}


def _sizes(sizes: dict[str, int]) -> dict[str, int]:
    for name, size in sizes.items():
        if size < 0:
            raise InvalidArgument(f'the free dimension "{name}": expected a size, got {size}')
    return sizes
