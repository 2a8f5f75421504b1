"""Cuts lines into tokens: words, punctuation, and the spans that a translation must keep."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import tensorflow as tf

from msvdtr_tf.language.lexicon import ADJECTIVE, NAME, NOUN, VERB

# The kinds of token. The model reads the first three as they are.
WORD, PUNCTUATION, END = "word", "punctuation", "end"
# An edge is a symbol before or after a sentence. It is put back there, and the model never sees it.
EDGE = "edge"
SYMBOL, NUMBER, QUOTE = "symbol", "number", "quote"
HIDDEN = (SYMBOL, NUMBER, QUOTE, NAME, NOUN, ADJECTIVE, VERB)

# Normalising turns control characters into spaces, so no text holds this one.
CUT = "\x01"
STOP = r"[.!?…。！？]+"
CLOSING = r"[.,;:!?]+"  # punctuation that has no space before it in English or Turkish
TAG = r"</?[A-Za-z][^<>]*>|\{\\[^{}]*\}|&#?\w+;"
TITLE = r"(?i:mrs?|ms|dr|prof|st|mt|capt|gen|sgt|lt|rev)\."

_UNITS = (
    "km/h|m/s|mph|kph|rpm|fps|[kcmn]?m[²³]?|[km]?g|m[lL]|lbs?|oz|ft|[kMG]?Hz|[kMGT]B|[kM]Wh?|mAh|"
    "TL|USD|EUR|GBP|KM|KG|CM|MM|MPH|Km|Kg"
)
# Each use of \pL makes RE2's automaton much larger, so only words get all the letters.
_LATIN = "A-Za-zÀ-ÖØ-öø-ɏ"
_CURRENCY = "$¢£¥₠-₿"
_SIGN = rf"(?: [-−+±~.]| ?)(?:[#%{_CURRENCY}]-?)?"
_DIGITS = rf"[\d½¼¾]+(?:(?:[.,:/x×'’′–-]| [x×] )[{_CURRENCY}]?\d+)*"
_TELEPHONE = r" (?:\+\d+|0\d+|\d+ \d+)(?: \d+)+\b"
_DEGREES = r"°(?: ?[CF]\b|[NSEW]\b)?"
_UNIT = rf"""["″]| ?(?:[%‰{_CURRENCY}]\B|{_DEGREES}|[ap]\.m\.|(?:[ap]m|[AP]M|{_UNITS})\b)"""
_ENDINGS = "com|org|net|edu|gov|io|tr|jpe?g|png|mp[34]|mov|pdf|txt"
_ADDRESSES = (
    r'(?:(?:https?|ftp)://|www\.)[^ <>"]*[^ <>".,;:!?)]',
    rf"[{_LATIN}\w][{_LATIN}\w.%+-]*@[\w-]+(?:\.[\w-]+)+",
    rf"\w[\w.-]*\.(?:{_ENDINGS})\b(?:/[\w/-]*)?",
)
_PLACEHOLDER = rf"\$?\{{+[^{{}}]*\}}+|%(?:\(\w+\)|\d\$)?[sdf]\b|[@#$][{_LATIN}][{_LATIN}\w]*"
_CODE = rf"(?:\d+(?:[.,]\d+)*[A-Za-wyz]|[{_LATIN}]+[\d_]|[A-Z]+-\d)(?:[{_LATIN}\w]|[.-]\d)*"
# The first pattern that matches decides the kind. RE2 cannot look behind, so a pattern that must
# not start inside a word begins with the space before it.
_PATTERNS = (
    (SYMBOL, f" ?(?:{TAG})"),
    (QUOTE, r' ?"(?: "\w[^"]*"|[^"])*"'),  # it may hold another quotation
    (QUOTE, r" ?(?:“[^”]*”|«[^«»]*»|„[^„“”]*[“”]|`[^`]+`)"),
    (QUOTE, r" ['‘](?:\w['’]\w|[^'‘’])+['’]\B"),
    (NAME, f" ?(?:{'|'.join(_ADDRESSES)}|{_PLACEHOLDER})"),
    (NUMBER, _TELEPHONE),
    (NUMBER, rf" ?\d+(?:st|nd|rd|th|s)\b|{_SIGN}{_DIGITS}(?:{_UNIT})"),
    (NAME, f" ?{_CODE}"),
    (NUMBER, rf"{_SIGN}{_DIGITS}\+?"),
    (WORD, rf" ?(?:{TITLE}|(?:[A-Za-z]\.){{2,}}|(?:vs|Jr|Sr|Inc|Ltd|approx)\.)"),
    (WORD, r"['’](?i:s|t|d|m|re|ve|ll)\b| ?(?:[OD]['’][A-Z])?\pL[\pL\x{300}-\x{36f}]*| &\B"),
    (PUNCTUATION, rf" ?(?:{STOP}|[,;:'’–—-])"),
    (SYMBOL, " ?."),
)


class Tokens(NamedTuple):
    """The tokens of all lines in one row. Each line ends with an empty token of the kind `END`.

    Attributes:
        text: The token as it was written.
        space: The space before it, or "".
        kind: One of the kinds above.
        line: The number of its line.
        sentence: The number of its sentence, counted through all lines.
        term: Its fixed translation, as `Terms` stores it, or "".
    """

    text: tf.Tensor
    space: tf.Tensor
    kind: tf.Tensor
    line: tf.Tensor
    sentence: tf.Tensor
    term: tf.Tensor

    def are(self, *kinds: str) -> tf.Tensor:
        return tf.reduce_any(tf.equal(self.kind[:, None], kinds), axis=1)

    def match(self, pattern: str) -> tf.Tensor:
        return tf.strings.regex_full_match(self.text, pattern)

    @property
    def lower(self) -> tf.Tensor:
        """The text in lower case, with straight apostrophes."""
        return fold(self.text)

    def marked(self, chosen: tf.Tensor, kind: Any) -> Self:
        """Give the chosen tokens another kind."""
        return self._replace(kind=tf.where(chosen, kind, self.kind))

    def merged(self, continues: tf.Tensor) -> Self:
        """Join each token for which `continues` is true to the one before it."""
        text = join(tf.where(continues, self.space, "") + self.text, number_groups(~continues))
        firsts = tf.where(~continues)[:, 0]
        return type(self)(*(tf.gather(field, firsts) for field in self))._replace(text=text)


def tokenize(lines: tf.Tensor) -> Tokens:
    """Cut normalised lines `[batch]` into tokens. Each line counts as one sentence so far."""
    anything = "|".join(f"(?:{pattern})" for _, pattern in _PATTERNS)
    spaced = tf.where(tf.equal(lines, ""), "", " " + lines)
    rows = tf.strings.split(tf.strings.regex_replace(spaced, anything, rf"\0{CUT}"), CUT)
    spans, line = rows.values, tf.cast(rows.value_rowids(), tf.int32)
    kind = tf.fill(tf.shape(spans), END)
    for name, pattern in reversed(_PATTERNS):
        kind = tf.where(tf.strings.regex_full_match(spans, pattern), name, kind)
    text = tf.strings.regex_replace(spans, "^ ", "")
    space = tf.where(tf.equal(text, spans), "", " ")
    return Tokens(text, space, kind, line, line, tf.zeros_like(text))


def fold(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(tf.strings.lower(text, encoding="utf-8"), "’", "'")


def shifted(values: tf.Tensor, by: int) -> tf.Tensor:
    """Return for each token the value `by` places after it, or before it if `by` is negative."""
    padded = tf.concat([nothing := tf.zeros([abs(by)], values.dtype), values, nothing], axis=0)
    return padded[abs(by) + by :][: tf.size(values)]


def number_groups(starts: tf.Tensor) -> tf.Tensor:
    """Number groups of neighbours from 0, given which tokens start one."""
    return tf.cumsum(tf.cast(starts, tf.int32)) - 1


def starts_of(groups: tf.Tensor) -> tf.Tensor:
    return tf.not_equal(groups + 1, shifted(groups + 1, -1))


def join(text: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """Return the joined text of each group."""
    count = tf.reduce_max(tf.pad(groups + 1, [[1, 0]]))
    return tf.strings.unsorted_segment_join(text, groups, count)


def over_group(reduce: Callable[..., tf.Tensor], values: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """Return for each token the result of a `tf.math.segment_*` function over its group."""
    return tf.gather(reduce(values, groups), groups)


def total(values: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """Return for each token the sum, or the count of true values, over its group."""
    return over_group(tf.math.segment_sum, tf.cast(values, tf.int32), groups)


def total_before(values: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """Return for each token the sum over the earlier tokens of its group."""
    running = tf.cumsum(tf.cast(values, tf.int32), exclusive=True)
    return running - over_group(tf.math.segment_min, running, groups)
