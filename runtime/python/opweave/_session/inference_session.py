"""`InferenceSession`: a model, loaded and ready to run."""

import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from .. import _native
from .._authoring.kernel import Kernel, natives
from .._binding import IOBinding, SessionIOBinding
from .._errors import Fail, NotImplemented
from .._options import files
from .._options.classes import GraphOptimizationLevel, RunOptions, SessionOptions
from .._providers import devices, selection
from .._providers.memory import is_gpu
from .._providers.selection import ProviderOptions, Providers
from .._running.asynchronous import AsyncRunner
from .._running.pool import Pool
from .._running.profile import Profile
from .._running.runner import Runner
from .._values.feed import InputConverter
from .._values.ort_value import OrtValue, upload
from .metadata import ModelMetadata, NodeArg


class InferenceSession(Runner, AsyncRunner):
    """A model on the GPU. Threads may share a session.

    The model is a path or the bytes of an ONNX file. It runs on the best adapter whatever
    `providers` says, unless the provider's options "device_id" or "adapter" choose another.
    `kernels` are operators of your own, which `opweave.kernel` declares.
    Of other keyword arguments, only `disabled_optimizers` has an effect, on a model that is saved.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        *,
        kernels: Sequence[Kernel] = (),
        **kwargs: Any,
    ) -> None:
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"expected SessionOptions, got {type(sess_options).__name__}")
        options = self._sess_options = sess_options or SessionOptions()
        self._config = files.config(options, kwargs.get("disabled_optimizers"))
        saving = files.saving(options)
        self._kernels = natives([*kernels, *options._kernels])
        profile = Profile(options.profile_file_prefix) if options.enable_profiling else None

        # Libraries read these, `_providers` and `_provider_options` on ONNX Runtime's session.
        self._model_path: str | None = None
        self._model_bytes: bytes | None = None
        origin: str | bytes
        if isinstance(path_or_bytes, str | os.PathLike):
            origin = self._model_path = os.fsdecode(path_or_bytes)
        elif isinstance(path_or_bytes, bytes | bytearray | memoryview):
            origin = self._model_bytes = bytes(path_or_bytes)
        else:
            raise TypeError(f"expected a path or bytes, got {type(path_or_bytes).__name__}")
        source = _native.Source(origin, files.loading(options), self._config)
        has_options = options._providers or options._policy is not None or provider_options
        may_choose_device = has_options or not selection.are_bare_names(providers)
        self._native_model = source.load(opens_shared_device=not may_choose_device)
        if options._is_cancelled:
            raise Fail("loading the model was cancelled")

        self._inputs_meta = self._node_args(self._native_model.inputs())
        self._overridable_meta = self._node_args(self._native_model.overridable_inputs())
        self._input_converter = InputConverter(self._inputs_meta + self._overridable_meta)
        if not providers:
            providers, provider_options = self._providers_of_options(), None
        self._provider_options = selection.select(providers, provider_options)
        self._providers = list(self._provider_options)
        self._requested_provider = self._providers[0] if providers else None
        self._asked_for_cuda = selection.asks_for_cuda(providers)
        self._prepare(selection.open_device(self._provider_options.get(selection.WEBGPU, {})))
        self._outputs_meta = self._node_args(self._native_session.model().outputs())
        if saving is not None:
            source.save(saving, self._config)
        self._pool = Pool()
        self._profile = profile
        # As in ONNX Runtime, a profile that is never ended is written when its session goes.
        self._end_profile = weakref.finalize(self, profile.write) if profile else None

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

    def io_binding(self) -> IOBinding:
        """An empty binding for `run_with_iobinding`."""
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding | SessionIOBinding, run_options: RunOptions | None = None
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
        self._asked_for_cuda = selection.asks_for_cuda(providers)

    def disable_fallback(self) -> None:
        """Has no effect: a failed run is never retried elsewhere."""

    def enable_fallback(self) -> None:
        """Has no effect: a failed run is never retried elsewhere."""

    def end_profiling(self) -> str:
        """Write the runs so far as a Chrome trace, record no more, and return the file's name.

        Without `SessionOptions.enable_profiling`, it returns the empty string.
        """
        if self._profile is None or self._end_profile is None:
            return ""
        path = self._profile.write()
        self._end_profile.detach()
        self._profile = None
        return path

    @property
    def _sess(self) -> "InferenceSession":
        """What programs pass to a `SessionIOBinding`."""
        return self

    def _providers_of_options(self) -> Providers:
        options = self._sess_options
        if options._providers or options._policy is None:
            return options._providers
        return [devices.choose(options._policy, self.get_modelmeta().custom_metadata_map)]

    def _node_args(self, declared: Iterable[tuple[str, str, list[Any]]]) -> list[NodeArg]:
        sizes = self._sess_options._dimensions
        return [
            NodeArg(name, type, tuple(sizes.get(dim, dim) for dim in shape))
            for name, type, shape in declared
        ]

    def _prepare(self, device: _native.Device) -> None:
        level = self._sess_options.graph_optimization_level
        optimize = level != GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            self._native_session = _native.Session(
                self._native_model, device, optimize, self._config, self._kernels
            )
        except NotImplemented as error:
            if libraries := ", ".join(self._sess_options._libraries):
                raise NotImplemented(
                    f"{error}. opweave cannot load libraries of custom operators, such as "
                    f"{libraries}: their code is written for ONNX Runtime's own kernels"
                ) from None
            raise
        self._native_device = device
