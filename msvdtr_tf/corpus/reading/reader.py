"""The one reader behind `--data`."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from msvdtr_tf.corpus import msvd
from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.languages import DEFAULT_SOURCE, DEFAULT_TARGET
from msvdtr_tf.corpus.lines import decode_lines, read_lines
from msvdtr_tf.corpus.model import SPLITS, Corpus, Row
from msvdtr_tf.corpus.options import ReadOptions
from msvdtr_tf.corpus.reading.files import open_data
from msvdtr_tf.corpus.reading.id_map import find_id_map, is_id_map, parse_id_map
from msvdtr_tf.corpus.reading.joining import join_parts
from msvdtr_tf.corpus.reading.parts import PartReader
from msvdtr_tf.corpus.reading.rows import BLANK_ROW, BLANK_TEXT, RowMaker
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
                "call that column tr with --columns.",
                name,
            )
    if leaks := leaked_clips(corpus):
        named = name_some(f"{clip} ({', '.join(splits)})" for clip, splits in leaks.items())
        logger.warning("Some clips are in more than one split, which inflates scores: %s.", named)
