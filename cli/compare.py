"""`msvdtr-tf compare`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import score_options as shared

if TYPE_CHECKING:
    from msvdtr_tf.scoring import Comparison, Estimate

_SIGNIFICANT = 0.05


@click.command()
@click.argument("baseline", type=shared.INPUT_FILE)
@click.argument("systems", nargs=-1, type=shared.INPUT_FILE, metavar="[SYSTEM]...")
@shared.file_options
@click.option(
    "--clips",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file with the clip id of each line. Sentences about the same clip are then resampled "
    "together.",
)
@click.option(
    "--resamples",
    type=click.IntRange(min=1),
    default=1000,
    show_default=True,
    help="The number of test sets to draw, with replacement.",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=12345,
    show_default=True,
    help="The random seed for resampling.",
)
@shared.metrics_option
@shared.tokenize_option
@shared.stock_meteor_option
@shared.per_item_option
@shared.json_option
def compare(
    baseline: str,
    systems: tuple[str, ...],
    references: tuple[str, ...],
    format: str | None,
    language: str | None,
    normalization: str | None,
    subset: bool,
    encoding: str | None,
    max_line_length: int,
    clips: Path | None,
    resamples: int,
    seed: int,
    metrics: tuple[str, ...] | None,
    tokenize: str | None,
    stock_meteor: bool,
    per_item: Path | None,
    as_json: bool,
) -> None:
    """Test whether systems really differ from a baseline.

    Gives every score a 95% confidence interval, and every difference an interval and a p-value,
    by paired bootstrap resampling. The files are those that `score` reads.

    \b
      msvdtr-tf compare --ref test.tsv lstm.tsv transformer.tsv
      msvdtr-tf compare --ref references.txt --clips clips.txt text.txt multimodal.txt
    """
    from msvdtr_tf import scoring
    from msvdtr_tf.storage.atomic import refuse_overwrite

    refuse_overwrite([per_item], [baseline, *systems, *references, clips])
    inputs = scoring.read_inputs(
        [baseline, *systems],
        references,
        format=format,
        language=language,
        clips=clips,
        subset=subset,
        encoding=encoding,
        max_line_length=max_line_length,
    )
    comparison = scoring.compare(
        inputs.systems,
        inputs.references,
        groups=inputs.groups,
        resamples=resamples,
        seed=seed,
        language=inputs.language,
        metrics=metrics,
        tokenize=tokenize,
        normalization=normalization,
        stock_meteor=stock_meteor,
    )
    if as_json:
        click.echo(json.dumps(comparison.to_dict()))
    else:
        _print_comparison(comparison)
    if per_item:
        comparison.save_items(per_item)


def _print_comparison(comparison: "Comparison") -> None:
    from msvdtr_tf.scoring import METRICS

    rows = [["Metric", "System", "Score", "95% interval", "Difference", "95% interval", "p"]]
    for key in comparison.signatures:
        for name, estimates in comparison.estimates.items():
            rows.append([METRICS[key], name, *_cells(estimates[key])])
    shared.print_table(rows, alignment="<<>>>><")
    click.echo(
        f"\n* p < {_SIGNIFICANT}, against {comparison.baseline}. Items: {comparison.items}, "
        f"resampled as {comparison.units} units.\n"
    )
    signatures = [(METRICS[key], text) for key, text in comparison.signatures.items()]
    shared.print_table(signatures, alignment="<<")


def _cells(estimate: "Estimate") -> list[str]:
    cells = [f"{estimate.score:.2f}", "{:.2f} to {:.2f}".format(*estimate.interval)]
    if estimate.difference_interval is None or estimate.p_value is None:
        return [*cells, "", "", ""]
    return [
        *cells,
        f"{estimate.difference:+.2f}",
        "{:+.2f} to {:+.2f}".format(*estimate.difference_interval),
        f"{estimate.p_value:.4f}" + (" *" if estimate.p_value < _SIGNIFICANT else ""),
    ]
