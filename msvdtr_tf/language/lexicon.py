"""English words with a fixed translation, and the forms in which they occur in a text."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msvdtr_tf.language import inflection
from msvdtr_tf.language.inflection import Stem

KINDS = NOUN, ADJECTIVE, VERB, NAME = "noun", "adjective", "verb", "name"

_PLURALS = {
    **{"child": "children", "foot": "feet", "goose": "geese", "mouse": "mice", "ox": "oxen"},
    **{"person": "people", "tooth": "teeth", "cactus": "cacti", "fungus": "fungi"},
}


class Entry(NamedTuple):
    """A word or phrase with its translation.

    Attributes:
        source: Its dictionary form.
        target: The translation's dictionary form. A Turkish noun may be followed by its accusative
            in brackets, as in "saat (saati)". A name with no translation is one that the model
            translates itself, such as "Monday".
        kind: `noun`, `adjective`, `verb` or `name`.
    """

    source: str
    target: str
    kind: str

    def stem(self) -> Stem:
        """Analyse the translation as Turkish.

        Returns:
            The translation, ready to be inflected.
        """
        if self.kind == VERB:
            return inflection.verb(self.target)
        text, _, accusative = self.target.removesuffix(")").partition(" (")
        last, form = text.rpartition(" ")[2], accusative.rpartition(" ")[2]
        if form[:1] == last[:1] and form.endswith(tuple("ıiuü")):
            return inflection.noun(text, accusative)
        return inflection.noun(self.target)

    def english_forms(self) -> Iterator[tuple[str, str]]:
        """Inflect the English word by the regular rules.

        A few forms are not English, such as "visitting". They do no harm, since no text has them.

        Yields:
            Each form in lower case, with its ending: "s", "ing", "ed", "ly", "er" or "est".
        """
        text = self.source.lower()
        if self.kind == NOUN:
            before, space, word = text.rpartition(" ")
            yield from ((before + space + form, "s") for form in _with_s(word))
        elif self.kind == ADJECTIVE:
            stem = re.sub("(?<=[^aeiou])y$", "i", text)
            yield re.sub("(?<=[^aeiou])le$", "", re.sub("ic$", "ical", stem)) + "ly", "ly"
            stems = [stem.removesuffix("e"), *[text + text[-1]] * _may_double(text)]
            yield from ((stem + ending, ending) for stem in stems for ending in ("er", "est"))
        elif self.kind == VERB:
            word, space, after = text.partition(" ")
            stems = [word.removesuffix("e"), word, *[word + word[-1]] * _may_double(word)]
            forms = [(form, "s") for form in _with_s(word)]
            forms += [(f"{stem}ing", "ing") for stem in stems]
            forms += [(re.sub("(?<=[^aeiou])y$", "i", stem) + "ed", "ed") for stem in stems]
            yield from ((form + space + after, ending) for form, ending in forms)


def _may_double(word: str) -> bool:
    """Say whether an ending may double the last letter, as in "running"."""
    return bool(re.search("[^aeiou][aeiou][^aeiouwxy]$", word))


def _with_s(word: str) -> list[str]:
    forms = [re.sub("(?<=[^aeiou])y$", "ie", re.sub("(s|x|z|ch|sh)$", r"\1e", word)) + "s"]
    for old, new in ("fe?$", "ves"), ("o$", "oes"), ("man$", "men"):
        if re.search(old, word):
            forms.append(re.sub(old, new, word))
    return [*forms, _PLURALS[word]] if word in _PLURALS else forms


def parse_lexicon(lines: Iterable[str]) -> tuple[Entry, ...]:
    """Read lines of source, target and kind, with tabs between them."""
    entries = []
    for line in filter(str.strip, lines):
        fields = [field.strip() for field in line.split("\t")]
        if len(fields) != len(Entry._fields) or fields[-1] not in KINDS:
            raise ValueError(f"{line!r} is not a word, its translation and one of {KINDS}")
        entries.append(Entry(*fields))
    return tuple(entries)


def without_phrases_of(sentences: Iterable[str], lexicon: Iterable[Entry]) -> tuple[Entry, ...]:
    """Leave out the phrases that occur in some sentences, which a model is about to learn."""
    seen = set()
    for words in (re.findall(r"\w+", sentence.lower()) for sentence in sentences):
        for length in 2, 3:
            seen |= {" ".join(words[at : at + length]) for at in range(len(words) - length + 1)}

    def is_seen(entry: Entry) -> bool:
        forms = [entry.source.lower(), *(form for form, _ in entry.english_forms())]
        return entry.kind != NAME and any(form.replace("-", " ") in seen for form in forms)

    return tuple(entry for entry in lexicon if not is_seen(entry))
