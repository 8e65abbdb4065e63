"""ONNX Runtime's process-wide settings."""

from . import _native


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


def disable_telemetry_events() -> None:
    """Has no effect: opweave has no telemetry."""


def enable_telemetry_events() -> None:
    """Has no effect: opweave has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Has no effect: opweave needs no library but the GPU's driver."""
