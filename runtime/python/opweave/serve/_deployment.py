"""The replicas as a Serve application, seen from the command's process."""

import asyncio
import re
from typing import Any

from ray import serve
from ray.exceptions import RayError, RayTaskError
from ray.serve.exceptions import RayServeException

from .._errors import Fail
from . import cluster
from ._protocol import Reply
from ._replica import Replica
from ._repository import Repository


class Deployment:
    def __init__(self, name: str) -> None:
        self._name = name
        self.metadata: dict[tuple[str, str], dict[str, Any]] = {}

    def start(
        self, repository: Repository, replicas: int | None, max_batch: int, timeout: float
    ) -> None:
        """Returns when every replica has loaded every model."""
        count, gpus = cluster.placement(replicas)
        # Without GPUs to count, nothing else would keep two replicas off one node.
        spread = {} if gpus or replicas else {"max_replicas_per_node": 1}
        deployment = serve.deployment(
            Replica,
            num_replicas=count,
            ray_actor_options={"num_cpus": 0, "num_gpus": gpus},
            # One batch runs while the next gathers.
            max_ongoing_requests=max(2 * max_batch, 4),
            max_constructor_retry_count=1,
            graceful_shutdown_wait_loop_s=0.1,
            logging_config={"enable_access_log": False},
            **spread,
        )
        serve.start(proxy_location="Disabled")
        application = deployment.bind(repository, max_batch, timeout)
        try:
            self._handle = serve.run(application, name=self._name, route_prefix=None)
        except RuntimeError as error:
            # Serve reports a replica's failure as the text of a traceback.
            report = "".join(status.message for status in self._statuses()) or str(error)
            cause = re.search(r"opweave\.Fail: (.*)", report, re.DOTALL)
            raise Fail(cause[1].strip() if cause else report) from None
        self.metadata = self._handle.metadata.remote().result()

    def stop(self) -> None:
        serve.delete(self._name)

    async def are_ready(self) -> bool:
        statuses = await asyncio.to_thread(self._statuses)
        return any(status.replica_states.get("RUNNING") for status in statuses)

    async def infer(self, name: str, version: str, body: bytes, json_length: str | None) -> Reply:
        response = self._handle.infer.remote(name, version, body, json_length)
        try:
            reply: Reply = await response
        except asyncio.CancelledError:
            response.cancel()
            raise
        except RayTaskError as error:
            return Reply.error(500, f"internal error in opweave: {error.cause!r}")
        except (RayError, RayServeException) as error:
            return Reply.error(503, f"a replica is unavailable ({type(error).__name__}); try again")
        return reply

    def _statuses(self) -> list[Any]:
        application = serve.status().applications.get(self._name)
        return list(application.deployments.values()) if application else []
