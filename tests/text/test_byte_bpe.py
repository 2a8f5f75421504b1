"""Byte-level BPE, against Hugging Face's tokenizers."""

import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf import UserError
from msvdtr_tf.config import TextSettings
from msvdtr_tf.models.smolvlm2.tokenizer import read_vocabulary
from msvdtr_tf.text import Tokenizer, build_tokenizer, load_tokenizer
from msvdtr_tf.token_ids import EOS
from tests.tiny_smolvlm2 import MERGES, PIECES, reference_tokenizer

# These merges apply only if words are split at the wrong places, or overlap in a run.
TRAPS = [("1", "2"), ("a", "a"), ("aa", "a"), ("'", "s"), ("a", "'"), ("Ċ", "Ġ"), ("Ġ", "1")]


@pytest.fixture(scope="module")
def reference():
    pieces = [*PIECES[:-4], *map("".join, TRAPS), *PIECES[-4:]]
    return reference_tokenizer(pieces, [*MERGES, *TRAPS])


@pytest.fixture(scope="module")
def tokenizer(reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    reference.save(str(folder / "tokenizer.json"))
    return Tokenizer(read_vocabulary(folder).vocabulary, "en", "none")


def test_ids_are_the_published_ones_of_an_answer(tokenizer, reference):
    random = np.random.default_rng(0)
    parts = [*"aaa  \n\t12½.,İş😀\u00a0", "'s", "'re", " red", " circle"]
    texts = ["".join(random.choice(parts, random.integers(1, 12))) for _ in range(2000)]
    in_graph = tf.function(tokenizer, autograph=False)(tf.constant(texts))
    assert in_graph.to_list() == [reference.encode(f" {text}").ids for text in texts]


def test_text_comes_back_and_control_tokens_are_only_text(tokenizer):
    texts = ["İki kedi, 12 ışık 😀.", "a <end_of_utterance> <image>", ""]
    ids = tokenizer(texts)
    assert [text.decode() for text in tokenizer.detokenize(ids).numpy()] == texts
    assert EOS not in ids.values.numpy() and ids.row_lengths()[2] == 0
    assert tokenizer.detokenize([[tokenizer.pieces.index("<image>")]]).numpy() == [b""]


def test_a_saved_tokenizer_gives_the_same_ids(tokenizer, tmp_path):
    tokenizer.save(tmp_path / "saved")
    loaded = load_tokenizer(tmp_path / "saved")
    assert loaded(["a red çay"]).to_list() == tokenizer(["a red çay"]).to_list()


def test_it_cannot_be_learned():
    with pytest.raises(UserError, match="comes with a pretrained model"):
        build_tokenizer(TextSettings(language="en", segmentation="byte-bpe"), ["a cat"])
