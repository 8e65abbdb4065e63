"""Execution providers, which here only choose the device."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from .. import _native
from .._errors import InvalidArgument

WEBGPU = "WebGpuExecutionProvider"
CPU = "CPUExecutionProvider"
CUDA = ("CUDAExecutionProvider", "TensorrtExecutionProvider")

# Names, and pairs of a name and options. To mypy, the items of a list that has both are sequences.
Providers: TypeAlias = Sequence[str | Sequence[Any]]
ProviderOptions: TypeAlias = Sequence[Mapping[Any, Any]]

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.after_fork)


def get_available_providers() -> list[str]:
    """The providers that a session accepts without a warning. Both run on the GPU."""
    return [WEBGPU, CPU]


def get_all_providers() -> list[str]:
    """The same as `get_available_providers`."""
    return get_available_providers()


def select(
    providers: Providers | None, options: ProviderOptions | None
) -> dict[str, dict[str, str]]:
    """The providers that a session reports, with their options. The CPU is always among them."""
    selected: dict[str, dict[str, str]] = {}
    requested = _pairs(providers, options) if providers else [(WEBGPU, {})]
    for name, settings in requested:
        if name in get_available_providers():
            selected.setdefault(name, {}).update({str(k): str(v) for k, v in settings.items()})
        else:
            warnings.warn(f"opweave has no {name}; it runs the model on {WEBGPU}", stacklevel=3)
            stand_in = selected.setdefault(WEBGPU, {})
            if "device_id" in settings:
                stand_in.setdefault("device_id", str(settings["device_id"]))
    selected.setdefault(CPU, {})
    _native.check_provider_options(selected.get(WEBGPU, {}))
    return selected


def asks_for_cuda(providers: Providers | None) -> bool:
    """Whether a program with these providers may call the GPU "cuda"."""
    return any(name in CUDA for name, _ in _pairs(providers or (), None))


def are_bare_names(providers: Providers | None) -> bool:
    """Whether no provider comes with options, which might name a device."""
    return all(isinstance(provider, str) for provider in providers or ())


def _pairs(
    providers: Providers, options: ProviderOptions | None
) -> list[tuple[str, Mapping[Any, Any]]]:
    if isinstance(providers, str):
        providers = [providers]
    if options and len(options) != len(providers):
        raise InvalidArgument(
            f"expected provider_options for {len(providers)} providers, got {len(options)}"
        )
    pairs = []
    for index, provider in enumerate(providers):
        given = options[index] if options else {}
        pair = (provider, given) if isinstance(provider, str) else provider
        match pair:
            case (str(name), Mapping() as settings):
                pairs.append((name, settings))
            case _:
                raise InvalidArgument(f"expected a provider's name and a dict, got {pair!r}")
    return pairs


def open_device(options: Mapping[str, str]) -> _native.Device:
    """The device that WebGpuExecutionProvider's options name. Equal options share one device."""
    return _native.Device(dict(options))
