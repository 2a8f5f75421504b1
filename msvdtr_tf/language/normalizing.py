"""Normalises case, punctuation and spaces. `msvdtr_tf.text` applies the same rules in a graph."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

import regex

from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.language.codes import DOTLESS_I_LANGUAGES, base_language

Normalization = Literal["caption", "cased", "none"]
NORMALIZATIONS: tuple[Normalization, ...] = get_args(Normalization)
Replacement = tuple[str, str]
# Soft hyphen, zero-width space, direction marks and BOM. Joiners stay: Persian spells with them.
_INVISIBLE: Replacement = ("[\u00ad\u200b\u200e\u200f\ufeff]", "")
_SPACES: tuple[Replacement, ...] = ((r"[\p{Z}\p{Cc}]+", " "), ("^ | $", ""))
# Dropped, not spaced, so that a name and its suffix (Ankara'da) stay one word.
_APOSTROPHES: Replacement = ("['’‘ʼ`´]", "")
_PUNCTUATION: Replacement = (r"[\p{P}<>|=+^~]", " ")
# TensorFlow's lower-casing stops at a NUL.
_NUL: Replacement = (r"\x00", " ")
_LETTERS = r"[^\p{Z}\p{Cc}\p{P}<>|=+^~]+"
# Matches the raw text that the `caption` normalisation turns into one word.
CAPTION_WORD = f"{_LETTERS}(?:{_APOSTROPHES[0]}+{_LETTERS})*"


@dataclass(frozen=True)
class Rules:
    """The steps of a normalisation, in the order in which they are applied.

    Attributes:
        compose: Whether to apply Unicode NFC, which joins letters and their accents.
        before: Regular expressions and their replacements, applied before lower-casing.
        lower: Whether to lower-case the text.
        after: Regular expressions and their replacements, applied last.
    """

    compose: bool = False
    before: tuple[Replacement, ...] = ()
    lower: bool = False
    after: tuple[Replacement, ...] = ()


def rules_for(normalization: str, language: str) -> Rules:
    """Return the steps that `normalize` applies.

    Args:
        normalization: `caption`, `cased` or `none`.
        language: A language code, such as `tr`.

    Returns:
        The rules for that language.

    Raises:
        UserError: If there is no such normalisation.
    """
    if normalization == "none":
        return Rules()
    if normalization == "cased":
        return Rules(compose=True, before=(_INVISIBLE,), after=_SPACES)
    if normalization != "caption":
        hint = suggest(normalization, NORMALIZATIONS)
        raise UserError(f"There is no normalising called {normalization!r}. {hint}")
    dotless = base_language(language) in DOTLESS_I_LANGUAGES
    casing: tuple[Replacement, ...] = (
        # Unicode lowers İ to i and a combining dot, which other tools leave behind as well.
        ("İ|i\u0307", "i"),
        # Stated for every language, since TensorFlow would follow the machine's locale.
        ("I", "ı" if dotless else "i"),
    )
    return Rules(
        compose=True,
        before=(_INVISIBLE, _NUL, *casing),
        lower=True,
        after=(_APOSTROPHES, _PUNCTUATION, *_SPACES),
    )


def normalize(text: str, normalization: str, language: str) -> str:
    """Normalise one sentence.

    >>> normalize("İKİ KADIN Ankara’da, IŞIKTA.", "caption", "tr")
    'iki kadın ankarada ışıkta'

    Args:
        text: The sentence.
        normalization: `caption` lower-cases and removes punctuation. `cased` only applies Unicode
            NFC and tidies spaces. `none` changes nothing.
        language: A language code. It decides whether I becomes i or, as in Turkish, ı.

    Returns:
        The normalised sentence.

    Raises:
        UserError: If there is no such normalisation.
    """
    return _normalizer(normalization, language)(text)


@cache
def _normalizer(normalization: str, language: str) -> Callable[[str], str]:
    rules = rules_for(normalization, language)
    before = [(regex.compile(pattern), new) for pattern, new in rules.before]
    after = [(regex.compile(pattern), new) for pattern, new in rules.after]

    def apply(text: str) -> str:
        if rules.compose:
            text = unicodedata.normalize("NFC", text)
        for pattern, new in before:
            text = pattern.sub(new, text)
        if rules.lower:
            text = text.lower()
        for pattern, new in after:
            text = pattern.sub(new, text)
        return text

    return apply
