"""Measures how finely a tokenizer splits text, and how often it splits words at their stems."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from msvdtr_tf.corpus import read_lines
from msvdtr_tf.corpus.reading.delimited import read_records
from msvdtr_tf.corpus.reading.table import clean
from msvdtr_tf.errors import UserError
from msvdtr_tf.language import normalize
from msvdtr_tf.text.segmenter import split_words
from msvdtr_tf.text.tokenizer import Tokenizer, segment_all

_WORD_COLUMNS = {"word", "full_word", "wordform"}
_STEM_COLUMNS = {"stem", "pt1"}


def text_statistics(tokenizer: Tokenizer, sentences: Iterable[str]) -> dict[str, float]:
    """Count the words and pieces that a tokenizer finds in a text.

    Args:
        tokenizer: The tokenizer to measure.
        sentences: Raw sentences.

    Returns:
        `words`, `pieces`, `pieces_per_word`, `pieces_used` (distinct pieces that have an id) and
        `unknown_rate` (the fraction of pieces that have no id).

    Raises:
        UserError: If the sentences contain no words.
    """
    counts, words = Counter[str](), 0
    for pieces in segment_all(tokenizer, sentences):
        counts.update(pieces)
        words += len(split_words(tokenizer.join(pieces)))
    if not words:
        raise UserError("There is no text to measure: every line is empty.")
    known = counts.keys() & set(tokenizer.vocabulary.pieces)
    return {
        "words": words,
        "pieces": counts.total(),
        "pieces_per_word": counts.total() / words,
        "unknown_rate": 1 - sum(counts[piece] for piece in known) / counts.total(),
        "pieces_used": len(known),
    }


def stem_statistics(tokenizer: Tokenizer, stems: Sequence[tuple[str, str]]) -> dict[str, float]:
    """Measure how often a tokenizer splits a word where its stem ends.

    Args:
        tokenizer: The tokenizer to measure.
        stems: Correct `(word, stem)` pairs. Words without a suffix are not counted.

    Returns:
        `gold_words` (the words counted), `stem_recall` (the fraction of them that are split at the
        end of the stem) and `stem_precision` (the fraction of all splits that fall there).

    Raises:
        UserError: If no word has a suffix.
    """
    suffixed = [(word, stem) for word, stem in stems if word != stem]
    if not suffixed:
        raise UserError("No word of the gold list is longer than its stem.")
    hits = splits = 0
    rows = segment_all(tokenizer, (word for word, _ in suffixed))
    for pieces, (_, stem) in zip(rows, suffixed, strict=True):
        starts = {tokenizer.join(pieces[:end]) for end in range(1, len(pieces))} - {""}
        hits += normalize(stem, tokenizer.normalization, tokenizer.language) in starts
        splits += len(starts)
    return {
        "gold_words": len(suffixed),
        "stem_recall": hits / len(suffixed),
        "stem_precision": hits / splits if splits else 0.0,
    }


def read_stems(path: Path, encoding: str | None = None) -> list[tuple[str, str]]:
    """Read a table of words and their stems, for `stem_statistics`.

    Args:
        path: A table with the columns `word` and `stem`, or MorphScore's `full_word` and `pt1`.
            Without such a header, the first two columns are read.
        encoding: The file's encoding, if it is not UTF-8.

    Returns:
        The `(word, stem)` pairs.

    Raises:
        UserError: If the file cannot be read, or a word does not start with its stem.
    """
    records = read_records(read_lines(path, encoding), str(path))
    rows = [[clean(cell) for cell in cells] for _, cells in records]
    start, word_column, stem_column = _find_header(rows)

    stems = []
    for (number, _), row in zip(records[start:], rows[start:], strict=True):
        word, stem = ("".join(row[column : column + 1]) for column in (word_column, stem_column))
        if not stem or not word.startswith(stem):
            raise UserError(
                f"{path}, line {number}: the word {word!r} does not start with the stem {stem!r}. "
                "Name the columns word and stem, and spell each stem as it is in its word."
            )
        stems.append((word, stem))
    return stems


def _find_header(rows: list[list[str]]) -> tuple[int, int, int]:
    """Return the first row of data, and the columns of the word and the stem."""
    for index, row in enumerate(rows):
        names = [cell.lower().replace(" ", "_") for cell in row]
        words = [column for column, name in enumerate(names) if name in _WORD_COLUMNS]
        stems = [column for column, name in enumerate(names) if name in _STEM_COLUMNS]
        if words and stems:
            return index + 1, words[0], stems[0]
    return 0, 0, 1
