"""What a session's options say about reading and writing its model, for the native module."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import _native
from .._errors import InvalidArgument
from .._values import arrays
from .._values.ort_value import OrtValue
from . import environment
from .classes import GraphOptimizationLevel, SessionOptions

if TYPE_CHECKING:
    from .._native import _HostTensor

DISABLED_OPTIMIZERS = "optimization.disable_specified_optimizers"


@dataclass(frozen=True)
class Loading:
    data_files: dict[str, bytes]
    initializers: dict[str, _HostTensor]
    shared_initializers: dict[str, _HostTensor]
    seed: int | None


@dataclass(frozen=True)
class Saving:
    path: str
    optimize: bool
    named_sizes: dict[str, int]
    denoted_sizes: dict[str, int]


def config(options: SessionOptions, disabled_optimizers: Iterable[str] | None) -> _native.Config:
    entries = options._entries
    disabled = [entries.get(DISABLED_OPTIMIZERS, ""), *(disabled_optimizers or ())]
    parsed = _native.Config(entries | {DISABLED_OPTIMIZERS: ",".join(disabled)})
    for warning in parsed.warnings():
        warnings.warn(warning, stacklevel=3)
    return parsed


def loading(options: SessionOptions) -> Loading:
    return Loading(
        data_files={name: bytes(data) for name, data in options._data_files.items()},
        initializers=_tensors(options._external_initializers),
        shared_initializers=_tensors(options._initializers),
        seed=environment.seed,
    )


def saving(options: SessionOptions) -> Saving | None:
    """None if no model is to be written."""
    if not (path := os.fsdecode(options.optimized_model_filepath or "")):
        return None
    return Saving(
        path=path,
        optimize=options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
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
