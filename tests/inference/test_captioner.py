"""`Captioner`, `msvdtr_tf.caption` and `msvdtr-tf caption`, on tiny untrained runs."""

import numpy as np
import pytest
from PIL import Image

from msvdtr_tf.corpus import Clip
from msvdtr_tf.corpus.sample import RATE, SIZE, write_video
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.captioner import Captioner
from msvdtr_tf.inference.decode import as_sentence, best_texts, translate_captions
from msvdtr_tf.video import feature_origin, load_backbone
from tests.untrained_runs import make_run

RED, BLUE = (255, 0, 0), (0, 0, 255)


def film(path, *shots):
    """Write a video whose shots are given as (colour, seconds)."""
    colours = np.array([colour for colour, seconds in shots for _ in range(seconds * RATE)])
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, np.tile(colours.astype(np.uint8)[:, None, None], (1, SIZE, SIZE, 1)))
    return path


def make_captioner(folder, language):
    origin, width = feature_origin("pixels", 2), load_backbone("pixels").width
    return make_run(folder, "lstm-captioner", {"language": language}, origin, width)


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    return make_captioner(tmp_path_factory.mktemp("english"), "en")


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    source = {"language": "en", "normalize": "cased", "max_length": 24}
    folder = tmp_path_factory.mktemp("translator")
    return make_run(folder, "transformer", {"normalize": "cased"}, source=source)


@pytest.fixture(scope="module")
def captioner(english, translator):
    return Captioner(english, translator)


@pytest.fixture
def video(tmp_path):
    return film(tmp_path / "talk.mp4", (RED, 2), (BLUE, 3))


def test_each_shot_gets_what_decode_writes_in_both_languages(captioner, english, translator, video):
    written = best_texts(english.decode(videos=[Clip("a", video, 0, 2), Clip("b", video, 2, 5)]))
    translated = translate_captions(english, translator, written)
    (result,) = captioner.caption([video], "en,Türkçe", shots=True)
    assert [(segment.start, segment.end) for segment in result.segments] == [(0, 2), (2, 5)]
    assert [segment.captions for segment in result.segments] == [
        {"en": as_sentence(en, "en"), "tr": as_sentence(tr, "tr")}
        for en, tr in zip(written, translated, strict=True)
    ]
    assert all(written)


def test_a_batch_keeps_its_order_and_a_bad_file_costs_only_itself(captioner, video, tmp_path):
    image, bad = tmp_path / "talk.png", tmp_path / "bad.mp4"
    Image.new("RGB", (9, 9), RED).save(image)
    bad.write_text("not a video")
    files = [bad, video, image, tmp_path / "missing.mp4", video]
    results = captioner.caption(files, window=1)
    assert [result.path for result in results] == files
    assert [len(result.segments) for result in results] == [0, 5, 1, 0, 5]
    assert [bool(result.error) for result in results] == [True, False, False, True, False]
    assert str(tmp_path) not in results[0].error + results[3].error
    assert (results[2].segments[0].start, results[2].segments[0].end) == (None, None)
    assert results[1] == results[4]


def test_a_language_that_nothing_writes_is_refused(captioner, video):
    with pytest.raises(UserError, match=r"cannot be written in de\. Set `target` to en or tr"):
        captioner.caption([video], "tr,de")
