import json

import pytest

from msvdtr_tf.corpus import match_ids
from msvdtr_tf.errors import UserError

CAPTIONS = ["a man is running", "the man runs away"]
LAYOUTS = {
    "mlds": [{"caption": CAPTIONS, "id": "v1"}],
    "coco": {
        "info": {},
        "images": [{"id": 5, "file_name": "v1.jpg"}],
        "annotations": [{"id": n, "image_id": 5, "caption": c} for n, c in enumerate(CAPTIONS)],
    },
    "msr-vtt": {
        "videos": [{"id": 0, "video_id": "v1", "split": "train", "start time": 5, "end time": 9}],
        "sentences": [{"sen_id": 1, "video_id": "v1", "caption": c} for c in CAPTIONS],
    },
    "karpathy": {
        "images": [
            {"filename": "v1", "split": "restval", "sentences": [{"raw": c} for c in CAPTIONS]}
        ]
    },
    "keyed": {"v1": CAPTIONS},
    "keyed records": {"v1": [{"caption": caption} for caption in CAPTIONS]},
    "wrapped": {"version": 1, "data": [{"video": "v1", "en": caption} for caption in CAPTIONS]},
    "named": {
        "name": "our set",
        "config": {"about": "some text"},
        "data": [{"id": "v1", "en": caption} for caption in CAPTIONS],
    },
    "one video": {"video_id": "v1", "parts": [{"id": 1, "text": c} for c in CAPTIONS]},
    "by split": {"train": [{"video": "v1", "captions": CAPTIONS, "tags": ["x", "y", "z"]}]},
    "one record": {"id": "v1", "en": CAPTIONS},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_rows(read, flat, layout):
    corpus = read({"x.json": json.dumps(LAYOUTS[layout], indent=1)})
    assert flat(corpus) == [("v1", {"en": caption}) for caption in CAPTIONS]


def test_json_lines_keep_numbers_as_written(read, flat):
    lines = '{"id": 1.10, "translation": {"en": "NA", "tr": "yok"}}\n\n{"id": 7, "en": null}\n'
    corpus = read({"x.txt": lines})
    assert flat(corpus) == [("1.10", {"en": "NA", "tr": "yok"})]
    assert corpus.dropped == {"blank text": 1}


def test_vatex_pairs_only_its_last_five_captions(read):
    video = {"videoID": "v1", "enCap": [f"e{n}" for n in range(10)]}
    video["chCap"] = [f"c{n}" for n in range(10)]
    rows = list(read({"x.json": json.dumps([video])}).rows())
    pairs = [row.texts for row in rows if len(row.texts) == 2]
    assert pairs == [{"en": f"e{n}", "zh": f"c{n}"} for n in range(5, 10)]
    assert len(rows) == 15


def test_coco_matches_features_keyed_by_its_numbers(read):
    coco = {
        "images": [{"id": 42, "file_name": "COCO_val2014_000000000042.jpg"}],
        "annotations": [{"image_id": 42, "caption": "a dog"}],
    }
    corpus = read({"x_en.json": json.dumps(coco)})
    assert match_ids(corpus, ["42"]) == {"COCO_val2014_000000000042": "42"}


def test_timestamps_make_spans(read):
    videos = {"v_1": {"duration": 9, "timestamps": [[0, 4.5]], "sentences": [" A man runs."]}}
    assert read({"x_en.json": json.dumps(videos)}).clip_ids() == ["v_1_0_4.5"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"id": "a", "en": "b"}\n{"id": }\n', r"x\.json:2 is not valid JSON"),
        ("[" * 100_000, "`max_json_depth`"),
        ("[" * 70 + "]" * 70, "`max_json_depth`"),
        ("[[1, 2], [3, 4]]", "known layout"),
        ('[{"id": "a", "en": "\\ud83d"}]', "half of an escaped emoji"),
        ("[]", "no captions"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_json_is_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read({"x.json": content})
