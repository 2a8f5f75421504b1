"""The packaged translator `en-tr`, with its real weights."""

import pytest

from msvdtr_tf import export, load
from msvdtr_tf.models.packaged import WEIGHTS_FOLDER
from msvdtr_tf.serving.checks import ServedModel

COPIED = "A man is feeding a quokka in Gdansk."


@pytest.fixture(scope="module")
def translator():
    return load("en-tr")


def translate(translator, *sentences):
    return [best[0].text for best in translator.decode(sentences)]


def test_it_is_small_enough_to_ship():
    assert sum(path.stat().st_size for path in WEIGHTS_FOLDER.rglob("*")) < 10_000_000


def test_case_and_full_stop_of_the_source_do_not_matter(translator):
    sentences = "A girl is playing the flute.", "a girl is playing the flute"
    assert translate(translator, *sentences) == ["Bir kız flüt çalıyor."] * 2


def test_unknown_words_are_copied_and_get_their_suffix(translator):
    (best,) = translator.decode([COPIED], attention=True)[0]
    assert "quokka" in best.text
    assert "Gdansk'ta" in best.text
    assert "①" in "".join(best.source_pieces)


def test_an_export_copies_the_same_words(translator, tmp_path):
    with ServedModel(export(translator, tmp_path / "en-tr")) as served:
        answer = served.predict("serving_default", {"source": [COPIED]})
    assert [text.decode() for text in answer["text"]] == translate(translator, COPIED)
