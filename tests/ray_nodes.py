"""A Ray cluster of two nodes on loopback, and work for the tests of `spread`.

Run as a script, it starts the nodes and prints their address. It kills the second node as soon as
that has a task, and keeps the first until it is ended.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msvdtr_tf.cluster import home_for_a_head, private_variables


@contextmanager
def two_nodes():
    """Yield the script's process, and the variables with which a job can use its cluster."""
    with home_for_a_head() as home:
        variables = {**os.environ, **private_variables(), "HOME": home}
        variables["RAY_health_check_period_ms"] = "1000"  # to give up on a dead node sooner
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-u", __file__], env=variables, **pipes) as nodes:
            try:
                yield nodes, variables
            finally:
                nodes.terminate()


def _has_a_task(node):
    """Ray names a worker's process after the task that it is running."""
    raylet = node.all_processes["raylet"][0].process.pid
    children = ["ps", "-o", "args=", "--ppid", str(raylet)]
    return "ray::_work" in subprocess.run(children, capture_output=True, text=True).stdout


def main():
    from ray.cluster_utils import Cluster

    cluster = Cluster(enable_token_auth=True)
    cluster.add_node(include_dashboard=False, no_monitor=True)
    second = cluster.add_node()
    print(cluster.address)
    while not _has_a_task(second):
        time.sleep(0.2)
    cluster.remove_node(second, allow_graceful=False)
    print("killed")
    sys.stdin.read()


@dataclass
class StartCounter:
    """Notes each start under its process's id. An item's name says what becomes of it."""

    folder: Path

    def __call__(self):
        with (self.folder / str(os.getpid())).open("a") as file:
            file.write("started\n")
        return _act_on


def _act_on(item):
    if item.name == "always dies" or (item.name == "dies once" and not item.exists()):
        item.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if item.name == "raises":
        raise ValueError("no luck")
    return item.name


if __name__ == "__main__":
    main()
