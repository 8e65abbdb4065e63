"""One version of a model in a replica, which runs waiting requests together where it may."""

import asyncio
import logging
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import Error, NotImplemented
from .._options.classes import RunOptions
from .._providers.selection import Providers
from .._session.inference_session import InferenceSession
from .._values.arrays import Array
from ._independence import Entangled, Independence
from ._protocol import Request, describe

_log = logging.getLogger("ray.serve")
_KEPT_VERDICTS = 1024

Outcome = list[Array] | Exception


class Model:
    def __init__(self, path: Path, providers: Providers, max_batch: int, timeout: float) -> None:
        self._path, self._max_batch, self._timeout = path, max_batch, timeout
        self._session = InferenceSession(path, providers=providers)
        for value in self._session.get_inputs():
            if describe(value) is None:
                raise NotImplemented(f'the protocol cannot carry "{value.name}", a {value.type}')
        for value in self._session.get_outputs():
            if describe(value) is None:
                _log.warning(f'{path}: the protocol cannot carry "{value.name}", a {value.type}')
        self.metadata: dict[str, Any] = {
            "inputs": [describe(value) for value in self._session.get_inputs()],
            "outputs": list(filter(None, map(describe, self._session.get_outputs()))),
        }
        self.outputs: list[str] = [output["name"] for output in self.metadata["outputs"]]
        if not self.outputs:
            raise NotImplemented("the protocol cannot carry any of its outputs")

        self._verdicts: dict[Hashable, bool] = {}
        self._independence = None
        shapes = [tensor["shape"] for tensor in self.metadata["inputs"]]
        if max_batch > 1 and shapes and all(shape[:1] in ([], [-1]) for shape in shapes):
            try:
                self._independence = Independence(path, providers, self.outputs)
            except Entangled as cause:
                _log.warning(f"{path} is not batched: {cause}")

    def is_lost(self) -> bool:
        return self._session._native_device.is_lost()

    def may_share(self, request: Request) -> bool:
        """Whether the request should wait for others to run with."""
        return (
            self._independence is not None
            and 0 < _rows(request) < self._max_batch
            and len(request.feed) == len(self.metadata["inputs"])
            and self._verdicts.get(_signature(request), True)
        )

    async def run_alone(self, request: Request) -> Outcome:
        return await self._run(request.outputs, request.feed)

    async def run_all(self, requests: list[Request]) -> list[Outcome]:
        """Runs requests that `may_share`, in as few batches as their shapes allow."""
        batches: list[list[Request]] = []
        newest: dict[Hashable, list[Request]] = {}
        for request in requests:
            batch = newest.get(signature := _signature(request))
            if batch is None or sum(map(_rows, [*batch, request])) > self._max_batch:
                batches.append(batch := [])
                newest[signature] = batch
            batch.append(request)
        outcomes: dict[Request, Outcome] = {}
        for batch in batches:
            outcomes.update(zip(batch, await self._run_batch(batch), strict=True))
        return [outcomes[request] for request in requests]

    async def _run_batch(self, batch: list[Request]) -> list[Outcome]:
        first = batch[0]
        if len(batch) > 1 and await asyncio.to_thread(self._is_independent, first):
            feed = {name: np.concatenate([it.feed[name] for it in batch]) for name in first.feed}
            results = await self._run(first.outputs, feed)
            ends = np.cumsum([_rows(request) for request in batch])
            if isinstance(results, list) and all(len(array) == ends[-1] for array in results):
                parts = [np.split(array, ends[:-1]) for array in results]
                return [list(outputs) for outputs in zip(*parts, strict=True)]
        # Only by itself does a request show whether a failure is its own.
        return [await self.run_alone(request) for request in batch]

    def _is_independent(self, request: Request) -> bool:
        if self._independence is None:
            return False
        if (signature := _signature(request)) not in self._verdicts:
            if len(self._verdicts) == _KEPT_VERDICTS:
                self._verdicts.clear()
            try:
                self._independence.check(request.feed)
                self._verdicts[signature] = True
            except Entangled as cause:
                self._verdicts[signature] = False
                shapes = {name: array.shape for name, array in request.feed.items()}
                _log.warning(f"{self._path} is not batched for {shapes}: {cause}")
        return self._verdicts[signature]

    async def _run(self, outputs: list[str], feed: dict[str, Array]) -> Outcome:
        options = RunOptions()
        loop = asyncio.get_running_loop()
        deadline = loop.call_later(self._timeout, setattr, options, "terminate", True)
        try:
            return await asyncio.to_thread(self._session.run, outputs, feed, options)
        except Error as error:
            return TimeoutError() if options.terminate else error
        finally:
            deadline.cancel()
            # If the caller has left, its run would otherwise go on.
            options.terminate = True


def _rows(request: Request) -> int:
    """The size of the first axis, or 0 unless all inputs have the same."""
    sizes = {len(array) if array.ndim else 0 for array in request.feed.values()}
    return sizes.pop() if len(sizes) == 1 else 0


def _signature(request: Request) -> Hashable:
    """What the requests of one batch have in common."""
    inputs = frozenset((name, it.dtype, it.shape[1:]) for name, it in request.feed.items())
    return inputs, tuple(request.outputs)
