"""`InferenceSession`: a model, loaded and ready to run."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from .. import _native
from .._binding import IOBinding
from .._options.classes import GraphOptimizationLevel, RunOptions, SessionOptions
from .._providers import selection
from .._providers.selection import ProviderOptions, Providers
from .._values.feed import InputConverter, convert_output
from .._values.ort_value import Content, OrtValue, is_gpu, upload
from .metadata import ModelMetadata, NodeArg
from .profile import Profile


class InferenceSession:
    """A model on the GPU. Threads may share a session.

    The model is a path or the bytes of an ONNX file. It runs on the best adapter whatever
    `providers` says, unless WebGpuExecutionProvider's options "adapter" and "tier" choose another.
    Other keyword arguments are accepted and have no effect.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"expected SessionOptions, got {type(sess_options).__name__}")
        self._sess_options = sess_options or SessionOptions()
        entries = self._sess_options._entries
        is_profiled = self._sess_options.enable_profiling
        self._profile = Profile(self._sess_options.profile_file_prefix) if is_profiled else None

        # Libraries read these, `_providers` and `_provider_options` on ONNX Runtime's session.
        self._model_path: str | None = None
        self._model_bytes: bytes | None = None
        if isinstance(path_or_bytes, str | os.PathLike):
            self._model_path = os.fsdecode(path_or_bytes)
            self._native_model = _native.Model.open(self._model_path, entries)
        elif isinstance(path_or_bytes, bytes | bytearray | memoryview):
            self._model_bytes = bytes(path_or_bytes)
            self._native_model = _native.Model.from_bytes(self._model_bytes, entries)
        else:
            raise TypeError(f"expected a path or bytes, got {type(path_or_bytes).__name__}")

        self._inputs_meta = self._node_args(self._native_model.inputs())
        self._outputs_meta = self._node_args(self._native_model.outputs())
        self._overridable_meta = self._node_args(self._native_model.overridable_inputs())
        self._input_converter = InputConverter(self._inputs_meta + self._overridable_meta)
        self._provider_options = selection.select(providers, provider_options)
        self._providers = list(self._provider_options)
        self._requested_provider = self._providers[0] if providers else None
        self._prepare(selection.open_device(self._provider_options.get(selection.WEBGPU, {})))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Compute the named outputs, or all of them for None, with the GIL released.

        A tensor is an array, a sequence is a list of arrays, and an absent optional is None.
        The returned arrays belong to the caller.
        """
        return self._run_to_contents(output_names, input_feed, run_options, ())

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """Like `run`, but returns each output as an `OrtValue` on the host."""
        return self._run_to_values(output_names, input_dict_ort_values, run_options, ())

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Run on another thread, which then calls `callback(outputs, user_data, error)`.

        `error` is the empty string, or the message of a failed run.
        """
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs = self.run(output_names, feed, run_options)
            except Exception as error:
                callback([], user_data, str(error))
            else:
                callback(outputs, user_data, "")

        threading.Thread(target=work, name="opweave run_async").start()

    def io_binding(self) -> IOBinding:
        """An empty binding for `run_with_iobinding`."""
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """Compute the binding's outputs from its inputs."""
        iobinding._run(self, run_options)

    def create_ortvalue_from_shape_and_type(
        self,
        shape: Sequence[int],
        element_type: int | DTypeLike,
        device_type: str,
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        """A tensor of zeros. Here "webgpu" means this session's device, not the default one."""
        zeros = OrtValue.ortvalue_from_shape_and_type(shape, element_type)
        return upload(zeros.numpy(), self._native_device) if is_gpu(device_type) else zeros

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no initializer."""
        return list(self._inputs_meta)

    def get_outputs(self) -> list[NodeArg]:
        """The outputs, in the order in which `run(None, ...)` returns them."""
        return list(self._outputs_meta)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have an initializer, which a run may replace."""
        return list(self._overridable_meta)

    def get_modelmeta(self) -> ModelMetadata:
        """The model's descriptive fields and custom metadata."""
        return ModelMetadata(**self._native_model.metadata())

    def get_session_options(self) -> SessionOptions:
        """The options that the session was created with."""
        return self._sess_options

    def get_providers(self) -> list[str]:
        """The available providers among those asked for, and CPUExecutionProvider."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The options that were given for each provider."""
        return {name: dict(options) for name, options in self._provider_options.items()}

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        """Change the providers. The model is prepared again only if they name another device."""
        selected = selection.select(providers, provider_options)
        device = selection.open_device(selected.get(selection.WEBGPU, {}))
        if device != self._native_device:
            self._prepare(device)
        self._providers, self._provider_options = list(selected), selected
        self._requested_provider = self._providers[0] if providers else None

    def disable_fallback(self) -> None:
        """Has no effect: a failed run is never retried elsewhere."""

    def enable_fallback(self) -> None:
        """Has no effect: a failed run is never retried elsewhere."""

    def end_profiling(self) -> str:
        """Write the runs so far as a Chrome trace, record no more, and return the file's name.

        Without `SessionOptions.enable_profiling`, it returns the empty string.
        """
        path = "" if self._profile is None else self._profile.write()
        self._profile = None
        return path

    def release_memory(self) -> None:
        """Free the GPU memory that runs work in. The next run allocates it again."""
        self._native_session.release_memory()

    def _node_args(self, declared: Iterable[tuple[str, str, list[Any]]]) -> list[NodeArg]:
        sizes = self._sess_options._dimensions
        return [
            NodeArg(name, type, tuple(sizes.get(dim, dim) for dim in shape))
            for name, type, shape in declared
        ]

    def _prepare(self, device: _native.Device) -> None:
        level = self._sess_options.graph_optimization_level
        optimize = level != GraphOptimizationLevel.ORT_DISABLE_ALL
        rounds = self._sess_options._is_on("opweave.float16_products")
        self._native_session = _native.Session(self._native_model, device, optimize, rounds)
        self._native_device = device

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
            outputs, seconds, phases = session.measure(inputs, names, keep_on_device, run_options)
            profile.add_run(start, seconds, phases)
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
