"""The threads behind `run_async`."""

import threading
from collections import deque
from collections.abc import Callable

# As many runs of one session overlap, each in working memory of its own.
MOST_THREADS = 4


class Pool:
    """Runs jobs in their order on a few threads, which end when no job is left.

    A `ThreadPoolExecutor` would keep idle threads for every session, and takes no more jobs once
    the main thread has ended, although callbacks and a server's threads go on.
    """

    def __init__(self) -> None:
        self._jobs: deque[Callable[[], object]] = deque()
        self._lock = threading.Lock()
        self._threads = 0

    def submit(self, job: Callable[[], object]) -> None:
        with self._lock:
            if self._threads < MOST_THREADS:
                threading.Thread(target=self._work, name="opweave run_async").start()
                self._threads += 1
            self._jobs.append(job)

    def _work(self) -> None:
        while job := self._next_job():
            try:
                job()
            except BaseException as error:
                facts = type(error), error, error.__traceback__, threading.current_thread()
                threading.excepthook(threading.ExceptHookArgs(facts))

    def _next_job(self) -> Callable[[], object] | None:
        with self._lock:
            if self._jobs:
                return self._jobs.popleft()
            self._threads -= 1
            return None
