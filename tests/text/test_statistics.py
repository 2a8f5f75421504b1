import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.text import Tokenizer, read_stems, stem_statistics, text_statistics
from msvdtr_tf.text.bpe import Codes
from msvdtr_tf.text.tokenizer import Vocabulary


@pytest.fixture(scope="module")
def small():
    codes = Codes((("e", "v"), ("d", "e "), ("e", "l")))
    return Tokenizer(Vocabulary("bpe", tuple(codes.pieces()), codes.to_bytes()), "tr", "caption")


def test_text_statistics(small):
    # ev@@ de / ev@@ de / x, of which x is unknown
    assert text_statistics(small, ["Evde, evde", "", "x"]) == pytest.approx(
        {"words": 3, "pieces": 5, "pieces_per_word": 5 / 3, "unknown_rate": 0.2, "pieces_used": 2}
    )


def test_stem_statistics(small):
    # ev|de and el|l|e are split at the stem; d|el|i is not; ev has no suffix.
    stems = [("Evde", "Ev"), ("elle", "el"), ("deli", "de"), ("ev", "ev")]
    assert stem_statistics(small, stems) == pytest.approx(
        {"gold_words": 3, "stem_recall": 2 / 3, "stem_precision": 2 / 5}
    )


def test_sentence_pieces_lone_space_mark_is_no_split(tokenizers):
    assert stem_statistics(tokenizers["spm-bpe"], [("şç", "ş")])["stem_precision"] == 1


@pytest.mark.parametrize(
    "content",
    [
        ",full_word,pt1,rest\n0,evde,ev,de\n1,göz,göz,\n",
        "evde\tev\n\ngöz\tgöz\n",
        'Gold list\r\nStem; Word\r\n"ev";evde\r\ngo\u0308z;göz\r\n;\r\n',
    ],
)
def test_forms_of_a_gold_list(tmp_path, content):
    (tmp_path / "gold.csv").write_bytes(content.encode())
    assert read_stems(tmp_path / "gold.csv") == [("evde", "ev"), ("göz", "göz")]


def test_a_stem_that_is_not_in_its_word(tmp_path):
    (tmp_path / "gold.csv").write_text("word,stem\nevde,ev\nkitabı,kitap\n", "utf-8")
    with pytest.raises(UserError, match="line 3"):
        read_stems(tmp_path / "gold.csv")
