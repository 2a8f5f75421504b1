"""Keeps a text that still holds structure from being read as a sentence.

Lists and records in a cell are taken apart, and HTML tags are removed. Other structure is named:
its row is dropped or, if most rows have it, the corpus is refused.
"""

import ast
import html
import json
import logging
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msvdtr_tf.corpus.languages import DEFAULT_SOURCE, DEFAULT_TARGET, guess_language
from msvdtr_tf.corpus.model import Row
from msvdtr_tf.corpus.reading.table import clean
from msvdtr_tf.errors import UserError

logger = logging.getLogger(__name__)

_OPENS_LIST = re.compile(r"""\s*(?:[\[{][\[{\s]*["']|\[[\[\s]*[\d.]+,|\[\]$|\(["'].*["'], )""")
_STRING = re.compile(r"""((?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"))(\s+(?=["']))?""")
_NUMBERS = re.compile(r"^\[[\[\s]*[\d.]+,[-\d.,\s\[\]]*\]$")
_BETWEEN_CAPTIONS = re.compile(r"[.!?];[^\W\d]")  # as in Charades
_IN_LINE, _BLOCK = "a|b|em|font|i|span|strong|sub|sup|u", "br|div|h[1-6]|li|p|ul"
_MARKERS = "bos|end|eos|image|sos|start|video"  # what models' prompts and targets are wrapped in
_HTML = re.compile(rf"(?i)</(?:{_IN_LINE}|{_BLOCK})>|<br ?/?>|^<(?:{_MARKERS})>|<(?:{_MARKERS})>$")
_TAG = re.compile(rf"(?i)</?(?:{_IN_LINE}|({_BLOCK}|{_MARKERS}))(?: [^<>]*=[^<>]*)? ?/?>")
_SIGNS = re.compile(r"[\[{<>#]")  # a text without these needs no closer look
_SURE = {
    "a list": re.compile(r"""^\[[\[\s]*["'].*["'](?:\s*\]+$|,\s*["'])"""),
    "numbers": _NUMBERS,
    "JSON": re.compile(r"""\{\s*["'][\w /-]+["']\s*:"""),
    "times": re.compile(r"\d:\d\d\S{0,8} --> \d|\d \d+\.\d+##|^\[\d[\d:]*:\d\d[\d:.,>\s–-]*\]"),
    "markup": re.compile(r"""</(?!s>)[A-Za-z][\w:-]*>|<[\w:]+ [\w:-]+=["']|^\{\\\w"""),
}
# One sentence may look like this by chance, but most of a corpus does not.
_LIKELY = {
    "times": re.compile(r"^\W?\d+:\d\d\b|^(?:\S+ )?\W?\d+[.:]\d\S{0,9}\W{1,5}\d+[.:]\d"),
    "several texts": re.compile(r"\w \w+\W? ?(?:\|+|##|<sep>) ?\w+ \w|^1[.)] .* 2[.)] "),
    "a list": re.compile(r"^[\[{][^\]}]*,[^\]}]*[\]}]$"),
    "Python's bytes": re.compile(r"""^b(["']).*\1$"""),
}
_BREAK = re.compile(r"(?<=[.!?]) | [/–—-] | (?=[(\[A-ZÇİÖŞÜ])")
_SAMPLE = 200


def value_of(cell: str) -> Any:
    """Return the list or record that a cell spells in JSON or Python, or else the cell itself."""
    if not _OPENS_LIST.match(cell):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(clean(cell), parse_int=str, parse_float=str)
    # NumPy puts no commas between strings, which Python would then run together.
    source = _STRING.sub(lambda found: found[1] + "," * bool(found[2]), clean(cell))
    errors = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        return json.loads(json.dumps(ast.literal_eval(source)), parse_int=str, parse_float=str)
    return cell


def texts_of(cell: str, are_captions: bool) -> Any:
    """Read a cell of text as `value_of` does. Captions may also have semicolons between them."""
    if are_captions and ";" in cell and _BETWEEN_CAPTIONS.search(cell) and cell[0] not in "[{(":
        return re.split(r";(?=[^\W\d])", cell)
    return cell if cell[:1] == "[" and _NUMBERS.match(cell) else value_of(cell)


def without_html(text: str) -> str:
    """Remove HTML's tags. A lone tag, as in "type <b> for bold", is a word of the sentence."""
    if "<" not in text or not _HTML.search(text):
        return text
    return clean(html.unescape(_TAG.sub(lambda tag: " " if tag[1] else "", text)))


def structure_in(text: str) -> str | None:
    """Name the structure that a text surely holds, or return None for a sentence."""
    if not _SIGNS.search(text):
        return None
    return next((name for name, pattern in _SURE.items() if pattern.search(text)), None)


def refuse_structure(rows: Sequence[Row], is_confirmed: bool) -> None:
    """Refuse rows if most of a language's texts hold structure.

    `is_confirmed` says that the user has named the columns, so that a mere likeness only warns.
    """
    sample = rows[:: len(rows) // _SAMPLE + 1]
    for language in dict.fromkeys(language for row in sample for language in row.texts):
        texts = {row.texts[language]: row for row in sample if language in row.texts}
        found = {n: [text for text in texts if structure_in(text) == n] for n in _SURE}
        kind = next((name for name in found if 2 * len(found[name]) > len(texts)), None)
        mend = "Put each sentence in a cell of its own"
        if kind is None:
            found = {name: list(filter(each.search, texts)) for name, each in _LIKELY.items()}
            found["two languages"] = _bilingual(list(texts))
            kind = next((n for n in found if 2 * len(found[n]) > max(len(texts), 2)), None)
            mend += ". If these really are sentences, name the columns with `columns`"
        if kind is not None:
            text = found[kind][0]
            message = f"{texts[text].place} and most other rows hold {kind}: {text[:80]!r}."
            if not is_confirmed or structure_in(text):
                raise UserError(f"{message} {mend}.")
            logger.warning("%s They are read as sentences.", message)


def _bilingual(texts: list[str]) -> list[str]:
    """Return the texts of two parts, if their first and last parts are in different languages."""
    parts = {text: [p for p in _BREAK.split(text) if p.count(" ") > 1] for text in texts}
    parts = {text: each for text, each in parts.items() if len(each) > 1}
    if 2 * len(parts) <= max(len(texts), 2):
        return []
    firsts, lasts = ([each[index] for each in parts.values()] for index in (0, -1))
    first = guess_language(firsts, [DEFAULT_TARGET, DEFAULT_SOURCE])
    last = guess_language(lasts, [first])
    return list(parts) if guess_language(firsts, [last]) != last else []
