"""Sorts the rows of a user's glossary into terms, which are inflected, and whole sentences."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from msvdtr_tf.errors import UserError
from msvdtr_tf.language.inflection import known_nouns, lower
from msvdtr_tf.language.lexicon import ADJECTIVE, NAME, NOUN, VERB, Entry
from msvdtr_tf.language.normalizing import normalize

LONGEST_TERM = 6  # in words
_SENTENCE = re.compile(r"^an? |\b(is|are|was|were)\b|\w{3}[.…]\W*$|[!?]\W*$", re.IGNORECASE)


@dataclass(frozen=True)
class Glossary:
    """The translations that a user has fixed.

    Attributes:
        rows: The rows as they were given.
        terms: The words and phrases among them, which are inflected to fit their sentence.
        sentences: The approved translation of each whole sentence, by its `sentence_key`.
    """

    rows: Mapping[str, str] = field(default_factory=dict)
    terms: tuple[Entry, ...] = ()
    sentences: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Mapping[str, str], lexicon: Iterable[Entry] = ()) -> Self:
        """Sort the rows. `lexicon` tells which words are verbs, adjectives and common nouns.

        >>> glossary = Glossary.of({"car": "otomobil", "to film": "çekmek", "The end.": "Son."})
        >>> [entry.kind for entry in glossary.terms], glossary.sentences
        (['noun', 'verb'], {'the end': 'Son.'})
        """
        rows = {_tidy(source): _tidy(target) for source, target in rows.items()}
        if "" in rows or "" in rows.values():
            raise UserError("Each row of a glossary needs a text and its translation.")
        kinds: dict[str, set[str]] = defaultdict(set)
        for entry in lexicon:
            kinds[entry.source.lower()].add(entry.kind)
        # A spreadsheet in which every row has a capital does not say which rows are names.
        capitals_tell = any(source[0].islower() for source in rows)
        terms: dict[str, str] = {}
        sentences: dict[str, str] = {}
        for source, target in rows.items():
            if _SENTENCE.search(source) or len(source.split()) > LONGEST_TERM:
                _add(sentences, sentence_key(source), target)
            elif capitals_tell or not _is_common(source, target, kinds):
                _add(terms, source, target)
            else:
                _add(terms, source.lower(), lower(target))
        entries = tuple(_entry(source, target, kinds) for source, target in terms.items())
        return cls(rows, entries, sentences)

    def checksum(self) -> str:
        """Return a digest of the rows, which tells whether stored results used this glossary."""
        return hashlib.sha256(json.dumps(dict(self.rows), sort_keys=True).encode()).hexdigest()


def sentence_key(sentence: str) -> str:
    """Return a sentence without what may differ where it recurs: capitals and a last full stop."""
    return sentence.lower().replace("’", "'").rstrip(" .")


def _tidy(text: str) -> str:
    return normalize(text, "cased", "")


def _add(table: dict[str, str], source: str, target: str) -> None:
    if table.setdefault(source, target) != target:
        raise UserError(
            f"The glossary translates {source!r} both as {table[source]!r} and as {target!r}. "
            "Remove one of the two rows."
        )


def _is_common(source: str, target: str, kinds: Mapping[str, set[str]]) -> bool:
    """Say whether a row has capitals only because its cells begin with one."""
    if source == target or source[1:] != source[1:].lower() or target[1:] != lower(target[1:]):
        return False
    readings = kinds.get(source.lower(), set())
    return NAME not in readings and (bool(readings) or " " in source)


def _entry(source: str, target: str, kinds: Mapping[str, set[str]]) -> Entry:
    word = source.removeprefix("to ")
    readings = kinds.get(word, set())
    if target.endswith(("mak", "mek")):
        # Some nouns look like infinitives, such as "ekmek" for bread.
        is_noun = readings == {NOUN} or target.split()[-1] in known_nouns()
        if word != source or not (is_noun or source[0].isupper()):
            return Entry(word, target, VERB)
    if source != source.lower():
        return Entry(source, target, NAME)
    return Entry(source, target, ADJECTIVE if ADJECTIVE in readings else NOUN)
