"""JSON and JSON Lines: COCO, Karpathy's splits, MSR-VTT, VATEX, MLDS and plain records."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.reading.columns import NOT_TEXT, TEXT, role_named
from msvdtr_tf.corpus.reading.files import split_named
from msvdtr_tf.corpus.reading.table import Record, Table, is_id, is_prose
from msvdtr_tf.errors import UserError

Fields = dict[str, Any]

COCO = "COCO JSON"
_VATEX_TRANSLATED = 5  # a video's last five captions in each language translate each other
_MOST_FIELDS = 200
_NOT_SPACE = re.compile(r"\S")


def read_json(lines: list[str], name: str, max_depth: int) -> Table:
    repeated: list[str] = []
    values = _parse(lines, name, max_depth, repeated)
    aliases: dict[str, str] = {}
    try:
        if len(values) == 1:
            layout, items = _layout(values[0][1], aliases)
            numbered = list(enumerate(items, 1))
        else:
            layout, numbered = "JSON Lines", values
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
    return Table(name, layout, records, header=header, aliases=aliases, repeated_keys=repeated)


def _parse(
    lines: list[str], name: str, max_depth: int, repeated: list[str]
) -> list[tuple[int, Any]]:
    """Return the file's values, each with its first line, and note the `repeated` keys."""

    def as_object(pairs: list[tuple[str, Any]]) -> Fields:
        if len(members := dict(pairs)) < len(pairs):
            repeated.extend(key for key, n in Counter(key for key, _ in pairs).items() if n > 1)
        return members

    # Numbers stay as they were written: an id may be 1.10, or too long for an int.
    decoder = json.JSONDecoder(
        object_pairs_hook=as_object, parse_int=str, parse_float=str, parse_constant=lambda _: None
    )
    text = "\n".join(lines)
    too_deep = UserError(f"{name} nests more than {max_depth} deep. Raise `max_json_depth`.")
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
    if isinstance(document, list):
        return "JSON records", document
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
    lists = {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    if lists and all(map(split_named, lists)):
        return "JSON records", [{**item, "split": key} for key in lists for item in lists[key]]
    if len(lists) == 1 and not any(map(is_id, lists)):
        return "JSON records", next(iter(lists.values()))
    if captions := lists.get("annotations") or lists.get("sentences"):
        return "JSON records", captions
    if any(role_named(key, ()) for key in document) and not any(map(is_id, document)):
        return "JSON Lines", [document]
    return "JSON keyed by clip", [
        {**(item if isinstance(item, dict) else {"caption": item}), "clip": clip}
        for clip, value in document.items()
        for item in (value if isinstance(value, list) else [value])
    ]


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
    if isinstance(item, str):
        item = {"caption": item}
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


@lru_cache(maxsize=_MOST_FIELDS)
def _names_text(key: str) -> bool:
    return role_named(key, ()) not in (None, *NOT_TEXT) or len(key) == 2


def _caption(value: Any) -> str:
    if isinstance(value, dict):
        value = next((text for key, text in value.items() if role_named(key, ()) == TEXT), value)
    if not isinstance(value, str | None):
        raise TypeError(f"a caption is a {type(value).__name__}, not text")
    return value or ""
