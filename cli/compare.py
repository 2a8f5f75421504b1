"""`msvdtr-tf compare`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from . import score_options as shared
from .run_options import PATH, beam_option, features_option, split_option, videos_option
from .startup import start_job

if TYPE_CHECKING:
    from msvdtr_tf.scoring import Comparison, Estimate

_SIGNIFICANT = 0.05
_FOR_FILES = (
    "format",
    "language",
    "normalization",
    "subset",
    "encoding",
    "max_line_length",
    "clips",
)
_FOR_RUNS = ("split", "data", "videos", "features", "beam")


@click.command()
@click.argument("baseline", type=click.Path(allow_dash=True))
@click.argument("systems", nargs=-1, type=click.Path(allow_dash=True), metavar="[SYSTEM]...")
@shared.file_options
@click.option(
    "--clips",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file with the clip id of each line. Sentences about the same clip are then resampled "
    "together.",
)
@split_option
@click.option("--data", type=PATH, help="The corpus to score runs on.  [default: each run's own]")
@videos_option
@features_option
@beam_option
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
    **run_options: Any,
) -> None:
    """Test whether systems really differ from a baseline.

    Each system is a file of outputs, as `score` reads them, with the references in --ref. Without
    --ref, each is a run folder, which is evaluated first. Every score gets a 95% confidence
    interval, and every difference an interval and a p-value, by paired bootstrap resampling.

    \b
      msvdtr-tf compare runs/lstm runs/transformer --split val
      msvdtr-tf compare --ref test.tsv lstm.tsv transformer.tsv
      msvdtr-tf compare --ref references.txt --clips clips.txt text.txt multimodal.txt
    """
    names = [baseline, *systems]
    _require_one_kind(names, references)
    options: dict[str, Any] = {"resamples": resamples, "seed": seed, "metrics": metrics}
    options |= {"tokenize": tokenize, "stock_meteor": stock_meteor}
    if not references:
        start_job()
        from msvdtr_tf.experiments import compare_runs

        _print_comparison(compare_runs(names, **run_options, **options, per_item=per_item), as_json)
        return

    from msvdtr_tf import scoring
    from msvdtr_tf.storage.atomic import refuse_overwrite

    refuse_overwrite([per_item], [*names, *references, clips])
    inputs = scoring.read_inputs(
        names,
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
        language=inputs.language,
        normalization=normalization,
        **options,
    )
    _print_comparison(comparison, as_json)
    if per_item:
        comparison.save_items(per_item)


def _require_one_kind(names: list[str], references: tuple[str, ...]) -> None:
    """Refuse a mix of files and runs, and the options that apply only to the other kind."""
    if any(name == "-" or (Path(name).exists() and not Path(name).is_dir()) for name in names):
        shared.require_references(references)
    if references and (folders := [name for name in names if Path(name).is_dir()]):
        raise click.UsageError(
            f"{folders[0]} is a folder, and --ref is for files of outputs. To compare runs, give "
            "only run folders, and name any other corpus with --data."
        )
    context = click.get_current_context()
    unused, kind = (_FOR_RUNS, "runs") if references else (_FOR_FILES, "files, with --ref")
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in unused and source == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option.opts[0]} applies only when comparing {kind}.")


def _print_comparison(comparison: "Comparison", as_json: bool) -> None:
    from msvdtr_tf.scoring import METRICS

    if as_json:
        click.echo(json.dumps(comparison.to_dict()))
        return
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
    cells = [f"{estimate.score:.2f}", shared.format_interval(estimate.interval)]
    if estimate.difference_interval is None or estimate.p_value is None:
        return [*cells, "", "", ""]
    return [
        *cells,
        f"{estimate.difference:+.2f}",
        "{:+.2f} to {:+.2f}".format(*estimate.difference_interval),
        f"{estimate.p_value:.4f}" + (" *" if estimate.p_value < _SIGNIFICANT else ""),
    ]
