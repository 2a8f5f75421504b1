"""Hides parts of source sentences, to test whether a multimodal translator uses the video."""

from collections.abc import Iterable, Sequence

import regex
import tensorflow as tf

from msvdtr_tf.config import DegradationSettings, TextSettings
from msvdtr_tf.errors import UserError
from msvdtr_tf.language import normalize, rules_for
from msvdtr_tf.language.normalizing import CAPTION_WORD
from msvdtr_tf.text.tokenizer import normalize_in_graph, repair_utf8

# A single character with no case that is not punctuation, so tokenizers leave it unchanged.
MASK_WORD = "□"
_WORD = regex.compile(CAPTION_WORD)
_BLANKS = r"[\p{Z}\t-\r\x1c-\x1f\x85]+"  # where Python's `str.split` splits
_FENCE = b"\xff"  # a separator that cannot occur in UTF-8 text
_FENCED_MATCH = _FENCE + rb"\0" + _FENCE


def degrade(
    sentences: Sequence[str], settings: DegradationSettings, text: TextSettings
) -> list[str]:
    """Shorten source sentences, and replace chosen words with `MASK_WORD`.

    Args:
        sentences: Raw source sentences.
        settings: How many words to keep, and which words to mask.
        text: The source's text settings. Their language decides how letter case is matched.

    Returns:
        The degraded sentences, in the same order.

    Raises:
        UserError: If an entry of `settings.mask_words` is not exactly one word.

    Examples:
        >>> hidden = DegradationSettings(keep_first=4, mask_words=("red",))
        >>> degrade(["A Red, shiny car stops."], hidden, TextSettings(language="en"))
        ['A □, shiny car']
    """
    language = text.language or ""
    masked = _normalized_words(settings.mask_words, language)

    def mask(word: regex.Match[str]) -> str:
        return MASK_WORD if normalize(word[0], "caption", language) in masked else word[0]

    result = list(sentences)
    if settings.keep_first is not None:
        result = [" ".join(sentence.split()[: settings.keep_first]) for sentence in result]
    return [_WORD.sub(mask, sentence) for sentence in result] if masked else result


def _normalized_words(entries: Iterable[str], language: str) -> set[str]:
    words = set()
    for entry in entries:
        found = normalize(entry, "caption", language).split()
        if len(found) != 1:
            raise UserError(
                f"Each entry of mask_words must be one word, and {entry!r} is {len(found)} once "
                "punctuation is removed. List its words one by one."
            )
        words.update(found)
    return words


def degrade_in_graph(
    sentences: tf.Tensor, settings: DegradationSettings, text: TextSettings
) -> tf.Tensor:
    if settings.keep_first is not None:
        words = tf.strings.split(tf.strings.regex_replace(repair_utf8(sentences), _BLANKS, " "))
        sentences = tf.strings.reduce_join(words[:, : settings.keep_first], axis=1, separator=" ")
    if settings.mask_words:
        language = text.language or ""
        masked = [normalize(word, "caption", language) for word in settings.mask_words]
        # Split into words and the text between them. The latter normalises to an empty string.
        fenced = tf.strings.regex_replace(repair_utf8(sentences), CAPTION_WORD, _FENCED_MATCH)
        parts = tf.strings.split(fenced, _FENCE)
        plain = normalize_in_graph(parts.values, rules_for("caption", language))
        hidden = tf.reduce_any(tf.equal(plain[:, None], masked), axis=1)
        parts = parts.with_values(tf.where(hidden, MASK_WORD, parts.values))
        sentences = tf.strings.reduce_join(parts, axis=1)
    return sentences
