"""Byte-level BPE in the graph, with the results of Hugging Face's tokenizer for SmolVLM2."""

from collections.abc import Sequence

import tensorflow as tf

from msvdtr_tf.text.bpe import apply_merges, rank_table
from msvdtr_tf.text.segmenter import Segmenter

# Marks the end of a word. It is U+10FFFF, which Unicode reserves for such uses inside a program.
_CUT = "\U0010ffff"
_SPACE = r"\t-\r\x{85}\p{Z}"
# GPT-2's words, with each digit alone. Runs of spaces are divided before this pattern is applied.
_WORD = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\pL+|\pN| ?[^{_SPACE}\pL\pN{_CUT}]+|[{_SPACE}]+"
# The last space of a run goes with the next word. RE2 has no look-ahead to say so in `_WORD`.
_LAST_SPACE = rf"([{_SPACE}][^{_SPACE}\pN])"


def _byte_letters() -> list[str]:
    """Return the printable letter that stands for each byte, as in GPT-2's vocabulary."""
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    spare = iter(range(256, 512))
    return [chr(byte if byte in printable else next(spare)) for byte in range(256)]


BYTE_LETTERS = _byte_letters()
_BYTES = {letter: byte for byte, letter in enumerate(BYTE_LETTERS)}


class ByteBpeSegmenter(Segmenter):
    """Splits text into words, spells each word as bytes, and merges those by rank.

    Its model file has one merge on each line: two symbols with a space between them.
    """

    model_file = "merges.txt"
    unknown_text = b""

    def __init__(self, model: bytes, known: Sequence[str]) -> None:
        super().__init__(model, known)
        merges = [line.split(" ") for line in model.decode().splitlines()]
        self._ranks = rank_table(merges)
        # A frozenset, because tf.Module would wrap and track a list or a dict.
        self._text_pieces = frozenset([*BYTE_LETTERS, *map("".join, merges)])

    def split(self, text: tf.Tensor, sampling: float) -> tf.RaggedTensor:
        """Split sentences as a chat model writes them: after the space that follows its name."""
        return self.split_verbatim(tf.where(tf.equal(text, ""), text, " " + text))

    def split_verbatim(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Turn strings `[B]` into pieces `[B, None]`, without adding a space."""
        words = _split_words(text)
        distinct, places = tf.unique(words.values)
        single_bytes = tf.strings.bytes_split(distinct)
        codes = tf.io.decode_raw(single_bytes.values, tf.uint8, fixed_length=1)
        letters = tf.gather(BYTE_LETTERS, tf.cast(tf.reshape(codes, [-1]), tf.int32))
        count = tf.size(distinct)
        owners = tf.cast(single_bytes.value_rowids(), tf.int32)
        symbols, owners = apply_merges(self._ranks, letters, owners, count)
        spelled = tf.strings.unsorted_segment_join(symbols, owners, count, " ")
        sentences = tf.strings.unsorted_segment_join(
            tf.gather(spelled, places), words.value_rowids(), words.nrows(), " "
        )
        return tf.strings.split(sentences)

    def text_of(self, piece: str) -> bytes:
        """Return a piece's bytes. A control token, such as `<image>`, has none."""
        return bytes(map(_BYTES.__getitem__, piece)) if piece in self._text_pieces else b""


def _split_words(text: tf.Tensor) -> tf.RaggedTensor:
    text = tf.strings.regex_replace(text, _CUT, "\ufffd")
    text = tf.strings.regex_replace(text, _LAST_SPACE, rf"{_CUT}\1")
    words = tf.strings.split(tf.strings.regex_replace(text, _WORD, rf"\0{_CUT}"), _CUT)
    return tf.ragged.boolean_mask(words, words.with_values(tf.not_equal(words.values, "")))
