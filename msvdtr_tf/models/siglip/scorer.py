"""Scores how well sentences match pictures, with SigLIP 2."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from msvdtr_tf.errors import UserError
from msvdtr_tf.models.siglip import files
from msvdtr_tf.models.siglip.towers import PictureTower, TextTower
from msvdtr_tf.storage.tensors import open_tensors
from msvdtr_tf.text.sentence_piece import SentencePieceIds

_PAD, _EOS = 0, 1  # in Gemma's vocabulary
_BATCH = 16


class SiglipScorer:
    """SigLIP 2, which maps pictures and texts in many languages to vectors of length 1.

    The dot product of two such vectors, their cosine, is about 0.1 or more if the text describes
    the picture, and near 0 if it does not. Each tower is loaded when it is first needed.

    Args:
        model: `siglip2`, which is downloaded once, or a folder of its published files.
        bfloat16: Compute in 16 bits, which is fast only on a CPU with instructions for it.

    Raises:
        UserError: If the files cannot be downloaded or read.
    """

    def __init__(self, model: str | Path = "siglip2", *, bfloat16: bool = False) -> None:
        self._folder = files.find_folder(str(model))
        self._precision = "bfloat16" if bfloat16 else "float32"
        self._config = files.read_config(self._folder)
        size = self._config.vision_config.image_size
        self._embed_texts = _traced(self._text_vectors, tf.TensorSpec([None], tf.string))
        self._embed_pictures = _traced(self.picture_vectors, tf.TensorSpec([None, size, size, 3]))

    @property
    def width(self) -> int:
        """The number of values in a vector."""
        return self._config.vision_config.hidden_size

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Compute a vector for each text. Case is ignored, and so are tokens after the 63rd.

        Args:
            texts: Sentences or search queries.

        Returns:
            Float32 of shape `[texts, width]`.
        """
        if isinstance(texts, str):
            raise UserError("Give a list of texts, even if it holds just one.")
        # A command's arguments may hold bytes that are not UTF-8.
        encoded = [text.encode(errors="replace") for text in texts]
        return self._in_batches(lambda batch: self._embed_texts(tf.constant(batch)), encoded)

    def embed_pictures(self, pictures: Sequence[ArrayLike] | np.ndarray) -> np.ndarray:
        """Compute a vector for each picture, which is squashed to a square without cropping.

        Args:
            pictures: RGB pixels from 0 to 255, each of shape `[height, width, 3]`.

        Returns:
            Float32 of shape `[pictures, width]`.
        """

        def embed(batch: Sequence[ArrayLike]) -> tf.Tensor:
            return self._embed_pictures(tf.stack([self._resize(np.asarray(p)) for p in batch]))

        return self._in_batches(embed, list(pictures))

    def score(self, pictures: Sequence[ArrayLike] | np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """Compute the cosine of every picture with every text.

        Args:
            pictures: As for `embed_pictures`.
            texts: As for `embed_texts`.

        Returns:
            Float32 of shape `[pictures, texts]`.
        """
        return self.embed_pictures(pictures) @ self.embed_texts(texts).T

    def text_vectors(self, texts: tf.Tensor) -> tf.Tensor:
        """Do the same as `embed_texts` in TensorFlow ops, for use inside a graph.

        Args:
            texts: Strings of shape `[N]`.

        Returns:
            Float32 of shape `[N, width]`.
        """
        return self._embed_texts(texts)  # the tower is traced once, however many graphs use it

    def _text_vectors(self, texts: tf.Tensor) -> tf.Tensor:
        length = self._config.text_config.max_position_embeddings
        # Lower-casing would turn İ into an i and a combining dot.
        lower = tf.strings.lower(tf.strings.regex_replace(texts, "İ", "i"), "utf-8")
        ids = self._tokenizer(lower)[:, : length - 1]
        ended = tf.concat([ids, tf.fill([ids.nrows(), 1], _EOS)], 1)
        padded = ended.to_tensor(_PAD, shape=[None, length])
        return tf.math.l2_normalize(self._text_tower(padded), 1)

    def picture_vectors(self, pictures: tf.Tensor) -> tf.Tensor:
        """Do the same as `embed_pictures` in TensorFlow ops, for use inside a graph.

        Args:
            pictures: RGB pixels from 0 to 255, of shape `[N, height, width, 3]`.

        Returns:
            Float32 of shape `[N, width]`.
        """
        return tf.math.l2_normalize(self._picture_tower(self._resize(pictures)), 1)

    def tracked_parts(self) -> list[object]:
        """Load both towers, and return what a SavedModel must track to use them.

        Returns:
            The tokenizer and the variables.
        """
        weights = [*self._picture_tower.weights, *self._text_tower.weights]
        return [self._tokenizer, *(weight.value for weight in weights)]

    def _resize(self, pictures: tf.Tensor | np.ndarray) -> tf.Tensor:
        size = self._config.vision_config.image_size
        if tuple(pictures.shape[-3:-1]) == (size, size):
            return tf.cast(pictures, tf.float32)
        return tf.image.resize(pictures, [size, size], antialias=True)

    def _in_batches(self, embed: Callable[[list], tf.Tensor], inputs: list) -> np.ndarray:
        rows = [embed(inputs[start : start + _BATCH]) for start in range(0, len(inputs), _BATCH)]
        return np.concatenate([np.zeros((0, self.width), np.float32), *rows])

    @cached_property
    def _picture_tower(self) -> PictureTower:
        with tf.init_scope(), open_tensors(self._folder / files.WEIGHTS) as read:
            return PictureTower(self._config.vision_config, read, self._precision)

    @cached_property
    def _text_tower(self) -> TextTower:
        with tf.init_scope(), open_tensors(self._folder / files.WEIGHTS) as read:
            return TextTower(self._config.text_config, read, self._precision)

    @cached_property
    def _tokenizer(self) -> SentencePieceIds:
        path = self._folder / files.TOKENIZER
        try:
            with tf.init_scope():
                return SentencePieceIds(path.read_bytes(), str(path))
        except OSError as error:
            raise files.damaged(path, error.strerror) from error


def _traced(function: Callable[[tf.Tensor], tf.Tensor], spec: tf.TensorSpec) -> Callable:
    return tf.function(function, input_signature=[spec], autograph=False)
