"""Inputs and outputs that are bound ahead of a run."""

from .io_binding import IOBinding
from .session_binding import SessionIOBinding

__all__ = ["IOBinding", "SessionIOBinding"]
