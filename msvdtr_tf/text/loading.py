"""Loads a tokenizer from its folder, or from another tool's segmenter file."""

import json
from collections.abc import Iterable
from pathlib import Path

from msvdtr_tf.corpus import decode_lines
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.lexicon import Entry, parse_lexicon
from msvdtr_tf.storage.manifest import read_manifest
from msvdtr_tf.text.bpe import WORD_END, Codes
from msvdtr_tf.text.copying import words_in
from msvdtr_tf.text.sentence_piece import describe_model
from msvdtr_tf.text.tokenizer import (
    FOLDER_KIND,
    FORMAT_VERSION,
    KNOWN_WORDS_FILE,
    LEXICON_FILE,
    PIECES_FILE,
    SEGMENTERS,
    Tokenizer,
    Vocabulary,
)
from msvdtr_tf.token_ids import SPECIAL_PIECES

UNKNOWN_LANGUAGE = "und"


def load_tokenizer(folder: Path) -> Tokenizer:
    """Load a saved tokenizer.

    Args:
        folder: A folder that `Tokenizer.save` wrote, a subword-nmt codes file, or a SentencePiece
            `.model` file. A tokenizer made from either file does not normalise text.

    Returns:
        The tokenizer.

    Raises:
        UserError: If the path cannot be read, is damaged or is not a tokenizer.
    """
    path = Path(folder)
    if path.is_dir():
        return _load_folder(path)
    return Tokenizer(_read_segmenter_file(path), UNKNOWN_LANGUAGE, "none")


def _load_folder(folder: Path) -> Tokenizer:
    manifest = read_manifest(folder, FOLDER_KIND, FORMAT_VERSION)
    try:
        segmentation = manifest["segmentation"]
        pieces = json.loads(_read(folder / PIECES_FILE))
        model_file = SEGMENTERS[segmentation].model_file
        model = _read(folder / model_file) if model_file else b""
        languages = tuple(manifest.get("languages", ()))
        learned = tuple(pieces[len(SPECIAL_PIECES) : len(pieces) - len(languages)])
        # These two files are outside the checksum, so that a user may edit them.
        known = words_in(_optional_lines(folder / KNOWN_WORDS_FILE))
        lexicon = read_lexicon(folder)
        case = manifest.get("lower_case", "none")
        vocabulary = Vocabulary(segmentation, learned, model, languages, known, lexicon, case)
        if vocabulary.checksum() != manifest.get("checksum", vocabulary.checksum()):
            raise ValueError("its files have changed since it was saved")
        return Tokenizer(
            vocabulary, manifest["language"], manifest["normalization"], manifest["sampling"]
        )
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise UserError(
            f"The tokenizer in {folder} is damaged ({error!r}). Copy or learn it again."
        ) from error


def read_lexicon(folder: Path) -> tuple[Entry, ...]:
    """Return the lexicon in a tokenizer's folder, which is empty if there is none."""
    return parse_lexicon(_optional_lines(folder / LEXICON_FILE))


def _optional_lines(path: Path) -> Iterable[str]:
    return decode_lines(_read(path), str(path)) if path.exists() else ()


def _read_segmenter_file(path: Path) -> Vocabulary:
    content = _read(path)
    if path.suffix.lower() in (".model", ".spm"):
        segmentation, pieces = describe_model(content, str(path))
        return Vocabulary(segmentation, tuple(pieces), content)
    codes = Codes.parse(decode_lines(content, str(path)), str(path))
    if codes.separate_end and not any(right == WORD_END for _, right in codes.merges):
        raise UserError(
            f"{path} is not a segmenter. Give a folder that `tokenizer train` wrote, BPE codes "
            "that start with `#version: 0.2`, or a SentencePiece file named *.model."
        )
    return Vocabulary("bpe", tuple(codes.pieces()), codes.to_bytes())


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read the tokenizer {path}: {error.strerror}.") from error
