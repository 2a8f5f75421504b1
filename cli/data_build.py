"""`msvdtr-tf data draft` and `data merge`."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .corpus_options import corpus_options
from .run_options import PATH
from .score_options import json_option
from .startup import start_tensorflow

if TYPE_CHECKING:
    from msvdtr_tf.corpus import ReadOptions, Translator


@click.command()
@click.argument("path", type=PATH)
@click.option("--run", type=PATH, help="Translate with this trained run.")
@click.option("--command", help="Translate with a program that prints a line for each it reads.")
@click.option("--out", type=PATH, default="review.xlsx", show_default=True, help="The new sheet.")
@click.option("--keep-noisy", is_flag=True, help="Set no sentence aside.")
@click.option(
    "--batch-size",
    type=click.IntRange(min=1),
    default=256,
    show_default=True,
    help="The sentences to translate between two saves.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=3600,
    show_default=True,
    help="The seconds that --command may take over one batch.",
)
@json_option
@corpus_options
def draft(
    path: Path,
    run: Path | None,
    command: str | None,
    out: Path,
    keep_noisy: bool,
    batch_size: int,
    timeout: float,
    as_json: bool,
    read_options: ReadOptions,
) -> None:
    """Translate a corpus by machine, into a sheet for people to correct. Run it again to resume."""
    from msvdtr_tf.corpus import draft_sheet, read_corpus
    from msvdtr_tf.corpus.drafting import check_sheet_name

    check_sheet_name(out)
    translator = _translator(run, command, read_options, timeout)
    # The target is what is to be made, so a column without a name is the source.
    corpus = read_corpus(path, replace(read_options, source=translator.source, target=None))
    report = draft_sheet(corpus, translator, out, keep_noisy, batch_size)
    if as_json:
        click.echo(json.dumps({"sheet": str(out), **asdict(report)}, ensure_ascii=False))
        return
    click.echo(
        f"Drafted {report.drafted:,} rows; the first {report.flagged:,} show signs of faults."
    )
    for reason, count in report.set_aside.items():
        click.echo(f"Set aside, {reason}: {count:,}")
    click.echo(f"Correct {out}, then run: msvdtr-tf data merge {out} --out FOLDER")


def _translator(
    run: Path | None, command: str | None, options: ReadOptions, timeout: float
) -> Translator:
    from msvdtr_tf.corpus import command_translator

    if run is None and command is not None:
        return command_translator(command, options.source or "en", options.target or "tr", timeout)
    if run is None or command is not None:
        raise click.UsageError("Give one translator: --run RUN or --command COMMAND.")
    start_tensorflow()
    from msvdtr_tf.inference.decode import run_translator

    return run_translator(run, options.source, options.target)


@click.command()
@click.argument("sheet", type=PATH)
@click.option("--out", type=PATH, help="The new corpus's folder.  [default: the sheet's name]")
@click.option("--reviewed-only", is_flag=True, help="Leave out the rows that nobody has checked.")
@click.option("--source", metavar="LANG", help="Refuse a sheet from another language.")
@click.option("--target", metavar="LANG", help="Refuse a sheet into another language.")
@json_option
def merge(
    sheet: Path,
    out: Path | None,
    reviewed_only: bool,
    source: str | None,
    target: str | None,
    as_json: bool,
) -> None:
    """Turn a corrected sheet into a corpus, and report how much was edited."""
    from msvdtr_tf.corpus import merge_sheet

    out = out or sheet.parent / sheet.stem
    report = merge_sheet(sheet, out, reviewed_only, source, target)
    if as_json:
        click.echo(json.dumps({"corpus": str(out), **asdict(report)}, ensure_ascii=False))
        return
    click.echo(f"Wrote {report.written:,} rows to {out}.")
    for outcome in ("edited", "approved", "unreviewed", "dropped", "set_aside", "missing"):
        click.echo(f"{outcome.replace('_', ' ').capitalize()}: {getattr(report, outcome):,}")
    if report.edit_rate is not None:
        click.echo(f"Word edits in 100 reviewed words (TER): {report.edit_rate:.1f}")
