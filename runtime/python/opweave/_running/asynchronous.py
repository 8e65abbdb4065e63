"""Runs that the caller does not wait for."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, TypeAlias, overload

from .._options.classes import RunOptions
from .pool import Pool

Callback: TypeAlias = Callable[[list[Any], Any, str], object]


class AsyncRunner:
    """The base of `InferenceSession` that adds `run_async` to its `run`."""

    _pool: Pool

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        raise NotImplementedError

    @overload
    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callback,
        user_data: Any = None,
        run_options: RunOptions | None = None,
    ) -> None: ...

    @overload
    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        *,
        run_options: RunOptions | None = None,
    ) -> Coroutine[Any, Any, list[Any]]: ...

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callback | None = None,
        user_data: Any = None,
        run_options: RunOptions | None = None,
    ) -> Coroutine[Any, Any, list[Any]] | None:
        """Run on one of the session's threads. The arrays must not change until the run has ended.

        That thread calls `callback(outputs, user_data, error)`, where `error` is the empty string
        or the message of a failed run. Without a callback, await the outputs with asyncio.
        """
        names = None if output_names is None else output_names[:]
        feed = dict(input_feed)
        if callback is None:
            return self._awaited(names, feed, run_options)
        if not callable(callback):
            raise TypeError(f"expected a callback, got {type(callback).__name__}")

        def job() -> None:
            try:
                outputs = self.run(names, feed, run_options)
            except Exception as error:
                callback([], user_data, str(error))
            else:
                callback(outputs, user_data, "")

        self._pool.submit(job)
        return None

    async def _awaited(
        self, names: Sequence[str] | None, feed: Mapping[str, Any], run_options: RunOptions | None
    ) -> list[Any]:
        # Not at the top: these are slow to import, and few programs need them.
        import asyncio
        from concurrent.futures import Future

        options = run_options or RunOptions()
        future: Future[list[Any]] = Future()

        def job() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self.run(names, feed, options))
                except Exception as error:
                    future.set_exception(error)

        self._pool.submit(job)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            # The caller's own options may be those of other runs too.
            if run_options is None:
                options.terminate = True
            raise
