"""Serves each NAME.onnx and NAME/VERSION/model.onnx under the Open Inference Protocol."""

import argparse
import contextlib
import importlib.util
import ipaddress
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from .._errors import Error
from . import _repository, cluster


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < (number := kind(text)) < 1e9:
            raise ValueError
        return number

    return positive_number


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m opweave.serve", description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="the folder of models")
    count, amount = _positive(int), _positive(float)
    options: list[tuple[str, Callable[[str], object], object, str]] = [
        ("--host", str, "127.0.0.1", "the address to listen on"),
        ("--port", int, 8000, "the port to listen on; 0 takes a free one"),
        ("--address", str, None, "the Ray cluster to join, in place of a private Ray"),
        ("--replicas", count, None, "how many replicas to run, in place of one for each GPU"),
        ("--max-batch", count, 32, "the most rows that are run together; 1 turns batching off"),
        ("--max-queue", count, 256, "the most requests that may be open at once"),
        ("--max-request-mib", amount, 64, "the size of the largest request"),
        ("--timeout", amount, 120, "the seconds after which a request is given up"),
        ("--metrics-port", int, None, "where a private Ray offers its Prometheus metrics"),
    ]
    for name, kind, default, purpose in options:
        shown = "" if default is None else f" (default: {default})"
        parser.add_argument(name, type=kind, default=default, help=purpose + shown)
    return parser.parse_args()


def _reserve(host: str, port: int) -> socket.socket:
    """Takes the port before the slow start. It refuses connections until the models are loaded."""
    try:
        listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        if sys.platform != "win32":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        raise OSError(f"cannot listen on {host}, port {port}: {error}") from None
    return listener


def _serve(arguments: argparse.Namespace) -> None:
    repository = _repository.scan(arguments.folder)
    listener = _reserve(arguments.host, arguments.port)
    cluster.connect(arguments.address, metrics_port=arguments.metrics_port)

    import uvicorn
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    from ._deployment import Deployment
    from ._front import Bounds, Front

    # Both signals must reach the cleanup below, or a cluster would keep the replicas.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    address, port = listener.getsockname()[:2]
    host = f"[{address}]" if ":" in address else address
    deployment = Deployment(f"opweave-{socket.gethostname()}-{port}")
    try:
        deployment.start(repository, arguments.replicas, arguments.max_batch, arguments.timeout)
        request_bytes = int(arguments.max_request_mib * 2**20)
        bounds = Bounds(request_bytes, arguments.max_queue, arguments.timeout)
        application = Front(deployment, bounds).application()
        if ipaddress.ip_address(address).is_loopback:
            # A web page could otherwise reach it, under a name that resolves to loopback.
            hosts = ["localhost", host, arguments.host]
            application.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts)
        listener.listen()
        names = ", ".join(repository)
        print(f"Serving {names} at http://{host}:{port}", flush=True)
        config = uvicorn.Config(application, log_level="warning", timeout_keep_alive=75)
        uvicorn.Server(config).run([listener])
    finally:
        deployment.stop()


def _main() -> None:
    arguments = _arguments()
    if not all(map(importlib.util.find_spec, ["onnx", "ray", "starlette", "uvicorn"])):
        sys.exit('error: the server needs more packages: pip install "opweave[serve]"')
    try:
        with contextlib.suppress(KeyboardInterrupt):
            _serve(arguments)
    except (Error, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    _main()
