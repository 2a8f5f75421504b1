"""Tells a file's format from its content, and reads it into tables."""

import re
from collections.abc import Sequence
from itertools import islice

from msvdtr_tf.corpus.filenames import SUBTITLE_ENDINGS
from msvdtr_tf.corpus.lines import decode_text, gunzip, split_lines
from msvdtr_tf.corpus.options import ReadOptions
from msvdtr_tf.corpus.reading.delimited import read_delimited
from msvdtr_tf.corpus.reading.files import DataFile
from msvdtr_tf.corpus.reading.json_layouts import read_json
from msvdtr_tf.corpus.reading.subtitles import read_cues, video_and_language
from msvdtr_tf.corpus.reading.table import Table
from msvdtr_tf.corpus.reading.workbook import is_workbook, read_workbook

SUBTITLES = "subtitles"
_OPENS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


def read_tables(file: DataFile, options: ReadOptions, asked: Sequence[str] = ()) -> list[Table]:
    content = gunzip(file.read(), file.name, options.max_unpacked_mb)
    if is_workbook(content, file.name):
        return read_workbook(content, file.name, options.max_unpacked_mb)
    lines = split_lines(decode_text(content, file.name, options.encoding))
    return [read_text_table(lines, file, options, asked)]


def read_text_table(
    lines: list[str], file: DataFile, options: ReadOptions, asked: Sequence[str] = ()
) -> Table:
    """Read the lines of a text file as subtitles, JSON, delimited cells or plain sentences."""
    if file.ending in SUBTITLE_ENDINGS:
        video, language = video_and_language(file.path, asked)
        header = ["video", "start", "end", language or "text"]
        return Table(file.name, SUBTITLES, read_cues(lines, file.name, video), header)
    if is_json(lines, file) and options.delimiter is None:
        return read_json(lines, file.name, options.max_json_depth)
    return read_delimited(lines, file, options, asked)


def is_json(lines: list[str], file: DataFile) -> bool:
    opening = "".join(islice(filter(str.strip, lines), 3))
    return file.ending in (".json", ".jsonl", ".ndjson") or (
        not file.hints.is_sentences and bool(_OPENS_JSON.match(opening))
    )
