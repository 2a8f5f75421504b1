"""Reads SmolVLM2's published tokenizer into a vocabulary with this package's special ids.

Every vocabulary here starts with PAD, UNK, BOS and EOS. The published one starts with four control
tokens, so one exchange is enough: the token that ends an answer takes the place of EOS, and the
token that stood there takes its id. All pieces of text keep their published ids.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import tensorflow as tf

from msvdtr_tf.models.smolvlm2.files import TOKENIZER, damaged
from msvdtr_tf.text.byte_bpe import ByteBpeSegmenter
from msvdtr_tf.text.tokenizer import Vocabulary
from msvdtr_tf.token_ids import EOS, SPECIAL_PIECES, UNK

SEGMENTATION = "byte-bpe"
START, END = "<|im_start|>", "<end_of_utterance>"
AROUND_IMAGE, WHOLE_IMAGE = "<fake_token_around_image>", "<global-img>"


@dataclass(frozen=True)
class ChatPrompt:
    """The ids around the frames: `opening`, then each frame in its marks, then `closing`."""

    opening: list[int]
    before_frame: list[int]
    after_frame: list[int]
    closing: list[int]


@dataclass(frozen=True)
class ChatVocabulary:
    """The published tokenizer.

    Attributes:
        vocabulary: What a `Tokenizer` is made of.
        ids: Our id of every published token, control tokens included.
        published_end: The published id of the token that we call EOS.
    """

    vocabulary: Vocabulary
    ids: dict[str, int]
    published_end: int

    def prompt(self, question: str) -> ChatPrompt:
        """Return the chat template's ids for frames and a question."""
        (user,), (closing,) = self._split(["User:"]), self.closings([question], [""])
        before, after = self._ids_of([AROUND_IMAGE, WHOLE_IMAGE]), self._ids_of([AROUND_IMAGE])
        return ChatPrompt(self._ids_of([START, *user]), before, after, closing)

    def closings(self, questions: Sequence[str], beginnings: Sequence[str]) -> list[list[int]]:
        """Return the ids that follow the frames, for each question and its answer's first words."""
        parts = self._split([*questions, *(f"\nAssistant: {each}".rstrip() for each in beginnings)])
        pairs = zip(parts[: len(questions)], parts[len(questions) :], strict=True)
        return [self._ids_of([*asked, END, *answer]) for asked, answer in pairs]

    def _split(self, texts: list[str]) -> list[list[str]]:
        with tf.init_scope():
            parts = self._segmenter.split_verbatim(tf.constant(texts)).to_list()
        return [[piece.decode() for piece in part] for part in parts]

    def _ids_of(self, pieces: list[str]) -> list[int]:
        return [self.ids.get(piece, UNK) for piece in pieces]

    @cached_property
    def _segmenter(self) -> ByteBpeSegmenter:
        return ByteBpeSegmenter(self.vocabulary.model, self.vocabulary.pieces)


def read_vocabulary(folder: Path) -> ChatVocabulary:
    """Read `tokenizer.json` in a folder.

    Raises:
        UserError: The file is missing, damaged or another model's.
    """
    path = folder / TOKENIZER
    try:
        return _parse(path.read_bytes())
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(path, repr(error)) from error


@lru_cache(maxsize=1)
def _parse(content: bytes) -> ChatVocabulary:
    published = json.loads(content)
    control = {token["content"]: token["id"] for token in published["added_tokens"]}
    ids = {**published["model"]["vocab"], **control}
    pieces = sorted(ids, key=ids.__getitem__)
    needed = {START, END, AROUND_IMAGE, WHOLE_IMAGE, *pieces[: len(SPECIAL_PIECES)]}
    if missing := needed - control.keys():
        raise ValueError(f"{min(missing)} is not a control token")
    end = ids[END]
    pieces[EOS], pieces[end] = pieces[end], pieces[EOS]
    # Older files have each merge as one string, and newer ones as a pair.
    merges = [m if isinstance(m, str) else " ".join(m) for m in published["model"]["merges"]]
    learned = tuple(pieces[len(SPECIAL_PIECES) :])
    vocabulary = Vocabulary(SEGMENTATION, learned, "\n".join(merges).encode())
    return ChatVocabulary(vocabulary, {piece: id_ for id_, piece in enumerate(pieces)}, end)
