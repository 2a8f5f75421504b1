"""Reads JSON and JSON Lines: plain records, and the layouts of COCO, MSR-VTT, VATEX and others."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.reading.columns import ID, NOT_TEXT, TEXT, UNNAMED, id_rank, role_named
from msvdtr_tf.corpus.reading.files import split_named
from msvdtr_tf.corpus.reading.table import Record, Table, is_id, is_prose, seconds
from msvdtr_tf.errors import UserError

Fields = dict[str, Any]

COCO = "COCO JSON"
_VATEX_TRANSLATED = 5  # a video's last five captions in each language translate each other
_MOST_FIELDS = 200
_NOT_SPACE = re.compile(r"\S")
_RECORDS, _KEYED, _LINES = "JSON records", "JSON keyed by clip", "JSON Lines"
_METADATA = {"info", "licenses", "meta", "metadata"}
_SPAN_KEYS = ("segment", "timestamp", "span")


def read_json(lines: list[str], name: str, max_depth: int) -> Table:
    """Return a table with a record for each caption or sentence pair."""
    repeated: list[tuple[str, Any]] = []
    values = _parse(lines, name, max_depth, repeated)
    aliases: dict[str, str] = {}
    try:
        if len(values) == 1:
            layout, items = _layout(values[0][1], aliases)
            numbered = list(enumerate(items, 1))
        else:
            layout, numbered = _LINES, values
        flat = [(number, row) for number, item in numbered for row in _flatten(item)]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{name} is not JSON in a known layout ({error!r}). Write a list of records such as "
            '{"id": "clip1", "caption": "..."}.'
        ) from error
    header = list(dict.fromkeys(key for _, row in flat for key in row))
    if len(header) > _MOST_FIELDS:
        raise UserError(f"{name} has {len(header):,} different fields. Give its records the same.")
    records: list[Record] = [(n, [row.get(key, "") for key in header]) for n, row in flat]
    table = Table(name, layout, records, header, aliases=aliases)
    for key, lost in repeated:
        table.repeated_keys.append(key)
        table.dropped += [(1, "repeated JSON key")] * (len(lost) if isinstance(lost, list) else 1)
    if layout in (_RECORDS, _KEYED, _LINES):
        read = {cell for _, cells in records for cell in cells}
        for line, value in values:
            unread = (key for key, text in _named_texts(value, top=True) if text not in read)
            table.dropped += [(line, f'"{key}" nested in an unknown way') for key in unread]
    return table


def _named_texts(value: Any, key: str = "", top: bool = False) -> Iterator[tuple[str, str]]:
    """Yield every sentence under a key such as "caption", at any depth, to see if it was read."""
    if isinstance(value, list):
        for item in value:
            yield from _named_texts(item, key)
    elif isinstance(value, dict):
        for inner, item in value.items():
            if not (top and isinstance(item, str)) and inner not in _METADATA:
                yield from _named_texts(item, inner)
    elif isinstance(value, str) and " " in value and _role(key) not in (None, *NOT_TEXT):
        yield key, value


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
    if rows := _rows_of_columns(document):
        return _RECORDS, rows
    nested = {
        key: value
        for key, value in document.items()
        if _holds_records(value) and (key not in _METADATA or len(document) == 1)
    }
    if nested and all(map(split_named, nested)):
        parts = ((key, _layout(value, aliases)[1]) for key, value in nested.items())
        return _RECORDS, [{**_record(item), "split": key} for key, items in parts for item in items]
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
        {**_record(item), "clip": clip}
        for clip, value in document.items()
        for item in (value or [None] if isinstance(value, list) else [value])
    ]


def _record(item: Any) -> Fields:
    return item if isinstance(item, dict) else {"caption": item}


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and is_prose(value)


def _is_record(value: Fields) -> bool:
    """Tell whether an object's keys are the names of fields, and not the ids of clips."""
    if len(value) > _MOST_FIELDS or not any(map(_role, value)):
        return False
    return _has_id(value) or not any(is_id(key) and _role(key) in (None, TEXT) for key in value)


def _has_id(record: Fields) -> bool:
    return any(isinstance(value, str) and _role(key) == ID for key, value in record.items())


def _holds_records(value: Any) -> bool:
    """Tell whether a value is a list of records, or an object that is not itself one record."""
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], dict)
    if not isinstance(value, dict) or not value:
        return False
    if any(isinstance(inner, list) and _holds_records(inner) for inner in value.values()):
        return not any(isinstance(inner, str) and _role(key) for key, inner in value.items())
    has_content = any(isinstance(v, dict | list) or _is_text(v) for v in value.values())
    return has_content and not _is_record(value)


def _rows_of_columns(document: Fields) -> list[Fields]:
    """Read a table that is stored column by column, as pandas writes it. Otherwise return []."""
    columns = list(document.values())
    if not 2 <= len(columns) <= _MOST_FIELDS or not all(
        isinstance(column, dict | list) for column in columns
    ):
        return []
    roles = set(map(_role, document))
    if roles <= {None, *NOT_TEXT} or not _is_record(document) or _METADATA & document.keys():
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


def _flatten(item: Fields | str) -> Iterator[dict[str, str]]:
    """Yield a row for each caption of a record, whose fields may be lists or records."""
    if isinstance(item, str | None):
        item = {"caption": item or ""}
    single: dict[str, str] = {}
    lists: dict[str, list[str]] = {}
    for key, value in item.items():
        if isinstance(value, str):
            single[key] = value
        elif isinstance(value, dict):  # {"translation": {"en": ..., "tr": ...}}
            for inner, text in value.items():
                if isinstance(text, str):
                    single.setdefault(inner, text)
                elif isinstance(text, list):
                    lists[inner] = text
        elif isinstance(value, list):
            lists[key] = value
    if "timestamps" in lists and "sentences" in lists:  # ActivityNet Captions
        for times, text in zip(lists["timestamps"], lists["sentences"], strict=True):
            yield {**single, "start": times[0], "end": times[1], "caption": text}
        return
    for key in filter(lists.__contains__, _SPAN_KEYS):
        if len(lists[key]) == 2 and all(seconds(str(time)) is not None for time in lists[key]):
            single["start"], single["end"] = lists.pop(key)
    if lists and (children := _child_records(single, lists)):
        has_id = _has_id(single)  # then a child's id only numbers its captions
        for row in (row for child in children for row in _flatten(child)):
            yield single | {k: v for k, v in row.items() if not (has_id and _role(k) == ID)}
        return
    if "chCap" in lists:
        lists["zh"] = lists.pop("chCap")
    texts = {key: v for key, v in lists.items() if v and _names_text(key)}
    if not texts and len(lists) == 1 and not any(map(is_prose, single.values())):
        texts = lists
    lengths = set(map(len, texts.values()))
    paired = max(lengths) if len(lengths) == 1 else 0
    if "enCap" in texts and "zh" in texts:
        paired = min(paired, _VATEX_TRANSLATED)
    for key, captions in texts.items():
        for caption in captions[: len(captions) - paired]:
            yield {**single, key: _caption(caption)}
    for back in range(paired, 0, -1):
        yield {**single, **{key: _caption(captions[-back]) for key, captions in texts.items()}}
    if not any(lengths):
        yield single


def _child_records(single: dict[str, str], lists: dict[str, list[Any]]) -> list[Any]:
    """Return the records inside a record that hold its captions, such as a video's segments."""
    found = [
        key
        for key, items in lists.items()
        if _holds_records(items) and _role(key) in (None, *UNNAMED)
        if any(_role(inner) not in (None, *NOT_TEXT) for item in items for inner in _record(item))
    ]
    texts = [key for key, items in lists.items() if items and _names_text(key)]
    texts = texts or [key for key, text in single.items() if _names_text(key) and is_prose(text)]
    has_own_text = any(key not in found for key in texts)
    return lists[found[0]] if len(found) == 1 and not has_own_text else []


@lru_cache(maxsize=_MOST_FIELDS)
def _role(key: str) -> str | None:
    return role_named(key, ())


def _names_text(key: str) -> bool:
    return _role(key) not in (None, *NOT_TEXT) or len(key) == 2


def _caption(value: Any) -> str:
    if isinstance(value, dict):
        value = next((text for key, text in value.items() if _role(key) == TEXT), value)
    if not isinstance(value, str | None):
        raise TypeError(f"a caption is a {type(value).__name__}, not text")
    return value or ""
