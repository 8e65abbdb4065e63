"""The path that every kind of run takes."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _native
from .._options.classes import RunOptions
from .._session.metadata import DeviceInfo
from .._values.feed import InputConverter, convert_output
from .._values.ort_value import Content, OrtValue
from .profile import Profile


class Runner:
    """The base of `InferenceSession`, which sets these attributes."""

    _native_session: _native.Session
    _native_device: _native.Device
    _input_converter: InputConverter
    _profile: Profile | None
    _requested_provider: str | None
    _asked_for_cuda: bool

    def get_device_info(self) -> DeviceInfo:
        """The adapter that the model runs on, with its kind and the tier in use."""
        device = self._native_device
        return DeviceInfo(device.adapter, device.kind, device.tier, device.backend, device.driver)

    def warm_up(
        self,
        example_feed: Mapping[str, Any],
        sizes: Mapping[str, Sequence[int]],
        output_names: Sequence[str] | None = None,
    ) -> None:
        """Compile the shaders and make the plans for ranges of sizes, so that no later run stalls.

        `sizes` gives the values of each named size, such as `{"batch_size": range(1, 33)}`.
        `example_feed` is the feed of any one run, whose values are repeated as needed.
        """
        example = self._input_converter.convert(example_feed)
        self._native_session.warm_up(example, list(sizes.items()), output_names or ())

    def release_memory(self) -> None:
        """Free the GPU memory that runs work in. The next run allocates it again."""
        self._native_session.release_memory()

    def _run_to_contents(
        self,
        output_names: Sequence[str] | None,
        feed: Mapping[str, Any],
        run_options: RunOptions | None,
        keep_on_device: Sequence[str],
    ) -> list[Content]:
        inputs = self._input_converter.convert(feed)
        names = () if output_names is None else output_names
        session, profile = self._native_session, self._profile
        if profile is None:
            outputs = session.run(inputs, names, keep_on_device, run_options)
        else:
            start = time.perf_counter()
            measured = session.measure(inputs, names, keep_on_device, run_options)
            outputs, seconds, stretches = measured
            profile.add_run(start, seconds, stretches)
            profile.add_dispatches(lambda: session.time_dispatches(inputs))
        if isinstance(run_options, RunOptions) and run_options._releases_memory():
            session.release_memory()
        return [x if type(x) is _native.DeviceTensor else convert_output(x) for x in outputs]

    def _run_to_values(
        self,
        output_names: Sequence[str] | None,
        feed: Mapping[str, Any],
        run_options: RunOptions | None,
        keep_on_device: Sequence[str],
    ) -> list[OrtValue]:
        contents = self._run_to_contents(output_names, feed, run_options, keep_on_device)
        return [OrtValue(content, self._native_device) for content in contents]
