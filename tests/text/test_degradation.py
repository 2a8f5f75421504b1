import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from msvdtr_tf.config import DegradationSettings, TextSettings
from msvdtr_tf.errors import UserError
from msvdtr_tf.language import NORMALIZATIONS, normalize
from msvdtr_tf.text import MASK_WORD, degrade
from msvdtr_tf.text.degradation import degrade_in_graph


def hide(sentences, language="en", **settings):
    return degrade(sentences, DegradationSettings(**settings), TextSettings(language=language))


def test_by_default_nothing_changes():
    assert hide([" A  red car. ", ""]) == [" A  red car. ", ""]


def test_keep_first():
    assert hide(["A  man\tplays a guitar.", "Hi", ""], keep_first=3) == ["A man plays", "Hi", ""]


def test_whole_words_are_masked_in_any_case_and_punctuation_stays():
    masked = hide(["“RED,” a red-haired Fred said."], mask_words=("Red",))
    assert masked == ["“□,” a □-haired Fred said."]


def test_turkish_casing_and_apostrophes():
    masked = hide(["IŞIK Ankara’da, Ankara işik"], "tr", mask_words=("ışık", "Ankara'da"))
    assert masked == ["□ □, Ankara işik"]


@pytest.mark.parametrize("normalization", NORMALIZATIONS)
def test_the_mask_survives_normalising(normalization):
    assert normalize(f"a {MASK_WORD} b", normalization, "tr") == f"a {MASK_WORD} b"


@pytest.mark.parametrize("entry", ["light blue", "!"])
def test_an_entry_that_could_never_match_is_refused(entry):
    with pytest.raises(UserError, match="must be one word"):
        hide(["a"], mask_words=(entry,))


PARTS = [
    "IŞIK",
    "ışık",
    "işik",
    "Ankara’da",
    "ankarada",
    "ev",
    "😀",
    *" ,'-\t\n\x1f\x85\xa0\u200b\0",
]
SENTENCES = st.lists(st.lists(st.sampled_from(PARTS), max_size=10).map("".join), max_size=6)
WORDS = ("Işık", "Ankara'da")


@pytest.mark.parametrize(
    "hidden", [{"keep_first": 2}, {"mask_words": WORDS}, {"keep_first": 3, "mask_words": WORDS}]
)
@settings(max_examples=30, derandomize=True, deadline=None)
@given(SENTENCES)
@pytest.mark.slow
def test_the_graph_degrades_as_python_does(hidden, sentences):
    how = DegradationSettings(**hidden), TextSettings(language="tr")
    found = degrade_in_graph(tf.constant(sentences, tf.string), *how)
    assert [text.decode() for text in found.numpy()] == degrade(sentences, *how)
