from .building import build_tokenizer, learn_tokenizer
from .degradation import MASK_WORD, degrade
from .loading import load_tokenizer
from .protection.training import SourceToken, placeholder, split_source
from .sources import stream_text
from .statistics import read_stems, stem_statistics, text_statistics
from .tokenizer import Tokenizer

__all__ = [
    "MASK_WORD",
    "SourceToken",
    "Tokenizer",
    "build_tokenizer",
    "degrade",
    "learn_tokenizer",
    "load_tokenizer",
    "placeholder",
    "read_stems",
    "split_source",
    "stem_statistics",
    "stream_text",
    "text_statistics",
]
