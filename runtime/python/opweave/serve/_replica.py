"""The process that holds every model on one GPU."""

from collections.abc import Awaitable, Callable
from typing import Any

import ray
from ray import serve
from ray._common.network_utils import build_address, is_localhost
from ray.serve._private import replica

from .._errors import Error, Fail, InvalidArgument, RuntimeException
from . import cluster
from ._model import Model, Outcome
from ._protocol import Reply, Request
from ._repository import Repository


class Replica:
    def __init__(self, repository: Repository, max_batch: int, timeout: float) -> None:
        _keep_to_loopback()
        providers = cluster.providers()
        self._models: dict[tuple[str, str], Model] = {}
        for name, versions in repository.items():
            for version, path in versions.items():
                try:
                    self._models[name, version] = Model(path, providers, max_batch, timeout)
                except Error as error:
                    cause = str(error).removeprefix(f"{path}: ")
                    raise Fail(f"cannot serve {path}: {cause}") from None
        self._queues = {model: _queue(model, max_batch) for model in self._models.values()}

    async def metadata(self) -> dict[tuple[str, str], dict[str, Any]]:
        return {key: model.metadata for key, model in self._models.items()}

    async def infer(self, name: str, version: str, body: bytes, json_length: str | None) -> Reply:
        model = self._models[name, version]
        try:
            request = Request(body, json_length, model.outputs)
        except InvalidArgument as error:
            return Reply.error(400, error)
        run = self._queues[model] if model.may_share(request) else model.run_alone
        match await run(request):
            case list(results):
                return request.reply(name, version, results)
            case TimeoutError():
                return Reply.error(504, "the run took longer than the server's --timeout")
            case RuntimeException() as bug:
                return Reply.error(500, bug)
            case refusal:
                return Reply.error(503 if model.is_lost() else 400, refusal)

    async def check_health(self) -> None:
        """Serve replaces a replica that fails this."""
        if any(model.is_lost() for model in self._models.values()):
            raise Fail("the GPU was lost")


def _queue(model: Model, max_batch: int) -> Callable[[Request], Awaitable[Outcome]]:
    """No request waits for company: a batch is what arrived while the one before it ran."""

    async def run(requests: list[Request]) -> list[Outcome]:
        return await model.run_all(requests)

    batched: Callable[[Request], Awaitable[Outcome]]
    batched = serve.batch(run, max_batch_size=max_batch, batch_wait_timeout_s=0)
    return batched


def _keep_to_loopback() -> None:
    """On a node that only has loopback, Serve would still open a replica's port to the network."""
    host, add_port = ray.util.get_node_ip_address(), replica.add_port_to_grpc_server
    if is_localhost(host):
        replica.add_port_to_grpc_server = lambda server, _: add_port(server, build_address(host, 0))
