"""One file of outputs or references: plain lines, a table, a workbook or JSON."""

import sys
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from msvdtr_tf.corpus.lines import decode_lines, read_bytes
from msvdtr_tf.corpus.reading.workbook import is_workbook
from msvdtr_tf.errors import UserError
from msvdtr_tf.scoring.files.coco_json import is_json, read_json
from msvdtr_tf.scoring.files.columns import Entry
from msvdtr_tf.scoring.files.sheets import sheet_lines
from msvdtr_tf.scoring.files.tables import Table, find_delimiter, read_table


@dataclass(frozen=True)
class SentenceFile:
    """Its lines, and its table if it is one."""

    name: str
    lines: list[str]
    is_json: bool
    table: Table | None

    @property
    def has_ids(self) -> bool:
        return self.is_json or (self.table is not None and self.table.has_ids)

    @property
    def header(self) -> list[str]:
        return self.table.header if self.table else []

    def entries(self, language: str) -> list[Entry]:
        if self.is_json:
            entries = read_json(self.name, self.lines, language)
        elif self.table and self.table.has_ids:
            entries = self.table.entries(language)
        else:
            raise UserError(f"{self.name} has no ids. Give id<TAB>text lines or COCO's JSON.")
        # Ids come from file names, which macOS stores with their letters decomposed.
        return [Entry(unicodedata.normalize("NFC", id), text, at) for id, text, at in entries]

    def sentences(self, language: str) -> list[str]:
        if self.table and self.header:
            return [entry.text for entry in self.table.entries(language)]
        return list(self.lines)


def open_sentences(path: str | Path, format: str | None, encoding: str | None) -> SentenceFile:
    """Read a file, or standard input for `-`. A `format` overrules what the content suggests."""
    if str(path) == "-":
        name, content = "standard input", sys.stdin.buffer.read()
    else:
        name, content = str(path), read_bytes(Path(path))
    if is_workbook(content, name):
        lines = sheet_lines(content, name)
    else:
        lines = decode_lines(content, name, encoding)
    if not lines:
        raise UserError(f"{name} is empty, so there is nothing to score.")
    if format != "plain" and is_json(name, lines):
        return SentenceFile(name, lines, is_json=True, table=None)
    delimiter = find_delimiter(name, lines) or ("\t" if format == "keyed" else None)
    if delimiter is None or (format == "plain" and delimiter != "\t"):
        return SentenceFile(name, lines, is_json=False, table=None)
    return SentenceFile(name, lines, is_json=False, table=read_table(name, lines, delimiter))
