"""Gives each run a process of its own: TensorFlow never frees a model's compiled graphs."""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msvdtr_tf.errors import UserError
from msvdtr_tf.experiments.planning import Job
from msvdtr_tf.storage.atomic import writing

logger = logging.getLogger(__name__)


def order_for(job: Job) -> dict[str, Any]:
    """What the worker is told."""
    return {
        "folder": str(job.folder),
        "seed": job.seed,
        "preset": job.preset,
        "settings": job.settings,
        "segmenters": {side: str(each.folder) for side, each in job.segmenters.items()},
        "sources": job.sources.to_dict(),
    }


def launch(job: Job) -> None:
    """Train and test one run, passing on its notes. Raise `UserError` if it fails."""
    log = job.folder.with_suffix(".log")
    command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
    same_imports = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with writing(log):
        errors = log.open("ab")
    with (
        errors,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=same_imports
        ) as worker,
    ):
        assert worker.stdin and worker.stdout
        try:
            with suppress(BrokenPipeError):  # its exit code tells
                os.write(worker.stdin.fileno(), f"{json.dumps(order_for(job))}\n".encode())
            cause = _relay(worker.stdout)
            worker.wait()
        except KeyboardInterrupt:
            worker.stdin.close()  # asks it to save and stop
            _relay(worker.stdout)
            raise
    if worker.returncode:
        raise UserError(cause or f"Its process ended with code {worker.returncode}. See {log}.")


def _relay(lines: Iterable[bytes]) -> str | None:
    """Log the worker's records here, but return its error."""
    cause = None
    for line in lines:
        try:
            level, message = json.loads(line)
        except (ValueError, TypeError):  # printed by some package as it was imported
            level, message = logging.INFO, line.decode(errors="replace").rstrip()
        if level >= logging.ERROR:
            cause = message
        else:
            logger.log(level, "  %s", message)
    return cause
