"""Puts hidden spans back into translations, and checks that each one is there exactly once."""

from collections.abc import Iterable
from typing import NamedTuple

import tensorflow as tf

from msvdtr_tf.language.inflection import VOWELS, endings, name_patterns
from msvdtr_tf.text.protection.marks import capitalize
from msvdtr_tf.text.protection.terms import AS_WRITTEN
from msvdtr_tf.text.protection.tokens import CUT, TAG
from msvdtr_tf.text.segmenter import lookup_table

GLUE = "\x02"  # takes away the spaces beside it, as on the inner side of a bracket
_UNKNOWN = "?"
_OPENING, _CLOSING = rf"{GLUE}?(?:[(\[]|<\w).*", rf"{GLUE}?(?:[)\]]|</).*"


class Slots(NamedTuple):
    """The hidden spans of each part of a sentence, `[parts, most marks]`. Spare ones have no mark.

    Attributes:
        mark: What the model saw in the span's place.
        hard: The span or its translation, as in `Stem`.
        soft: As in `Stem`.
        pattern: As in `Stem`.
        is_word: Whether it takes a capital at the start of a sentence.
    """

    mark: tf.Tensor
    hard: tf.Tensor
    soft: tf.Tensor
    pattern: tf.Tensor
    is_word: tf.Tensor


class Restorer(tf.Module):
    """Replaces marks by their spans.

    Args:
        marks: A regular expression for the marks.
        patterns: The inflection patterns of all terms.
        language: The target language. Only Turkish has suffixes after its marks.
    """

    def __init__(self, marks: str, patterns: Iterable[str], language: str) -> None:
        super().__init__()
        self._marks, self._language = marks, language
        table: dict[str, str] = {}
        # A model may spell a suffix as after some other word.
        spellings: dict[str, str] = {}
        for pattern in name_patterns():
            for suffix, ending in endings(pattern).items():
                spellings.setdefault(ending.removeprefix("'"), suffix)
        for pattern in sorted({*patterns, *name_patterns()} - {AS_WRITTEN}):
            table |= {f"{pattern} {suffix}": ending for suffix, ending in endings(pattern).items()}
        self._endings = lookup_table(table, _UNKNOWN)
        self._spellings = lookup_table(spellings, _UNKNOWN)

    def restore(
        self, text: tf.Tensor, slots: Slots, capital: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Restore translations `[rows]`, each with its own row of `slots`.

        A mark that the source did not have is removed, and a span whose mark is missing is added at
        the end. `capital` says which rows start a sentence.

        Returns:
            The translations, and how many faults each one had.
        """
        suffix = r"(?:['’]\pL+)?" if self._language == "tr" else ""
        # Digits count as marks, so that a number that the model made up is noticed.
        marked = rf"(?:{self._marks}|\d+(?:[.,:]\d+)*){suffix}"
        cut = tf.strings.regex_replace(text, marked, rf"{CUT}\0{CUT}")
        pieces = tf.strings.split(cut, CUT).to_tensor("")
        is_mark = tf.strings.regex_full_match(pieces, marked)
        marks = tf.where(is_mark, tf.strings.regex_replace(pieces, "['’].*", ""), _UNKNOWN)
        suffixes = tf.strings.regex_replace(pieces, "^[^'’]*['’]?", "")

        # A whole number may be its own mark several times. Its n-th use goes to its n-th slot.
        same = tf.equal(marks[:, :, None], slots.mark[:, None, :])
        count = tf.cast(same, tf.int32)
        pairs = same & tf.equal(tf.cumsum(count, axis=1), tf.cumsum(count, axis=2))
        place = tf.argmax(tf.cast(pairs, tf.int32), axis=2, output_type=tf.int32)
        is_paired = tf.reduce_any(pairs, axis=2)
        place, is_moved = _with_brackets_in_order(place, is_paired, slots)
        chosen = Slots(*(tf.gather(field, place, batch_dims=1) for field in slots))
        spans, is_odd = self._inflect(chosen, suffixes)
        is_stray = is_mark & ~is_paired
        is_spare = is_stray & tf.strings.regex_full_match(marks, self._marks)
        pieces = tf.where(is_paired, spans, tf.where(is_spare, "", pieces))

        pieces = self._with_capital(pieces, capital[:, None] & (~is_paired | chosen.is_word))
        is_lost = tf.not_equal(slots.mark, "") & ~tf.reduce_any(pairs, axis=1)
        lost = tf.where(is_lost, " " + slots.hard, "")
        text = tf.strings.reduce_join(tf.concat([pieces, lost], axis=1), axis=1)
        text = tf.strings.regex_replace(text, f"^ +| +$| *{GLUE} *| +( )", r"\1")
        faults = tf.concat([is_lost, is_stray, is_moved, is_paired & is_odd], axis=1)
        return text, tf.math.count_nonzero(faults, axis=1, dtype=tf.int32)

    def _with_capital(self, pieces: tf.Tensor, allowed: tf.Tensor) -> tf.Tensor:
        """Capitalise each row's first piece that is more than tags and signs, if it is allowed."""
        has_words = ~tf.strings.regex_full_match(pieces, rf"(?:{TAG}|[^\pL\pN])*")
        is_first = has_words & tf.equal(tf.cumsum(tf.cast(has_words, tf.int32), axis=1), 1)
        space = tf.strings.regex_replace(pieces, "[^ ].*", "")
        words = capitalize(tf.strings.regex_replace(pieces, "^ +", ""), self._language)
        return tf.where(is_first & allowed, space + words, pieces)

    def _inflect(self, slots: Slots, suffixes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the spans with their suffixes, and where a suffix is none that they can take."""
        ending = self._endings.lookup(slots.pattern + " " + suffixes)
        respelled = self._endings.lookup(slots.pattern + " " + self._spellings.lookup(suffixes))
        ending = tf.where(tf.equal(ending, _UNKNOWN), respelled, ending)
        is_odd = tf.equal(ending, _UNKNOWN) & tf.not_equal(suffixes, "")
        ending = tf.where(tf.equal(ending, _UNKNOWN), tf.where(is_odd, "'" + suffixes, ""), ending)
        # A closing quotation mark takes the place of the apostrophe.
        is_quote = tf.strings.regex_full_match(slots.hard, """.*\\D["”»'’]""")
        ending = tf.where(is_quote, tf.strings.regex_replace(ending, "^'", ""), ending)
        is_soft = tf.strings.regex_full_match(ending, f"[{VOWELS}].*")
        return tf.where(is_soft, slots.soft, slots.hard) + ending, is_odd


def _with_brackets_in_order(
    place: tf.Tensor, is_paired: tf.Tensor, slots: Slots
) -> tuple[tf.Tensor, tf.Tensor]:
    """Where a bracket or tag is closed before it is opened, put all in the order of the source.

    Returns the slot of each piece, and which pieces got another one.
    """
    spans = tf.where(is_paired, tf.gather(slots.hard, place, batch_dims=1), "")
    opens, closes = (tf.strings.regex_full_match(spans, each) for each in (_OPENING, _CLOSING))
    depth = tf.cumsum(tf.cast(opens, tf.int32) - tf.cast(closes, tf.int32), axis=1)
    chosen = (opens | closes) & tf.reduce_any(depth < 0, axis=1, keepdims=True)
    in_order = tf.sort(tf.where(chosen, place, tf.shape(slots.hard)[1]))
    turn = tf.cumsum(tf.cast(chosen, tf.int32), axis=1, exclusive=True)
    ordered = tf.where(chosen, tf.gather(in_order, turn, batch_dims=1), place)
    return ordered, tf.not_equal(ordered, place)
