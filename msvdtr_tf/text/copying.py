"""Carries the words that a translator never learned into its output, unchanged.

A small translator turns an unknown word into whatever known word is spelled most like it. So each
unknown word is replaced by a placeholder such as ① before translation, and put back afterwards.
The translator must have been trained to copy placeholders, as `examples/en-tr/` does.
"""

from collections.abc import Collection, Iterable

import regex
import tensorflow as tf

from msvdtr_tf.language.harmony import HARMONY_RULES, SUFFIX_MARK
from msvdtr_tf.text.segmenter import lookup_table

PLACEHOLDERS = "①②③④"
WORD = r"[\pL\pM\pN]+"

_CUT = "\ue003"
# These English endings stay beside the placeholder, to show the translator a verb or a plural.
_PLURAL = r"(\p{Ll}{2,}[^isu])s"
_VERB = r"\p{Ll}{3,}(ing|ed)"


class WordCopier(tf.Module):
    """Hides unknown English words from a translator, and puts them back into its Turkish output.

    It uses only stock ops, so an export copies the same words.

    Args:
        known_words: The words that the translator learned, in lower case. Their plurals in -s
            count as known too.

    >>> copier = WordCopier({"a", "feeds", "man"})
    >>> hidden, words = copier.hide(tf.constant(["A man feeds a quokka."]))
    >>> hidden.numpy()[0].decode()
    'A man feeds a ①.'
    >>> copier.restore(tf.constant([["Bir adam ①'yi besliyor."]]), words).numpy()[0, 0].decode()
    "Bir adam quokka'yı besliyor."
    """

    def __init__(self, known_words: Collection[str]) -> None:
        super().__init__()
        self._known = lookup_table(dict.fromkeys(sorted(known_words), 1), 0)

    def hide(self, sentences: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Put placeholders in place of the first unknown words of each sentence.

        Args:
            sentences: Normalised strings `[batch]`.

        Returns:
            The sentences, and the word behind each placeholder: strings `[batch, placeholders]`,
            empty where a placeholder is not used.
        """
        parts = _cut_around(sentences, WORD)
        lower = tf.strings.lower(parts, encoding="utf-8")
        singular = tf.strings.regex_replace(lower, f"^{_PLURAL}$", r"\1")
        known = self._known.lookup(lower) + self._known.lookup(singular) > 0
        unknown = tf.strings.regex_full_match(parts, WORD) & ~known
        rank = tf.where(unknown, tf.cumsum(tf.cast(unknown, tf.int32), axis=1), 0)

        stems = tf.strings.regex_replace(parts, f"^{_PLURAL}$", r"\1")
        endings = tf.where(
            tf.strings.regex_full_match(parts, _VERB),
            tf.strings.regex_replace(parts, f"^{_VERB}$", r"\1"),
            tf.where(tf.equal(stems, parts), "", "s"),
        )
        words = []
        for number, placeholder in enumerate(PLACEHOLDERS, 1):
            chosen = tf.equal(rank, number)
            words.append(tf.strings.reduce_join(tf.where(chosen, stems, ""), axis=1))
            parts = tf.where(chosen, placeholder + endings, parts)
        return tf.strings.reduce_join(parts, axis=1), tf.stack(words, axis=1)

    def restore(self, translations: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        """Put the words back, each with its Turkish suffix fitted to it.

        Args:
            translations: Strings `[batch, K]`, which are K translations of each hidden sentence.
            words: The words that `hide` returned.

        Returns:
            Strings `[batch, K]`.
        """
        shape, any_placeholder = tf.shape(translations), f"[{PLACEHOLDERS}]"
        text, words = tf.reshape(translations, [-1]), tf.repeat(words, shape[1], axis=0)
        starts_with_copy = tf.strings.regex_full_match(text, f"{any_placeholder}.*")
        text = tf.strings.regex_replace(text, f"{any_placeholder}'", rf"\0{SUFFIX_MARK}")
        parts = restored = _cut_around(text, any_placeholder)
        for index, placeholder in enumerate(PLACEHOLDERS):
            restored = tf.where(tf.equal(parts, placeholder), words[:, index, None], restored)
        text = tf.strings.reduce_join(restored, axis=1)
        # A placeholder that the source did not have leaves a space, and perhaps a suffix.
        text = tf.strings.regex_replace(text, rf"(^| )'{SUFFIX_MARK}\pL*", "")
        text = tf.strings.regex_replace(text, "^ +| +([ .,]|$)", r"\1")
        for pattern, new in HARMONY_RULES:
            text = tf.strings.regex_replace(text, pattern, new)
        return tf.reshape(tf.where(starts_with_copy, _capitalize(text), text), shape)


def words_in(sentences: Iterable[str]) -> frozenset[str]:
    """Return the words of some sentences, spelled as a list of known words holds them."""
    return frozenset(word for text in sentences for word in regex.findall(WORD, text.lower()))


def _cut_around(text: tf.Tensor, pattern: str) -> tf.Tensor:
    """Split strings `[batch]` into the matches and the text between them, padded with ""."""
    cut = tf.strings.regex_replace(text, pattern, rf"{_CUT}\0{_CUT}")
    return tf.strings.split(cut, _CUT).to_tensor("")


def _capitalize(turkish: tf.Tensor) -> tf.Tensor:
    first = tf.strings.regex_replace(turkish, "^(.).*", r"\1")
    capital = tf.where(tf.equal(first, "i"), "İ", tf.strings.upper(first, encoding="utf-8"))
    return capital + tf.strings.regex_replace(turkish, "^.", "")
