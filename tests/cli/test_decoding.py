"""The options of `decode` and `evaluate` that choose a search, or make subtitles."""

import json

import numpy as np
import pytest

import msvdtr_tf
from msvdtr_tf.corpus import Clip, list_clips
from msvdtr_tf.corpus.sample import RATE, SIZE, write_video
from msvdtr_tf.decoding import Hypothesis
from msvdtr_tf.inference.decode import subtitle, translate_captions
from msvdtr_tf.inference.subtitles import Cue, format_subtitles, merge_cues
from msvdtr_tf.inference.trained import TrainedModel
from tests.untrained_runs import make_captioner, make_run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def captioner(tmp_path_factory):
    return make_captioner(tmp_path_factory.mktemp("run"), "tr")


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"), "transformer", {"normalize": "cased"})


@pytest.fixture
def video(tmp_path):
    """Two seconds of red, and one of blue."""
    colours = np.repeat(np.array([[255, 0, 0], [0, 0, 255]], np.uint8), [2 * RATE, RATE], axis=0)
    write_video(tmp_path / "talk.mp4", np.tile(colours[:, None, None], (1, SIZE, SIZE, 1)))
    return tmp_path / "talk.mp4"


def test_subtitles_are_the_translated_captions_of_the_windows(cli, captioner, translator, video):
    windows = [Clip(str(n), video, n, n + 1) for n in range(3)]
    captions = [best[0].text for best in captioner.decode(videos=windows)]
    texts = translate_captions(captioner, translator, captions)
    expected = merge_cues(Cue(n, n + 1, text) for n, text in enumerate(texts))
    assert (expected[0].end >= 2, expected[-1].end) == (True, 3)
    assert texts != captions

    options = ("--window", 1, "--subtitles", "vtt", "--translate", translator.run.path)
    printed = cli("decode", captioner.run.path, video, *options).stdout
    assert printed == format_subtitles(expected, "vtt")
    video.with_suffix(".vtt").write_text(printed, "utf-8")
    assert [(c.start, c.end) for c in list_clips([video])] == [(c.start, c.end) for c in expected]
    assert subtitle(captioner, video, 1, translator) == expected


def test_windows_are_named_by_their_times_and_a_bad_file_costs_only_itself(cli, captioner, video):
    video.with_name("bad.mp4").write_text("not a video")
    result = cli("decode", captioner.run.path, video.parent, "--window", 1.5, "--json")
    *good, bad = map(json.loads, result.stdout.splitlines())
    spans = [(record["id"], record["start"], record["end"]) for record in good]
    assert spans == [("talk_0_1.5", 0, 1.5), ("talk_1.5_3", 1.5, 3)]
    assert (result.exit_code, "bad.mp4" in bad["error"]) == (2, True)


def test_a_translator_of_cased_text_gets_sentences(captioner, translator, monkeypatch):
    monkeypatch.setattr(translator, "decode", lambda texts: [[Hypothesis(t, 0)] for t in texts])
    found = translate_captions(captioner, translator, ["iki kedi", "", "ışık", "iki kedi"])
    assert found == ["İki kedi.", "", "Işık.", "İki kedi."]


def test_evaluate_takes_an_ensemble_and_consensus(cli, captioner, video, tmp_path):
    run, data = captioner.run.path, tmp_path / "data/test.tsv"
    other = make_run(
        tmp_path / "other", "s2vt", origin=captioner.needs.origin, width=captioner.needs.width
    )
    data.parent.mkdir()
    data.write_text("video_id\ttr\ntalk\tadam evde\n", "utf-8")
    data.with_name("train.tsv").write_text("video_id\ttr\nother\tadam\n", "utf-8")
    data.with_name("val.tsv").write_text("video_id\ttr\nthird\tadam\n", "utf-8")
    result = cli(
        *("evaluate", run, "--with", other.run.path, "--consensus", "chrf", "--samples", 6),
        *("--data", data.parent, "--videos", tmp_path, "--metrics", "bleu", "--save", data.parent),
    )
    assert result.exit_code == 0, result.stderr
    settings = {"search.method": "sample", "search.consensus": "chrf", "search.samples": 6}
    ((best,),) = msvdtr_tf.load(run, settings, ensemble=[other.run.path]).decode(videos=[video])
    assert data.with_name("hypotheses.tsv").read_text("utf-8") == f"talk\t{best.text}\n"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {"method": "sample", "samples": 32, "consensus": "cider"}),
        ("--beam 6", {"method": "beam", "beam": 6, "consensus": "none"}),
        ("--beam 6 --mbr chrf", {"method": "beam", "beam": 6, "consensus": "chrf"}),
        ("--consensus none --n-best 3 --seed 0", {"method": "sample", "samples": 3, "seed": 0}),
        ("--temperature 0.5 --no-repeat 2", {"temperature": 0.5, "no_repeat_ngram": 2}),
    ],
)
def test_flags_override_a_runs_search(cli, captioner, video, monkeypatch, flags, expected):
    def load(run, settings, ensemble):
        own = {key.removeprefix("search."): value for key, value in settings.items()}
        search = {"method": "sample", "consensus": "cider", **own}
        return TrainedModel(captioner.run, captioner.generator.with_search(search))

    def decode(predictor, *_):
        searches.append(dict(predictor.generator.config.search))
        return [[Hypothesis("bir kedi", -1.0)]]

    searches = []
    monkeypatch.setattr(msvdtr_tf, "load", load, raising=False)
    monkeypatch.setattr("msvdtr_tf.decoding.Predictor.decode", decode)
    assert cli("decode", captioner.run.path, video, *flags.split()).exit_code == 0
    assert searches[0].items() >= expected.items()


def test_mistakes_exit_2_with_their_cause(cli, captioner, translator, video, tmp_path):
    run, english = captioner.run.path, make_run(tmp_path / "en", "transformer", {"language": "en"})
    for arguments, cause in [
        ((run, video, "--translate", english.run.path), "writes tr, but"),
        ((run, video, "--translate", run), "a translate run is needed"),
        ((run, video, "--translate", run, "--n-best", 2), "does not go with --n-best"),
        ((run, video, "--sample", "--beam", 2), "Leave it out to sample"),
        ((run, video, "--samples", 5000), "raise search.max_beam"),
        ((run, video, "--temperature", 0), "search.temperature cannot be 0"),
        ((run, tmp_path, "--subtitles", "srt"), "one video at a time"),
        ((run, "--features", tmp_path, "--window", 2), "does not go with --features"),
        ((translator.run.path, video, "--window", 2), "Only a captioner"),
    ]:
        result = cli("decode", *arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        assert cause in result.stderr, result.stderr


def test_a_setting_that_the_search_does_not_use_gets_a_warning(captioner, caplog):
    msvdtr_tf.load(captioner.run.path, {"search.top_p": 0.9})
    assert "Beam search does not use search.top_p" in caplog.text
