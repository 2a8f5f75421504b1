"""The confidence intervals of one system's scores."""

import json

import pytest

from msvdtr_cli.score_options import print_scores
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.evaluate import Outputs
from msvdtr_tf.scoring import compare, score

RIGHT, WRONG = "bir kedi süt içiyor", "adam gitar çalıyor"


def half_right(clips, copies=None):
    """A captioner's outputs, or a translator's with `copies` equal rows for each clip."""
    rows = [clip for clip in range(clips) for _ in range(copies or 1)]
    texts = [WRONG if clip % 2 else RIGHT for clip in rows]
    sources = ["a cat"] * len(rows) if copies else None
    return Outputs(texts, [[RIGHT]] * len(rows), sources, list(map(str, rows)), "tr", "caption")


@pytest.mark.parametrize("copies", [None, 1, 9])
def test_the_interval_is_that_of_a_hundred_coin_tosses_however_often_each_is_repeated(copies):
    found = half_right(100, copies).score(["rouge_l"])
    assert found.intervals["rouge_l"] == pytest.approx((50 - 9.8, 50 + 9.8), abs=1.3)


def test_the_intervals_are_those_of_compare():
    outputs, metrics = half_right(40, copies=2), ["bleu", "chrf"]
    systems = {"one": outputs.hypotheses}
    compared = compare(systems, outputs.references, groups=outputs.clips, metrics=metrics)
    expected = {key: found.interval for key, found in compared.estimates["one"].items()}
    assert outputs.score(metrics).intervals == expected


def test_six_clips_get_a_wide_interval_and_a_warning(capsys, caplog):
    print_scores(half_right(6).score(["rouge_l"]), as_json=False)
    head, row, count = capsys.readouterr().out.splitlines()
    assert head.split() == ["Metric", "Score", "95%", "interval", "Signature"]
    assert row.split()[:5] == ["ROUGE-L", "50.00", "16.67", "to", "83.33"]
    assert count == "Items: 6"
    assert "only 6 clips" in caplog.text


def test_one_clip_is_scored_without_an_interval(capsys):
    found = half_right(1, copies=3).score(["chrf"])
    for as_json in (True, False):
        print_scores(found, as_json)
    printed, _, row, _ = capsys.readouterr().out.splitlines()
    assert json.loads(printed)["intervals"] == {"chrf": None}
    assert row.split()[:3] == ["chrF", "100.00", "unknown"]


def test_nothing_is_resampled_unless_asked():
    assert score([RIGHT, WRONG], [RIGHT, RIGHT]).intervals == {}
    with pytest.raises(UserError, match="cannot be negative"):
        score([RIGHT], [RIGHT], resamples=-1)
