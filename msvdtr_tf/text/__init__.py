"""Word, BPE and SentencePiece tokenizers that run as TensorFlow operations."""

from msvdtr_tf.text.building import build_tokenizer, learn_tokenizer
from msvdtr_tf.text.degradation import MASK_WORD, degrade
from msvdtr_tf.text.sources import stream_text
from msvdtr_tf.text.statistics import read_stems, stem_statistics, text_statistics
from msvdtr_tf.text.tokenizer import Tokenizer, load_tokenizer

__all__ = [
    "MASK_WORD",
    "Tokenizer",
    "build_tokenizer",
    "degrade",
    "learn_tokenizer",
    "load_tokenizer",
    "read_stems",
    "stem_statistics",
    "stream_text",
    "text_statistics",
]
