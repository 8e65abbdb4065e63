"""The bound inputs of a session that names no provider."""

from typing import Any

import numpy as np

from .._values.arrays import Array
from .handles import host_array


class ScratchWatch:
    """ONNX Runtime copies a host input as it is bound for a GPU, and reads it in place for the CPU.

    A program that names no provider may count on either. Its input is read in place, until the
    same memory is bound to another input with new contents, which shows that it is scratch space.
    """

    def __init__(self) -> None:
        # Each array that is read in place, and what it held when it was bound.
        self.shared: dict[str, tuple[Array, Array]] = {}

    def note(self, name: str, value: Any) -> dict[str, Array]:
        """The inputs whose memory has been filled again for `value`, with what they held."""
        self.shared.pop(name, None)
        if (array := host_array(value)) is None:
            return {}
        overwritten = {
            other: as_bound
            for other, (earlier, as_bound) in self.shared.items()
            if _overlap(earlier, array) and earlier.tobytes() != as_bound.tobytes()
        }
        for other in overwritten:
            del self.shared[other]
        self.shared[name] = array, array.copy()
        return overwritten

    def clear(self) -> None:
        self.shared.clear()


def _overlap(a: Array, b: Array) -> bool:
    if a.flags.owndata and b.flags.owndata:
        return a is b
    return np.shares_memory(a, b)
