"""`msvdtr-tf report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .corpus_options import corpus_options
from .run_options import (
    PATH,
    POSITIVE,
    beam_option,
    features_option,
    set_option,
    split_option,
    videos_option,
)
from .startup import start_tensorflow

if TYPE_CHECKING:
    from msvdtr_tf import ReadOptions


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=PATH)
@click.option(
    "--out",
    type=PATH,
    default="report.html",
    show_default=True,
    metavar="FILE.html",
    help="The HTML file to write.",
)
@split_option
@click.option(
    "--data",
    type=PATH,
    help="The corpus to evaluate on.  [default: the one that each run was trained on]",
)
@videos_option
@features_option
@beam_option
@set_option
@click.option(
    "--metrics",
    metavar="LIST",
    help="The metrics, separated by commas, as for `score`.  [default: cider,bleu,rouge_l for "
    "captions; chrf,bleu for translations]",
)
@click.option(
    "--max-items",
    type=POSITIVE,
    default=100,
    show_default=True,
    metavar="N",
    help="The number of clips or sentences to show. They are spread evenly over the split.",
)
@click.option(
    "--frames",
    type=click.IntRange(0, 30),
    default=6,
    show_default=True,
    metavar="N",
    help="The number of frames to show for each clip.",
)
@corpus_options
def report(
    runs: tuple[Path, ...],
    out: Path,
    split: str,
    data: Path | None,
    videos: Path | None,
    features: Path | None,
    beam: int | None,
    settings: dict[str, Any],
    metrics: str | None,
    max_items: int,
    frames: int,
    read_options: "ReadOptions",
) -> None:
    """Compare runs side by side on an HTML page.

    The page shows each run's scores, learning curves, outputs and attention. To show frames for a
    run that was trained on --features, also give --videos.
    """
    start_tensorflow()
    from msvdtr_tf import experiments

    page = experiments.report(
        runs,
        out,
        split=split,
        data=data,
        videos=videos,
        features=features,
        read_options=read_options,
        metrics=metrics,
        beam=beam,
        max_items=max_items,
        frames=frames,
        settings=settings,
    )
    click.echo(f"Wrote {page} ({page.stat().st_size / 1e6:.1f} MB).")
