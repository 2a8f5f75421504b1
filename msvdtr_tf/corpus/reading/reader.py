"""Reads a corpus: opens each of its files, and joins the files that belong to one split."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from msvdtr_tf.corpus import msvd
from msvdtr_tf.corpus.filenames import MEDIA_ENDINGS, SUBTITLE_ENDINGS, without_media_ending
from msvdtr_tf.corpus.languages import DEFAULT_SOURCE, DEFAULT_TARGET
from msvdtr_tf.corpus.lines import decode_lines, read_lines
from msvdtr_tf.corpus.model import SPLITS, Corpus, ReadOptions, Row
from msvdtr_tf.corpus.reading.columns import ID, LANGUAGE, NOT_TEXT
from msvdtr_tf.corpus.reading.files import DataFile, Hints, hints_from, open_data, split_named
from msvdtr_tf.corpus.reading.formats import read_tables, video_and_language
from msvdtr_tf.corpus.reading.id_map import find_id_map, is_id_map, parse_id_map
from msvdtr_tf.corpus.reading.layout import BLANK_ROW, BLANK_TEXT, Layout, LayoutFinder, RowMaker
from msvdtr_tf.corpus.reading.table import Table, filled
from msvdtr_tf.corpus.splits import UNSPLIT, Splitter, leaked_clips, split_unsplit
from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.language.codes import canonical

logger = logging.getLogger(__name__)

_DEFAULTS = ReadOptions()


def read_corpus(
    path: Path, options: ReadOptions = _DEFAULTS, *, also: Sequence[str] = ()
) -> Corpus:
    """Read a caption file, or a folder or zip of them, and log what was understood.

    Text stays as it was written, but for NFC and spaces. A row may lack a language. `also` names
    languages to read beside the source and the target.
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
        by_split[split] = _with_text(rows, languages, reader.maker)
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


def _wanted_languages(
    reader: PartReader, options: ReadOptions, also: Sequence[str]
) -> set[str] | None:
    """A table with a language column may hold dozens. Only those in use are kept."""
    wanted = {
        canonical(options.source or DEFAULT_SOURCE),
        canonical(options.target or DEFAULT_TARGET),
        *map(canonical, also),
    }
    return wanted if wanted & reader.listed_languages else None


def _with_text(rows: list[Row], languages: set[str] | None, maker: RowMaker) -> list[Row]:
    kept = []
    for row in rows:
        if not row.texts:
            maker.drop(BLANK_TEXT if row.clip else BLANK_ROW, row.place)
        elif languages is not None and languages.isdisjoint(row.texts):
            maker.drop("other language", row.place)
        else:
            kept.append(row)
    return kept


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


@dataclass(frozen=True)
class Part:
    """The rows that one file gives to one split. A list of ids has no languages."""

    name: str
    family: tuple[str, ...]
    languages: frozenset[str]
    keyed: bool
    rows: list[Row]


def join_parts(parts: list[Part], split: str | None) -> list[Row]:
    id_lists = [part for part in parts if not part.languages]
    families = defaultdict(list)
    for part in sorted(parts, key=lambda part: -len(part.languages)):
        if part.languages:
            families[part.family].append(part)
    joined = [whole for family in families.values() for whole in _pair_all(family)]
    joined = _without_copies(_pair_all(joined))
    if len(joined) > 1:
        names = name_some(part.name for part in joined)
        if split is None:
            raise UserError(
                f"Several files hold captions: {names}. Name one of them, or put train, val and "
                "test in their names."
            )
        logger.warning("The %s split is joined from several files: %s.", split, names)
    if len(joined) == 1 and not joined[0].keyed and id_lists:
        return _pair_lines(joined[0], id_lists[0]).rows
    for unused in id_lists:
        logger.info("Ignored %s: it holds only ids.", unused.name)
    return [row for part in joined for row in part.rows]


def _pair_all(parts: list[Part]) -> list[Part]:
    """Make one part of several, if no two of them share a language."""
    languages = [language for part in parts for language in part.languages]
    return [reduce(_pair, parts)] if parts and len(set(languages)) == len(languages) else parts


def _pair(first: Part, second: Part) -> Part:
    return (
        _pair_clips(first, second) if first.keyed and second.keyed else _pair_lines(first, second)
    )


def _pair_lines(first: Part, second: Part) -> Part:
    shorter = min(len(first.rows), len(second.rows))
    if any(row.texts or row.clip for row in first.rows[shorter:] + second.rows[shorter:]):
        raise UserError(
            f"{first.name} has {len(first.rows)} lines and {second.name} has {len(second.rows)}. "
            "Parallel files need the same number, one sentence a line."
        )
    return _part_of(first, second, list(map(_merge, first.rows, second.rows)))


def _pair_clips(first: Part, second: Part) -> Part:
    """Pair each clip's captions in order, where both files have equally many."""
    mine, theirs = _by_clip(first), _by_clip(second)
    equal = {clip for clip, rows in mine.items() if len(rows) == len(theirs.get(clip, ()))}
    clips = mine.keys() | theirs.keys()
    if len(equal) < 0.75 * len(mine.keys() & theirs.keys()):
        equal = set()  # written independently: the counts that agree do so by chance
    if len(equal) < len(clips):
        logger.warning(
            "%s has %d rows and %s has %d. The captions of %d of the %d clips are kept, but not "
            "paired as translations.",
            *(first.name, len(first.rows), second.name, len(second.rows)),
            *(len(clips) - len(equal), len(clips)),
        )
    partners = {clip: iter(theirs[clip]) for clip in equal}
    rows = [
        _merge(row, next(partners[row.clip])) if row.clip in equal else row for row in first.rows
    ]
    return _part_of(first, second, rows + [row for row in second.rows if row.clip not in equal])


def _by_clip(part: Part) -> dict[str | None, list[Row]]:
    rows = defaultdict(list)
    for row in part.rows:
        rows[row.clip].append(row)
    return rows


def _merge(first: Row, second: Row) -> Row:
    return Row(first.clip or second.clip, {**first.texts, **second.texts}, first.file, first.line)


def _part_of(first: Part, second: Part, rows: list[Row]) -> Part:
    languages = first.languages | second.languages
    return replace(first, languages=languages, keyed=first.keyed or second.keyed, rows=rows)


def _without_copies(parts: list[Part]) -> list[Part]:
    """Leave out a file whose rows another holds too, as train.csv beside train.tsv."""
    if len(parts) < 2:
        return parts
    kept = []
    seen: set[tuple[str | None, str]] = set()
    for part in sorted(parts, key=lambda part: (-len(part.languages), not part.keyed)):
        texts = {(row.clip, text) for row in part.rows for text in row.texts.values()}
        if texts <= seen:
            logger.info("Ignored %s: another file holds the same rows.", part.name)
        else:
            kept.append(part)
            seen |= texts | {(None, text) for _, text in texts}
    return kept
