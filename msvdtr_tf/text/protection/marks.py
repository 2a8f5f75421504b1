"""The two ways of showing a hidden span to a model: placeholders and stand-ins.

`en-tr` was trained to carry placeholders over. Any other translator gets stand-ins, which look like
the codes and numbers that all translators copy.
"""

from collections.abc import Callable, Collection, Sequence
from typing import ClassVar

import tensorflow as tf

from msvdtr_tf.language.lexicon import ADJECTIVE, NAME, NOUN, VERB, Entry
from msvdtr_tf.text.protection.sentences import is_caseless
from msvdtr_tf.text.protection.tokens import (
    CLOSING,
    EDGE,
    END,
    HIDDEN,
    NUMBER,
    PUNCTUATION,
    QUOTE,
    SYMBOL,
    TAG,
    WORD,
    Tokens,
    shifted,
    total,
    total_before,
)
from msvdtr_tf.text.protection.words import Words
from msvdtr_tf.token_ids import UNK

Tokenize = Callable[[tf.Tensor], tf.RaggedTensor]
PLACEHOLDERS = "①②③④⑤⑥⑦⑧"
# Each tells the model what kind of span the placeholder after it stands for. A name has none.
HINTS = {SYMBOL: "ⓢ", NUMBER: "ⓓ", QUOTE: "ⓠ", NOUN: "ⓝ", ADJECTIVE: "ⓐ", VERB: "ⓥ"}


class Marks(tf.Module):
    """How one kind of model is shown a sentence.

    Attributes:
        pattern: Matches the marks, which are removed from a translation that has too many.
        limits: As `divide` takes them.
        lowest_score: A translation with a lower mean log probability is doubtful.
    """

    pattern: ClassVar[str]
    limits: ClassVar[tuple[int, int, int]]
    lowest_score: ClassVar[float]
    patterns: Collection[str] = ()

    def classify(self, tokens: Tokens) -> Tokens:
        """Find the spans that this model needs hidden, besides those that all models do."""
        raise NotImplementedError

    def foreign(self, tokens: Tokens) -> tf.Tensor:
        """Say which tokens show that the model does not know their sentence's words."""
        raise NotImplementedError

    def words(self, tokens: Tokens) -> tf.Tensor:
        """Return each token that is not hidden as the model reads it, with the space before it."""
        raise NotImplementedError

    def marks(self, tokens: Tokens, number: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the mark of each hidden token, given its number, and the text to put before it."""
        raise NotImplementedError


class Placeholders(Marks):
    """For a model that reads lower-case English, and was trained on `PLACEHOLDERS` and `HINTS`."""

    pattern = f"[{PLACEHOLDERS}]"
    limits = (26, 56, len(PLACEHOLDERS))
    lowest_score = -0.5  # below it, most validation lines were wrong

    def __init__(self, known: Collection[str], lexicon: Sequence[Entry]) -> None:
        super().__init__()
        self.vocabulary = Words(known, lexicon)
        self.patterns = self.vocabulary.patterns

    def classify(self, tokens: Tokens) -> Tokens:
        tokens = self.vocabulary.find_rare(self.vocabulary.find_names(tokens))
        unknown = tokens.are(WORD) & ~self.vocabulary.knows(tokens)
        kind = tf.where(tokens.match(r"\pL{3,}(ed|al|ic|ous|ive|ble|ful|less|ly)"), ADJECTIVE, NOUN)
        return tokens.marked(unknown, kind)

    def foreign(self, tokens: Tokens) -> tf.Tensor:
        copied = tf.equal(tokens.term, "")
        has_words = total(tokens.are(WORD) | ~copied, tokens.sentence) > 0
        # In capitals and title case, an unknown word cannot be told from a name.
        is_guess = tokens.are(NAME) & tokens.match(r"[\pL ]+") & (is_caseless(tokens) | ~has_words)
        return copied & (tokens.are(NOUN, ADJECTIVE) | is_guess)

    def words(self, tokens: Tokens) -> tf.Tensor:
        is_dash = tokens.match("[–—]")
        text = tf.where(tokens.match("&"), "and", tf.where(is_dash, "-", tokens.lower))
        after_symbol = shifted(tokens.are(SYMBOL, QUOTE) | is_dash, -1) & tokens.match(r"\pL.*")
        space = tf.where(tokens.match(CLOSING), "", tokens.space)
        return tf.where(after_symbol | is_dash, " ", space) + text

    def marks(self, tokens: Tokens, number: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        before = tf.fill(tf.shape(number), " ")
        for kind, hint in HINTS.items():
            before = tf.where(tokens.are(kind), f" {hint} ", before)
        return tf.gather(list(PLACEHOLDERS), number), before


class StandIns(Marks):
    """For any other translator. It reads names and whole numbers itself, as they help it.

    Each stand-in ends in 2, "iki", after which a Turkish suffix is spelled as after "kedi".
    """

    letters = "XYZQWVJK"
    pattern = rf"\b(?:[{letters}]2|7\d2)\b"
    limits = (200, 200, len(letters))
    lowest_score = -1.0

    def __init__(self, tokenize: Tokenize, is_english: bool) -> None:
        super().__init__()
        self._tokenize, self._is_english = tokenize, is_english

    def classify(self, tokens: Tokens) -> Tokens:
        ids = self._tokenize(tokens.text)
        unreadable = tf.reduce_any(tf.equal(ids, UNK), axis=1) | tokens.match(r"\pL{40}.*")
        is_plain = tokens.are(SYMBOL) & ~unreadable & ~tokens.match(f".*(?:{TAG}|\\p{{So}}).*")
        tokens = tokens.marked(unreadable & tokens.are(PUNCTUATION), SYMBOL)
        return tokens.marked(is_plain, PUNCTUATION).marked(unreadable & tokens.are(WORD), NAME)

    def foreign(self, tokens: Tokens) -> tf.Tensor:
        """Words of another language fall into many pieces."""
        words = tokens.are(WORD) & tokens.match(r"\p{Ll}+")
        pieces = total(tf.where(words, self._lengths(tokens.text), 0), tokens.sentence)
        is_copied = tokens.are(NAME) & tokens.match(r"[\p{Ll}\p{Lo}]+") & tf.equal(tokens.term, "")
        return is_copied | (2 * pieces > 5 * total(words, tokens.sentence) + 2)

    def words(self, tokens: Tokens) -> tf.Tensor:
        after_mark = shifted(tokens.are(*HIDDEN), -1) & tokens.match(r"\pL.*")
        space = tf.where(after_mark, " ", tokens.space)
        text = tf.strings.regex_replace(tokens.text, "’", "'")
        if not self._is_english:
            return space + text
        lower = tokens.lower
        title = capitalize(lower, "en")
        # The vocabulary tells a word's usual case: "london" takes more pieces than "London".
        is_name = self._lengths(title) < self._lengths(lower)
        is_first = tf.equal(total_before(~tokens.are(EDGE, END), tokens.sentence), 0)
        usual = tf.where(is_name | is_first | tokens.match("I"), title, lower)
        is_acronym = (self._lengths(tokens.text) < self._lengths(usual)) & tokens.match(r"\p{Lu}+")
        several = total(tokens.are(WORD, *HIDDEN), tokens.sentence) > 1
        recased = tokens.are(WORD) & is_caseless(tokens) & several & ~is_acronym
        return space + tf.where(recased, usual, text)

    def marks(self, tokens: Tokens, number: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        code = tf.gather([f"{letter}2" for letter in self.letters], number)
        mark = tf.where(tokens.are(NUMBER), "7" + tf.strings.as_string(number) + "2", code)
        is_readable = tokens.are(NUMBER) & tokens.match(r"\d{1,4}") & ~tokens.match(self.pattern)
        is_crowded = tokens.are(SYMBOL) | shifted(tokens.are(*HIDDEN, WORD), -1)
        return tf.where(is_readable, tokens.text, mark), tf.where(is_crowded, " ", tokens.space)

    def _lengths(self, words: tf.Tensor) -> tf.Tensor:
        return tf.cast(self._tokenize(words).row_lengths(), tf.int32)


def capitalize(text: tf.Tensor, language: str) -> tf.Tensor:
    first = tf.strings.regex_replace(text, "^(.).*", r"\1")
    capital = tf.strings.upper(first, encoding="utf-8")
    if language == "tr":
        capital = tf.where(tf.equal(first, "i"), "İ", capital)
    return capital + tf.strings.regex_replace(text, "^.", "")
