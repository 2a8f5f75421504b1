"""Takes nested records apart into a table with a row for each caption.

A record is a JSON object, a row of Parquet, or a table's row whose cells hold lists. One rule
serves them all: a single value holds for every row, and lists of equal length run side by side.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.reading.columns import (
    END,
    ID,
    LANGUAGE,
    NOT_TEXT,
    START,
    TEXT,
    UNNAMED,
    id_rank,
    role_named,
)
from msvdtr_tf.corpus.reading.table import TIME_SPAN, Table, is_id, is_prose
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import base_language, tag_language

Fields = dict[str, Any]
Cells = dict[str, str]

MOST_FIELDS = 200
METADATA = {"info", "licenses", "meta", "metadata"}
_SPAN_NAME = re.compile(r"(?i)((relevant|time)[ _]?)?(segment|stamp|span|time|window|interval)s?")
_BY_PEOPLE, _NOT_FINAL = "annotations", ("predictions", "drafts")  # as Label Studio calls them
_ANSWERERS = ("assistant", "gpt", "model")
_IN_A_TURN = re.compile(r"<(?:img|video)>([^<>]+)</")  # as Qwen-VL's chats name a file
_VATEX_TRANSLATED = 5  # a video's last five captions in each language translate each other


def table_of(records: list[tuple[int, Any]], name: str, layout: str) -> Table:
    """Return the table of these numbered records."""
    flat = []
    for number, record in records:
        try:
            flat += [(number, row) for row in _rows(as_record(record), "") or [{}]]
        except UserError as error:
            raise unknown_layout(f"{name}:{number}", str(error)) from None
    header = list(dict.fromkeys(key for _, row in flat for key in row))
    if len(header) > MOST_FIELDS:
        raise UserError(f"{name} has {len(header):,} different fields. Give its records the same.")
    clip, *others = [key for key in header if id_rank(key) in (0, 1, 2)] or [""]
    for other in others:  # a file that mixes photographs and videos names each by its kind
        if not any(row.get(clip) and row.get(other) for _, row in flat):
            header.remove(other)
            for _, row in flat:
                row[clip] = row.get(clip) or row.get(other, "")
    return Table(name, layout, [(n, [row.get(k, "") for k in header]) for n, row in flat], header)


def unknown_layout(place: str, cause: str) -> UserError:
    """Return the error for records that cannot be taken apart."""
    return UserError(
        f"{place} is not in a known layout: {cause}. Write a list of records such as "
        '{"id": "clip1", "caption": "..."}.'
    )


def as_record(item: Any) -> Fields:
    """Return a record as it is, and a bare sentence as a record."""
    if isinstance(item, list):
        raise UserError("a list stands where a record or a sentence should")
    return item if isinstance(item, dict) else {"caption": item or ""}


def count_unread(table: Table, values: list[tuple[int, Any]]) -> None:
    """Count as dropped each sentence under a key such as "caption" that is in no row."""
    read = {cell for _, cells in table.records for cell in cells}
    for line, value in values:
        unread = (key for key, text in _named_texts(value, "") if text not in read)
        table.dropped += [(line, f'further text under "{key}"') for key in unread]


def _named_texts(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for item in (answers := answers_in(value)) or value:
            yield from _named_texts(item, "caption" if answers else key)
    elif isinstance(value, dict):
        for inner, item in _final(value).items():
            if (key or not isinstance(item, str)) and inner not in METADATA:
                yield from _named_texts(item, inner)
    elif isinstance(value, str) and " " in value and _is_text_name(key):
        yield key, value


@lru_cache(maxsize=4 * MOST_FIELDS)
def role_of(key: str) -> str | None:
    """Return the role that a field's name stands for."""
    return role_named(key, ())


@lru_cache(maxsize=4 * MOST_FIELDS)
def is_span_name(key: str) -> bool:
    """Tell whether a field may hold both a start and an end, as "timestamp" does."""
    return bool(_SPAN_NAME.fullmatch(key.strip()))


def _is_text_name(key: str) -> bool:
    return role_of(key) not in (None, *NOT_TEXT)


def _has_text(rows: list[Cells]) -> bool:
    """Two letters beside a sentence are taken for the code of a language that is not listed."""
    fields = (field for row in rows for field in row.items())
    return any(
        _is_text_name(key) or ((key == "ind" or (len(key) == 2 and key != ID)) and is_prose(cell))
        for key, cell in fields
    )


def _rows(value: Any, name: str) -> list[Cells]:
    """Return the rows of any value. `name` is the column for text that has no name of its own."""
    if isinstance(value, dict):
        return _record_rows(_final(value), name)
    if is_span_name(name):
        is_pair = isinstance(value, list) and all(isinstance(time, str) for time in value)
        if times := TIME_SPAN.fullmatch(" ".join(value) if is_pair else str(value)):
            return [{START: times[1], END: times[2]}]
    if not isinstance(value, list):
        return [{name: value if isinstance(value, str) else ""}]
    if answers := answers_in(value):  # later answers are to other questions than "what is shown?"
        fields = (field for turn in value for row in _rows(turn, "text") for field in row.items())
        named = (_IN_A_TURN.findall(cell) if key == "text" else [cell] for key, cell in fields)
        media = [{"file": cell} for cells in named for cell in cells if _is_media(cell)]
        return [next(iter(media), {}) | row for row in _rows(answers[0], "caption")]
    if _is_text_name(name) and any(isinstance(item, list) for item in value):
        raise UserError(f'"{name}" holds lists within a list, and not sentences')
    if name in ("images", "videos") and len(value) == 1:
        name = name[:-1]
    return [row for item in value for row in _rows(item, name)]


def answers_in(turns: list[Any]) -> list[Any]:
    """Return what the assistant says, if the list is a conversation."""
    return [
        turn.get("content", turn.get("value"))
        for turn in turns
        if isinstance(turn, dict) and turn.get("role", turn.get("from")) in _ANSWERERS
    ]


def _final(record: Fields) -> Fields:
    """Leave out what an annotation tool keeps beside the work that people have submitted."""
    if _BY_PEOPLE in record:
        return {key: value for key, value in record.items() if key not in _NOT_FINAL}
    return {} if record.get("was_cancelled") is True else record


def _is_media(cell: str) -> bool:
    return without_media_ending(cell) != cell


@lru_cache(maxsize=4 * MOST_FIELDS)
def _column(outer: str, key: str) -> str:
    """Name a nested field. In {"tr": {"caption": ...}}, the outer name says more."""
    if key in ("raw", "value", "content") and _is_text_name(outer):
        return outer
    if role_of(key) == TEXT and role_of(outer) != TEXT:
        return tag_language(outer) or (outer if _is_text_name(outer) else key)
    return "zh" if key == "chCap" else key


def _record_rows(record: Fields, outer: str) -> list[Cells]:
    if isinstance(field := record.get("from_name"), str) and _is_text_name(field):
        outer = field  # Label Studio's name for the box that was typed in
    record = {_column(outer, key): value for key, value in record.items()}
    own = {key: cell for key, cell in record.items() if isinstance(cell, str)}
    lists: dict[str, list[Cells]] = {}
    for key, value in record.items():
        if isinstance(value, dict | list) or (value and is_span_name(key)):
            rows = _rows(value, key)
            inner = value.values() if isinstance(value, dict) else [value]
            is_listed = any(isinstance(each, list) for each in inner)
            may_be_text = _has_text(rows) or any(key in row and not role_of(key) for row in rows)
            if rows[1:] or (is_listed and may_be_text):
                lists[key] = rows
            elif rows:
                own = own | {name: cell for name, cell in rows[0].items() if name not in own}
    texts = _text_lists(own, lists, not outer or _is_text_name(outer)) if lists else {}
    if not texts:
        spans = (rows for rows in lists.values() if rows[0].keys() == {START, END})
        return [span | own for span in next(spans, [{}])]
    if _BY_PEOPLE in texts:  # they replace the text that the annotators were shown
        own = {name: cell for name, cell in own.items() if role_of(name) not in UNNAMED}
    has_id = ID in map(role_of, own)  # then an inner id only numbers the captions
    return [
        own | {k: v for k, v in row.items() if not has_id or role_of(k) != ID or _is_media(v)}
        for row in _side_by_side(texts, lists, record)
    ]


def _text_lists(
    own: Cells, lists: dict[str, list[Cells]], expects_text: bool
) -> dict[str, list[Cells]]:
    """Choose the lists that hold a record's captions: by name, by their fields, or by content."""
    found = {key: rows for key, rows in lists.items() if _has_text(rows)}
    if named := [key for key in found if _is_text_name(key) or len(key) == 2 or tag_language(key)]:
        return {key: found[key] for key in named}
    if _BY_PEOPLE in found:
        return {_BY_PEOPLE: found[_BY_PEOPLE]}
    sentences = [key for key, cell in own.items() if is_prose(cell)]
    if len(found) == 1 and not any(map(_is_text_name, sentences)):
        return found
    bare = {key: rows for key, rows in lists.items() if all(key in row for row in rows)}
    prose = {key: rows for key, rows in bare.items() if any(is_prose(row[key]) for row in rows)}
    return {} if sentences or not expects_text else prose or (bare if len(bare) == 1 else {})


def _side_by_side(
    texts: dict[str, list[Cells]], lists: dict[str, list[Cells]], record: Fields
) -> list[Cells]:
    """Join the lists of text with each other, and with the lists of their times or languages."""
    for key, rows in texts.items():
        cells = [row.get(key, "") for row in rows]
        if cells[2:] and TIME_SPAN.fullmatch(" ".join(cells[:2])) and any(map(is_prose, cells)):
            raise UserError(f'"{key}" holds times and text in one list, without their names')
        are_words = cells[3:] and all(cells) and not any(is_prose(c) or is_id(c) for c in cells)
        if are_words and role_of(key) == TEXT:
            raise UserError(f'"{key}" holds a list of words, and not sentences')
    lengths = set(map(len, texts.values()))
    beside = []
    for key, rows in lists.items():
        roles = set() if key in texts or _has_text(rows) else set(map(role_of, rows[0]))
        if lengths == {len(rows)} and not roles.isdisjoint(NOT_TEXT):
            beside.append(rows)
        elif not roles.isdisjoint((START, END)) and len(rows[0]) <= 2:
            raise UserError(f'"{key}" does not have one item for each of "{next(iter(texts))}"')
    columns = [list(map(_joined, rows, *beside)) for rows in texts.values()]
    codes = next((key for key in lists if role_of(key) == LANGUAGE and key in columns[0][0]), None)
    if codes and len(texts) == 1 and len(beside) == 1:  # one sentence in several languages
        by_language = defaultdict(list)
        for row in columns[0]:
            by_language[base_language(row.get(codes, ""))].append(row.get(next(iter(texts)), ""))
        return _rows({code: v if v[1:] else v[0] for code, v in by_language.items()}, "")
    # Captions that stand under a language, as in {"tr": {"caption": [...]}}, are no translations.
    are_lists = all(isinstance(record[key], list) for key in texts)
    have_own_columns = len({tuple(rows[0]) for rows in columns}) == len(columns)
    paired = lengths.pop() if len(lengths) == 1 and are_lists and have_own_columns else 0
    if "enCap" in texts and "zh" in texts:
        paired = min(paired, _VATEX_TRANSLATED)
    alone = [row for rows in columns for row in rows[: len(rows) - paired]]
    return alone + list(map(_joined, *(rows[len(rows) - paired :] for rows in columns)))


def _joined(*rows: Cells) -> Cells:
    return {name: cell for row in rows for name, cell in row.items()}
