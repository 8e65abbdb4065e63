"""`SessionOptions.enable_profiling`: the phases of a session's runs, as a Chrome trace."""

import itertools
import json
import os
import threading
import time
from collections.abc import Iterable
from datetime import datetime

FORMAT_VERSION = 1
# As in ONNX Runtime. Later runs are left out, so that a forgotten profile cannot fill the memory.
MAX_EVENTS = 1_000_000


class Profile:
    """Times are in seconds, on the clock of `time.perf_counter`."""

    def __init__(self, prefix: str) -> None:
        self._stem = f"{prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S}"
        self._start = time.perf_counter()
        # Each has a category, a name, a thread, a start and a duration.
        self._events: list[tuple[str, str, int, float, float]] = []

    def add_run(
        self, start: float, seconds: float, phases: Iterable[tuple[str, float, float]]
    ) -> None:
        """Record a run of this thread. The times of its phases count from its start."""
        if len(self._events) >= MAX_EVENTS:
            return
        thread, start = threading.get_native_id(), start - self._start
        self._events.append(("Session", "model_run", thread, start, seconds))
        for name, begin, end in phases:
            self._events.append(("Phase", name, thread, start + begin, end - begin))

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
                "args": {"format_version": FORMAT_VERSION} if category == "Session" else {},
            }
            for category, name, thread, start, seconds in self._events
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
