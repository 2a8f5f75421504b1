"""In every layout, the rows read plus the rows dropped are the records written."""

import csv
import io
import json
import random

import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.workbooks import workbook

WORDS = ["bir", "kedi", "koşuyor,", "ışık;", "3 < 5", '27"', "NA", "Hi.", "id", "tr", "=1", "|"]


def delimited(sign):
    def write(rows):
        csv.writer(text := io.StringIO(), delimiter=sign).writerows([("id", "tr"), *rows])
        return text.getvalue()

    return write


def records(rows):
    return [{"id": clip, "tr": text} for clip, text in rows]


def by_clip(rows, value=lambda text: text):
    return {clip: [value(text) for other, text in rows if other == clip] for clip, _ in rows}


def segments(rows):
    videos = by_clip(rows, lambda text: {"segment": [1, 2], "id": 0, "sentence": text})
    return {"database": {clip: {"annotations": each} for clip, each in videos.items()}}


def columns(rows):
    return dict(zip(("id", "tr"), zip(*rows, strict=True), strict=True))


def as_parquet(rows):
    parquet.write_table(pa.Table.from_pylist(records(rows)), content := io.BytesIO())
    return content.getvalue()


def cues(rows, top, point):
    return top + "".join(
        f"{n}\n00:{n:02}:00{point}000 --> 00:{n:02}:05{point}000\n{text}\n\n"
        for n, (_, text) in enumerate(rows)
    )


def tmx(rows):
    unit = '<tu><tuv xml:lang="tr"><seg>{}</seg></tuv></tu>'
    return f"<tmx>{''.join(unit.format(text.replace('<', '&lt;')) for _, text in rows)}</tmx>"


DOCUMENTS = {
    "records": records,
    "wrapped": lambda rows: {"version": 2, "data": {"items": records(rows)}},
    "keyed": by_clip,
    "wrapped_keyed": lambda rows: {"info": {"description": "our set"}, "captions": by_clip(rows)},
    "by_split": lambda rows: {"train": by_clip(rows[:2]), "test": by_clip(rows[2:])},
    "by_language": lambda rows: {"tr": by_clip(rows), "en": {}},
    "segments": segments,
    "columns": columns,
    "pandas": lambda rows: {name: dict(enumerate(cells)) for name, cells in columns(rows).items()},
    "coco": lambda rows: {"annotations": [{"image_id": c, "caption": t} for c, t in rows]},
}
WRITERS = {
    **{f"{name}.json": lambda rows, f=f: json.dumps(f(rows)) for name, f in DOCUMENTS.items()},
    "x.jsonl": lambda rows: "\n".join(map(json.dumps, records(rows))),
    "x.tsv": lambda rows: "".join(f"{clip}\t{text}\n" for clip, text in [("id", "tr"), *rows]),
    "bare.tsv": lambda rows: "".join(f"{clip}\t{text}\n" for clip, text in rows),
    "spaces.txt": lambda rows: "".join(f"{clip} {text}\n" for clip, text in rows),
    "x.csv": delimited(","),
    "semicolon.csv": delimited(";"),
    "x.xlsx": lambda rows: workbook(one=[("id", "tr"), *rows]),
    "x.parquet": as_parquet,
    "x.tr": lambda rows: "".join(f"{text}\n" for _, text in rows),
    "bars.txt": lambda rows: "en ||| tr\n" + "".join(f"{text} ||| {text}\n" for _, text in rows),
    "x.tmx": tmx,
    "x.srt": lambda rows: cues(rows, "", ","),
    "x.vtt": lambda rows: cues(rows, "WEBVTT\n\n", "."),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_record_is_read_or_counted(read, name):
    for seed in range(12):
        chance = random.Random(seed)
        rows = [
            (f"v{chance.randrange(9)}", " ".join(chance.choices(WORDS, k=chance.randrange(5))))
            for _ in range(chance.randrange(4, 30))
        ]
        rows.insert(0, ("v0", "bir kedi uyuyor"))
        corpus = read({name: WRITERS[name](rows)}, target="tr")
        kept = [text for row in corpus.rows() for text in set(row.texts.values())]
        assert sorted(kept) == sorted(text for _, text in rows if text), seed
        assert len(kept) + sum(corpus.dropped.values()) == len(rows), seed
