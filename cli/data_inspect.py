"""`msvdtr-tf data check` and `data stats`."""

from __future__ import annotations

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .corpus_options import corpus_options
from .run_options import PATH
from .score_options import json_option

if TYPE_CHECKING:
    from msvdtr_tf.corpus import Corpus, ReadOptions
    from msvdtr_tf.corpus.statistics import Statistics

logger = logging.getLogger("msvdtr_tf")


@click.command()
@click.argument("path", type=PATH)
@click.option("--videos", type=PATH, help="Check that the captions match the clips in this folder.")
@click.option(
    "--features",
    type=PATH,
    help="Check that the captions match the ids of these precomputed features.",
)
@click.option(
    "--show",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    help="List this many problems of each kind. 0 lists all.",
)
@click.option("--strict", is_flag=True, help="Exit with status 1 if any problem is found.")
@json_option
@corpus_options
def check(
    path: Path,
    videos: Path | None,
    features: Path | None,
    show: int,
    strict: bool,
    as_json: bool,
    read_options: ReadOptions,
) -> None:
    """Check a corpus for common problems.

    PATH is a caption file, a folder or a zip. The check finds missing clips, overlap between the
    splits, duplicates, empty rows, lines in the wrong language, and translations of very different
    length from their source.
    """
    from msvdtr_tf.corpus import check_corpus, describe
    from msvdtr_tf.corpus.splits import draw_validation, source_language
    from msvdtr_tf.storage.features import open_features

    if videos and features:
        raise click.UsageError("Give --videos or --features, not both.")
    corpus = draw_validation(_read(path, read_options), read_options)  # as fit does
    ids = open_features(features) if features else None
    problems = check_corpus(corpus, videos, ids, source=source_language(corpus, read_options))
    statistics = describe(corpus)
    shown = {kind: problem.findings[: show or None] for kind, problem in problems.items()}
    if as_json:
        found = {kind: {"count": problems[kind].count, "findings": shown[kind]} for kind in shown}
        click.echo(json.dumps({**asdict(statistics), "problems": found}, ensure_ascii=False))
    else:
        click.echo(_size_table(statistics) + "\n")
        for kind, problem in problems.items():
            click.echo(f"{kind.replace('_', ' ').capitalize()}: {problem.count or 'none'}")
            for finding in shown[kind]:
                click.echo(f"  {finding}")
    if strict and any(problem.count for problem in problems.values()):
        raise SystemExit(1)


@click.command()
@click.argument("path", type=PATH)
@click.option("--split", help="Describe only this split: train, val or test.")
@click.option(
    "--plot",
    type=PATH,
    help="Plot the distributions of words, nouns and verbs to a .png, .svg or .pdf file.",
)
@click.option(
    "--tag/--no-tag",
    default=None,
    help="Count nouns and verbs with a part-of-speech tagger.  [default: on with --plot, if the "
    "taggers are installed]",
)
@click.option(
    "--sample",
    type=click.IntRange(min=0),
    default=2000,
    show_default=True,
    help="Tag this many captions in each language. 0 tags all.",
)
@json_option
@corpus_options
def stats(
    path: Path,
    split: str | None,
    plot: Path | None,
    tag: bool | None,
    sample: int,
    as_json: bool,
    read_options: ReadOptions,
) -> None:
    """Count the clips, captions and words of a corpus.

    PATH is a caption file, a folder or a zip.
    """
    from msvdtr_tf.corpus import describe, plot_distributions
    from msvdtr_tf.corpus.reading.files import corpus_files, split_named
    from msvdtr_tf.corpus.statistics import check_plot_name, languages_to_tag, only_split
    from msvdtr_tf.storage.atomic import refuse_overwrite

    if plot:
        check_plot_name(plot)
        refuse_overwrite([plot], [*corpus_files(path), read_options.id_map])
    corpus = _read(path, read_options)
    if split:
        corpus = only_split(corpus, split_named(split) or split)
    wants_tags = bool(plot) if tag is None else tag
    languages = languages_to_tag(corpus.languages, required=bool(tag)) if wants_tags else []
    statistics = describe(corpus, languages, sample or None)
    if plot:
        plot_distributions(statistics, plot)
        logger.info("Wrote %s.", plot)
    if as_json:
        click.echo(json.dumps(asdict(statistics), ensure_ascii=False))
        return
    click.echo(_size_table(statistics))
    for language, counted in statistics.languages.items():
        if parts := counted.tagged:
            click.echo(
                f"{language}: {parts.nouns:,} nouns and {parts.verbs:,} verbs in "
                f"{parts.captions:,} of {counted.captions:,} captions"
            )


def _read(path: Path, options: ReadOptions) -> Corpus:
    """Read a corpus, and refuse a --source or --target that it lacks."""
    from msvdtr_tf.corpus import read_corpus
    from msvdtr_tf.corpus.languages import require_language

    corpus = read_corpus(path, options)
    require_language(corpus.languages, options.source, "--source")
    require_language(corpus.languages, options.target, "--target")
    return corpus


def _size_table(statistics: Statistics) -> str:
    parts = statistics.splits | ({"all": statistics} if len(statistics.splits) > 1 else {})
    table = [["Split", "Language", "Videos", "Avg len", "Clips", "Captions", "Words", "Vocabulary"]]
    for split, part in parts.items():
        length = f"{part.mean_seconds:.1f} s" if part.mean_seconds else "-"
        for language, text in part.languages.items():
            counts = (part.videos, part.clips, text.captions, text.words, text.vocabulary)
            videos, *others = (f"{count:,}" if count else "-" for count in counts)
            table.append([split, language, videos, length, *others])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < 2 else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in table
    )
