"""Joins the files of one split: parallel files line by line, and caption files clip by clip."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import reduce

from msvdtr_tf.corpus.model import Row
from msvdtr_tf.errors import UserError, name_some

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    """The rows that one file gives to one split.

    `keyed` says whether the rows have clip ids. A file that only lists ids has no `languages`.
    `is_by_clip` says that they come from many files, each named after a clip.
    """

    name: str
    family: tuple[str, ...]
    languages: frozenset[str]
    keyed: bool
    rows: list[Row]
    is_by_clip: bool = False


def join_parts(parts: list[Part], split: str | None) -> list[Row]:
    """Pair the parts that are in different languages, and concatenate the others."""
    id_lists = [part for part in parts if not part.languages]
    families = defaultdict(list)
    for part in sorted(parts, key=lambda part: -len(part.languages)):
        if part.languages:
            families[part.family].append(part)
    joined = [whole for family in families.values() for whole in _pair_all(family)]
    joined = _without_copies(_pair_all(joined))
    if len(joined) > 1 and not all(part.is_by_clip for part in joined):
        names = name_some(part.name for part in joined)
        if split is None:
            raise UserError(
                f"Several files hold captions: {names}. Name one of them, or put train, val and "
                "test in their names. If each is about one clip, put it beside that clip."
            )
        logger.warning("The %s split is joined from several files: %s.", split, names)
    if len(joined) == 1 and not joined[0].keyed and id_lists:
        return _pair_lines(joined[0], id_lists[0]).rows
    for unused in id_lists:
        logger.info("Ignored %s: it holds only ids.", unused.name)
    return [row for part in joined for row in part.rows]


def _pair_all(parts: list[Part]) -> list[Part]:
    """Pair all the parts into one, unless two of them share a language."""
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
        equal = set()  # they are not translations, and counts agree only by chance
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
