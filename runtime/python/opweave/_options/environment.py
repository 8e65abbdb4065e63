"""ONNX Runtime's process-wide settings."""

import operator

from .. import _native

seed: int | None = None


def set_seed(value: int, /) -> None:
    """Seed the random operators of later sessions, but for those that have a seed of their own."""
    global seed
    seed = operator.index(value) % 2**64


def get_build_info() -> str:
    """Says that this is opweave, and which version."""
    return f"opweave {_native.VERSION}, on WebGPU through wgpu"


def get_device() -> str:
    """The kind of device that models run on: always "GPU". Opens no device."""
    return "GPU"


def set_default_logger_severity(severity: int) -> None:
    """Print messages of this severity and above: 0 verbose, 1 info, 2 warning, 3 error, 4 fatal.

    The environment variable OPWEAVE_LOG takes precedence.
    """
    _native.set_log_level(severity)


def set_default_logger_verbosity(verbosity: int) -> None:
    """Has no effect: severity 0 prints everything."""


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """Has no effect: the GPU does the work."""


def disable_telemetry_events() -> None:
    """Has no effect: opweave has no telemetry."""


def enable_telemetry_events() -> None:
    """Has no effect: opweave has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Has no effect: opweave needs no library but the GPU's driver."""
