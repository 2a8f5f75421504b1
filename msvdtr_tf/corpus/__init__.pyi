from .checking import check_corpus
from .clips import find_clips, keep_clips, list_clips, match_ids
from .drafting import draft_sheet
from .languages import choose_languages
from .lines import decode_lines, read_lines
from .model import SPLITS, Clip, Corpus, ReadOptions, Row, Span
from .reading import read_corpus
from .sheet import merge_sheet
from .statistics import describe, plot_distributions
from .translators import Translation, Translator, command_translator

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
