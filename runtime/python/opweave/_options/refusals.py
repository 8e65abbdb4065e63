"""The settings of ONNX Runtime that would change a result, and that opweave does not have.

Any other entry that opweave does not know only tunes threads, memory, logs or a choice of kernels.
"""

import warnings
from collections.abc import Mapping

from .._errors import NotImplemented

_OFF = ("", "0", "0.0")
_ALL_EXPERTS = "every chosen expert is computed"
_ONLY_ONNX = "models are read and written only as ONNX"

# Each key has the values that ask for nothing, and the reason why others are refused.
_REFUSED: dict[str, tuple[tuple[str, ...], str]] = {
    "ep.context_enable": (_OFF, "it writes no compiled models"),
    "ep.webgpuexecutionprovider.kvCacheQuantizationBits": (_OFF, "a cache keeps the model's type"),
    "ep.webgpuexecutionprovider.multiRotaryCacheConcatOffset": (
        _OFF,
        "a rotary cache is read as one table",
    ),
    "optimization.enable_cast_chain_elimination": (_OFF, "a Cast that may round is kept"),
    "optimization.enable_gelu_approximation": (_OFF, "GELU is computed as the model states it"),
    "session.gqa_value_layout": (("", "BNSH"), "a cache of values has the layout BNSH"),
    "session.load_model_format": (("", "ONNX"), _ONLY_ONNX),
    "session.moe.offload.min_expert_weight": (_OFF, _ALL_EXPERTS),
    "session.moe.offload.skip_tail_cold_only": (_OFF, _ALL_EXPERTS),
    "session.moe.offload.tail_substitution_threshold": (_OFF, _ALL_EXPERTS),
    "session.save_model_format": (("", "ONNX"), _ONLY_ONNX),
}


def check_entries(entries: Mapping[str, str]) -> None:
    """Refuse the config entries of a session that cannot be honoured."""
    for key, value in entries.items():
        _check(key, value, "config entry")
    # Programs set this for a CPU's speed. It concerns only numbers below 1.2e-38.
    if entries.get("session.set_denormal_as_zero", "0") not in _OFF:
        warnings.warn(
            "session.set_denormal_as_zero has no effect: the GPU decides what becomes of "
            "subnormal numbers",
            stacklevel=3,
        )


def check_provider_options(provider: str, options: Mapping[str, str]) -> None:
    """The same for a provider's options, which ONNX Runtime turns into entries."""
    for key, value in options.items():
        _check(f"ep.{provider.lower()}.{key}", value, "provider option")


def _check(key: str, value: str, role: str) -> None:
    if key in _REFUSED:
        harmless, reason = _REFUSED[key]
        if value not in harmless:
            raise NotImplemented(f'opweave cannot honour the {role} "{key}" = "{value}": {reason}')
