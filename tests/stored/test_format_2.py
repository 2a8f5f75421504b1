"""format-2/ holds runs that were fine-tuned from pretrained models, and results of `caption`.

The release that introduced format 2 made them, and the JSON files hold what it answered. Every
later release must give the same answers. Never make these files anew.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import msvdtr_tf
from msvdtr_tf.corpus import read_corpus

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent / "format-2"


def released(name):
    return json.loads((STORED / f"{name}.json").read_text("utf-8"))


def assert_answers(found, expected):
    assert [best.text for (best,) in found] == [each["text"] for each in expected]
    scores = [each["score"] for each in expected]
    assert [best.score for (best,) in found] == pytest.approx(scores, abs=1e-3)


@pytest.fixture(scope="module")
def captioner():
    return msvdtr_tf.load(STORED / "smolvlm2", {"model.base": str(STORED / "smolvlm2-base")})


def test_a_fine_tuned_smolvlm2_keeps_its_answers(captioner):
    with np.load(STORED / "features.npz") as stored:
        features = [stored[clip] for clip in ("train_red", "train_blue", "test_red")]
    assert_answers(captioner.decode(features=features), released("smolvlm2")["features"])
    video = STORED / "videos/talk.mp4"  # its frames are flat colours, which now count as blank
    assert captioner.decode(videos=[video])[0][0].text == ""
    assert_answers(captioner.without_check().decode(videos=[video]), released("smolvlm2")["video"])


@pytest.mark.parametrize("name", ["marian", "copying"])
def test_a_fine_tuned_translator_keeps_its_answers(name):
    expected = released(name)
    assert_answers(msvdtr_tf.load(STORED / name).decode(expected["sources"]), expected["answers"])


@pytest.mark.parametrize("kind", ["srt", "jsonl"])
def test_stored_results_of_caption_are_left_as_they_are(captioner, tmp_path, kind):
    results = shutil.copytree(STORED / "results", tmp_path / "results")
    options = {"target": "en,tr", "format": kind, "window": 1, "output_dir": results}
    msvdtr_tf.caption(STORED / "videos", model=captioner, translator=STORED / "copying", **options)
    for stored in (STORED / "results").iterdir():
        assert (results / stored.name).read_bytes() == stored.read_bytes()


def test_stored_subtitles_are_read_as_a_corpus():
    rows = read_corpus(STORED / "results/talk.tr.srt").rows()
    assert [row.texts["tr"] for row in rows] == ["Bir köpek koşuyor.", "Bir koşuyor."]
