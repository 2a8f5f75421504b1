"""Any text that a tokenizer has learned comes back as it was normalised."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from msvdtr_tf.language import normalize
from msvdtr_tf.text.lines import decode_pieces, encode_lines
from msvdtr_tf.token_ids import SPECIAL_PIECES

# Only old letters: Python and TensorFlow may know different versions of Unicode.
LETTERS = st.characters(categories=("L", "N", "P", "S"), max_codepoint=0x17F)
TRICKY = [
    "İI",
    "ıi",
    "Ankara’da",
    "<s>",
    "<unk>",
    "@@",
    "a@@",
    "</w>",
    "😀",
    "猫",
    "#",
    "\t",
    "\xa0",
]
WORDS = st.text(LETTERS, min_size=1, max_size=6) | st.sampled_from(TRICKY)
SENTENCES = st.lists(st.lists(WORDS, max_size=5).map(" ".join), min_size=1, max_size=4)


@pytest.mark.parametrize("segmentation", ["word", "bpe", "spm-unigram", "spm-bpe"])
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(lines=SENTENCES, normalization=st.sampled_from(["caption", "cased"]))
@pytest.mark.slow
def test_ids_and_pieces_give_the_text_back(build, segmentation, lines, normalization):
    expected = [normalize(line, normalization, "tr") for line in lines]
    assume(any(expected))
    tokenizer = build(lines * 2, segmentation=segmentation, normalize=normalization)
    assert min(tokenizer(lines).flat_values.numpy()) >= len(SPECIAL_PIECES)
    for ids in True, False:
        encoded = list(encode_lines(tokenizer, lines, ids=ids))
        assert decode_pieces(tokenizer, encoded, "the lines", ids=ids) == expected
