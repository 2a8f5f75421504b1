from .building import build_tokenizer, learn_tokenizer
from .degradation import MASK_WORD, degrade
from .sources import stream_text
from .statistics import read_stems, stem_statistics, text_statistics
from .tokenizer import Tokenizer, load_tokenizer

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
