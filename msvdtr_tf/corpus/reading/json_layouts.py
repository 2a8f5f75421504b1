"""Finds the records in JSON: in a list, under wrapper keys, or in two lists as COCO has them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.reading.columns import ID, NOT_TEXT, TEXT, id_rank
from msvdtr_tf.corpus.reading.files import split_named
from msvdtr_tf.corpus.reading.records import (
    METADATA,
    MOST_FIELDS,
    Fields,
    answers_in,
    as_record,
    count_unread,
    role_of,
    table_of,
    unknown_layout,
)
from msvdtr_tf.corpus.reading.table import Table, is_id, is_prose
from msvdtr_tf.errors import UserError

COCO = "COCO JSON"
_NOT_SPACE = re.compile(r"\S")
_RECORDS, _KEYED, _LINES = "JSON records", "JSON keyed by clip", "JSON Lines"


def read_json(lines: list[str], name: str, max_depth: int) -> Table:
    """Return a table with a record for each caption or sentence pair."""
    repeated: list[tuple[str, Any]] = []
    values = _parse(lines, name, max_depth, repeated)
    aliases: dict[str, str] = {}
    layout, numbered = _LINES, values
    if len(values) == 1:
        try:
            layout, items = _layout(values[0][1], aliases)
        except KeyError as error:
            raise unknown_layout(name, f'a record lacks the field "{error.args[0]}"') from error
        except (AttributeError, TypeError, UserError) as error:
            raise unknown_layout(name, "its lists do not all hold records") from error
        numbered = list(enumerate(items, 1))
    table = table_of(numbered, name, layout)
    table.aliases = aliases
    for key, lost in repeated:
        table.repeated_keys.append(key)
        table.dropped += [(1, "repeated JSON key")] * (len(lost) if isinstance(lost, list) else 1)
    if layout in (_RECORDS, _KEYED, _LINES):
        count_unread(table, values)
    return table


def _parse(
    lines: list[str], name: str, max_depth: int, repeated: list[tuple[str, Any]]
) -> list[tuple[int, Any]]:
    """Return each value with its line number, and add overwritten members to `repeated`."""

    def as_object(pairs: list[tuple[str, Any]]) -> Fields:
        if len(members := dict(pairs)) < len(pairs):
            last = {key: index for index, (key, _) in enumerate(pairs)}
            repeated.extend(pair for index, pair in enumerate(pairs) if index != last[pair[0]])
        return members

    # Numbers stay as they were written: an id may be 1.10, or too long for an int.
    decoder = json.JSONDecoder(
        object_pairs_hook=as_object, parse_int=str, parse_float=str, parse_constant=lambda _: None
    )
    text = "\n".join(lines)
    too_deep = UserError(
        f"{name} is nested too deeply, more than {max_depth} levels. If it is a corpus, raise "
        "`max_json_depth`."
    )
    values, line, counted, end = [], 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UserError(
                f"{name}:{error.lineno} is not valid JSON at column {error.colno}: {error.msg}."
            ) from error
        except RecursionError:
            raise too_deep from None
        values.append((line, value))
    level = [value for _, value in values if isinstance(value, dict | list)]
    for _ in range(max_depth):
        inner = (v for item in level for v in (item.values() if isinstance(item, dict) else item))
        if not (level := [value for value in inner if isinstance(value, dict | list)]):
            return values
    raise too_deep


def _layout(document: Any, aliases: dict[str, str]) -> tuple[str, list[Any]]:
    """Return the name of a document's layout, and its records."""
    if isinstance(document, list):
        return _RECORDS, document
    if "annotations" in document and "image_id" in next(iter(document["annotations"]), ()):
        return COCO, list(_coco(document, aliases))
    if "videos" in document and "sentences" in document:
        # Its start and end times refer to YouTube's videos; the clips come already cut.
        splits = {video["video_id"]: video.get("split") for video in document["videos"]}
        return "MSR-VTT JSON", [
            {"video": s["video_id"], "split": splits.get(s["video_id"]), "caption": s["caption"]}
            for s in document["sentences"]
        ]
    if "images" in document and "sentences" in next(iter(document["images"]), ()):
        return "Karpathy JSON", [
            {"image": image["filename"], "split": image.get("split"), "caption": sentence["raw"]}
            for image in document["images"]
            for sentence in image["sentences"]
        ]
    is_task = "annotations" in document and isinstance(document.get("data"), dict)  # Label Studio's
    if is_task or any(isinstance(each, list) and answers_in(each) for each in document.values()):
        return _LINES, [document]
    if rows := _rows_of_columns(document):
        return _RECORDS, rows
    nested = {
        key: value
        for key, value in document.items()
        if _holds_records(value) and (key not in METADATA or len(document) == 1)
    }
    if nested and all(map(split_named, nested)):
        parts = ((key, _layout(value, aliases)[1]) for key, value in nested.items())
        return _RECORDS, [
            {**as_record(item), "split": key} for key, items in parts for item in items
        ]
    lists = {key: value for key, value in nested.items() if isinstance(value, list)}
    wrappers = lists or nested
    is_one_video = bool(nested) and any(
        isinstance(v, str) and id_rank(key) in (0, 1) for key, v in document.items()
    )
    if len(wrappers) == 1 and not any(map(is_id, wrappers)) and not is_one_video:
        return _layout(next(iter(wrappers.values())), aliases)
    if not is_one_video and (captions := nested.get("annotations") or nested.get("sentences")):
        return _layout(captions, aliases)
    if _is_record(document):
        return _LINES, [document]
    return _KEYED, [
        {**as_record(item), "clip": clip}
        for clip, value in document.items()
        for item in (value or [None] if isinstance(value, list) else [value])
    ]


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and is_prose(value)


def _is_record(value: Fields) -> bool:
    """Tell whether an object's keys are the names of fields, and not the ids of clips."""
    if len(value) > MOST_FIELDS or not any(map(role_of, value)):
        return False
    return _has_id(value) or not any(is_id(key) and role_of(key) in (None, TEXT) for key in value)


def _has_id(record: Fields) -> bool:
    return any(isinstance(value, str) and role_of(key) == ID for key, value in record.items())


def _holds_records(value: Any) -> bool:
    """Tell whether a value is a list of records, or an object that is not itself one record."""
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], dict)
    if not isinstance(value, dict) or not value:
        return False
    if any(isinstance(inner, list) and _holds_records(inner) for inner in value.values()):
        return not any(isinstance(inner, str) and role_of(key) for key, inner in value.items())
    has_content = any(isinstance(v, dict | list) or _is_text(v) for v in value.values())
    return has_content and not _is_record(value)


def _rows_of_columns(document: Fields) -> list[Fields]:
    """Read a table that is stored column by column, as pandas writes it. Otherwise return []."""
    columns = list(document.values())
    if not 2 <= len(columns) <= MOST_FIELDS or not all(
        isinstance(column, dict | list) for column in columns
    ):
        return []
    roles = set(map(role_of, document))
    if roles <= {None, *NOT_TEXT} or not _is_record(document) or METADATA & document.keys():
        return []
    if all(isinstance(column, dict) for column in columns):
        keys = dict.fromkeys(key for column in columns for key in column)
        rows = ({"id": key} | {n: c.get(key) for n, c in document.items()} for key in keys)
        return [] if _is_record(keys) else list(rows)
    are_lists = all(isinstance(c, list) and not _holds_records(c) for c in columns)
    if ID in roles and are_lists and len(set(map(len, columns))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    return []


def _coco(document: Fields, aliases: dict[str, str]) -> Iterator[Fields]:
    images = {image["id"]: image for image in document.get("images", [])}
    for annotation in document["annotations"]:
        number = annotation["image_id"]
        image = images.get(number, {})
        clip = without_media_ending(image.get("file_name", number))
        if clip != number and clip.rpartition("_")[2].lstrip("0") == number:  # as COCO names them
            aliases[clip] = number
        texts = {key: value for key, value in annotation.items() if not key.endswith("id")}
        yield {"image": clip, "id": number, "split": image.get("split"), **texts}
