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
@click.option(
    "--data",
    type=PATH,
    help="The corpus: a file, a folder or a zip.  [default: a small generated sample]",
)
@videos_option
@features_option
@click.option(
    "--outside-text",
    type=PATH,
    help="A separate text corpus, such as a Wikipedia dump, to learn the paper's 30,000-piece "
    "tokenizers from.",
)
@click.option(
    "--segmenter",
    "segmenters",
    metavar="NAME=PATH",
    multiple=True,
    callback=_parse_segmenters,
    help="Use the existing tokenizer at PATH for the one that the grid calls NAME. May be "
    "repeated.",
)
@click.option(
    "--only",
    metavar="CELL",
    multiple=True,
    help="Run only the cells that match this name or pattern, such as 'lstm-*'. May be repeated.",
)
@click.option(
    "--seeds",
    type=POSITIVE,
    metavar="N",
    help="Train each cell with the seeds 1 to N.  [default: the grid's]",
)
@click.option("--preset", metavar="NAME", help="Use this preset for every cell.")
@set_option
@click.option(
    "--smoke", is_flag=True, help="Run a quick check, with tiny models, one epoch and one seed."
)
@click.option(
    "--out",
    type=PATH,
    default="runs/tables",
    show_default=True,
    metavar="DIR",
    help="The folder for the runs and the tables.",
)
@click.option(
    "--shard",
    metavar="I/N",
    callback=parse_shard,
    help="Divide the runs into N parts and train only part I, counting from 1.",
)
@click.option(
    "--split",
    type=click.Choice(["val", "test"]),
    default="test",
    show_default=True,
    help="The split to score. Use val to choose settings without seeing the test scores.",
)
@click.option("--dry-run", is_flag=True, help="List the runs and their state, without training.")
@click.option(
    "--no-train", is_flag=True, help="Write the table from the finished runs, without training."
)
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
    split: str,
    dry_run: bool,
    no_train: bool,
    stock_meteor: bool,
    read_options: "ReadOptions",
) -> None:
    """Run a grid of experiments and write a results table.

    GRID is one of the MSVD-Turkish paper's tables (table2, table3, table4 or table5), or a TOML
    file of your own. A cell of the grid is one configuration, trained with several seeds. A list
    of values for a setting is a sweep, with one cell for each value. Run the same command again to
    resume: finished runs are skipped.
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
        split=split,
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
