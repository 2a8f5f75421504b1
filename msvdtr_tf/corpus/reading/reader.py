"""Reads a corpus: opens each of its files, and joins the files that belong to one split."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from msvdtr_tf.corpus import msvd
from msvdtr_tf.corpus.filenames import SUBTITLE_ENDINGS, without_media_ending
from msvdtr_tf.corpus.languages import DEFAULT_SOURCE, DEFAULT_TARGET, can_identify, guess_language
from msvdtr_tf.corpus.lines import decode_lines, read_lines
from msvdtr_tf.corpus.model import SPLITS, Corpus, ReadOptions, Row
from msvdtr_tf.corpus.reading.choosing import (
    clip_groups,
    folder_language,
    named_after_clips,
    table_groups,
)
from msvdtr_tf.corpus.reading.columns import ID, LANGUAGE, NOT_TEXT, TEXT, find_header
from msvdtr_tf.corpus.reading.files import DataFile, Hints, Media, open_data, split_named
from msvdtr_tf.corpus.reading.formats import read_tables
from msvdtr_tf.corpus.reading.id_map import find_id_map, is_id_map, parse_id_map
from msvdtr_tf.corpus.reading.joining import Part, join_parts
from msvdtr_tf.corpus.reading.layout import (
    BLANK_ROW,
    BLANK_TEXT,
    Layout,
    LayoutFinder,
    RowMaker,
    usual_width,
)
from msvdtr_tf.corpus.reading.structure import refuse_structure, structure_in, without_html
from msvdtr_tf.corpus.reading.table import Table, filled, is_id
from msvdtr_tf.corpus.splits import UNSPLIT, Splitter, leaked_clips, split_unsplit
from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.language.codes import canonical

logger = logging.getLogger(__name__)

_DEFAULTS = ReadOptions()
_ENOUGH_TO_IDENTIFY = 100  # characters


def read_corpus(
    path: Path, options: ReadOptions = _DEFAULTS, *, also: Sequence[str] = ()
) -> Corpus:
    """Read a caption file, or a folder or zip of them, and log what was understood.

    Text is kept as written, apart from Unicode NFC and plain spaces. Every record of a file
    becomes a row or is counted in `Corpus.dropped`. Data without splits is split here.

    Args:
        path: The file, folder or zip. docs/data.md lists the formats.
        options: Overrides for what is detected, and the limits on size.
        also: More languages to keep from a table with a language column, beside the source and
            the target.

    Returns:
        The corpus. A row may lack some of its languages.

    Raises:
        UserError: If a file is damaged, ambiguous or over a limit, or there are no captions.
    """
    return read_and_split(path, options, split_unsplit, also)


def read_and_split(
    path: Path, options: ReadOptions, splitter: Splitter, also: Sequence[str] = ()
) -> Corpus:
    """Read as `read_corpus` does, and let `splitter` supply the splits that the data lacks."""
    path = Path(path)
    reader = PartReader(options, also)
    with open_data(path, reader.asked, options.max_unpacked_mb) as (files, media):
        is_lone = len(files) == 1 and files[0].name == str(path)
        maps = reader.read(files, media, is_lone)
        if options.id_map is not None:
            reader.aliases |= parse_id_map(read_lines(Path(options.id_map)), options.id_map)
        elif maps:
            reader.aliases |= parse_id_map(decode_lines(maps[0].read(), maps[0].name), maps[0].name)
    by_split = {split: join_parts(parts, split) for split, parts in reader.parts.items()}
    # Of a table with a language column, only the wanted languages are kept, if it has any.
    languages = reader.wanted if reader.wanted & reader.listed_languages else None
    for split, rows in by_split.items():
        by_split[split] = _sentences(rows, languages, reader.maker, options)
    if not any(by_split.values()):
        raise UserError(
            f"{path} holds no captions{_reasons(reader.maker)}. Give a table of ids and captions, "
            "or a folder or zip with train, val and test files."
        )
    if is_lone and not reader.aliases and _may_be_msvd(by_split):
        reader.aliases = find_id_map(path.parent)
    _place_unsplit(by_split, reader)
    splits = {split: by_split[split] for split in (*SPLITS, UNSPLIT) if by_split.get(split)}
    present = {language for rows in splits.values() for row in rows for language in row.texts}
    corpus = Corpus(
        splits,
        tuple(sorted(present, key=lambda name: (name != DEFAULT_SOURCE, name))),
        reader.maker.spans,
        reader.aliases,
        dict(reader.maker.dropped),
    )
    corpus = splitter(corpus, options)
    _report(corpus, reader.maker)
    return corpus


@contextmanager
def without_notes() -> Iterator[None]:
    """Silence the reader's notes and warnings, for data that is being read a second time."""
    package = logging.getLogger("msvdtr_tf.corpus")
    level = package.level
    package.setLevel(logging.ERROR)
    try:
        yield
    finally:
        package.setLevel(level)


class PartReader:
    """Reads files into `parts`, by split. Parts that name no split are under None."""

    def __init__(self, options: ReadOptions, also: Sequence[str] = ()) -> None:
        self.options = options
        named = dict.fromkeys((options.source, options.target, *also))
        self.asked = [name for name in named if name is not None]
        usual = (options.source or DEFAULT_SOURCE, options.target or DEFAULT_TARGET)
        self.wanted = set(map(canonical, (*usual, *also)))
        self.maker = RowMaker(options.max_line_length)
        self.parts: dict[str | None, list[Part]] = defaultdict(list)
        self.aliases: dict[str, str] = {}
        self.listed_languages: set[str] = set()
        self._finder = LayoutFinder(options, self.asked)
        self._media = Media(())
        self._opened: dict[str, list[Table]] = {}

    def read(self, files: list[DataFile], media: Media, is_lone: bool) -> list[DataFile]:
        """Read the first group of files that has text, and return the files that map ids."""
        self._media = media
        if is_lone and files[0].ending not in SUBTITLE_ENDINGS:
            if files[0].hints.split == "train":  # it still needs a val split
                files = [replace(files[0], hints=replace(files[0].hints, split=None))]
            self._read_tables(files)
            return []
        of_clips = named_after_clips(files, media, self.asked, self._open)
        taken = {file.name for file in of_clips}
        maps = [file for file in files if file.name not in taken and is_id_map(file.path.name)]
        others = [file for file in files if file.name not in taken and file not in maps]
        groups = table_groups(others, self.wanted)
        used = {file.name for file in maps}
        for group in filter(None, [*groups[:2], *clip_groups(of_clips), *groups[2:]]):
            if not any(part.languages for parts in self.parts.values() for part in parts):
                (self._read_clip_files if group[0].hints.clip else self._read_tables)(group)
                used |= {file.name for file in group}
        if unused := sorted(file.name for file in files if file.name not in used):
            logger.info("Ignored %s.", name_some(unused))
        return sorted(maps, key=lambda file: (len(file.path.parts), file.path))

    def listed_splits(self) -> dict[str, str]:
        """Return the split of each clip that a list of ids, such as train.txt, names."""
        return {
            without_media_ending(row.clip): split
            for split, parts in self.parts.items()
            for part in parts
            for row in part.rows
            if split and row.clip and not part.languages
        }

    def _open(self, file: DataFile) -> list[Table]:
        """Read a file, unless that was done in choosing the files."""
        if file.name not in self._opened:
            self._opened[file.name] = read_tables(file, self.options, self.asked)
        return self._opened[file.name]

    def _read_tables(self, files: list[DataFile]) -> None:
        for file in files:
            tables = self._opened.pop(file.name, None) or read_tables(
                file, self.options, self.asked
            )
            used = [t for t in tables if split_named(t.sheet)] or self._main_sheet(tables)
            for table in tables:
                hints = replace(file.hints, split=split_named(table.sheet) or file.hints.split)
                if table not in used:
                    logger.info(
                        "Ignored %s: name sheets train, val or test to read several.", table.name
                    )
                elif file.ending == ".ids" and table.layout == "tab-separated":  # OPUS's
                    logger.info("Ignored %s: it only says where each sentence is from.", table.name)
                elif layout := self._layout(table, hints, file):
                    logger.info("%s: %s.", table.name, layout.describe())
                    for split, part in self._parts(layout, hints).items():
                        self.parts[split].append(part)
                elif table.dropped or (table.header is not None and table.records):
                    continue
                elif hints.language:  # so that its parallel file is refused
                    empty = Part(table.name, hints.family, frozenset([hints.language]), False, [])
                    self.parts[hints.split].append(empty)
                else:
                    logger.warning("%s is empty.", table.name)

    def _main_sheet(self, tables: list[Table]) -> list[Table]:
        """Return the first sheet, unless it is one column of notes before a table with a header."""
        if tables[1:] and usual_width(tables[0].records) == 1:
            for table in tables:
                if find_header(table.records, self.asked) is not None:
                    return [table]
        return tables[:1]

    def _read_clip_files(self, files: list[DataFile]) -> None:
        """Make one part of all the files that have the same languages and split."""
        tables = {file: table for file in files for table in self._open(file)[:1]}
        unnamed = {file: _texts(table) for file, table in tables.items() if not file.hints.language}
        found = self._languages_of(unnamed)
        joined: dict[tuple[str | None, frozenset[str]], Part] = {}
        seen: set[tuple[frozenset[str], str | None]] = set()
        notes = defaultdict(list)
        for file, table in tables.items():
            hints = replace(file.hints, language=canonical(file.hints.language or found[file]))
            if not (layout := self._layout(table, hints, file)):
                if hints.is_sentences:
                    self.maker.drop(BLANK_TEXT, file.name)
                continue
            notes[layout.describe()].append(file.name)
            for split, part in self._parts(layout, hints).items():
                rows = joined.setdefault((split, part.languages), replace(part, rows=[])).rows
                for row in part.rows:
                    if hints.is_variant and (part.languages, row.clip) in seen:
                        self.maker.drop("already in the video's main subtitles", row.place)
                    else:
                        rows.append(row)
                        seen.add((part.languages, row.clip))
        for note, names in notes.items():
            logger.info("%s: a file for each clip; %s.", name_some(names), note)
        for (split, _), part in joined.items():
            self.parts[split].append(replace(part, is_by_clip=True))

    def _languages_of(self, texts: dict[DataFile, list[str]]) -> dict[DataFile, str]:
        """Find the language of files whose name has none, from their folder and their words."""
        folders = {file: folder_language(file, self.asked) for file in texts}
        loose = [text[:500] for file in texts if not folders[file] for text in texts[file]]
        usual = self._finder.language(TEXT, loose) if loose else DEFAULT_TARGET
        languages = {}
        for file, folder in folders.items():
            languages[file] = expected = folder or usual
            if sum(map(len, texts[file])) >= _ENOUGH_TO_IDENTIFY and can_identify(expected):
                found = guess_language(texts[file], [expected])
                # A folder such as hr/ may be no language, but close languages are easily confused.
                if found in (DEFAULT_SOURCE, DEFAULT_TARGET) or (not folder and texts[file][1:]):
                    languages[file] = found
        return languages

    def _layout(self, table: Table, hints: Hints, file: DataFile) -> Layout | None:
        """Return a table's layout or, if it is blank, count its records as dropped."""
        if not any(filled(cells) for _, cells in table.records):
            blank = [(line, BLANK_TEXT) for line, _ in table.records if table.header is not None]
            for line, reason in table.dropped + blank:
                self.maker.drop(reason, f"{table.name}:{line}")
            return None
        layout = self._finder.find(table, hints, file.ending)
        if ID in layout.roles and self._media.names and file.path.parent.name:
            at = layout.roles.index(ID)
            for _, cells in layout.records:
                cells[at : at + 1] = (self._media.id_of(id, file) for id in cells[at : at + 1])
        return layout

    def _parts(self, layout: Layout, hints: Hints) -> dict[str | None, Part]:
        self.aliases |= layout.table.aliases
        languages = frozenset(role for role in layout.roles if role not in NOT_TEXT)
        parts = {}
        for split, rows in self.maker.rows(layout, hints.split).items():
            if LANGUAGE in layout.roles:
                self.listed_languages.update(language for row in rows for language in row.texts)
            parts[split] = Part(
                layout.table.name, hints.family, languages, ID in layout.roles, rows
            )
        return parts


def _texts(table: Table) -> list[str]:
    cells = (cell for _, cells in table.records for cell in cells[bool(table.roles) :])
    return [cell for cell in cells if not is_id(cell) and any(map(str.isalpha, cell))]


def _sentences(
    rows: list[Row], languages: set[str] | None, maker: RowMaker, options: ReadOptions
) -> list[Row]:
    """Keep the rows that hold sentences in the wanted languages, and count the others."""
    is_literal = options.delimiter == "none"
    if not is_literal:
        rows = [_without_html(row) if "<" in "".join(row.texts.values()) else row for row in rows]
        refuse_structure(rows, is_confirmed=options.columns is not None)
    kept = []
    for row in rows:
        if not row.texts:
            maker.drop(BLANK_TEXT if row.clip else BLANK_ROW, row.place)
        elif languages is not None and languages.isdisjoint(row.texts):
            maker.drop("other language", row.place)
        elif not is_literal and (kinds := [*filter(None, map(structure_in, row.texts.values()))]):
            maker.drop(f"text that holds {kinds[0]}", row.place)
        else:
            kept.append(row)
    return kept


def _without_html(row: Row) -> Row:
    texts = {language: without_html(text) for language, text in row.texts.items()}
    return replace(row, texts={language: text for language, text in texts.items() if text})


def _may_be_msvd(by_split: dict[str | None, list[Row]]) -> bool:
    first = next(rows[0] for rows in by_split.values() if rows)
    return msvd.is_msvd_id(without_media_ending(first.clip or ""))


def _place_unsplit(by_split: dict[str | None, list[Row]], reader: PartReader) -> None:
    rows = by_split.pop(None, [])
    if not rows:
        return
    splits: list[str | None]
    if listed := reader.listed_splits():
        logger.info("The splits come from the lists of ids.")
        splits = [listed.get(without_media_ending(row.clip or "")) for row in rows]
    elif any(by_split.values()):
        splits = [None] * len(rows)
    else:
        splits = [UNSPLIT] * len(rows)
    for row, split in zip(rows, splits, strict=True):
        if split is None:
            reader.maker.drop("in no split", row.place)
        else:
            by_split.setdefault(split, []).append(row)


def _reasons(maker: RowMaker) -> str:
    counts = [
        f"{count:,} {reason}, first at {maker.first_dropped[reason]}"
        for reason, count in maker.dropped.items()
    ]
    return f" (dropped: {'; '.join(counts)})" if counts else ""


def _report(corpus: Corpus, maker: RowMaker) -> None:
    sizes = ", ".join(f"{split} {len(rows):,}" for split, rows in corpus.splits.items())
    clips = len(corpus.clip_ids())
    logger.log(
        logging.WARNING if maker.dropped.keys() - {BLANK_ROW} else logging.INFO,
        "Read %s rows in %s%s: %s%s.",
        f"{sum(map(len, corpus.splits.values())):,}",
        ", ".join(corpus.languages),
        f" for {clips:,} clips" if clips else "",
        sizes,
        _reasons(maker),
    )
    for name in corpus.languages:
        if not re.fullmatch(r"[a-z]{2,3}([-_]\w+)?", name):
            logger.warning(
                "%s is not a language code, so Turkish casing will not apply to it. If it should, "
                "call that column tr with `columns`.",
                name,
            )
    if leaks := leaked_clips(corpus):
        named = name_some(f"{clip} ({', '.join(splits)})" for clip, splits in leaks.items())
        logger.warning("Some clips are in more than one split, which inflates scores: %s.", named)
