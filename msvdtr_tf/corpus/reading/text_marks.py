"""The apostrophe that keeps a spreadsheet from calculating a text in `caption`'s CSV."""

import re
import unicodedata

from msvdtr_tf.corpus.reading.table import Table

# What `caption` writes about each caption. None of it is text.
NOTE_COLUMNS = frozenset({"timecode", "kind", "confidence", "doubtful", "error"})
# A formula; a number or a date, such as 007, %5, 3-2 or 3 Mart; a truth value; or our own mark.
_NOT_TAKEN_AS_TEXT = re.compile(
    r"\s*[-=+@'＝＋－＠]|[\t\r]|(?=.*\d)[\W\d]*+(?:[^\W\d]{1,9}(?:\W|(?<=E))[\W\d]*+|[^\W\d]{0,9})$"
    r"|(?i:true|false|doğru|yanlış)$"
)


def mark_as_text(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would calculate, or take for a value."""
    return f"'{text}" if _NOT_TAKEN_AS_TEXT.match(unicodedata.normalize("NFC", text)) else text


def without_marks(table: Table) -> Table:
    """Undo `mark_as_text`, if the header is `caption`'s. In other tables an apostrophe is text."""
    top = ({cell.strip().lower() for cell in cells} for _, cells in table.records[:20])
    if any(len(names & {"path", *NOTE_COLUMNS}) > 1 for names in top):
        for _, cells in table.records:
            cells[:] = (
                cell[1:] if cell[:1] == "'" and mark_as_text(cell[1:]) == cell else cell
                for cell in cells
            )
    return table
