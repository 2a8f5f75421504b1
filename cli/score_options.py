"""The options and the output that `score`, `compare` and `evaluate` share."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from msvdtr_tf.scoring import Scores


def _parse_metrics(
    context: click.Context, option: click.Parameter, names: str | None
) -> tuple[str, ...] | None:
    if names is None:
        return None
    from msvdtr_tf.scoring import check_metrics

    return check_metrics(names)


def _parse_tokenize(
    context: click.Context, option: click.Parameter, name: str | None
) -> str | None:
    if name is not None:
        from msvdtr_tf.scoring.sacre import check_tokenizer

        check_tokenizer(name)  # refused now, not after a long decode
    return name


metrics_option = click.option(
    "--metrics",
    metavar="LIST",
    callback=_parse_metrics,
    help="The metrics, separated by commas: bleu, bleu_1 to bleu_4, meteor, rouge_l, cider, "
    "chrf, ter.  [default: bleu,meteor,rouge_l,cider for captions; bleu,chrf for translations]",
)
tokenize_option = click.option(
    "--tokenize",
    metavar="NAME",
    callback=_parse_tokenize,
    help="The sacrebleu tokenizer that splits text into words for scoring: 13a, none, intl, "
    "char, zh, ja-mecab or ko-mecab.  [default: none for captions; 13a for translations]",
)
stock_meteor_option = click.option(
    "--stock-meteor",
    is_flag=True,
    help="Run METEOR as English whatever the language, as coco-caption does.",
)
per_item_option = click.option(
    "--per-item",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the scores of each clip or line to this file: .tsv, .csv, .json or .jsonl.",
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as one JSON object."
)


# Only for the commands that read their sentences from files.
INPUT_FILE = click.Path(dir_okay=False, allow_dash=True)
_FILE_OPTIONS = (
    click.option(
        "--ref",
        "references",
        type=INPUT_FILE,
        multiple=True,
        help="A file of references (correct sentences). May be repeated.",
    ),
    click.option(
        "--format",
        type=click.Choice(["keyed", "plain"]),
        help="Pair sentences by id (keyed) or by line (plain).  [default: detected from the files]",
    ),
    click.option(
        "--lang",
        "language",
        metavar="CODE",
        help="The language of the text, which also selects its column in a table.  [default: tr, "
        "or the only language in the references' header]",
    ),
    click.option(
        "--normalize",
        "normalization",
        type=click.Choice(["caption", "cased", "none"]),
        help="How to normalise text before scoring. caption lower-cases it and removes "
        "punctuation; cased only normalises Unicode and spaces.  [default: caption for keyed "
        "files; none for plain ones]",
    ),
    click.option("--subset", is_flag=True, help="Score only the ids that have an output."),
    click.option(
        "--encoding",
        metavar="NAME",
        help="The text encoding of the files, such as cp1252. UTF-8, UTF-16 and Windows-1254 are "
        "detected.",
    ),
    click.option(
        "--max-line-length",
        type=click.IntRange(min=1),
        default=100_000,
        show_default=True,
        metavar="N",
        help="Refuse a caption of more than N characters in a keyed file.",
    ),
)


def file_options(command: Callable) -> Callable:
    """Add the options that say which references to read, and how."""
    for option in reversed(_FILE_OPTIONS):
        command = option(command)
    return command


def require_references(references: Sequence[str]) -> None:
    """Refuse to score files without --ref. It is optional only when `compare` is given runs."""
    if not references:
        raise click.MissingParameter(param_hint="'--ref'", param_type="option")


def print_scores(scores: "Scores", as_json: bool, per_item: Path | None = None) -> None:
    """Print a table or JSON, and write each item's scores to `per_item` if it is given."""
    from msvdtr_tf.scoring import METRICS

    if as_json:
        click.echo(json.dumps(scores.to_dict()))
    else:
        columns = {
            "Metric": [METRICS[key] for key in scores.scores],
            "Score": [f"{value:.2f}" for value in scores.scores.values()],
            "95% interval": [format_interval(each) for each in scores.intervals.values()],
            "Signature": [scores.signatures[key] for key in scores.scores],
        }
        if not scores.intervals:
            del columns["95% interval"]
        rows = zip(*([head, *cells] for head, cells in columns.items()), strict=True)
        print_table(list(rows), alignment="<>><" if scores.intervals else "<><")
        click.echo(f"Items: {scores.items}")
    if per_item:
        scores.save_items(per_item)


def format_interval(interval: tuple[float, float] | None) -> str:
    return "{:.2f} to {:.2f}".format(*interval) if interval else "unknown"


def print_table(rows: Sequence[Sequence[str]], alignment: str) -> None:
    """Print padded columns; `alignment` holds a `<` or a `>` for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignment, widths, strict=True)
        click.echo("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
