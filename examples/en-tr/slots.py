"""Finds the words of a sentence pair that can be exchanged on both sides at once.

A slot is an English word together with the Turkish word that translates it. `build_corpus.py`
fills slots with nouns of the glossary, and with placeholders for the words that are to be copied.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from msvdtr_tf.language.harmony import add_suffix

Pair = tuple[str, str]
Span = tuple[int, int]

WORD = re.compile(r"\w+")
TURKISH_WORD = re.compile(r"\w+(?:'\w+)?")
ARTICLES = {"a", "an", "the"}
# A noun's suffixes, as they are spelled after "kedi". Where two look alike, the first is meant.
SUFFIXES = (
    *("", "yi", "ye", "de", "den", "nin", "yle", "deki", "li", "dir", "ydi"),
    *("si", "sini", "sine", "sinde", "sinden", "sinin", "siyle"),
    *("ler", "leri", "lere", "lerde", "lerden", "lerin", "lerle", "lerini", "lerine", "lerinde"),
)
SOFTENED = {"k": "ğ", "p": "b", "ç": "c", "t": "d"}
# Turkish takes in a foreign verb with "yapmak". Each row has an English verb with its ending,
# the Turkish verb at the end of the sentence, and the form of "yapmak" that replaces that.
VERBS = (
    (r"\b(?:is|are) (\w{3,}(ing))\b", r"(\w+yor)\.$", "yapıyor"),
    (
        r"^(?:An?|The) (?:man|woman|person|boy|girl|cat|dog) (\w{3,}(s))\b",
        r"(\w+yor)\.$",
        "yapıyor",
    ),
    (r"^(?:He|She|Tom|Mary|The \w+) (\w{3,}(ed))\b", r"(\w+[dt][ıiuü])\.$", "yaptı"),
)
# These verbs often share their meaning with the word before them, as in "dans ediyor".
LIGHT_VERBS = re.compile("ed|et|yap|söyl|al|ver|çek|at|ol|gör")


@dataclass(frozen=True)
class Slot:
    """Where a word stands in each sentence, and what follows its stem there."""

    english: Span
    turkish: Span
    kind: str  # noun, name or verb
    ending: str = ""  # in English
    suffix: str = ""  # in Turkish; for a verb, the form of "yapmak"


def lower(turkish: str) -> str:
    return turkish.replace("I", "ı").replace("İ", "i").lower()


def induce_lexicon(pairs: Iterable[Pair]) -> dict[str, str]:
    """Pair each word that follows "a" with the word that most often stands beside "bir" then."""
    together: dict[str, Counter[str]] = defaultdict(Counter)
    english_counts, turkish_counts = Counter[str](), Counter[str]()
    for english, turkish in pairs:
        nouns = re.findall(r"\ban? (\w{3,})", english.lower())
        beside = re.findall(r"(?:(\w+) )?\bbir (\w+)", lower(turkish))
        words = [word for both in beside for word in both if word]
        english_counts.update(nouns)
        turkish_counts.update(words)
        for noun in nouns:
            together[noun].update(words)
    lexicon = {}
    for noun, counts in together.items():
        dice = {w: 2 * n / (english_counts[noun] + turkish_counts[w]) for w, n in counts.items()}
        best = max(dice, key=dice.__getitem__, default="")
        if counts[best] >= 3 and dice[best] >= 0.3:
            lexicon[noun] = min((w for w in counts if best.startswith(w)), key=len)
    return lexicon


def find_slots(pair: Pair, lexicon: Mapping[str, str]) -> list[Slot]:
    """Return the slots of a pair. No two of them share a word."""
    slots: list[Slot] = []
    for slot in (*_verbs(*pair), *_nouns_and_names(*pair, lexicon)):
        if all(slot.english != s.english and slot.turkish[1] != s.turkish[1] for s in slots):
            slots.append(slot)
    return slots


def fill(pair: Pair, fillings: Sequence[tuple[Slot, str, str]]) -> Pair:
    """Put an English and a Turkish text into each of the given slots."""
    english, turkish = pair
    for slot, new, _ in sorted(fillings, key=lambda each: each[0].english, reverse=True):
        english = english[: slot.english[0]] + new + english[slot.english[1] :]
    for slot, _, new in sorted(fillings, key=lambda each: each[0].turkish, reverse=True):
        turkish = turkish[: slot.turkish[0]] + new + turkish[slot.turkish[1] :]
    return english, turkish


def _verbs(english: str, turkish: str) -> Iterator[Slot]:
    if " and " in english or "," in english:
        return
    for english_verb, turkish_verb, light_verb in VERBS:
        source, target = re.search(english_verb, english), re.search(turkish_verb, turkish)
        if source and target and not LIGHT_VERBS.match(target[1]):
            yield Slot(source.span(1), target.span(1), "verb", source[2], light_verb)


def _nouns_and_names(english: str, turkish: str, lexicon: Mapping[str, str]) -> Iterator[Slot]:
    words = list(WORD.finditer(english))
    texts = ["", *(word[0].lower() for word in words), ""]
    for word, before, text, after in zip(words, texts, texts[1:], texts[2:], strict=False):
        if texts.count(text) > 1:
            continue
        if word[0].isdigit() or (word[0].istitle() and len(text) > 2):
            found = list(re.finditer(rf"\b{word[0]}(?:'(\w+))?\b", turkish))
            if len(found) == 1 and (suffix := _name_suffixes().get(found[0][1] or "")) is not None:
                yield Slot(word.span(), found[0].span(), "name", "", suffix)
                continue
        stem = text if text in lexicon else text.removesuffix("s")
        if stem not in lexicon:
            continue
        forms = _forms(lexicon[stem])
        found = [each for each in TURKISH_WORD.finditer(turkish) if lower(each[0]) in forms]
        if len(found) == 1:
            suffixes = forms[lower(found[0][0])]
            # "Topu" is "the ball" or "its ball". Only a bare article shows that it is the first.
            if len(suffixes) == 1 or (before in ARTICLES and after != "of"):
                yield Slot(word.span(), found[0].span(), "noun", text[len(stem) :], suffixes[0])


@cache
def _forms(noun: str) -> dict[str, list[str]]:
    """Map each form of a Turkish noun to the suffixes that it may hold."""
    forms = defaultdict(list)
    for suffix in SUFFIXES:
        added = fitted_suffix(noun, suffix)
        forms[noun + added].append(suffix)
        if noun[-1] in SOFTENED and re.match("[aeıiuü]", added):
            forms[noun[:-1] + SOFTENED[noun[-1]] + added].append(suffix)
    return forms


def fitted_suffix(noun: str, suffix: str) -> str:
    """Return a suffix as it is spelled after `noun`."""
    end = re.sub(".*(?=[aeıioöuü])", "", noun)  # all that matters, so the answer is often cached
    return add_suffix(end, suffix)[len(end) :]


@cache
def _name_suffixes() -> dict[str, str]:
    """Map every spelling of a suffix to the one after "kedi": a name's sound cannot be seen."""
    ends = [vowel + consonant for vowel in "aeoö" for consonant in ("", "m", "k")]
    return {fitted_suffix(end, suffix): suffix for suffix in reversed(SUFFIXES) for end in ends}
