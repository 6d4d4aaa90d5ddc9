"""A Ray head and its worker nodes on loopback. Tests and benchmarks start Ray in no other way."""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

_running = ExitStack()
nodes: Any = None
"""In the driver's process: Ray's `Cluster`."""


@contextmanager
def _cluster(workers: int, object_store_mib: int) -> Iterator[Any]:
    assert "ray" not in sys.modules, "Ray reads these settings when it is imported"
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        # Without this file the head asks cloud metadata addresses where it runs, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(
            HOME=home,
            RAY_TMPDIR=home,
            AWS_EC2_METADATA_DISABLED="true",
            RAY_USAGE_STATS_ENABLED="0",
            RAY_USAGE_STATS_REPORT_URL="",  # Otherwise the head reports that its reports are off.
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # On Linux too, this keeps Ray on 127.0.0.1.
            PYTHONPATH=os.pathsep.join(sys.path),
        )
        import ray
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            node = {"node_ip_address": "127.0.0.1", "object_store_memory": object_store_mib << 20}
            cluster.add_node(num_cpus=0, include_dashboard=False, no_monitor=True, **node)
            for i in range(workers):
                cluster.add_node(num_cpus=1, resources={f"w{i}": 1}, **node)
            ray.init(address=cluster.address)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


def _start(workers: int, object_store_mib: int) -> None:
    global nodes
    os.dup2(2, 1)  # Ray prints progress, which must not mix with a report.
    nodes = _running.enter_context(_cluster(workers, object_store_mib))


def _stop() -> None:
    _running.close()


@contextmanager
def driver(workers: int, object_store_mib: int = 150) -> Iterator[Callable[..., Any]]:
    """Gives `run(function, *arguments)`, which calls a module's function in the driver of a new cluster.

    The driver is a process of its own, since the settings change HOME. Each worker node has one CPU.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(_start, workers, object_store_mib).result()
        try:
            yield lambda function, *arguments: process.submit(function, *arguments).result()
        finally:
            process.submit(_stop).result()
