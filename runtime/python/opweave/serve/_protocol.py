"""Requests and responses of the Open Inference Protocol, with its binary tensors."""

import io
import json
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from .. import _element_types
from .._element_types import STRING, ElementType
from .._errors import InvalidArgument
from .._session.metadata import NodeArg
from .._values.arrays import Array, as_array

# The length of the JSON, in a body where binary tensors follow it.
JSON_LENGTH = "Inference-Header-Content-Length"

_DATATYPES = {
    "bool": "BOOL",
    "string": "BYTES",
    "bfloat16": "BF16",
    "float16": "FP16",
    "float": "FP32",
    "double": "FP64",
    **{f"{u}int{bits}": f"{u}int{bits}".upper() for u in ("", "u") for bits in (8, 16, 32, 64)},
}
_ELEMENTS = {
    _DATATYPES[element.name]: element
    for element in _element_types.BY_NUMBER.values()
    if element.name in _DATATYPES
}


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def of(content: object, status: int = 200) -> "Reply":
        return Reply(status, json.dumps(content).encode(), {"Content-Type": "application/json"})

    @staticmethod
    def error(status: int, cause: object) -> "Reply":
        reply = Reply.of({"error": str(cause)}, status)
        if status == 503:
            reply.headers["Retry-After"] = "1"
        return reply


class _Message(BaseModel):
    model_config = ConfigDict(strict=True)


class _Parameters(_Message):
    binary_data: bool | None = None
    binary_data_output: bool = False
    binary_data_size: NonNegativeInt | None = None
    # To ignore either of these extensions would be to answer another question.
    classification: None = None
    shared_memory_region: None = None


class _Output(_Message):
    name: str
    parameters: _Parameters = _Parameters()


class _Input(_Output):
    datatype: str
    shape: list[NonNegativeInt] = Field(max_length=32, fail_fast=True)
    data: list[Any] | None = None


class _Header(_Message):
    id: str | None = None
    parameters: _Parameters = _Parameters()
    inputs: list[_Input] = Field(fail_fast=True)
    outputs: list[_Output] = Field([], fail_fast=True)


def describe(value: NodeArg) -> dict[str, Any] | None:
    """The metadata of an input or output, or None if the protocol cannot carry it."""
    datatype = _DATATYPES.get(value.type.removeprefix("tensor(").removesuffix(")"))
    shape = [size if isinstance(size, int) else -1 for size in value.shape]
    return {"name": value.name, "datatype": datatype, "shape": shape} if datatype else None


class Request:
    """A request for inference. Whatever is wrong with it is an `InvalidArgument`."""

    def __init__(self, body: bytes, json_length: str | None, offered: list[str]) -> None:
        stream = io.BytesIO(body)
        self._header = _read_header(stream.read(_length(json_length, len(body))))
        self.feed: dict[str, Array] = {}
        for tensor in self._header.inputs:
            try:
                if tensor.name in self.feed:
                    raise ValueError("it is given twice")
                self.feed[tensor.name] = _read_tensor(tensor, stream)
            except ValueError as error:
                raise InvalidArgument(f'input "{tensor.name}": {error}') from None
        if rest := len(body) - stream.tell():
            raise InvalidArgument(f"the body's last {rest} bytes belong to no input")

        wanted = self._header.outputs or [_Output(name=name) for name in offered]
        self._wanted = {output.name: output.parameters for output in wanted}
        for name in self._wanted.keys() - offered:
            raise InvalidArgument(f'there is no output "{name}"; the outputs are {offered}')

    @property
    def outputs(self) -> list[str]:
        return list(self._wanted)

    def reply(self, model: str, version: str, results: list[Array]) -> Reply:
        outputs, blocks = [], []
        for (name, parameters), array in zip(self._wanted.items(), results, strict=True):
            datatype = _DATATYPES[_element_types.of_dtype(array.dtype).name]
            output: dict[str, Any] = {"name": name, "datatype": datatype, "shape": array.shape}
            is_binary = parameters.binary_data
            if self._header.parameters.binary_data_output if is_binary is None else is_binary:
                blocks.append(_to_bytes(array))
                output["parameters"] = {"binary_data_size": len(blocks[-1])}
            else:
                output["data"] = array.ravel().tolist()
            outputs.append(output)

        identity = {} if self._header.id is None else {"id": self._header.id}
        head = Reply.of(
            {"model_name": model, "model_version": version, **identity, "outputs": outputs}
        )
        if not blocks:
            return head
        headers = {"Content-Type": "application/octet-stream", JSON_LENGTH: str(len(head.body))}
        return Reply(200, b"".join([head.body, *blocks]), headers)


def _length(given: str | None, most: int) -> int:
    if given is None:
        return most
    if not given.isdecimal() or float(given) > most:
        raise InvalidArgument(f"{JSON_LENGTH} is {given!r}, but the body has {most} bytes")
    return int(float(given))


def _read_header(text: bytes) -> _Header:
    try:
        return _Header.model_validate_json(text.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the request"
        cause = "this is not supported" if first["type"] == "none_required" else first["msg"]
        raise InvalidArgument(f"{place}: {cause}") from None


def _read_tensor(tensor: _Input, stream: io.BytesIO) -> Array:
    if tensor.datatype not in _ELEMENTS:
        raise ValueError(f"the datatype {tensor.datatype!r} is none of {', '.join(_ELEMENTS)}")
    element, size = _ELEMENTS[tensor.datatype], tensor.parameters.binary_data_size
    if tensor.data is not None and size is None:
        elements = _from_json(tensor.data, element)
    elif tensor.data is None and size is not None:
        if size > (left := len(stream.getvalue()) - stream.tell()):
            raise ValueError(f"binary_data_size is {size}, but only {left} bytes are left")
        elements = _from_bytes(stream.read(size), element)
    else:
        raise ValueError("it needs either data or the parameter binary_data_size")
    if elements.size != math.prod(tensor.shape):
        raise ValueError(f"{elements.size} elements do not make the shape {tensor.shape}")
    return elements.reshape(tensor.shape)


def _from_json(data: list[Any], element: ElementType) -> Array:
    items = np.array(data, object).ravel().tolist()
    # NumPy would make every item as long as the longest string among numbers.
    if not set(map(type, items)) <= ({str} if element is STRING else {bool, int, float}):
        kind = "strings" if element is STRING else "numbers"
        raise ValueError(f"the data must be {kind}, in one list or in lists of equal length")
    return as_array(items, element)


def _from_bytes(block: bytes, element: ElementType) -> Array:
    if element is not STRING:
        if len(block) % element.dtype.itemsize:
            raise ValueError(f"{len(block)} bytes are no whole number of {element.dtype_name}")
        is_bool = element.dtype == bool
        return (
            np.frombuffer(block, np.uint8) != 0 if is_bool else np.frombuffer(block, element.dtype)
        )
    strings: list[str] = []
    end = 0
    while end < len(block):
        start = end + 4
        end = start + int.from_bytes(block[end:start], "little")
        if end > len(block):
            raise ValueError(f"string {len(strings)} is longer than the bytes that are left")
        strings.append(block[start:end].decode())
    return np.array(strings, object)


def _to_bytes(array: Array) -> bytes:
    if array.dtype != object:
        return array.tobytes()
    strings = (string.encode() for string in array.flat)
    return b"".join(len(string).to_bytes(4, "little") + string for string in strings)
