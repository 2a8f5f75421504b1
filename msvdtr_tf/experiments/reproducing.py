"""Does a plan's unfinished runs, and writes its table."""

import logging

from msvdtr_tf.errors import UserError
from msvdtr_tf.experiments.launching import launch
from msvdtr_tf.experiments.planning import Job, Plan
from msvdtr_tf.experiments.summary import Table, summarize
from msvdtr_tf.experiments.tables import write_table
from msvdtr_tf.storage.locks import claim
from msvdtr_tf.storage.overwriting import refuse_overwrite

logger = logging.getLogger(__name__)


def reproduce(
    plan: Plan,
    shard: tuple[int, int] | None = None,
    *,
    train: bool = True,
    stock_meteor: bool = False,
) -> Table:
    """Train and test what is not finished, then write the table as Markdown, LaTeX and CSV.

    A run that fails does not stop the others: the error comes after the table is written.

    Args:
        plan: From `plan_grid`.
        shard: `(I, N)` trains only the Ith of N parts. The table holds every finished run.
        train: If false, only write the table of what is finished.
        stock_meteor: Run METEOR as coco-caption does: as English, whatever the language.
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
    """Do a run unless another process does, and return why it failed if it did."""
    with claim(job.folder, wait=False) as ours:
        if not ours or job.state == "finished":
            logger.info("  Skipped: another process took it.")
            return None
        try:
            launch(job)
        except UserError as error:
            return str(error)
    return None
