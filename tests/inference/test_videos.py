"""A loaded model that is given videos again and again."""

import io

import numpy as np
import pytest

import msvdtr_tf
from msvdtr_tf.corpus import Clip
from msvdtr_tf.corpus.sample import write_video
from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.decode import decode_inputs
from msvdtr_tf.inference.trained import MOST_PREDICTORS
from msvdtr_tf.video import extraction, feature_origin
from tests.untrained_runs import make_run


@pytest.fixture(scope="module")
def captioner(tmp_path_factory):
    origin = feature_origin("pixels", 2)
    return make_run(tmp_path_factory.mktemp("run"), "lstm-captioner", origin=origin, width=83)


@pytest.fixture
def video(tmp_path, monkeypatch):
    monkeypatch.setenv("MSVDTR_CACHE", str(tmp_path / "cache"))
    write_video(tmp_path / "a.mp4", [np.full((64, 64, 3), 20 * n, np.uint8) for n in range(8)])
    return tmp_path / "a.mp4"


def test_every_form_of_a_video_gives_one_caption_and_leaves_nothing(captioner, video, monkeypatch):
    [[expected]] = captioner.decode(videos=[video], cache=False)
    monkeypatch.setattr(extraction, "load_backbone", None)
    monkeypatch.setattr(extraction, "feature_origin", None)
    forms = [str(video), Clip("a", video), video.read_bytes(), io.BytesIO(video.read_bytes())]
    for [found] in captioner.decode(videos=forms, cache=False):
        assert (found.text, found.score) == (expected.text, pytest.approx(expected.score, abs=1e-4))
    done = captioner.extract([b"text", video], cache=False)
    assert (done.features.ids, [c.id for c in done.failures]) == ([str(video)], ["videos[0]"])
    assert list(video.parent.iterdir()) == [video]
    with pytest.raises(UserError, match="Give a list"):
        captioner.decode(videos=video.read_bytes())


def test_a_run_can_take_another_number_of_frames(captioner, video):
    trained = msvdtr_tf.load(captioner.run.path, {"video.frames": 5})
    assert trained.extract([video]).features[str(video)].shape == (5, 83)


def test_only_recently_used_predictors_are_kept(captioner):
    often, once = captioner.predictor(1), captioner.predictor(2)
    for beam in range(3, 3 + MOST_PREDICTORS):
        captioner.predictor(beam)
        assert captioner.predictor(1) is often
    assert captioner.predictor(2) is not once


def decode_all(captioner, inputs=(), **sources):
    decoded = decode_inputs(captioner, inputs, Sources(**sources), beam=2)
    with pytest.raises(UserError, match="the others are done") as refusal:
        decoded.raise_problems()
    done = [item.id for item, best in zip(decoded.items, decoded.found, strict=True) if best]
    return done, str(refusal.value)


def test_bad_features_cost_only_their_own_captions(captioner, tmp_path):
    good = np.ones((2, 83), np.float32)
    huge = np.random.default_rng(0).choice([-3e38, 3e38], (2, 83))
    np.savez(tmp_path / "f.npz", a=good, nan=good * np.nan, huge=huge, narrow=good[:, :5], z=good)
    done, message = decode_all(captioner, features=tmp_path / "f.npz")
    assert done == ["a", "z"]
    for cause in "hold NaN", "hold values beyond 1e+15", "have width 5":
        assert cause in message


def test_a_clip_without_a_finite_score_is_named(captioner, tmp_path, monkeypatch):
    np.savez(tmp_path / "f.npz", a=np.ones(83), b=np.ones(83))
    monkeypatch.setattr(captioner, "decode", lambda *_, **__: [[], ["a sentence"]])
    done, message = decode_all(captioner, features=tmp_path / "f.npz")
    assert done == ["b"]
    assert "a: the model gave no finite score" in message


def test_bad_subtitles_or_a_missing_file_cost_only_their_own_captions(captioner, video):
    video.with_name("b.mp4").write_bytes(video.read_bytes())
    video.with_name("b.srt").write_text("1\n00:00:xx --> later\nMerhaba\n")
    done, message = decode_all(captioner, [video, video.with_name("b.mp4"), "absent.mp4"])
    assert done == ["a"]
    assert "b.mp4: its subtitles cannot be read" in message
    assert "absent.mp4: there is no such file" in message


def test_a_frame_count_over_the_limit_is_refused_on_loading(captioner):
    with pytest.raises(UserError, match="from 1 to 1,024"):
        msvdtr_tf.load(captioner.run.path, {"video.frames": 10**6})
