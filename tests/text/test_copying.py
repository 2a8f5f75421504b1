import pytest
import tensorflow as tf

from msvdtr_tf.config import TextSettings
from msvdtr_tf.text import Tokenizer, build_tokenizer, load_tokenizer
from msvdtr_tf.text.copying import WordCopier

COPIER = WordCopier({"a", "and", "cat", "in", "is", "man", "s", "the", "two", "watch"})


def texts(tensor):
    return [text.decode() for text in tensor.numpy().ravel()]


@pytest.mark.parametrize(
    ("sentence", "hidden", "words"),
    [
        ("Two CATS watch the man's cat.", "Two CATS watch the man's cat.", []),
        ("A quokka in Şile, in 1994.", "A ① in ②, in ③.", ["quokka", "Şile", "1994"]),
        ("two quokkas watch asparagus", "two ①s watch ②", ["quokka", "asparagus"]),
        ("A man is yodelling", "A man is ①ing", ["yodelling"]),
        ("the ② cat", "the ① cat", ["②"]),
        ("aa bb cc dd ee", "① ② ③ ④ ee", ["aa", "bb", "cc", "dd"]),
        ("", "", []),
    ],
)
def test_unknown_words_become_placeholders(sentence, hidden, words):
    found, behind = COPIER.hide(tf.constant([sentence, "a cat and a cat and a cat and a cat"]))
    assert texts(found)[0] == hidden
    assert texts(behind) == words + [""] * (8 - len(words))


def test_each_translation_gets_the_words_of_its_own_sentence():
    _, words = COPIER.hide(tf.constant(["a quokka in Gdansk", "the iguana"]))
    translations = [
        ["②'de bir ① var.", "Adam ①'yi ②'den aldı."],
        ["①'ler uyuyor.", "③'nin ① ④."],  # the last has placeholders that its source had not
    ]
    assert texts(COPIER.restore(tf.constant(translations), words)) == [
        "Gdansk'ta bir quokka var.",
        "Adam quokka'yı Gdansk'tan aldı.",
        "İguana'lar uyuyor.",
        "İguana.",
    ]


def test_known_words_are_saved_with_a_tokenizer_and_grow_by_fine_tuning(tmp_path):
    tokenizer = build_tokenizer(TextSettings(language="en"), ["a cat"])
    assert tokenizer.knowing(["a quokka"]).copier is None
    tokenizer.save(tmp_path)
    (tmp_path / "known_words.txt").write_bytes(b"\xef\xbb\xbfa\r\nCat\r\n")  # as Notepad saves it
    load_tokenizer(tmp_path).knowing(["A Quokka."]).save(tmp_path / "tuned")
    copy = Tokenizer.from_config(load_tokenizer(tmp_path / "tuned").get_config())
    assert copy.vocabulary.known_words == {"a", "cat", "quokka"}
