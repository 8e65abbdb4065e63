"""`SessionOptions.enable_profiling`: a session's phases and dispatches, as a Chrome trace."""

import itertools
import json
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from .._errors import Error
from .._providers.selection import WEBGPU

if TYPE_CHECKING:
    from .._native import _Dispatch, _Stretch

FORMAT_VERSION = 1
# As in ONNX Runtime. Later runs are left out, so that a forgotten profile cannot fill the memory.
MAX_EVENTS = 1_000_000
# The row of the trace that shows the GPU. No thread has this number.
GPU_THREAD = 0


class Profile:
    """Times are in seconds, on the clock of `time.perf_counter`."""

    def __init__(self, prefix: str) -> None:
        self._stem = f"{prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S}"
        self._start = time.perf_counter()
        # Each has a category, a name, a thread, a start, a duration and its arguments.
        self._events: list[tuple[str, str, int, float, float, dict[str, Any]]] = []
        self._times_dispatches = True

    def add_run(self, start: float, seconds: float, stretches: "list[list[_Stretch]]") -> None:
        """Record a run of this thread, with its phases, its waits and its nodes on the host.

        Their times count from its start.
        """
        phases, waits, host_work = stretches
        if len(self._events) >= MAX_EVENTS:
            return
        thread, start = threading.get_native_id(), start - self._start
        self._events.append(
            ("Session", "model_run", thread, start, seconds, {"format_version": FORMAT_VERSION})
        )
        for name, begin, end in phases:
            self._events.append(("Phase", name, thread, start + begin, end - begin, {}))
        for node, begin, end in waits:
            self._events.append(("Wait", f"{node}_wait", thread, start + begin, end - begin, {}))
        for node, begin, end in host_work:
            name, arguments = f"{node}_kernel_time", {"provider": "CPUExecutionProvider"}
            self._events.append(("Node", name, thread, start + begin, end - begin, arguments))

    def add_dispatches(self, time_them: Callable[[], "Iterable[_Dispatch]"]) -> None:
        """Record a run of its own, since timers keep dispatches from overlapping."""
        if len(self._events) >= MAX_EVENTS or not self._times_dispatches:
            return
        start = time.perf_counter() - self._start
        try:
            dispatches = time_them()
        except Error as error:
            self._times_dispatches = False
            warnings.warn(f"the profile leaves out the nodes: {error}", stacklevel=4)
            return
        for nodes, operators, (shader, begin, end) in dispatches:
            name = f"{'+'.join(nodes) or shader}_kernel_time"
            operator = "+".join(operators) or shader
            arguments = {"op_name": operator, "provider": WEBGPU, "shader": shader}
            self._events.append(("Node", name, GPU_THREAD, start + begin, end - begin, arguments))

    def write(self) -> str:
        """Write a new file, and return its name."""
        events = [
            {
                "cat": category,
                "name": name,
                "ph": "X",
                "pid": os.getpid(),
                "tid": thread,
                "ts": round(1e6 * start),
                "dur": round(1e6 * seconds),
                "args": arguments,
            }
            for category, name, thread, start, seconds, arguments in self._events
        ]
        # Sessions that began in the same second must not overwrite each other's.
        for number in itertools.count(1):
            path = f"{self._stem}.json" if number == 1 else f"{self._stem}_{number}.json"
            try:
                with open(path, "x", encoding="utf-8") as file:
                    json.dump(events, file)
                break
            except FileExistsError:
                continue
        return path
