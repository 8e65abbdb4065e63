"""Inputs and outputs that are bound ahead of a run."""

from .io_binding import IOBinding

__all__ = ["IOBinding"]
