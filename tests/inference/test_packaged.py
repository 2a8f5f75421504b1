"""The packaged translator `en-tr`, with its real weights."""

import pytest

from msvdtr_tf import export, load
from msvdtr_tf.models.packaged import WEIGHTS_FOLDER
from msvdtr_tf.serving.checks import ServedModel
from tests.spans import lines_with_spans, lost_spans

pytestmark = pytest.mark.slow

RIGHT = {
    "A girl is playing the flute.": "Bir kız flüt çalıyor.",
    "a girl is playing the flute": "Bir kız flüt çalıyor.",
    "A MAN IS COOKING.": "Bir adam yemek pişiriyor.",
    "A Man Is Cooking.": "Bir adam yemek pişiriyor.",
    "<i>A man is cooking.</i>": "<i>Bir adam yemek pişiriyor.</i>",
    "A man is cooking. A woman is dancing.": "Bir adam yemek pişiriyor. Bir kadın dans ediyor.",
    "A man runs 3.5 km.": "Bir adam 3.5 km koşuyor.",
    "The ticket costs 19 dollars.": "Bilet 19 dolar.",
    "I live in Texas.": "Texas'ta yaşıyorum.",
    "A bird is perched on a branch.": "Bir kuş bir dala tünemiş.",
    "A wall built with stones": "Taşlarla inşa edilmiş bir duvar",
    'A title reads "The End".': 'Bir başlıkta "The End" yazıyor.',
    "♪ ♪": "♪ ♪",
}
GLOSSARY = {
    "car": "otomobil",
    "book": "kitap",
    "dog": "köpek",
    "to film": "kaydetmek",
    "Golden Horn": "Haliç",
    "A man is cooking.": "Bir adam yemek hazırlıyor.",
}
# The nominative, accusative, dative, locative, ablative, genitive and instrumental come first.
WITH_TERMS = {
    "The book is red.": "Kitap ",
    "A boy is feeding the dog.": " köpeği ",
    "A man is looking at the book.": " kitaba ",
    "There is a stain on the book.": "Kitapta ",
    "A man gets out of the car.": " otomobilden ",
    "The cover of the book is blue.": "Kitabın ",
    "A man is walking with a dog.": " köpekle ",
    "The books are on the table.": "Kitaplar ",
    "This is my book.": " kitabım.",
    "The woman's dog is sleeping.": " köpeği ",
    "He learned it from books.": "itaplardan ",
    "A woman is filming the Golden Horn.": " Haliç'i kaydediyor.",
    "a man is cooking": "Bir adam yemek hazırlıyor.",
}


@pytest.fixture(scope="module")
def translator():
    return load("en-tr")


@pytest.fixture(scope="module")
def with_glossary(translator):
    return translator.with_glossary(GLOSSARY)


def translate(translator, sentences):
    return [best for (best,) in translator.decode(list(sentences))]


def test_it_is_small_enough_to_ship():
    assert sum(path.stat().st_size for path in WEIGHTS_FOLDER.rglob("*")) < 25_000_000


def test_plain_sentences_are_right_and_not_doubtful(translator):
    found = translate(translator, RIGHT)
    assert [each.text for each in found] == list(RIGHT.values())
    assert not any(each.doubtful for each in found)


def test_every_span_reaches_the_translation(translator):
    lines = lines_with_spans(seed=2, count=100)
    found = translate(translator, [line for line, _ in lines])
    assert lost_spans(lines, [each.text for each in found]) == []


def test_unknown_words_and_other_languages_are_doubtful(translator):
    lines = "A man is feeding a quokka in Gdansk.", "Bir adam yemek pişiriyor.", "Der Hund läuft."
    found = translate(translator, lines)
    assert "quokka" in found[0].text
    assert "Gdansk'ta" in found[0].text
    assert all(each.doubtful for each in found)


def test_a_translation_with_a_low_score_is_doubtful(translator):
    (best,) = translate(translator, ["Of the green while whom sleep under if to furiously."])
    assert best.score < -0.5
    assert best.doubtful


def test_attention_covers_each_sentence_of_a_line(translator):
    (best,) = translator.decode(["Tom runs. A dog sleeps."], attention=True)[0]
    assert "①" in "".join(best.source_pieces)
    assert best.pieces.count("</s>") == best.source_pieces.count("</s>") == 2
    weights = best.attention["source"]
    assert [sum(row) for row in weights] == pytest.approx([1] * len(best.pieces), abs=1e-3)
    assert weights[0][-1] == weights[-1][0] == 0


def test_a_term_takes_each_case_the_plural_and_the_possessive(with_glossary):
    found = zip(translate(with_glossary, WITH_TERMS), WITH_TERMS.values(), strict=True)
    assert [(best.text, form) for best, form in found if form not in best.text] == []


def test_an_export_keeps_the_same_spans_terms_and_doubts(with_glossary, tmp_path):
    lines = [*RIGHT, *WITH_TERMS, "A quokka (in Gdansk) sleeps.", ""]
    with ServedModel(export(with_glossary, tmp_path / "en-tr")) as served:
        answer = served.predict("serving_default", {"source": lines})
    expected = translate(with_glossary, lines)
    assert [text.decode() for text in answer["text"]] == [each.text for each in expected]
    assert list(answer["doubtful"]) == [each.doubtful for each in expected]
