"""Reads a glossary: a table of terms and whole sentences, with a column for each language."""

import logging
from pathlib import Path

from msvdtr_tf.corpus.model import ReadOptions, Row
from msvdtr_tf.corpus.reading.layout import BLANK_ROW
from msvdtr_tf.corpus.reading.reader import read_and_split, without_notes
from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.language.codes import base_language

logger = logging.getLogger(__name__)


def read_glossary(path: Path, source: str, target: str) -> dict[str, str]:
    """Return the translation of each term and sentence of a glossary file.

    Raises:
        UserError: If the file cannot be read, lacks one of the two languages, or gives one term
            two translations.
    """
    source, target = base_language(source), base_language(target)
    with without_notes():
        corpus = read_and_split(path, ReadOptions(), lambda whole, _: whole, [source, target])
    columns = {base_language(name): name for name in corpus.languages}
    if source not in columns or target not in columns:
        raise UserError(
            f"The glossary {path} needs a column for {source} and one for {target}. Name them in "
            f"its first row, as in: {source},{target}"
        )
    source, target = columns[source], columns[target]
    rows: dict[str, Row] = {}
    incomplete = []
    for row in corpus.rows():
        if source not in row.texts or target not in row.texts:
            incomplete.append(row.place)
        elif (first := rows.setdefault(row.texts[source], row)).texts[target] != row.texts[target]:
            raise UserError(
                f"{row.place}: {row.texts[source]!r} already has another translation, on line "
                f"{first.line}. Remove one of the two rows."
            )
    if incomplete:
        logger.warning("Left out glossary rows with an empty cell: %s.", name_some(incomplete))
    for reason, count in corpus.dropped.items():
        if reason != BLANK_ROW:
            logger.warning("Left out %d rows of the glossary %s: %s.", count, path, reason)
    return {text: row.texts[target] for text, row in rows.items()}
