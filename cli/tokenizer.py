"""`msvdtr-tf tokenizer`: learn, apply and measure segmenters."""

import json
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from .corpus_options import corpus_options
from .startup import start_tensorflow

if TYPE_CHECKING:
    from msvdtr_tf.corpus import ReadOptions
    from msvdtr_tf.text import Tokenizer

_EXISTING = click.Path(exists=True, path_type=Path)
_FILE_OR_STDIN = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
_ENCODING = click.option(
    "--encoding", metavar="NAME", help="The text encoding of the input, such as cp1252."
)
_STATISTICS = {
    "vocabulary_size": ("Vocabulary", ","),
    "words": ("Words", ","),
    "pieces": ("Pieces", ","),
    "pieces_per_word": ("Pieces per word", ".3f"),
    "unknown_rate": ("Unknown pieces", ".2%"),
    "pieces_used": ("Distinct pieces used", ","),
    "gold_words": ("Gold words with a suffix", ","),
    "stem_recall": ("Words split at the stem", ".1%"),
    "stem_precision": ("Splits that are at the stem", ".1%"),
}


@click.group()
def tokenizer() -> None:
    """Learn, apply and measure word and subword tokenizers."""


@tokenizer.command()
@click.argument("text", nargs=-1, type=_EXISTING)
@click.option(
    "--data",
    type=_EXISTING,
    help="Learn from this corpus's training split, in the language of --lang.",
)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to save the tokenizer in. It must be new or empty.",
)
@click.option(
    "--segmentation",
    type=click.Choice(["word", "bpe", "spm-unigram", "spm-bpe"]),
    default="spm-unigram",
    show_default=True,
    help="How to split text: into words, by byte-pair encoding (bpe), or with SentencePiece (spm).",
)
@click.option(
    "--size",
    type=click.IntRange(min=1),
    metavar="N",
    help="The number of pieces (words or subwords) in the vocabulary.  [default: all words, or "
    "at most 8000 subwords]",
)
@click.option(
    "--at-most",
    is_flag=True,
    help="Accept a smaller vocabulary if the text cannot give --size pieces.",
)
@click.option("--lang", metavar="LANG", help="The text's language.  [default: tr]")
@click.option(
    "--normalize",
    type=click.Choice(["caption", "cased", "none"]),
    default="caption",
    show_default=True,
    help="How to normalise the text. Choose the same as the model will use: caption for a "
    "captioner, cased for a translator.",
)
@click.option(
    "--coverage",
    type=float,
    default=1.0,
    metavar="SHARE",
    help="The fraction of the text's characters that the vocabulary must cover. Try 0.9999 for "
    "Wikipedia.  [default: 1]",
)
@corpus_options
def train(
    text: tuple[Path, ...],
    data: Path | None,
    out: Path,
    segmentation: Literal["word", "bpe", "spm-unigram", "spm-bpe"],
    size: int | None,
    at_most: bool,
    lang: str | None,
    normalize: Literal["caption", "cased", "none"],
    coverage: float,
    read_options: "ReadOptions",
) -> None:
    """Learn a tokenizer from a text corpus.

    TEXT is files or folders of plain text, WikiExtractor output or MediaWiki dumps (.xml.bz2). Give
    the result to `fit` with --source-tokenizer or --target-tokenizer.
    """
    if not text and data is None:
        raise click.UsageError("Give TEXT files or --data to learn from.")
    language, sentences = lang or read_options.target or "tr", list[str]()
    if data is not None:
        language, sentences = _read_column(data, "train", lang, language, read_options)

    start_tensorflow()
    from msvdtr_tf.config import TextSettings
    from msvdtr_tf.text.building import TRAINER_THREAD, learn_tokenizer

    settings = TextSettings(
        language=language, normalize=normalize, segmentation=segmentation, vocabulary_size=size
    )
    try:
        learned = learn_tokenizer(
            text,
            out,
            settings,
            sentences=sentences,
            at_most=at_most,
            coverage=coverage,
            encoding=read_options.encoding,
        )
    except KeyboardInterrupt:
        if all(thread.name != TRAINER_THREAD for thread in threading.enumerate()):
            raise
        # The folder is clean by now. SentencePiece's threads would slow down a normal exit.
        click.echo("\nAborted!", err=True)
        os._exit(1)
    click.echo(f"{out} has a {segmentation} tokenizer of {learned.vocabulary_size:,} pieces.")


@tokenizer.command()
@click.argument("path", metavar="TOKENIZER", type=_EXISTING)
@click.argument("files", nargs=-1, type=_FILE_OR_STDIN)
@click.option("--ids", is_flag=True, help="Print ids instead of pieces.")
@_ENCODING
def encode(path: Path, files: tuple[Path, ...], ids: bool, encoding: str | None) -> None:
    """Split each line of text into pieces.

    TOKENIZER is a folder that `tokenizer train` wrote, subword-nmt codes or a SentencePiece .model.
    Without FILES, the command reads standard input.
    """
    loaded = _load(path)
    from msvdtr_tf.text.lines import encode_lines

    for _, lines in _read_inputs(files, encoding):
        _print_lines(encode_lines(loaded, lines, ids=ids))


@tokenizer.command()
@click.argument("path", metavar="TOKENIZER", type=_EXISTING)
@click.argument("files", nargs=-1, type=_FILE_OR_STDIN)
@click.option("--ids", is_flag=True, help="Read ids instead of pieces.")
@_ENCODING
def decode(path: Path, files: tuple[Path, ...], ids: bool, encoding: str | None) -> None:
    """Turn the output of `tokenizer encode` back into text."""
    loaded = _load(path)
    from msvdtr_tf.text.lines import decode_pieces

    for name, lines in _read_inputs(files, encoding):
        _print_lines(decode_pieces(loaded, lines, name, ids=ids))


@tokenizer.command()
@click.argument("path", metavar="TOKENIZER", type=_EXISTING)
@click.argument("text", nargs=-1, type=_EXISTING)
@click.option(
    "--data", type=_EXISTING, help="Measure this corpus's text, in the language of --lang."
)
@click.option(
    "--split",
    type=click.Choice(["train", "val", "test"]),
    default="val",
    show_default=True,
    help="The split of --data to measure.",
)
@click.option(
    "--lang", metavar="LANG", help="The language of --data to measure.  [default: the tokenizer's]"
)
@click.option(
    "--gold",
    type=_EXISTING,
    help="A table of words and their correct stems, to measure how often words are split at the "
    "stem.",
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print the unrounded figures as one JSON object."
)
@corpus_options
def stats(
    path: Path,
    text: tuple[Path, ...],
    data: Path | None,
    split: str,
    lang: str | None,
    gold: Path | None,
    as_json: bool,
    read_options: "ReadOptions",
) -> None:
    """Measure how a tokenizer splits a text.

    The command reports the pieces per word and the fraction of unknown pieces in TEXT or --data.
    """
    if not text and data is None and gold is None:
        raise click.UsageError("Give TEXT files, --data or --gold to measure.")
    loaded = _load(path)
    from msvdtr_tf.text import read_stems, stem_statistics, stream_text, text_statistics

    figures: dict[str, float] = {"vocabulary_size": loaded.vocabulary_size}
    if text or data is not None:
        column = _read_column(data, split, lang, loaded.language, read_options)[1] if data else []
        figures |= text_statistics(loaded, chain(stream_text(text, read_options.encoding), column))
    if gold is not None:
        figures |= stem_statistics(loaded, read_stems(gold, read_options.encoding))

    if as_json:
        click.echo(json.dumps(figures))
        return
    for key, value in figures.items():
        label, style = _STATISTICS[key]
        click.echo(f"{label:<28}{value:>12{style}}")


def _load(path: Path) -> "Tokenizer":
    start_tensorflow()
    from msvdtr_tf.text import load_tokenizer

    return load_tokenizer(path)


def _read_column(
    data: Path, split: str, asked: str | None, default: str, options: "ReadOptions"
) -> tuple[str, list[str]]:
    from msvdtr_tf.corpus.reading.reader import read_and_split
    from msvdtr_tf.corpus.splits import draw_splits

    corpus = read_and_split(data, options, draw_splits)  # as fit does
    known = corpus.languages
    language = asked or options.target or (known[0] if len(known) == 1 else default)
    if language not in known:
        raise click.UsageError(
            f"{data} has no {language} text. Set --lang to {' or '.join(known)}."
        )
    if split not in corpus.splits:
        raise click.UsageError(f"{data} has no {split} split, only {', '.join(corpus.splits)}.")
    return language, [row.texts[language] for row in corpus.splits[split] if language in row.texts]


def _read_inputs(files: tuple[Path, ...], encoding: str | None) -> Iterator[tuple[str, list[str]]]:
    from msvdtr_tf.corpus.lines import read_lines, read_standard_input

    for file in files or (Path("-"),):
        if str(file) == "-":
            yield "standard input", read_standard_input(encoding)
        else:
            yield str(file), read_lines(file, encoding)


def _print_lines(lines: Iterable[str]) -> None:
    # As bytes, which neither the locale nor click's removal of colour codes can alter.
    for line in lines:
        sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.buffer.flush()
