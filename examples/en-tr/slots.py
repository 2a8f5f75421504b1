"""Finds the words of a sentence pair that a placeholder can stand for on both sides at once.

A slot is a span of English tokens together with the Turkish word that translates it, and that
word's suffix.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from sources import lower

from msvdtr_tf.language import Entry, Stem
from msvdtr_tf.text import SourceToken

_LONGEST_PHRASE = 3  # in tokens
_NUMBERS = {"two": "iki", "three": "üç", "four": "dört", "five": "beş", "six": "altı", "ten": "on"}
_ONLY_SUFFIXES = {"adjective": ("", "dir", "ydi"), "number": ("",)}
_SPANS = {
    "quote": r'"[^"]*"|“[^”]*”',
    "number": r"[%$€£]?\d+(?:[.,:/-]\d+)*(?:\.(?= ))?",
}


@dataclass(frozen=True)
class Slot:
    """Where a word stands in each sentence, and what follows its stem there."""

    tokens: range
    turkish: tuple[int, int]
    kind: str
    ending: str  # in English
    suffixes: tuple[str, ...]  # those that the Turkish spelling allows, the likeliest first


@dataclass
class Example:
    """A pair with its slots. The `fixed` ones always get a placeholder."""

    tokens: list[SourceToken]
    turkish: str
    fixed: list[Slot] = field(default_factory=list)
    optional: list[Slot] = field(default_factory=list)

    def is_free(self, slot: Slot) -> bool:
        return all(
            not set(slot.tokens) & set(other.tokens)
            and (slot.turkish[1] <= other.turkish[0] or other.turkish[1] <= slot.turkish[0])
            for other in self.fixed + self.optional
        )

    def english_of(self, slot: Slot) -> str:
        return "".join(self.tokens[at].shown for at in slot.tokens).strip()


def find_spans(example: Example) -> bool:
    """Add the slots of names, numbers, quotes and symbols. Say whether the pair keeps them all."""
    for at, token in enumerate(example.tokens):
        if token.kind == "edge":
            return False
        if token.kind not in ("name", "number", "quote", "symbol"):
            continue
        text = token.text.removesuffix("s") if token.kind == "number" else token.text
        patterns = [re.escape(text), *([_SPANS[token.kind]] if token.kind in _SPANS else [])]
        for pattern in patterns:
            joint = "'?" if token.kind == "quote" else "'"
            found = re.finditer(rf"(?<![\w%])(?:{pattern})(?:{joint}(\w+))?(?!\w)", example.turkish)
            ending = "s" if text != token.text else ""
            slots = [
                Slot(range(at, at + 1), each.span(), token.kind, ending, (suffix,))
                for each in found
                if (suffix := _name_suffixes().get(each[1] or "")) is not None
            ]
            slots = [slot for slot in slots if example.is_free(slot)]
            if len(slots) == 1 or (slots and pattern == patterns[0]):
                example.fixed.append(slots[0])
                break
        else:
            if token.kind != "name":
                return False
    rest = example.turkish
    for slot in sorted(example.fixed, key=lambda slot: slot.turkish, reverse=True):
        rest = rest[: slot.turkish[0]] + rest[slot.turkish[1] :]
    return not re.search(r"[^a-zA-ZçÇğĞıİöÖşŞüÜâîû .,;:!?'-]", rest)


class WordFinder:
    """Finds the slots of a lexicon's words."""

    def __init__(self, lexicon: Iterable[Entry]) -> None:
        self._readings: dict[str, list[tuple[str, str, Stem]]] = defaultdict(list)
        # Few pairs have digits, so numbers in words also teach that Turkish says "3 cow".
        for english, turkish in _NUMBERS.items():
            self._readings[english].append(("number", "", Entry(english, turkish, "noun").stem()))
        for entry in lexicon:
            if entry.kind != "name" and entry.target.islower():
                stem = entry.stem()
                for form, ending in dict.fromkeys([(entry.source, ""), *entry.english_forms()]):
                    if ending not in ("er", "est"):
                        self._readings[form].append((entry.kind, ending, stem))

    def add_slots(self, example: Example) -> None:
        turkish = lower(example.turkish)
        for length in range(_LONGEST_PHRASE, 0, -1):
            for at in range(len(example.tokens) - length + 1):
                form = "".join(token.shown for token in example.tokens[at : at + length]).strip()
                for kind, ending, stem in self._readings.get(form, ()):
                    found = list(_occurrences(stem, kind, ending, turkish))
                    if len(found) == 1:
                        slot = Slot(range(at, at + length), found[0][0], kind, ending, found[0][1])
                        if example.is_free(slot):
                            example.optional.append(slot)


def _occurrences(
    stem: Stem, kind: str, ending: str, turkish: str
) -> Iterator[tuple[tuple[int, int], tuple[str, ...]]]:
    for spelling in dict.fromkeys([stem.hard, stem.soft]):
        if spelling not in turkish:
            continue
        adverb = "(?: bir şekilde| olarak|[cç][ae])" if ending == "ly" else ""
        for found in re.finditer(rf"\b{re.escape(spelling)}{adverb}(\w*)", turkish):
            suffixes = _suffixes_by_form(stem).get(stem.hard + found[1] if adverb else found[0], ())
            if suffixes and suffixes[0] in _ONLY_SUFFIXES.get(kind, suffixes):
                yield found.span(), suffixes


def settle_suffixes(examples: Sequence[Example]) -> None:
    """Decide whether a word such as "topu" is "the ball" or "its ball".

    After a vowel the two are spelled differently. A naive Bayes classifier learns from those words.
    """
    counts = {"yi": Counter[str](), "si": Counter[str]()}
    for example in examples:
        for slot in example.optional:
            if slot.suffixes in (("yi",), ("si",)):
                counts[slot.suffixes[0]].update(_context(example, slot))

    def likelihood(suffix: str, context: list[str]) -> float:
        seen = counts[suffix]
        return math.log(seen[""]) + sum(math.log((seen[x] + 0.5) / seen[""]) for x in context[1:])

    for example in examples:
        is_yours = any(token.shown.strip() == "your" for token in example.tokens)
        for at, slot in enumerate(example.optional):
            chosen = slot.suffixes[-1 if is_yours and slot.suffixes[-1][:1] == "n" else 0]
            if slot.suffixes == ("yi", "si"):
                context = _context(example, slot)
                chosen = max(slot.suffixes, key=lambda suffix: likelihood(suffix, context))
            example.optional[at] = replace(slot, suffixes=(chosen,))


def _context(example: Example, slot: Slot) -> list[str]:
    before, after = example.turkish[: slot.turkish[0]], example.turkish[slot.turkish[1] :]
    english = [token.shown for token in example.tokens] + [""]
    return [
        "",
        f"after {before[-3:]}",
        f"before {after[:6]}",
        f"English after {english[slot.tokens.start - 1]}",
        f"English before {english[slot.tokens.stop]}",
    ]


@cache
def _suffixes_by_form(stem: Stem) -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for suffix, form in stem.forms().items():
        found[form] = (*found.get(form, ()), suffix)
    return found


@cache
def _name_suffixes() -> dict[str, str]:
    """Map every spelling of a suffix to the one after "kedi": a name's sound cannot be seen."""
    names = [f"B{vowel}{end}" for end in ("", "m", "k") for vowel in "ieaıoöuü"]
    forms = [Entry(name, name, "name").stem().forms() for name in names]
    found: dict[str, str] = {}
    for suffix in forms[0]:
        for each in forms:
            found.setdefault(each[suffix].partition("'")[2], suffix)
    return found
