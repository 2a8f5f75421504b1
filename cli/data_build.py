"""`msvdtr-tf data draft` and `data merge`."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .corpus_options import corpus_options
from .run_options import PATH, glossary_option
from .score_options import json_option
from .startup import start_tensorflow

if TYPE_CHECKING:
    from msvdtr_tf.corpus import ReadOptions, Translator


@click.command()
@click.argument("path", type=PATH)
@click.option("--run", type=PATH, help="Translate with the trained translator in this run folder.")
@click.option(
    "--command",
    help="Translate with this program instead. It must print one line for each line that it reads.",
)
@glossary_option
@click.option(
    "--out", type=PATH, default="review.xlsx", show_default=True, help="The spreadsheet to create."
)
@click.option(
    "--keep-noisy",
    is_flag=True,
    help="Also translate sentences that look like noise, instead of setting them aside.",
)
@click.option(
    "--batch-size",
    type=click.IntRange(min=1),
    default=256,
    show_default=True,
    help="Save progress after this many sentences.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=3600,
    show_default=True,
    help="Stop if --command takes more than this many seconds for one batch.",
)
@json_option
@corpus_options
def draft(
    path: Path,
    run: Path | None,
    command: str | None,
    glossary: Path | None,
    out: Path,
    keep_noisy: bool,
    batch_size: int,
    timeout: float,
    as_json: bool,
    read_options: ReadOptions,
) -> None:
    """Translate a corpus into a spreadsheet for review.

    PATH is the corpus. People correct the machine translations in the spreadsheet, and `data merge`
    then turns it into a new corpus. Run the same command again to resume after an interruption.
    """
    from msvdtr_tf.corpus import draft_sheet, read_corpus
    from msvdtr_tf.corpus.drafting import check_sheet_name

    check_sheet_name(out)
    translator = _translator(run, command, glossary, read_options, timeout)
    # The target text does not exist yet, so an unnamed column must be the source.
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
    run: Path | None,
    command: str | None,
    glossary: Path | None,
    options: ReadOptions,
    timeout: float,
) -> Translator:
    from msvdtr_tf.corpus import command_translator

    if glossary and command is not None:
        raise click.UsageError("--glossary does not go with --command. Translate with --run.")
    if run is None and command is not None:
        return command_translator(command, options.source or "en", options.target or "tr", timeout)
    if run is None or command is not None:
        raise click.UsageError("Give one translator: --run RUN or --command COMMAND.")
    start_tensorflow()
    from msvdtr_tf.inference.decode import run_translator

    return run_translator(run, options.source, options.target, glossary)


@click.command()
@click.argument("sheet", type=PATH)
@click.option(
    "--out",
    type=PATH,
    help="The folder for the new corpus.  [default: the sheet's name without its extension]",
)
@click.option("--reviewed-only", is_flag=True, help="Leave out the rows that nobody has checked.")
@click.option("--source", metavar="LANG", help="Check that the sheet's source is this language.")
@click.option("--target", metavar="LANG", help="Check that the sheet's target is this language.")
@json_option
def merge(
    sheet: Path,
    out: Path | None,
    reviewed_only: bool,
    source: str | None,
    target: str | None,
    as_json: bool,
) -> None:
    """Turn a corrected spreadsheet into a corpus.

    SHEET is a file that `data draft` wrote. The command also reports how much of it was edited.
    """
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
