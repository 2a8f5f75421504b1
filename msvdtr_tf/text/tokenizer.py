"""The Keras layer that turns sentences into token ids and back."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import keras
import tensorflow as tf
import tensorflow_text

from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.language import Rules, rules_for
from msvdtr_tf.language.lexicon import Entry, without_phrases_of
from msvdtr_tf.storage.atomic import write_bytes, write_text
from msvdtr_tf.storage.manifest import write_manifest
from msvdtr_tf.text.bpe import BpeSegmenter
from msvdtr_tf.text.byte_bpe import ByteBpeSegmenter
from msvdtr_tf.text.copying import WordCopier, words_in
from msvdtr_tf.text.segmenter import Segmenter, WordSegmenter, lookup_table, split_words
from msvdtr_tf.text.sentence_piece import SentencePieceSegmenter
from msvdtr_tf.token_ids import BOS, SPECIAL_PIECES, UNK

Item = TypeVar("Item")
FOLDER_KIND = "tokenizer"
FORMAT_VERSION = 1
PIECES_FILE = "pieces.json"
KNOWN_WORDS_FILE = "known_words.txt"
LEXICON_FILE = "lexicon.tsv"
SEGMENTERS: dict[str, type[Segmenter]] = {
    "word": WordSegmenter,
    "bpe": BpeSegmenter,
    "byte-bpe": ByteBpeSegmenter,
    "spm-unigram": SentencePieceSegmenter,
    "spm-bpe": SentencePieceSegmenter,
}


@dataclass(frozen=True)
class Vocabulary:
    """A tokenizer's learned pieces, without the special tokens, and its segmenter's model file.

    A vocabulary for several `languages` ends with one start token for each language. A translator
    looks up the words that are not among its source's `known_words` in its `lexicon`, or copies
    them if it has none. `lower_case` says which letters its model learned without capitals.
    """

    segmentation: str
    pieces: tuple[str, ...]
    model: bytes = b""
    languages: tuple[str, ...] = ()
    known_words: frozenset[str] = frozenset()
    lexicon: tuple[Entry, ...] = ()
    lower_case: Literal["none", "first", "all"] = "none"

    @property
    def language_pieces(self) -> tuple[str, ...]:
        """The names of the language tokens. They contain a space, so no text can match them."""
        return tuple(f"<in {language}>" for language in self.languages)

    def checksum(self) -> str:
        pieces = json.dumps([*self.pieces, *self.language_pieces])
        return hashlib.sha256(pieces.encode() + self.model).hexdigest()


@keras.saving.register_keras_serializable(package="msvdtr_tf")
class Tokenizer(keras.layers.Layer):
    """A Keras layer that normalises sentences, splits them into pieces and returns their ids.

    Create one with `build_tokenizer`, `learn_tokenizer` or `load_tokenizer`. It uses only
    TensorFlow and tensorflow-text operations, so it runs in `tf.data` and in a SavedModel.

    Args:
        vocabulary: The learned pieces and the segmenter's model.
        language: The language code, which decides how letters are lower-cased.
        normalization: `caption`, `cased` or `none`.
        sampling: The strength of SentencePiece's subword sampling in training. 0 turns it off.
        name: The layer's name.

    Examples:
        >>> from msvdtr_tf.config import TextSettings
        >>> from msvdtr_tf.text import build_tokenizer
        >>> sentences = ["Kedi uyuyor.", "Kedi koşuyor."]
        >>> tokenizer = build_tokenizer(TextSettings(language="tr"), sentences)
        >>> tokenizer(["KEDİ uyuyor", "kedi yüzüyor"]).to_list()
        [[4, 6], [4, 1]]
        >>> tokenizer.detokenize([[2, 4, 6, 3, 0]]).numpy().tolist()
        [b'kedi uyuyor']
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        language: str,
        normalization: str,
        sampling: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, trainable=False)
        check_segmentation(vocabulary.segmentation, sampling)
        self.vocabulary = vocabulary
        self.language = language
        self.normalization = normalization
        self.sampling = sampling
        self.start_token = self.start_tokens[language]
        self._rules = rules_for(normalization, language)
        # Keras would otherwise refuse a list of strings.
        self._convert_input_args = False
        self._allow_non_tensor_positional_args = True

        pieces = vocabulary.pieces
        with tf.init_scope(), tf.device("CPU"):
            self._segmenter = SEGMENTERS[vocabulary.segmentation](vocabulary.model, pieces)
            # Special and language tokens are not in the table, so no text can turn into them.
            ids = {piece: id_ for id_, piece in enumerate(pieces, len(SPECIAL_PIECES))}
            self._ids = lookup_table(ids, UNK)
            texts = [b""] * len(SPECIAL_PIECES) + [self._segmenter.text_of(p) for p in pieces]
            texts[UNK] = self._segmenter.unknown_text
            self._texts = tf.constant(texts + [b""] * len(vocabulary.languages))
            copies = vocabulary.known_words and not vocabulary.lexicon
            self.copier = WordCopier(vocabulary.known_words) if copies else None
        self.built = True

    @property
    def segmentation(self) -> str:
        """The name of the segmentation method, such as `word` or `spm-unigram`."""
        return self.vocabulary.segmentation

    @property
    def pieces(self) -> list[str]:
        """Every piece of the vocabulary, in order of id."""
        return [*SPECIAL_PIECES, *self.vocabulary.pieces, *self.vocabulary.language_pieces]

    @property
    def vocabulary_size(self) -> int:
        """The number of ids, including the special and language tokens."""
        return self.language_ids.stop

    @property
    def language_ids(self) -> range:
        """The ids of the language tokens. The range is empty if there is only one language."""
        first = len(SPECIAL_PIECES) + len(self.vocabulary.pieces)
        return range(first, first + len(self.vocabulary.languages))

    @property
    def start_tokens(self) -> dict[str, int]:
        """The decoder's first token for each language. It is BOS if there is only one language."""
        tokens = dict(zip(self.vocabulary.languages, self.language_ids, strict=True))
        return tokens or {self.language: BOS}

    def call(self, sentences: Any, training: bool | None = False) -> tf.RaggedTensor:
        """Turn sentences into token ids.

        Args:
            sentences: Raw strings, of shape `[batch]`.
            training: Whether to sample the segmentation, if `sampling` is above 0.

        Returns:
            Ragged int32 ids of shape `[batch, None]`, without BOS or EOS, and never truncated.
        """
        pieces = self.segment(sentences, training=bool(training))
        return pieces.with_values(self._ids.lookup(pieces.values))

    def segment(self, sentences: Any, training: bool = False) -> tf.RaggedTensor:
        """Split sentences into pieces.

        Args:
            sentences: Raw strings, of shape `[batch]`.
            training: Whether to sample the segmentation, if `sampling` is above 0.

        Returns:
            Ragged strings of shape `[batch, None]`. A piece without an id keeps its spelling.
        """
        text = self.normalize(sentences)
        if self.vocabulary.lower_case == "all":
            text = tf.strings.lower(text, encoding="utf-8")
        elif self.vocabulary.lower_case == "first":
            text = _without_first_capital(text, self.language)
        return self._segmenter.split(text, self.sampling if training else 0.0)

    def normalize(self, sentences: Any) -> tf.Tensor:
        """Apply the tokenizer's normalisation, without segmenting.

        Args:
            sentences: Strings `[B]`.

        Returns:
            The normalised strings `[B]`.
        """
        text = tf.ensure_shape(tf.convert_to_tensor(sentences, tf.string), [None])
        return normalize_in_graph(text, self._rules)

    def knowing(self, sentences: Iterable[str]) -> "Tokenizer":
        """Add to the words that a translator knows, and so does not copy.

        Args:
            sentences: The source sentences that the translator is about to learn.

        Returns:
            A new tokenizer, or this one if it has no list of known words.
        """
        if not self.vocabulary.known_words:
            return self
        sentences = list(sentences)
        known = self.vocabulary.known_words | words_in(sentences)
        lexicon = without_phrases_of(sentences, self.vocabulary.lexicon)
        vocabulary = replace(self.vocabulary, known_words=known, lexicon=lexicon)
        return Tokenizer(vocabulary, self.language, self.normalization, self.sampling)

    def detokenize(self, ids: Any) -> tf.Tensor:
        """Turn token ids back into sentences, leaving out PAD, BOS and EOS.

        Args:
            ids: Dense or ragged ids, of shape `[batch, length]`.

        Returns:
            Strings of shape `[batch]`.
        """
        if isinstance(ids, list):
            ids = tf.RaggedTensor.from_row_lengths(
                tf.constant([id_ for row in ids for id_ in row], tf.int32),
                tf.constant([len(row) for row in ids], tf.int64),
            )
        if isinstance(ids, tf.RaggedTensor):
            ids = ids.to_tensor()
        text = tf.strings.reduce_join(tf.gather(self._texts, ids), axis=-1)
        text = tf.strings.regex_replace(repair_utf8(text), r"[ \t-\r]+", " ")
        return tf.strings.strip(text)

    def join(self, pieces: Iterable[str]) -> str:
        """Join one sentence's pieces back into text, in Python.

        Args:
            pieces: One row of the output of `segment`, as strings.

        Returns:
            The normalised sentence.
        """
        text = b"".join(self._segmenter.text_of(piece) for piece in pieces)
        return " ".join(split_words(text.decode(errors="replace")))

    def save(self, folder: Path) -> None:
        """Save the tokenizer as a self-contained folder that `load_tokenizer` reads.

        Args:
            folder: The folder to write to.
        """
        folder = Path(folder)
        if self._segmenter.model_file:
            write_bytes(folder / self._segmenter.model_file, self.vocabulary.model)
        write_text(folder / PIECES_FILE, json.dumps(self.pieces, ensure_ascii=False, indent=0))
        if words := sorted(self.vocabulary.known_words):
            write_text(folder / KNOWN_WORDS_FILE, "".join(f"{word}\n" for word in words))
        if lexicon := self.vocabulary.lexicon:
            write_text(folder / LEXICON_FILE, "".join("\t".join(row) + "\n" for row in lexicon))
        fields = {
            "segmentation": self.segmentation,
            "language": self.language,
            "normalization": self.normalization,
            "sampling": self.sampling,
            "vocabulary_size": self.vocabulary_size,
            "checksum": self.vocabulary.checksum(),
            **self._optional_fields(),
        }
        write_manifest(folder, FOLDER_KIND, FORMAT_VERSION, fields)

    def compute_output_spec(
        self, sentences: keras.KerasTensor, training: bool | None = False
    ) -> keras.KerasTensor:
        return keras.KerasTensor((sentences.shape[0], None), "int32", ragged=True)

    def get_config(self) -> dict[str, Any]:
        known = sorted(self.vocabulary.known_words)
        lexicon = [list(entry) for entry in self.vocabulary.lexicon]
        return {
            "name": self.name,
            "segmentation": self.segmentation,
            "pieces": list(self.vocabulary.pieces),
            "model": base64.b64encode(self.vocabulary.model).decode(),
            "language": self.language,
            "normalization": self.normalization,
            "sampling": self.sampling,
            **self._optional_fields(),
            **({"known_words": known} if known else {}),
            **({"lexicon": lexicon} if lexicon else {}),
        }

    def _optional_fields(self) -> dict[str, Any]:
        fields = {
            "languages": list(self.vocabulary.languages),
            "lower_case": self.vocabulary.lower_case,
        }
        return {name: value for name, value in fields.items() if value not in ([], "none")}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Tokenizer":
        model = base64.b64decode(config["model"])
        languages = tuple(config.get("languages", ()))
        known = frozenset(config.get("known_words", ()))
        lexicon = tuple(Entry(*row) for row in config.get("lexicon", ()))
        pieces, case = tuple(config["pieces"]), config.get("lower_case", "none")
        return cls(
            Vocabulary(config["segmentation"], pieces, model, languages, known, lexicon, case),
            config["language"],
            config["normalization"],
            config["sampling"],
            config["name"],
        )


def check_segmentation(segmentation: str, sampling: float) -> None:
    if segmentation not in SEGMENTERS:
        hint = suggest(segmentation, SEGMENTERS)
        raise UserError(f"There is no segmentation called {segmentation!r}. {hint}")
    if sampling and SEGMENTERS[segmentation] is not SentencePieceSegmenter:
        raise UserError(
            f"The segmentation {segmentation} cannot sample subwords. "
            "Set sampling to 0, or choose spm-unigram or spm-bpe."
        )
    if sampling >= 1 and segmentation == "spm-bpe":
        raise UserError(
            f"For spm-bpe, sampling is the chance that a merge is skipped, so {sampling} leaves "
            "only letters. Choose a value below 1, such as 0.1."
        )


def segment_all(tokenizer: Tokenizer, sentences: Iterable[str]) -> Iterator[list[str]]:
    """Yield the pieces of each of any number of sentences."""
    for batch in in_batches(sentences):
        for row in tokenizer.segment(batch).to_list():
            yield [piece.decode() for piece in row]


def in_batches(items: Iterable[Item], size: int = 2048) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def repair_utf8(text: tf.Tensor) -> tf.Tensor:
    """Replace bytes that are not UTF-8 with U+FFFD."""
    return tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", errors="replace")


def normalize_in_graph(text: tf.Tensor, rules: Rules) -> tf.Tensor:
    text = repair_utf8(text)
    if rules.compose:
        text = tensorflow_text.normalize_utf8(text, "NFC")
    for pattern, new in rules.before:
        text = tf.strings.regex_replace(text, pattern, new)
    if rules.lower:
        text = tf.strings.lower(text, encoding="utf-8")
    for pattern, new in rules.after:
        text = tf.strings.regex_replace(text, pattern, new)
    return text


def _without_first_capital(text: tf.Tensor, language: str) -> tf.Tensor:
    """Lower the first letter, unless the word is an abbreviation in capitals."""
    capital = tf.strings.regex_replace(text, r"^(?:(\p{Lu})\P{Lu})?.*", r"\1")
    small = normalize_in_graph(capital, rules_for("caption", language))
    return tf.where(tf.equal(capital, ""), text, small + tf.strings.regex_replace(text, "^.", ""))
