"""Spreads work over a Ray cluster. Ray does the scheduling, and retries the work of a dead worker.

Workers import this module before TensorFlow, so it imports nothing heavy.
"""

import importlib
import logging
import os
import pickle
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from msvdtr_tf.errors import UserError

LOCAL = "local"
WORKER_BYTES = 5 * 2**30  # what a worker reserves, so that a machine with many cores is not swamped
_RETRIES = 3
_WAITING_PER_CORE = 2  # enough to keep a worker busy, however many files there are
# A worker has one core, and keeps TensorFlow's start-up noise to itself.
_WORKER_VARIABLES = {
    "KERAS_BACKEND": "tensorflow",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
}

Item = TypeVar("Item")
Result = TypeVar("Result")


class Lost(Exception):
    """The work on one item failed on every try. It is returned in place of that item's result."""


def spread(
    address: str, start_worker: Callable[[], Callable[[Item], Result]], items: Iterable[Item]
) -> Iterator[tuple[Item, Result | Lost]]:
    """Work on items in a cluster, and yield each with its result in the order that they finish.

    Args:
        address: The cluster's address, `auto` for the one that runs on this machine, or `local` to
            start one for this job.
        start_worker: Loads the models, and returns the function that works on one item. Each worker
            calls it once, in the job's working directory.
        items: The items. They are taken as workers become free.

    Raises:
        UserError: If Ray is not installed or cannot be reached, or a worker raises a UserError.
    """
    with _connected(address) as ray:
        memory = max(node["Resources"].get("memory", 0) for node in ray.nodes())
        needs = {"num_cpus": 1, "memory": int(min(WORKER_BYTES, memory)), "max_retries": _RETRIES}
        work = ray.remote(**needs)(_work)
        start = ray.put((str(Path.cwd()), pickle.dumps(start_worker)))
        waiting, running = iter(items), dict[Any, Item]()
        while True:
            room = _WAITING_PER_CORE * max(int(ray.cluster_resources().get("CPU", 0)), 1)
            for item in islice(waiting, max(room - len(running), 0)):
                running[work.remote(start, pickle.dumps(item))] = item
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            yield running.pop(done), _outcome(ray, done)


def _outcome(ray: Any, task: Any) -> Any:
    try:
        return ray.get(task)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError):
            raise UserError(f"A worker could not go on. {error.cause}") from error
        return Lost(f"its worker failed with {error.cause!r}")
    except ray.exceptions.RayError as error:
        return Lost(f"its worker died on every try ({type(error).__name__})")


def _work(start: tuple[str, bytes], item: bytes) -> Any:
    return _worker(*start)(pickle.loads(item))  # both come from this job's own process


@lru_cache(maxsize=1)
def _worker(directory: str, start_worker: bytes) -> Callable[[Any], Any]:
    with suppress(OSError):  # absolute paths do without it
        os.chdir(directory)
    return pickle.loads(start_worker)()


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    with ExitStack() as stack:
        for_workers = dict(_WORKER_VARIABLES)
        at_start = {}
        if address == LOCAL:
            for_workers["HOME"] = str(Path.home())  # which holds the downloaded models
            stack.enter_context(_variables(private_variables()))
            at_start = {"HOME": stack.enter_context(home_for_a_head())}
        try:
            ray = importlib.import_module("ray")
        except ImportError as error:
            raise UserError(
                '`ray` needs the package Ray. In the project\'s folder: pip install ".[ray]"'
            ) from error
        if ray.is_initialized():
            raise UserError("This process is already connected to Ray. Call ray.shutdown() first.")
        options = {"include_dashboard": False} if address == LOCAL else {}
        try:
            with _variables(at_start):
                ray.init(
                    address,
                    runtime_env={"env_vars": for_workers},
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    **options,
                )
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise UserError(f"Cannot use the Ray cluster at {address}: {error}") from error
        stack.callback(ray.shutdown)
        yield ray


@cache
def private_variables() -> dict[str, str]:
    """Return the variables that keep Ray on loopback, behind a token, and from reporting usage."""
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, it works on Linux too
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # or a head reports that its reports are off
    }


@contextmanager
def home_for_a_head() -> Iterator[str]:
    """Yield a home folder in which to start a cluster's head.

    Without this file there, it asks the cloud providers' metadata services where it is running,
    even when usage reports are off.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield home


@contextmanager
def _variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a while. Ray has no arguments for these choices."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
