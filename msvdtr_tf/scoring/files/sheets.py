"""Reads a workbook's sheet as the lines of a tab-separated file."""

import logging

from msvdtr_tf.corpus.reading.hints import split_named
from msvdtr_tf.corpus.reading.workbook import read_workbook

logger = logging.getLogger(__name__)


def sheet_lines(content: bytes, name: str) -> list[str]:
    """Take the sheet that is named for the test split, or else the first."""
    sheets = read_workbook(content, name)
    if not sheets:
        return []
    chosen = next((sheet for sheet in sheets if split_named(sheet.sheet) == "test"), sheets[0])
    if len(sheets) > 1:
        logger.info("Of the sheets of %s, only %s is read.", name, chosen.sheet)
    rows = ([" ".join(cell.split()) for cell in cells] for _, cells in chosen.records)
    return ["\t".join(cells).rstrip("\t") for cells in rows]
