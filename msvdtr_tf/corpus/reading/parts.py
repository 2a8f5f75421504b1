"""Reads the chosen files of a corpus, each into the rows that it gives to each split."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msvdtr_tf.corpus.filenames import MEDIA_ENDINGS, SUBTITLE_ENDINGS, without_media_ending
from msvdtr_tf.corpus.options import ReadOptions
from msvdtr_tf.corpus.reading.files import DataFile
from msvdtr_tf.corpus.reading.formats import read_tables
from msvdtr_tf.corpus.reading.headers import ID, LANGUAGE, NOT_TEXT
from msvdtr_tf.corpus.reading.hints import Hints, hints_from, split_named
from msvdtr_tf.corpus.reading.joining import Part
from msvdtr_tf.corpus.reading.layout import Layout, LayoutFinder
from msvdtr_tf.corpus.reading.rows import RowMaker
from msvdtr_tf.corpus.reading.subtitles import video_and_language
from msvdtr_tf.corpus.reading.table import Table, filled
from msvdtr_tf.errors import name_some

logger = logging.getLogger(__name__)


class PartReader:
    """After `read`, `parts` holds the parts of each split, and under None those with no split."""

    def __init__(self, options: ReadOptions, also: Sequence[str] = ()) -> None:
        self.options = options
        named = dict.fromkeys((options.source, options.target, *also))
        self.asked = [name for name in named if name is not None]
        self.maker = RowMaker(options.max_line_length)
        self.parts: dict[str | None, list[Part]] = defaultdict(list)
        self.aliases: dict[str, str] = {}
        self.listed_languages: set[str] = set()
        self._finder = LayoutFinder(options, self.asked)

    def read(self, files: list[DataFile], is_lone: bool) -> None:
        """Read the files named for a split; failing those, the others; failing those, subtitles."""
        if is_lone and files[0].hints.split == "train":  # it still needs a val split
            files = [replace(files[0], hints=replace(files[0].hints, split=None))]
        subtitles = [file for file in files if file.ending in SUBTITLE_ENDINGS]
        tables = [file for file in files if file.ending not in SUBTITLE_ENDINGS]
        named = [file for file in tables if file.hints.split]
        unnamed = [file for file in tables if not file.hints.split]
        top = min((len(file.path.parts) for file in unnamed), default=0)
        deeper = [file for file in unnamed if len(file.path.parts) > top]
        unnamed = [file for file in unnamed if len(file.path.parts) == top]
        for file in sorted(named, key=lambda file: file.hints.split != "train"):
            self._read_file(file)
        unused = unnamed + subtitles
        if not self._has_text():
            unused = subtitles
            for file in unnamed:
                self._read_file(file)
        if not self._has_text():
            unused = []
            self._read_subtitles(subtitles)
        if unused := unused + deeper:
            logger.info("Ignored %s.", name_some(file.name for file in unused))

    def listed_splits(self) -> dict[str, str]:
        """The split of each clip that a list of ids, such as train.txt, names."""
        return {
            without_media_ending(row.clip): split
            for split, parts in self.parts.items()
            for part in parts
            for row in part.rows
            if split and row.clip and not part.languages
        }

    def _has_text(self) -> bool:
        return any(part.languages for parts in self.parts.values() for part in parts)

    def _read_file(self, file: DataFile) -> None:
        tables = read_tables(file, self.options, self.asked)
        by_split = [table for table in tables if split_named(table.sheet)]
        used = by_split or tables[:1]
        for table in tables:
            hints = replace(file.hints, split=split_named(table.sheet) or file.hints.split)
            if table not in used:
                logger.info(
                    "Ignored %s: only sheets named for a split, or the first, count.", table.name
                )
            elif any(filled(cells) for _, cells in table.records):
                layout = self._finder.find(table, hints, file.ending)
                logger.info("%s: %s.", table.name, layout.describe())
                self._add(layout, hints)
            elif file.hints.language:  # so that its parallel file is refused
                empty = Part(table.name, hints.family, frozenset([file.hints.language]), False, [])
                self.parts[hints.split].append(empty)
            else:
                logger.warning("%s is empty.", table.name)

    def _read_subtitles(self, files: list[DataFile]) -> None:
        """Join all subtitles in one language and split. A video's name says nothing of either."""
        finder = LayoutFinder(ReadOptions(self.options.source, self.options.target), self.asked)
        groups: dict[tuple[str | None, str], list[Table]] = defaultdict(list)
        path_ids = _path_ids(files, self.asked)
        for file in files:
            (table,) = read_tables(file, self.options, self.asked)
            if video := path_ids.get(file.name):
                cues = [(line, [video, *cells[1:]]) for line, cells in table.records]
                table = replace(table, records=cues)
            split = hints_from(file.path.parent / "_", self.asked).split
            groups[split, (table.header or [])[-1]].append(table)
        for (split, _), tables in groups.items():
            records = [record for table in tables for record in table.records]
            hints = Hints(split, None, ())
            layout = finder.find(replace(tables[0], records=records), hints, "")
            logger.info("%s: %s.", name_some(table.name for table in tables), layout.describe())
            rows = [
                row
                for table in tables
                for row in self.maker.rows(
                    replace(layout, table=table, records=table.records), split
                )[split]
            ]
            self.parts[split].append(
                Part(tables[0].name, (), frozenset(layout.roles[-1:]), True, rows)
            )

    def _add(self, layout: Layout, hints: Hints) -> None:
        self.aliases |= layout.table.aliases
        languages = {role for role in layout.roles if role not in NOT_TEXT}
        for split, rows in self.maker.rows(layout, hints.split).items():
            if LANGUAGE in layout.roles:
                self.listed_languages.update(language for row in rows for language in row.texts)
            part = Part(
                layout.table.name, hints.family, frozenset(languages), ID in layout.roles, rows
            )
            self.parts[split].append(part)


def _path_ids(subtitles: list[DataFile], asked: Sequence[str]) -> dict[str, str]:
    """Return an id such as `1998/haber` for each subtitle file whose video shares its name.

    Only a video beside the subtitles counts: `tr/talk.srt` and `en/talk.srt` may be of one video.
    """
    videos = {
        (folder, unicodedata.normalize("NFC", path.stem))
        for folder in {Path(file.name).parent for file in subtitles}
        for path in folder.glob("*")
        if path.suffix.lower() in MEDIA_ENDINGS
    }
    counts = Counter(name for _, name in videos)
    names = {file.name: video_and_language(file.path, asked)[0] for file in subtitles}
    return {
        file.name: unicodedata.normalize("NFC", (file.path.parent / names[file.name]).as_posix())
        for file in subtitles
        if counts[names[file.name]] > 1 and (Path(file.name).parent, names[file.name]) in videos
    }
