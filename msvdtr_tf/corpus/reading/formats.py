"""Tells a file's format from its content, and reads it into tables."""

import re
from collections.abc import Sequence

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
    text = decode_text(content, file.name, options.encoding)
    lines = split_lines(text)
    if file.ending in SUBTITLE_ENDINGS:
        video, language = video_and_language(file.path, asked)
        header = ["video", "start", "end", language or "text"]
        return [Table(file.name, SUBTITLES, read_cues(lines, file.name, video), header)]
    is_json = file.ending in (".json", ".jsonl", ".ndjson") or (
        not file.hints.is_sentences and _OPENS_JSON.match(text)
    )
    if is_json and options.delimiter is None:
        return [read_json(lines, file.name, options.max_json_depth)]
    return [read_delimited(lines, file, options, asked)]
