"""Reads a corpus: opens each of its files, and joins the files that belong to one split."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from msvdtr_tf.corpus import msvd
from msvdtr_tf.corpus.filenames import (
    LAST_RESORT_ENDINGS,
    MEDIA_ENDINGS,
    SUBTITLE_ENDINGS,
    without_media_ending,
)
from msvdtr_tf.corpus.languages import DEFAULT_SOURCE, DEFAULT_TARGET, can_identify, guess_language
from msvdtr_tf.corpus.lines import decode_lines, read_lines
from msvdtr_tf.corpus.model import SPLITS, Corpus, ReadOptions, Row
from msvdtr_tf.corpus.reading.columns import END, ID, LANGUAGE, NOT_TEXT, START, TEXT, find_header
from msvdtr_tf.corpus.reading.files import DataFile, Hints, hints_from, open_data, split_named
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
from msvdtr_tf.corpus.reading.subtitles import SubtitleName, parse_name
from msvdtr_tf.corpus.reading.table import Table, filled
from msvdtr_tf.corpus.splits import UNSPLIT, Splitter, leaked_clips, split_unsplit
from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.language.codes import canonical, tag_language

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
    with open_data(path, reader.asked, options.max_unpacked_mb) as files:
        is_lone = len(files) == 1 and files[0].name == str(path)
        maps = [file for file in files if is_id_map(file.path.name) and not is_lone]
        reader.read([file for file in files if file not in maps], is_lone)
        if options.id_map is not None:
            reader.aliases |= parse_id_map(read_lines(Path(options.id_map)), options.id_map)
        elif maps:
            reader.aliases |= parse_id_map(decode_lines(maps[0].read(), maps[0].name), maps[0].name)
    by_split = {split: join_parts(parts, split) for split, parts in reader.parts.items()}
    languages = _wanted_languages(reader, options, also)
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
        self.maker = RowMaker(options.max_line_length)
        self.parts: dict[str | None, list[Part]] = defaultdict(list)
        self.aliases: dict[str, str] = {}
        self.listed_languages: set[str] = set()
        self._finder = LayoutFinder(options, self.asked)

    def read(self, files: list[DataFile], is_lone: bool) -> None:
        """Read the files named for a split, or else the other tables, or else the subtitles."""
        if is_lone and files[0].hints.split == "train":  # it still needs a val split
            files = [replace(files[0], hints=replace(files[0].hints, split=None))]
        spare = [file for file in files if file.ending in LAST_RESORT_ENDINGS]
        if 0 < len(spare) < len(files):
            logger.info("Ignored %s.", name_some(file.name for file in spare))
            files = [file for file in files if file.ending not in LAST_RESORT_ENDINGS]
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
        """Return the split of each clip that a list of ids, such as train.txt, names."""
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
        used = by_split or self._main_sheet(tables)
        for table in tables:
            hints = replace(file.hints, split=split_named(table.sheet) or file.hints.split)
            if table not in used:
                logger.info(
                    "Ignored %s: name sheets train, val or test to read several.", table.name
                )
            elif file.ending == ".ids" and table.layout == "tab-separated":  # as OPUS writes it
                logger.info("Ignored %s: it only says where each sentence is from.", table.name)
            elif any(filled(cells) for _, cells in table.records):
                layout = self._finder.find(table, hints, file.ending)
                logger.info("%s: %s.", table.name, layout.describe())
                self._add(layout, hints)
            elif table.dropped or (table.header is not None and table.records):
                for line, reason in table.dropped + [(n, BLANK_TEXT) for n, _ in table.records]:
                    self.maker.drop(reason, f"{table.name}:{line}")
            elif file.hints.language:  # so that its parallel file is refused
                empty = Part(table.name, hints.family, frozenset([file.hints.language]), False, [])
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

    def _read_subtitles(self, files: list[DataFile]) -> None:
        """Make one part of all the subtitles in each language and split."""
        names = _subtitle_names(files, self.asked)
        tables = {file: read_tables(file, self.options, self.asked)[0] for file in files}
        texts = {file: [cells[-1] for _, cells in tables[file].records] for file in files}
        unnamed = {file: texts[file] for file in files if names[file].language is None}
        found = self._subtitle_languages(unnamed)
        groups: dict[tuple[str | None, str], list[DataFile]] = defaultdict(list)
        for file in sorted(files, key=lambda file: names[file].is_variant):
            split = hints_from(file.path.parent / "_", self.asked).split  # not the video's name
            groups[split, canonical(names[file].language or found[file])].append(file)
        for (split, language), group in groups.items():
            logger.info("%s: subtitles in %s.", name_some(file.name for file in group), language)
            rows: list[Row] = []
            seen: set[str | None] = set()
            for file in group:
                cues = [(n, [names[file].video, *cells[1:]]) for n, cells in tables[file].records]
                layout = Layout(tables[file], None, [ID, START, END, language], cues)
                for row in self.maker.rows(layout, split)[split]:
                    if names[file].is_variant and row.clip in seen:
                        self.maker.drop("already in the video's main subtitles", row.place)
                    else:
                        rows.append(row)
                        seen.add(row.clip)
            self.parts[split].append(Part(group[0].name, (), frozenset([language]), True, rows))

    def _subtitle_languages(self, texts: dict[DataFile, list[str]]) -> dict[DataFile, str]:
        """Find the language of subtitles whose name has none, from their folder and their words."""
        folders = {file: _folder_language(file, self.asked) for file in texts}
        loose = [text[:500] for file in texts if not folders[file] for text in texts[file]]
        usual = self._finder.language(TEXT, loose) if loose else DEFAULT_TARGET
        languages = {}
        for file, folder in folders.items():
            languages[file] = expected = folder or usual
            if sum(map(len, texts[file])) >= _ENOUGH_TO_IDENTIFY and can_identify(expected):
                found = guess_language(texts[file], [expected])
                # A folder such as hr/ may be no language, but close languages are easily confused.
                if not folder or found in (DEFAULT_SOURCE, DEFAULT_TARGET):
                    languages[file] = found
        return languages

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


def _subtitle_names(files: list[DataFile], asked: Sequence[str]) -> dict[DataFile, SubtitleName]:
    """Read the names of subtitle files. Videos that share a name get ids such as `1998/haber`.

    Only a video beside the subtitles counts: `tr/talk.srt` and `en/talk.srt` may be of one video.
    """
    videos = {
        folder: {
            unicodedata.normalize("NFC", path.stem)
            for path in folder.glob("*")
            if path.suffix.lower() in MEDIA_ENDINGS
        }
        for folder in {Path(file.name).parent for file in files}
    }
    counts = Counter(name for beside in videos.values() for name in beside)
    names = {}
    for file in files:
        beside = videos[Path(file.name).parent]
        names[file] = name = parse_name(file.path, asked, beside)
        if counts[name.video] > 1 and name.video in beside:
            path = unicodedata.normalize("NFC", (file.path.parent / name.video).as_posix())
            names[file] = name._replace(video=path)
    return names


def _folder_language(file: DataFile, asked: Sequence[str]) -> str | None:
    """Return the language of the nearest folder that is named for one, such as en/ or pt-BR/."""
    for folder in reversed(file.path.parent.parts):
        if language := folder if folder in asked else tag_language(folder):
            return canonical(language)
    return None


def _wanted_languages(
    reader: PartReader, options: ReadOptions, also: Sequence[str]
) -> set[str] | None:
    """Return the languages to keep from a table with a language column, or None to keep all."""
    wanted = {
        canonical(options.source or DEFAULT_SOURCE),
        canonical(options.target or DEFAULT_TARGET),
        *map(canonical, also),
    }
    return wanted if wanted & reader.listed_languages else None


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
