"""Makes tokenizers: from a model's training sentences, or from an outside corpus."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from msvdtr_tf.config import TextSettings
from msvdtr_tf.errors import UserError
from msvdtr_tf.language import normalize
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.locks import fill_folder
from msvdtr_tf.text.learning import learn_vocabulary
from msvdtr_tf.text.loading import UNKNOWN_LANGUAGE, load_tokenizer
from msvdtr_tf.text.sources import stream_text
from msvdtr_tf.text.tokenizer import Tokenizer, Vocabulary, check_segmentation, segment_all

logger = logging.getLogger(__name__)


def build_tokenizer(settings: TextSettings, sentences: Sequence[str]) -> Tokenizer:
    """Learn a tokenizer from raw sentences, or fit the one in `settings.tokenizer` to them.

    The same settings and sentences always give the same ids. Sentences in the languages of
    `settings.also` must have been normalised by their own rules.
    """
    if settings.tokenizer is None:
        return _learn(settings, sentences)
    path = Path(settings.tokenizer)
    return _tokenizer(_used_part(path, settings, _language(settings), sentences), settings)


def learn_tokenizer(
    paths: Iterable[Path],
    folder: Path,
    settings: TextSettings,
    *,
    sentences: Iterable[str] = (),
    at_most: bool = False,
    coverage: float = 1.0,
    encoding: str | None = None,
) -> Tokenizer:
    """Learn a tokenizer from an outside corpus, in bounded memory, and save it.

    Args:
        paths: Files or folders of plain text, WikiExtractor output or MediaWiki dumps.
        folder: Where it is saved. It must be new or empty.
        settings: The language, the normalising, the segmentation and its size.
        sentences: More raw text to learn from.
        at_most: Whether a text too small for the size gives a smaller vocabulary, not an error.
        coverage: The share of the text whose letters get a piece; the rarest letters go first.
        encoding: The files' encoding, if it is not UTF-8.

    Returns:
        The tokenizer that was saved.

    Raises:
        UserError: If the folder is in use or cannot be written, or the text does not suit the
            settings. No part of a tokenizer is then left in the folder.
    """
    if not 0.98 <= coverage <= 1:
        raise UserError(f"The coverage must be from 0.98 to 1, not {coverage}.")
    # Taken first, so that a second command on this folder is refused before it does any work.
    with fill_folder(Path(folder)) as draft:
        text = progress_bar(chain(stream_text(paths, encoding), sentences), "Reading", " lines")
        tokenizer = _learn(settings, text, at_most, coverage)
        tokenizer.save(draft)
    return tokenizer


def _learn(
    settings: TextSettings, sentences: Iterable[str], at_most: bool = False, coverage: float = 1.0
) -> Tokenizer:
    language = _language(settings)
    check_segmentation(settings.segmentation, settings.sampling)
    vocabulary = learn_vocabulary(
        (normalize(sentence, settings.normalize, language) for sentence in sentences),
        settings.segmentation,
        settings.vocabulary_size,
        at_most=at_most,
        max_subwords=settings.max_subwords,
        min_count=settings.min_count,
        coverage=coverage,
    )
    return _tokenizer(vocabulary, settings)


def _tokenizer(vocabulary: Vocabulary, settings: TextSettings) -> Tokenizer:
    # Sorted, so that the ids do not depend on which language is the main one.
    languages = tuple(sorted(settings.languages)) if settings.also else ()
    vocabulary = replace(vocabulary, languages=languages)
    return Tokenizer(vocabulary, _language(settings), settings.normalize, settings.sampling)


def _language(settings: TextSettings) -> str:
    if settings.language is None:
        raise UserError("A tokenizer needs its language, such as tr: casing depends on it.")
    return settings.language


def _used_part(
    path: Path, settings: TextSettings, language: str, sentences: Sequence[str]
) -> Vocabulary:
    """Keep the pieces of an outside segmenter that the sentences use."""
    outside = load_tokenizer(path)
    check_segmentation(outside.segmentation, settings.sampling)
    learned_on = (outside.normalization, outside.language)
    if outside.language != UNKNOWN_LANGUAGE and learned_on != (settings.normalize, language):
        logger.warning(
            f"{path} was learned on {outside.language} text normalised as {outside.normalization}, "
            f"and now gets {language} text normalised as {settings.normalize}. "
            "Words may be split badly."
        )

    whole = Tokenizer(replace(outside.vocabulary, languages=()), language, settings.normalize)
    used = {piece for row in segment_all(whole, set(sentences)) for piece in row}
    if settings.sampling:  # a sample may go down to single letters
        used |= set("".join(used)) & set(outside.vocabulary.pieces)
    pieces = [piece for piece in outside.vocabulary.pieces if piece in used]
    if outside.segmentation != "word":  # letters that the outside text lacked
        pieces += sorted(used.difference(pieces))
    if not pieces:
        raise UserError(f"The training text uses no piece of {path}. Check its language.")
    vocabulary = replace(outside.vocabulary, pieces=tuple(pieces))
    logger.info(
        f"The {language} training text uses {len(pieces):,} pieces; {path} has "
        f"{len(outside.vocabulary.pieces):,}."
    )
    return vocabulary
