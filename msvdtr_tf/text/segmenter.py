"""The base class of segmenters, and the whole-word segmenter."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import tensorflow as tf

# The characters at which `tf.strings.split` splits. Normalising replaces all other spaces.
BLANKS = " \t\n\v\f\r"
_WORD = re.compile(f"[^{BLANKS}]+")


def split_words(text: str) -> list[str]:
    """Split text into words exactly as `tf.strings.split` does."""
    return _WORD.findall(text)


class Segmenter(tf.Module):
    """Splits normalised text into pieces (words or subwords), and maps pieces back to text.

    It is a `tf.Module`, so that its lookup tables are saved with a SavedModel.

    Args:
        model: The content of the segmenter's model file.
        known: The pieces that have an id. Other pieces are split further where possible.
    """

    model_file: ClassVar[str | None] = None
    unknown_text: ClassVar[bytes] = b"<unk> "

    def __init__(self, model: bytes, known: Sequence[str]) -> None:
        super().__init__()

    def split(self, text: tf.Tensor, sampling: float) -> tf.RaggedTensor:
        """Turn strings `[B]` into pieces `[B, None]`. Unknown text keeps its spelling."""
        raise NotImplementedError

    def text_of(self, piece: str) -> bytes:
        """Return the text that a piece stands for, including any space that it marks."""
        raise NotImplementedError


class WordSegmenter(Segmenter):
    def split(self, text: tf.Tensor, sampling: float) -> tf.RaggedTensor:
        return tf.strings.split(text)

    def text_of(self, piece: str) -> bytes:
        return f"{piece} ".encode()


def lookup_table(entries: Mapping[str, Any], default: int | str) -> tf.lookup.StaticHashTable:
    """Make a lookup table that is stored in the graph, so that an export needs no asset file."""
    entries = entries or {"": default}  # TensorFlow refuses an empty table
    initializer = tf.lookup.KeyValueTensorInitializer(list(entries), list(entries.values()))
    return tf.lookup.StaticHashTable(initializer, default)
