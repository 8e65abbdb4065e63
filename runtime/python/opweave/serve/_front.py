"""The protocol's routes.

They run in the command's own process, and not in Serve's proxy, which takes in a body of any size
and listens wherever the cluster was told to.
"""

import asyncio
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from .._native import VERSION
from ._protocol import JSON_LENGTH, Reply


class Replicas(Protocol):
    @property
    def metadata(self) -> dict[tuple[str, str], dict[str, Any]]:
        """By name and version. A model's latest version comes last."""

    async def are_ready(self) -> bool: ...

    async def infer(
        self, name: str, version: str, body: bytes, json_length: str | None
    ) -> Reply: ...


@dataclass(frozen=True)
class Bounds:
    request_bytes: int
    requests: int
    seconds: float


class Front:
    def __init__(self, replicas: Replicas, bounds: Bounds) -> None:
        self._replicas, self._bounds = replicas, bounds
        self._open_requests = 0
        self._versions: dict[str, list[str]] = {}
        for name, version in replicas.metadata:
            self._versions.setdefault(name, []).append(version)

    def application(self) -> Starlette:
        routes = [
            _route("GET", "/v2", self._server),
            _route("GET", "/v2/health/live", self._live),
            _route("GET", "/v2/health/ready", self._ready),
        ]
        for model in ["/v2/models/{name}", "/v2/models/{name}/versions/{version}"]:
            routes += [
                _route("GET", model, self._metadata),
                _route("GET", model + "/ready", self._model_ready),
                _route("POST", model + "/infer", self._infer),
            ]
        return Starlette(routes=routes, exception_handlers={HTTPException: _refuse})

    async def _server(self, _: Request) -> Reply:
        return Reply.of(
            {"name": "opweave", "version": VERSION, "extensions": ["binary_tensor_data"]}
        )

    async def _live(self, _: Request) -> Reply:
        return Reply.of({"live": True})

    async def _ready(self, _: Request) -> Reply:
        is_ready = await self._replicas.are_ready()
        return Reply.of({"live": True, "ready": is_ready}, 200 if is_ready else 503)

    async def _model_ready(self, request: Request) -> Reply:
        name, _ = self._model(request)
        is_ready = await self._replicas.are_ready()
        return Reply.of({"name": name, "ready": is_ready}, 200 if is_ready else 503)

    async def _metadata(self, request: Request) -> Reply:
        name, version = self._model(request)
        about = {"name": name, "versions": self._versions[name], "platform": "onnx_onnxv1"}
        return Reply.of(about | self._replicas.metadata[name, version])

    async def _infer(self, request: Request) -> Reply:
        name, version = self._model(request)
        if self._open_requests >= self._bounds.requests:
            return Reply.error(503, f"the queue is full, with {self._open_requests} requests")

        async def forward() -> Reply:
            body = await _read_body(request, self._bounds.request_bytes)
            return await self._replicas.infer(name, version, body, request.headers.get(JSON_LENGTH))

        self._open_requests += 1
        try:
            return await asyncio.wait_for(forward(), self._bounds.seconds)
        except asyncio.TimeoutError:
            return Reply.error(504, f"there was no answer within {self._bounds.seconds:g} s")
        except ClientDisconnect:
            return Reply.error(400, "the body was cut short")
        finally:
            self._open_requests -= 1

    def _model(self, request: Request) -> tuple[str, str]:
        name = request.path_params["name"]
        if name not in self._versions:
            raise HTTPException(404, f'there is no model "{name}"')
        versions = self._versions[name]
        version = request.path_params.get("version", versions[-1])
        if version not in versions:
            raise HTTPException(404, f'"{name}" has no version "{version}", only {versions}')
        return name, version


async def _read_body(request: Request, most: int) -> bytes:
    too_large = HTTPException(413, f"a request may have at most {most} bytes")
    if int(request.headers.get("Content-Length", 0)) > most:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise too_large

    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding == "identity":
        return bytes(body)
    if encoding not in ("deflate", "gzip"):
        raise HTTPException(415, f"the Content-Encoding {encoding!r} is neither gzip nor deflate")
    decoder = zlib.decompressobj(zlib.MAX_WBITS + (16 if encoding == "gzip" else 0))
    try:
        expanded = await asyncio.to_thread(decoder.decompress, body, most + 1)
    except zlib.error as error:
        raise HTTPException(400, f"the body is not in {encoding}: {error}") from None
    if len(expanded) > most:
        raise too_large
    return expanded


def _route(method: str, path: str, answer: Callable[[Request], Awaitable[Reply]]) -> Route:
    async def endpoint(request: Request) -> Response:
        return _response(await answer(request))

    return Route(path, endpoint, methods=[method])


async def _refuse(_: Request, error: Any) -> Response:
    return _response(Reply.error(error.status_code, error.detail))


def _response(reply: Reply) -> Response:
    return Response(reply.body, reply.status, reply.headers)
