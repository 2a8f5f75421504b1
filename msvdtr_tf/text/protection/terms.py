"""Finds the words and phrases that have a fixed translation."""

import re
from collections.abc import Collection, Iterable

import tensorflow as tf

from msvdtr_tf.language.inflection import Stem
from msvdtr_tf.language.lexicon import ADJECTIVE, KINDS, NAME, NOUN, VERB, Entry
from msvdtr_tf.text.protection.tokens import Tokens, shifted
from msvdtr_tf.text.segmenter import lookup_table

AS_WRITTEN = "plain -"  # the pattern of a word that takes no Turkish suffix
_AS_VERB = "\t"  # starts the key of a form's reading as a verb
_BEFORE_A_VERB = "i|you|we|they|he|she|it|who|to|can|will|would|could|may|must|should|not|'t|'ll"
_AFTER_A_VERB = "an?|the|that|his|her|their|its|our|your|him|them|it"
_BEFORE_A_NOUN = "an?|the|this|these|some|of|in|on|with|for|by|from|his|her|their|its|my|our|your"


class Terms(tf.Module):
    """A table of terms in all their forms.

    A token's `term` holds, with tabs between them, its kind, its English ending and its `Stem`.

    Args:
        entries: The terms.
        known: Forms to leave out, because the model translates them itself.
        languages: The source and the target language. Only English and Turkish are inflected.
    """

    def __init__(
        self, entries: Iterable[Entry], known: Collection[str], languages: tuple[str, str]
    ) -> None:
        super().__init__()
        exact: dict[str, str] = {}
        inflected: dict[str, str] = {}
        self.patterns: set[str] = set()
        # A form with several readings takes the first: "waves" is a noun before it is a verb.
        for entry in sorted(entries, key=lambda entry: KINDS.index(entry.kind)):
            plain = Stem(entry.target, entry.target, AS_WRITTEN)
            stem = entry.stem() if languages[1] == "tr" else plain
            self.patterns.add(stem.pattern)
            forms = [(entry.source.lower().replace("’", "'"), "")]
            if languages[0] == "en":
                forms += [x for x in entry.english_forms() if x[1] == "s" or languages[1] == "tr"]
            for form, ending in forms:
                if form in known:
                    continue
                term = _describe(entry, stem, ending)
                for key in {form, form.replace("-", " ")}:
                    (inflected if ending else exact).setdefault(key, term)
                    if entry.kind == VERB:
                        exact.setdefault(_AS_VERB + key, term)
        table = inflected | exact
        self._longest = max((len(re.findall(r"\w+|\S", key)) for key in table), default=0)
        self._table = lookup_table(table, "")

    def has(self, words: tf.Tensor) -> tf.Tensor:
        return tf.not_equal(self._table.lookup(words), "")

    def find(self, tokens: Tokens, free: tf.Tensor, needs_capital: bool = False) -> Tokens:
        """Turn each term among the `free` tokens into one token. A longer term comes first."""
        is_capital = tf.not_equal(tokens.text, tf.strings.lower(tokens.text, encoding="utf-8"))
        lower = tokens.lower
        phrases = [lower]
        for step in range(1, self._longest):
            phrases.append(phrases[-1] + shifted(tokens.space + lower, step))
        before, after = shifted(lower, -1), shifted(lower, 1)
        as_verb = tf.strings.regex_full_match(after, _AFTER_A_VERB)
        as_verb &= ~tf.strings.regex_full_match(before, _BEFORE_A_NOUN)
        as_verb |= tf.strings.regex_full_match(before, _BEFORE_A_VERB)
        found, continues = tf.zeros_like(lower), tf.zeros_like(free)
        for length, phrase in reversed(list(enumerate(phrases, 1))):
            verb = self._table.lookup(_AS_VERB + phrase)
            term = tf.where(as_verb & tf.not_equal(verb, ""), verb, self._table.lookup(phrase))
            starts = tf.not_equal(term, "")
            for step in range(length):
                starts &= shifted(free, step)
            if needs_capital:
                starts &= tf.reduce_any([shifted(is_capital, step) for step in range(length)], 0)
            for step in range(1, length):  # of two that overlap, the first stays
                starts &= ~shifted(starts, -step)
            for step in range(1, length):
                continues |= shifted(starts, -step)
            found, free = tf.where(starts, term, found), free & ~starts & ~continues
        is_term = tf.not_equal(found, "")
        tokens = tokens._replace(term=tf.where(is_term, found, tokens.term))
        return tokens.marked(is_term, field(found, 0)).merged(continues)


def field(terms: tf.Tensor, index: int) -> tf.Tensor:
    """Return one of the five fields of each term, or "" where there is no term."""
    return tf.strings.regex_replace(terms, rf"^(?:[^\t]*\t){{{index}}}([^\t]*).*", r"\1")


def _describe(entry: Entry, stem: Stem, ending: str) -> str:
    kind = NAME if entry.kind == NOUN and stem.pattern.startswith(("name", "title")) else entry.kind
    if entry.kind == ADJECTIVE and ending == "ly":
        is_relational = re.search("(s[ae]l|ik|[^l]i)$", stem.hard)
        adverb = f"{stem.inflect('')} {'olarak' if is_relational else 'bir şekilde'}"
        stem = Stem(adverb, adverb, AS_WRITTEN)
    elif entry.kind == ADJECTIVE and ending:
        degree, ending = "daha" if ending == "er" else "en", ""
        stem = Stem(f"{degree} {stem.hard}", f"{degree} {stem.soft}", stem.pattern)
    return "\t".join([kind, ending, *stem])
