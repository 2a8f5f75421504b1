"""Reads, checks, describes and builds corpora of captions and sentence pairs."""

from msvdtr_tf.corpus.checking import check_corpus
from msvdtr_tf.corpus.clips import find_clips, keep_clips, list_clips, match_ids
from msvdtr_tf.corpus.drafting import draft_sheet
from msvdtr_tf.corpus.languages import choose_languages
from msvdtr_tf.corpus.lines import decode_lines, read_lines
from msvdtr_tf.corpus.model import SPLITS, Clip, Corpus, ReadOptions, Row, Span
from msvdtr_tf.corpus.reading import read_corpus
from msvdtr_tf.corpus.sheet import merge_sheet
from msvdtr_tf.corpus.statistics import describe, plot_distributions
from msvdtr_tf.corpus.translators import Translation, Translator, command_translator

__all__ = [
    "SPLITS",
    "Clip",
    "Corpus",
    "ReadOptions",
    "Row",
    "Span",
    "Translation",
    "Translator",
    "check_corpus",
    "choose_languages",
    "command_translator",
    "decode_lines",
    "describe",
    "draft_sheet",
    "find_clips",
    "keep_clips",
    "list_clips",
    "match_ids",
    "merge_sheet",
    "plot_distributions",
    "read_corpus",
    "read_lines",
]
