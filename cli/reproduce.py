"""`msvdtr-tf reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .corpus_options import corpus_options
from .extract import parse_shard
from .run_options import PATH, POSITIVE, features_option, set_option, videos_option
from .score_options import print_table, stock_meteor_option
from .startup import start_job

if TYPE_CHECKING:
    from msvdtr_tf import ReadOptions


def _parse_segmenters(
    context: click.Context, option: click.Parameter, assignments: tuple[str, ...]
) -> dict[str, Path]:
    segmenters = {}
    for assignment in assignments:
        name, _, path = assignment.partition("=")
        if not name or not path:
            raise click.BadParameter(f"{assignment!r} is not NAME=PATH, as in spm30k=tr.model.")
        segmenters[name] = Path(path).expanduser()
    return segmenters


@click.command()
@click.argument("grid")
@click.option("--data", type=PATH, help="A folder, a zip or a file.  [default: a generated sample]")
@videos_option
@features_option
@click.option("--outside-text", type=PATH, help="The corpus to learn the 30K segmenters on.")
@click.option(
    "--segmenter",
    "segmenters",
    metavar="NAME=PATH",
    multiple=True,
    callback=_parse_segmenters,
    help="A ready-made segmenter for one that the grid names. May be repeated.",
)
@click.option("--only", metavar="CELL", multiple=True, help="A name or a pattern. May be repeated.")
@click.option("--seeds", type=POSITIVE, metavar="N", help="Seeds a cell.  [default: the grid's]")
@click.option("--preset", metavar="NAME", help="A preset in place of every cell's own.")
@set_option
@click.option("--smoke", is_flag=True, help="Tiny models, one epoch and one seed.")
@click.option("--out", type=PATH, default="runs/tables", show_default=True, metavar="DIR")
@click.option(
    "--shard", metavar="I/N", callback=parse_shard, help="Train only the Ith of N parts, from 1."
)
@click.option("--dry-run", is_flag=True, help="List the runs and their state, and stop.")
@click.option("--no-train", is_flag=True, help="Only write the table of what is finished.")
@stock_meteor_option
@corpus_options
def reproduce(
    grid: str,
    data: Path | None,
    videos: Path | None,
    features: Path | None,
    outside_text: Path | None,
    segmenters: dict[str, Path],
    only: tuple[str, ...],
    seeds: int | None,
    preset: str | None,
    settings: dict[str, Any],
    smoke: bool,
    out: Path,
    shard: tuple[int, int] | None,
    dry_run: bool,
    no_train: bool,
    stock_meteor: bool,
    read_options: "ReadOptions",
) -> None:
    """Train and score every cell of a table.

    GRID is table2, table3, table4, table5 or a TOML file of your own. Run the same command again
    to go on after a break: finished runs are skipped.
    """
    start_job()
    from msvdtr_tf import experiments
    from msvdtr_tf.experiments.summary import as_markdown

    plan = experiments.plan_grid(
        grid,
        data,
        videos=videos,
        features=features,
        outside_text=outside_text,
        segmenters=segmenters,
        only=only,
        seeds=seeds,
        preset=preset,
        settings=settings,
        smoke=smoke,
        read_options=read_options,
        out=out,
    )
    if dry_run:
        rows = [
            (job.cell, str(job.seed), job.preset, job.state, str(job.folder))
            for job in plan.shard(shard)
        ]
        print_table([("Cell", "Seed", "Preset", "State", "Folder"), *rows], alignment="<><<<")
        return
    table = experiments.reproduce(plan, shard, train=not no_train, stock_meteor=stock_meteor)
    click.echo(as_markdown(table), nl=False)
