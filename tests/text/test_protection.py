"""Hiding and restoring spans, with translations that the tests write in the model's place."""

from math import inf

import pytest
import tensorflow as tf

from msvdtr_tf.config import TextSettings
from msvdtr_tf.language.glossary import Glossary
from msvdtr_tf.text import build_tokenizer, load_tokenizer
from msvdtr_tf.text.protection import Protector

KNOWN = """a an and at apple bird cooking dr he help i in is it live man on reads runs saw she the
    to us waves who"""
LEXICON = "heron\tbalıkçıl\tnoun\nperch\ttünemek\tverb\nLondon\tLondra\tname\nUS\tABD\tname\n"
GLOSSARY = {"book": "kitap", "Apple": "Apple", "It is live.": "Canlı yayındayız."}


@pytest.fixture(scope="module")
def protector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    build_tokenizer(TextSettings(language="en", normalize="cased"), [KNOWN]).save(folder)
    (folder / "known_words.txt").write_text(KNOWN, "utf-8")
    (folder / "lexicon.tsv").write_text(LEXICON, "utf-8")
    return Protector(load_tokenizer(folder), ("en", "tr"), 128, Glossary.of(GLOSSARY))


def restored(protector, line, *translations):
    """Return the best text, and whether it is doubtful, given the n-best list of one sentence."""
    parts, shape = protector.hide(tf.constant([line])), [1, len(translations)]
    found = {
        "text": tf.constant([translations]),
        "score": tf.zeros(shape),
        "doubtful": tf.zeros(shape, tf.bool),
    }
    lines, _ = protector.restore(parts, found, distinct=True)
    texts = [text.decode() for text in lines["text"][lines["score"] > -inf].numpy()]
    return texts, bool(lines["doubtful"][0, 0])


def test_the_model_reads_lower_case_sentences_with_placeholders(protector):
    cases = {
        "A man runs 3.5 km.": ["a man runs ⓓ ①."],
        "A MAN IS COOKING.": ["a man is cooking."],
        "A Man Is Cooking": ["a man is cooking"],
        "<i>A man is cooking.</i>": ["a man is cooking."],
        "He runs. She waves! Who is it?": ["he runs.", "she waves!", "who is it?"],
        "I saw Dr. Jane Smith at 9:30.": ["i saw ① at ⓓ ②."],
        "It is 3 x 4 m , he saw .": ["it is ⓓ ①, he saw."],
        'It reads "Stop. Go!" in London.': ["it reads ⓠ ① in ②."],
        "Herons perched on an apple.": ["ⓝ ①s ⓥ ②ed on an apple."],
        "It’s in the US. HELP US!": ["it's in the ①.", "help us!"],
        "I saw an Apple book.": ["i saw an ① ⓝ ②."],
        "It is live. A man waves.": ["", "a man waves."],
        "♪ ♪": [""],
        "Help +90 212 555 01 00 at 35°W.": ["help ⓓ ① at ⓓ ②."],
        "He is 5'11\".": ["he is ⓓ ①."],
        "": [""],
    }
    parts = protector.hide(tf.constant(list(cases)))
    found = {line: [] for line in cases}
    for line, source in zip(parts.line.numpy(), parts.source.numpy(), strict=True):
        found[list(cases)[line]].append(source.decode())
    assert found == cases


def test_a_long_sentence_is_divided_and_loses_no_word(protector):
    line = " and ".join(["a man runs to the bird"] * 40)
    sources = [each.decode() for each in protector.hide(tf.constant([line])).source.numpy()]
    assert " ".join(sources) == line
    assert max(len(each.split()) for each in sources) <= 64


@pytest.mark.parametrize(
    ("line", "written", "expected"),
    [
        ("I live in Texas.", "①'de yaşıyorum.", "Texas'ta yaşıyorum."),
        ("I live in London.", "①'de yaşıyorum", "Londra'da yaşıyorum."),
        ("I live in the US .", "①'de yaşıyorum.", "ABD'de yaşıyorum."),
        ("I saw Dr. Smith.", "①'yi gördüm.", "Dr. Smith'i gördüm."),
        ("It is at 7:45.", "o ①'de.", "O 7:45'te."),
        ("1984", "①.", "1984"),
        ("It is at 40.", "o ①'de.", "O 40'ta."),
        ("I saw 3 km.", "①'yi gördüm.", "3 km'yi gördüm."),
        ("I saw $5.", "①'yi gördüm.", "$5'ı gördüm."),
        ('I saw "Dune".', "①'yi gördüm.", '"Dune"yi gördüm.'),
        ("I saw the book.", "①'yi gördüm.", "Kitabı gördüm."),
        ("A heron perches.", "bir ① ②'yor.", "Bir balıkçıl tünüyor."),
        ("I saw <b>it</b>.", "① onu ② gördüm.", "<b>Onu</b> gördüm."),
        ("<i>It runs…</i>", "işliyor.", "<i>İşliyor…</i>"),
        ("it is LIVE", "", "Canlı yayındayız."),
    ],
)
def test_a_span_comes_back_with_the_suffix_that_fits_it(protector, line, written, expected):
    assert restored(protector, line, written) == ([expected], False)


def test_only_translations_that_keep_every_span_are_used(protector):
    written = "koşuyor.", "① ① koşuyor.", "19 ① koşuyor.", "① koşuyor.", "① koşuyor", "① koşar."
    found = restored(protector, "He runs 3.5 km.", *written)
    assert found == (["3.5 km koşuyor.", "3.5 km koşar."], False)


@pytest.mark.parametrize(
    ("written", "expected"),
    [("koşuyor.", "Koşuyor 3.5 km."), ("① ⑤'de koşuyor.", "3.5 km koşuyor.")],
)
def test_a_translation_that_lost_or_added_a_span_is_repaired_and_marked(
    protector, written, expected
):
    assert restored(protector, "He runs 3.5 km.", written) == ([expected], True)


def test_an_unknown_word_is_copied_and_marked(protector):
    assert restored(protector, "I saw a quokka.", "①'yi gördüm.") == (["Quokka'yı gördüm."], True)


def test_brackets_that_the_model_swapped_are_put_in_order_and_marked(protector):
    line, swapped = "A man (in it) waves.", "bir adam ② içinde ① el sallıyor."
    expected = ["Bir adam (içinde) el sallıyor."]
    assert restored(protector, line, swapped) == (expected, True)
    assert restored(protector, line, swapped, "bir adam ① içinde ② el sallıyor.") == (
        expected,
        False,
    )
