"""Finds the node at which a model goes wrong. The runtime does the work."""

import json
import os
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from .._errors import InvalidArgument
from .._session.inference_session import InferenceSession

Reference: TypeAlias = Literal["float32", "unoptimized", "baseline", "native", "onnxruntime"]


class CheckReport:
    """What `check` has found. It prints as `opweave check` does."""

    def __init__(self, data: str, summary: str, table: str, made_up: list[str]) -> None:
        self._json, self._summary, self._table = data, summary, table
        self.made_up = made_up
        """A description of each input that was not given."""
        fields = json.loads(data)
        finding = fields["finding"] or {}
        self.cause: str | None = finding.get("cause")
        """"overflow", "not_finite", "own_error", "inherited", "fusion", or None if all is well."""
        self.node: str | None = finding.get("node")
        """The first node that goes wrong."""
        self.message: str | None = finding.get("message")
        self.overflows: list[str] = fields["overflows"]
        """The nodes whose results are too large for float16."""
        self.float32_nodes: list[str] = fields["float32_nodes"]
        """Those and their readers, for the config entry "opweave.float32_nodes"."""
        self.values: list[dict[str, Any]] = fields["values"]
        """Each node's results in order, with "error", "own_error" and "inherited_error"."""
        self.outputs: list[dict[str, Any]] = fields["outputs"]

    def to_json(self) -> str:
        """As `opweave check --json` prints it."""
        return self._json

    def table(self) -> str:
        """Like `str`, with a row for every node."""
        return self._table

    def __repr__(self) -> str:
        return "".join(f"Made up the input {it}\n" for it in self.made_up) + self._summary


def check(
    model: InferenceSession | str | bytes | os.PathLike[str],
    inputs: Mapping[str, Any] | None = None,
    *,
    reference: Reference = "float32",
    tolerance: float | None = None,
) -> CheckReport:
    """Run a model node by node beside a reference, and name the first node that goes wrong.

    Give a session to check it with its kernels and options. Inputs that are missing are made up.
    The reference is the model in "float32", the "unoptimized" model, the tier "baseline" or
    "native", or "onnxruntime", which needs that package and onnx.
    """
    session = model if isinstance(model, InferenceSession) else InferenceSession(model)
    if not isinstance(reference, str):
        raise InvalidArgument(f"expected the name of a reference, got {reference!r}")
    chosen: Any = reference
    if reference == "onnxruntime":
        from .onnxruntime_nodes import OnnxRuntimeNodes

        chosen = OnnxRuntimeNodes(session._model_path or session._model_bytes or b"").compute
    feed = session._input_converter.convert(inputs or {})
    return CheckReport(*session._native_session.check(feed, chosen, tolerance))
