"""Runs a private cluster of two nodes with a GPU each, until it is terminated."""

import contextlib
import signal
import time

from opweave.serve.cluster import _private_ray

with _private_ray():
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    for _ in range(2):
        cluster.add_node(num_cpus=1, num_gpus=1, resources={"TPU": 0}, include_dashboard=False)

signal.signal(signal.SIGTERM, signal.default_int_handler)
with contextlib.suppress(KeyboardInterrupt):
    print("Cluster at", cluster.address, flush=True)
    time.sleep(3600)
cluster.shutdown()
