"""Learns tokenizers from a model's training sentences or from a separate text corpus."""

import io
import logging
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from sentencepiece import SentencePieceTrainer

from msvdtr_tf.config import TextSettings
from msvdtr_tf.errors import UserError
from msvdtr_tf.language import normalize
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.locks import fill_folder
from msvdtr_tf.text.bpe import Codes, is_writable, learn_merges
from msvdtr_tf.text.loading import UNKNOWN_LANGUAGE, load_tokenizer
from msvdtr_tf.text.segmenter import split_words
from msvdtr_tf.text.sentence_piece import SPACE_MARK, describe_model
from msvdtr_tf.text.sources import stream_text
from msvdtr_tf.text.tokenizer import (
    Tokenizer,
    Vocabulary,
    check_segmentation,
    segment_all,
)
from msvdtr_tf.token_ids import BOS, EOS, PAD, SPECIAL_PIECES, UNK

logger = logging.getLogger(__name__)

TRAINER_THREAD = "sentencepiece-trainer"
MAX_DISTINCT_WORDS = 2_000_000
MAX_SAMPLE_CHARACTERS = 64_000_000
_SPECIALS = len(SPECIAL_PIECES)
# SentencePiece's trainer aborts on a very long word, skips a sentence that holds U+2585, and does
# not count the letters of text that looks like a special token. Spaces are inserted to avoid these.
_TRAINER_TRAPS = re.compile(r"([^ ]{256}|<(?=(?:pad|unk|/?s)>))|[\0\u2585]")


def build_tokenizer(settings: TextSettings, sentences: Sequence[str]) -> Tokenizer:
    """Build the tokenizer for a model's training sentences.

    If `settings.tokenizer` names an existing tokenizer, it is reduced to the pieces that the
    sentences use. Otherwise a new one is learned. The same inputs always give the same ids.

    Args:
        settings: The language, normalisation, segmentation and vocabulary size.
        sentences: Raw training sentences. Any in the languages of `settings.also` must already be
            normalised by the rules of their own language.

    Returns:
        The tokenizer.

    Raises:
        UserError: If the language is not set, the existing tokenizer cannot be read, or the
            sentences cannot give a vocabulary of the requested size.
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
    """Learn a tokenizer from a text corpus of any size, and save it.

    Args:
        paths: Files or folders of plain text, WikiExtractor output or MediaWiki dumps.
        folder: The folder to save the tokenizer in. It must be new or empty.
        settings: The language, normalisation, segmentation and vocabulary size.
        sentences: More raw sentences to learn from.
        at_most: Whether to accept a smaller vocabulary if the text cannot give the requested size.
        coverage: The fraction of the text's characters that the vocabulary must cover, from 0.98 to
            1. The rarest characters are left out first.
        encoding: The files' encoding, if it is not UTF-8.

    Returns:
        The tokenizer that was saved.

    Raises:
        UserError: If the folder is in use or cannot be written, or the text cannot give a
            vocabulary of the requested size. Nothing is then left in the folder.
    """
    if not 0.98 <= coverage <= 1:
        raise UserError(f"The coverage must be from 0.98 to 1, not {coverage}.")
    # Lock the folder first, so that a second command is refused before it does any work.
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
    """Reduce an existing tokenizer's vocabulary to the pieces that the sentences use."""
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
    if settings.sampling:  # subword sampling may split a word into single letters
        used |= set("".join(used)) & set(outside.vocabulary.pieces)
    pieces = [piece for piece in outside.vocabulary.pieces if piece in used]
    if outside.segmentation != "word":  # add letters that the tokenizer's own corpus lacked
        pieces += sorted(used.difference(pieces))
    if not pieces:
        raise UserError(f"The training text uses no piece of {path}. Check its language.")
    vocabulary = replace(outside.vocabulary, pieces=tuple(pieces))
    logger.info(
        f"The {language} training text uses {len(pieces):,} pieces; {path} has "
        f"{len(outside.vocabulary.pieces):,}."
    )
    return vocabulary


def learn_vocabulary(
    sentences: Iterable[str],
    segmentation: str,
    size: int | None,
    *,
    at_most: bool = False,
    max_subwords: int = 8000,
    min_count: int = 1,
    coverage: float = 1.0,
) -> Vocabulary:
    """Learn a vocabulary of `size` pieces, including the special tokens.

    For whole words, `size` is an upper limit. Without a `size`, keep every word, or learn as many
    subwords as the text allows, up to `max_subwords`.
    """
    if segmentation == "byte-bpe":
        raise UserError(
            "The segmentation byte-bpe comes with a pretrained model and cannot be learned. "
            "Choose word, bpe, spm-unigram or spm-bpe."
        )
    if segmentation == "word":
        return _learn_words(_count_words(sentences), size, min_count)

    learn: Callable[[int], Vocabulary]
    if segmentation == "bpe":
        words = _count_words(sentences)
        letters = _alphabet(words, coverage)
        smallest, learn = _SPECIALS + 2 * len(letters), partial(_learn_bpe, words, letters)
    else:
        sample = _sample(sentences)
        letters = _alphabet(Counter(sample), coverage)
        smallest = _SPECIALS + len({*letters, SPACE_MARK})
        learn = partial(_learn_sentence_piece, sample, segmentation, coverage)

    if size is None:
        return learn(max(max_subwords, smallest))
    tried = size if size >= smallest else max(max_subwords, smallest)
    vocabulary = learn(tried)
    reached = _SPECIALS + len(vocabulary.pieces)
    if size < smallest or (reached < size and not at_most):
        largest = f"{reached:,}" if reached < tried else f"{reached:,} or more"
        raise UserError(
            f"This text cannot give a {segmentation} vocabulary of {size:,} pieces. "
            f"Choose a size from {smallest:,} to {largest}, or leave the size out."
        )
    return vocabulary


def _learn_words(counts: Counter[str], size: int | None, min_count: int) -> Vocabulary:
    words = sorted((w for w in counts if counts[w] >= min_count), key=lambda w: (-counts[w], w))
    if not words:
        raise UserError(
            f"No word occurs {min_count} times. Set min_count from 1 to {max(counts.values())}."
        )
    if size is not None and size <= _SPECIALS:
        raise UserError(
            f"A vocabulary of {size} has no room beside the {_SPECIALS} special pieces. Choose a "
            f"size from {_SPECIALS + 1} to {_SPECIALS + len(words):,}, or leave the size out."
        )
    return Vocabulary("word", tuple(words[: None if size is None else size - _SPECIALS]))


def _learn_bpe(words: Mapping[str, int], letters: list[str], size: int) -> Vocabulary:
    room = size - _SPECIALS - 2 * len(letters)
    merges, made = [], set[str]()
    for left, right in learn_merges(words):
        if len(made) == room:
            break
        merges.append((left, right))
        if is_writable(left + right):
            made.add(left + right)
    codes = Codes(tuple(merges))
    return Vocabulary("bpe", tuple(codes.pieces(letters)), codes.to_bytes())


def _learn_sentence_piece(
    sentences: list[str], segmentation: str, coverage: float, size: int
) -> Vocabulary:
    model = io.BytesIO()
    train = partial(
        SentencePieceTrainer.train,
        sentence_iterator=iter(sentences),
        model_writer=model,
        model_type=segmentation.removeprefix("spm-"),
        vocab_size=min(size, 10_000_000),
        hard_vocab_limit=False,
        character_coverage=coverage,
        normalization_rule_name="identity",
        max_sentence_length=2**30,
        pad_id=PAD,
        unk_id=UNK,
        bos_id=BOS,
        eos_id=EOS,
        num_threads=4,  # fixed, because the result depends on the number of threads
        minloglevel=2,
    )
    _run_interruptibly(train)
    _, pieces = describe_model(model.getvalue(), "The learned model")
    return Vocabulary(segmentation, tuple(pieces), model.getvalue())


def _run_interruptibly(work: Callable[[], object]) -> None:
    """Run native code in a thread, since Python handles Ctrl-C only once such a call returns."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    # A daemon thread, unlike an executor's, does not hold up the program's exit.
    (thread := threading.Thread(target=run, name=TRAINER_THREAD, daemon=True)).start()
    while thread.is_alive():
        thread.join(0.1)  # the signal may reach another thread, which would not end the wait
    outcome.result()


def _count_words(sentences: Iterable[str]) -> Counter[str]:
    counts, forgotten = Counter[str](), 0
    for sentence in sentences:
        counts.update(split_words(sentence))
        if len(counts) > MAX_DISTINCT_WORDS:
            before = counts.total()
            counts = Counter(dict(counts.most_common(MAX_DISTINCT_WORDS // 2)))
            forgotten += before - counts.total()
    if forgotten:
        logger.info(f"To bound memory, {forgotten:,} uses of the rarest words were not counted.")
    _require_text(counts)
    return counts


def _sample(sentences: Iterable[str]) -> list[str]:
    """Keep every sentence, or every second, fourth and so on, to stay within the memory limit."""
    kept: list[str] = []
    stride, characters, count = 1, 0, 0
    for count, words in enumerate(filter(None, map(split_words, sentences)), 1):
        if (count - 1) % stride:
            continue
        kept.append(_TRAINER_TRAPS.sub(r"\1 ", " ".join(words)))
        characters += len(kept[-1])
        if characters > MAX_SAMPLE_CHARACTERS and len(kept) > 1:
            kept, stride = kept[::2], stride * 2
            characters = sum(map(len, kept))
    if stride > 1:
        logger.info(f"To bound memory, learning from {len(kept):,} of {count:,} lines.")
    _require_text(sentence.replace(SPACE_MARK, "").strip(" ") for sentence in kept)
    return kept


def _require_text(texts: Iterable[str]) -> None:
    if not any(texts):
        raise UserError("There is no text to learn a vocabulary from: every line is empty.")


def _alphabet(texts: Mapping[str, int], coverage: float) -> list[str]:
    """Return the most common characters, which together make up `coverage` of the text."""
    counts = Counter[str]()
    for text, weight in texts.items():
        counts.update(text if weight == 1 else {c: text.count(c) * weight for c in set(text)})
    del counts[" "]
    letters, wanted = [], coverage * counts.total()
    for letter in sorted(counts, key=lambda letter: (-counts[letter], letter)):
        if wanted > 0:
            letters.append(letter)
            wanted -= counts[letter]
    return letters
