import pytest

from msvdtr_tf.language import normalize
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.scoring import score


@pytest.mark.parametrize("name", ["tr", "TR", "tr-TR", "tr_TR", "Turkish", "Türkçe", "TÜRKÇE"])
def test_every_name_of_turkish_gives_turkish_casing_and_scores(name):
    assert normalize("ILIK SU", "caption", name) == "ılık su"
    found = score({"a": "ILIK SU"}, {"a": "ılık su"}, language=name, metrics=["rouge_l"])
    assert found.scores == {"rouge_l": 100}
    assert "|lang:tr|" in found.signatures["rouge_l"]


@pytest.mark.parametrize(("name", "code"), [("İngilizce", "en"), ("pt-BR", "pt"), ("GAG", "gag")])
def test_other_names_are_reduced_to_a_code(name, code):
    assert base_language(name) == code
