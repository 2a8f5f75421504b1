"""Trains a grid's unfinished runs, each in its own process, and writes the grid's table."""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msvdtr_tf.errors import UserError
from msvdtr_tf.experiments.planning import Job, Plan
from msvdtr_tf.experiments.summary import Table, summarize, write_table
from msvdtr_tf.storage.atomic import refuse_overwrite, writing
from msvdtr_tf.storage.locks import claim

logger = logging.getLogger(__name__)


def reproduce(
    plan: Plan,
    shard: tuple[int, int] | None = None,
    *,
    train: bool = True,
    stock_meteor: bool = False,
) -> Table:
    """Train and score a plan's unfinished runs, then write the table as Markdown, LaTeX and CSV.

    Args:
        plan: The result of `plan_grid`.
        shard: `(I, N)` trains only part I of N. The table still includes every finished run.
        train: If false, only write the table from the runs that are finished.
        stock_meteor: Run METEOR as English whatever the language, as coco-caption does.

    Returns:
        The table that was written to the plan's `out` folder.

    Raises:
        UserError: Some runs failed. The others are trained, and the table is written, first.
    """
    tables = [plan.out / f"{plan.name}{ending}" for ending in (".md", ".tex", ".csv")]
    id_maps = (job.sources.read_options.id_map for job in plan.jobs)
    refuse_overwrite(tables, {*id_maps, *(row.file for row in plan.corpus.rows())})
    jobs = [job for job in plan.shard(shard) if job.state != "finished"]
    if skipped := len(plan.shard(shard)) - len(jobs):
        logger.info("Finished before: %d of %d runs.", skipped, skipped + len(jobs))
    failures = []
    for number, job in enumerate(jobs if train else (), 1):
        for segmenter in job.segmenters.values():
            segmenter.learn(plan.corpus)
        logger.info("Run %d of %d: %s, seed %d.", number, len(jobs), job.cell, job.seed)
        if cause := _attempt(job):
            logger.warning("  Failed: %s", cause)
            failures.append(f"{job.cell}, seed {job.seed}: {cause}")

    # Read and written under one lock, so that the last shard to finish leaves the whole table.
    with claim(plan.out / plan.name):
        table = summarize(plan, stock_meteor)
        write_table(table, plan.out, plan.name)
    logger.info("Wrote %s.md, .tex and .csv.", plan.out / plan.name)
    if failures:
        raise UserError("\n".join(["These runs failed, and the table lacks them:", *failures]))
    return table


def _attempt(job: Job) -> str | None:
    """Do a run unless another process has claimed it. Return the cause if it fails."""
    with claim(job.folder, wait=False) as ours:
        if not ours or job.state == "finished":
            logger.info("  Skipped: another process took it.")
            return None
        try:
            launch(job)
        except UserError as error:
            return str(error)
    return None


def order_for(job: Job) -> dict[str, Any]:
    """Return the description of a job that is sent to its worker process."""
    return {
        "folder": str(job.folder),
        "seed": job.seed,
        "split": job.split,
        "preset": job.preset,
        "settings": job.settings,
        "segmenters": {side: str(each.folder) for side, each in job.segmenters.items()},
        "sources": job.sources.to_dict(),
    }


def launch(job: Job) -> None:
    """Train and score one run in a new process, and relay its log. Raise `UserError` on failure."""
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
            with suppress(BrokenPipeError):  # the worker died, and its exit code is reported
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
    """Log the worker's records in this process, except for its error, which is returned."""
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
