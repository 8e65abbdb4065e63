"""Starts or joins Ray, and gives each of its workers a GPU."""

import contextlib
import math
import os
import secrets
import sys
from collections.abc import Iterator
from unittest import mock

from .. import _native
from .._errors import Fail
from .._providers.selection import WEBGPU, Providers

__all__ = ["connect", "placement", "providers"]


def connect(address: str | None = None, *, metrics_port: int | None = None) -> None:
    """Joins the cluster at `address`, or starts a Ray that is private to this machine.

    Call it before anything imports `ray`, which reads its settings then.
    """
    if address is not None:
        import ray

        ray.init(address)
        return

    with _private_ray():
        import ray

        ray.init(
            "local",
            num_gpus=len(_gpus()),
            # Ray would ask Google's metadata server about any device in /dev/accel*.
            resources={"TPU": 0},
            include_dashboard=False,
            _metrics_export_port=metrics_port,
        )


def placement(workers: int | None = None) -> tuple[int, float]:
    """How many workers to start, and the `num_gpus` of each.

    By default there is one for each GPU, or for each node where Ray knows of no GPU.
    """
    import ray

    gpus = int(ray.cluster_resources().get("GPU", 0))
    workers = workers or gpus or sum(node["Alive"] for node in ray.nodes())
    if not gpus:
        return workers, 0
    # Ray counts in ten-thousandths, and the shares of a GPU must not add up to more than it.
    return workers, 10_000 // math.ceil(workers / gpus) / 10_000


def providers() -> Providers:
    """The `providers` of a session on the GPU that Ray gave to the calling task or actor."""
    import ray

    gpus = _gpus()
    number = str(next(iter(ray.get_gpu_ids()), 0))
    if not number.isdecimal() or int(number) >= len(gpus):
        raise Fail(
            f"Ray assigned GPU {number}, but opweave finds {len(gpus)} on this node; "
            "see `opweave devices`, and start the node with that `--num-gpus`"
        )
    return [(WEBGPU, {"adapter": gpus[int(number)]})]


def _gpus() -> list[str]:
    """The adapters that are like the best, so that no GPU counts once for each of its backends."""
    if chosen := os.getenv("OPWEAVE_DEVICE"):
        return [chosen]
    adapters = _native.adapters()
    if not adapters:
        # This fails, and says what to install.
        _native.Device({})
    return [str(index) for index, it in enumerate(adapters) if it[1:] == adapters[0][1:]]


@contextlib.contextmanager
def _private_ray() -> Iterator[None]:
    """The nodes that start in this block listen on loopback, want a token, and call nobody."""
    if "ray" in sys.modules:
        raise Fail("a private Ray must be started before `ray` is imported")
    # Whatever its name says, this keeps a node to loopback on every system.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Whoever reaches Ray can run code, and loopback is open to every user of the machine.
    os.environ["RAY_AUTH_MODE"] = "token"
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    # It has no effect on adapters, and Ray would take their numbers from it.
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    # Even with the dashboard and the statistics off, this process asks three clouds for metadata.
    with mock.patch("ray._private.node.Node.start_api_server"):
        yield
