"""The check: a second model that matches pictures with text chooses captions and rates them.

Everything here is in TensorFlow ops, so an export runs the same steps as `caption`.
"""

import os
from collections.abc import Callable
from functools import cached_property
from math import inf
from pathlib import Path

import tensorflow as tf

from msvdtr_tf.config import CheckSettings
from msvdtr_tf.decoding.contract import Tensors
from msvdtr_tf.decoding.proposing import ProposingGenerator
from msvdtr_tf.models.siglip import SiglipScorer
from msvdtr_tf.video import blank

# A picture is `text` if it matches one of _TEXTS better than all of _SCENES.
_NAMES = ("A title", "A slide", "A computer screen", "A page")
_TEXTS = (*(f"{name} with text." for name in _NAMES), "a title screen with large letters")
_SCENES = (
    *("a photo of a person", "a photo of an animal", "a photo of a landscape"),
    "a frame from a home video",
)
# These were fitted to validation data, as docs/results.md describes.
_COSINE_WEIGHT = 60.0  # against the captioner's log probability
# The logistic curves from a cosine to a confidence: the slope, and the cosine of even odds.
_OF_PROPOSALS, _OF_OTHER_CAPTIONS = (40.0, 0.087), (51.0, 0.102)
_UNSUPPORTED = 4.35  # is taken from the log odds of a proposal whose subject the others lack
# These were set by hand.
_QUOTE_GAIN = 0.03  # how much better a caption must match with the quoted words than without
_SHARPNESS_WEIGHT = 0.03
_MIDDLE_BONUS = 0.005
_STILL = 12  # out of 255: no small square of a frame has changed by more
_CPU_INFO = Path("/proc/cpuinfo")


class Checker:
    """Loads the second model when it is first needed, and makes the check's decisions with it."""

    def __init__(self, settings: CheckSettings) -> None:
        self._settings = settings

    @cached_property
    def precision(self) -> str:
        """The setting `check.precision`, with `auto` settled for this machine."""
        if self._settings.precision != "auto":
            return self._settings.precision
        return "bfloat16" if _multiplies_in_bfloat16() else "float32"

    @cached_property
    def scorer(self) -> SiglipScorer:
        return SiglipScorer(self._settings.model, bfloat16=self.precision == "bfloat16")

    @cached_property
    def view(self) -> Callable[[tf.Tensor], Tensors]:
        """Looks at one clip's RGB frames, uint8 `[frames, height, width, 3]`.

        It returns the clip's `kind`, its `embedding`, and the position of its best `frame`.
        """
        self.scorer.tracked_parts()  # a function that creates variables is traced twice
        frames = tf.TensorSpec([None, None, None, 3], tf.uint8)
        return tf.function(self._view, input_signature=[frames], autograph=False)

    @cached_property
    def rate(self) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
        """Gives captions `[clips, K]` their confidence, from the clips' embeddings."""
        specs = [tf.TensorSpec([None, None], tf.string), tf.TensorSpec([None, self.scorer.width])]
        return tf.function(
            lambda *pairs: tf.sigmoid(_log_odds(self._cosines(*pairs), _OF_OTHER_CAPTIONS)),
            input_signature=specs,
            autograph=False,
        )

    def choose(
        self,
        generator: ProposingGenerator,
        features: tf.Tensor,
        pictures: tf.Tensor,
        kinds: tf.Tensor,
    ) -> Tensors:
        """Have captions proposed, and rank them by both models' opinions.

        Args:
            generator: The captioner.
            features: The features of clips that are not blank, `[clips, frames, width]`.
            pictures: Their embeddings.
            kinds: Their kinds.

        Returns:
            `text`, `score` and `confidence`, each `[clips, candidates]`, best first. A place
            without a candidate scores minus infinity.
        """
        are_texts = tf.equal(kinds, "text")[:, None]
        found = generator.propose(features, are_texts[:, 0])
        matches = tf.matmul(pictures, self._phrases[: len(_NAMES)], transpose_b=True)
        names = tf.gather(_NAMES, tf.argmax(matches, 1))[:, None]
        quotes = names + ' reads "' + found["text"] + '".'
        text = tf.concat([tf.where(are_texts, quotes, found["text"]), names + " with text."], 1)
        scores = tf.concat([found["score"], tf.where(are_texts, 0.0, -inf)], 1)
        count = tf.shape(scores)[1]
        cosines = self._cosines(tf.where(scores > -inf, text, ""), pictures)
        cosines += _QUOTE_GAIN * tf.one_hot(count - 1, count)
        unsupported = tf.pad(tf.cast(found["unsupported"], tf.float32), [[0, 0], [0, 1]])
        confidence = tf.sigmoid(_log_odds(cosines, _OF_PROPOSALS) - _UNSUPPORTED * unsupported)
        scores, order = tf.math.top_k(scores + _COSINE_WEIGHT * cosines, count)
        text, confidence = (tf.gather(each, order, batch_dims=1) for each in (text, confidence))
        return {"text": text, "score": scores, "confidence": confidence}

    def _view(self, frames: tf.Tensor) -> Tensors:
        small = tf.image.resize(frames, [blank.SIZE, blank.SIZE], antialias=True)
        places = tf.where(~(blank.are_blank(small) & self._settings.skip_blank))[:, 0]
        places = tf.cast(places, tf.int32)

        def look() -> Tensors:
            shown = tf.gather(small, places)
            vectors = self._frame_vectors(shown)
            embedding = tf.math.l2_normalize(tf.reduce_mean(vectors, 0))
            best = tf.gather(places, _best_frame(shown, tf.linalg.matvec(vectors, embedding)))
            return {"kind": self._kind(embedding), "embedding": embedding, "frame": best}

        def nothing() -> Tensors:
            return {"kind": tf.constant("blank"), "embedding": tf.zeros(width), "frame": 0}

        width = self._phrases.shape[1]
        return tf.cond(tf.size(places) > 0, look, nothing)

    def _frame_vectors(self, frames: tf.Tensor) -> tf.Tensor:
        """A frame that looks like the middle one takes its vector, which spares the tower."""
        count = tf.shape(frames)[0]
        coarse = tf.nn.avg_pool2d(frames, 16, 16, "VALID")
        is_still = tf.reduce_max(tf.abs(coarse - coarse[count // 2]), [1, 2, 3]) < _STILL
        distinct, places = tf.unique(tf.where(is_still, count // 2, tf.range(count)))
        return tf.gather(self.scorer.picture_vectors(tf.gather(frames, distinct)), places)

    def _kind(self, embedding: tf.Tensor) -> tf.Tensor:
        texts, scenes = tf.split(tf.linalg.matvec(self._phrases, embedding), [len(_TEXTS), -1])
        return tf.where(tf.reduce_max(texts) > tf.reduce_max(scenes), "text", "scene")

    def _cosines(self, texts: tf.Tensor, pictures: tf.Tensor) -> tf.Tensor:
        """Match each row of texts with its picture. An empty text is not read, and gets 0."""
        places = tf.where(tf.not_equal(texts, ""))
        distinct, order = tf.unique(tf.gather_nd(texts, places))
        vectors = tf.gather(self.scorer.text_vectors(distinct), order)
        cosines = tf.reduce_sum(vectors * tf.gather(pictures, places[:, 0]), 1)
        return tf.scatter_nd(places, cosines, tf.shape(texts, tf.int64))

    @cached_property
    def _phrases(self) -> tf.Tensor:
        with tf.init_scope():
            return tf.constant(self.scorer.embed_texts([*_TEXTS, *_SCENES]))


def _multiplies_in_bfloat16() -> bool:
    """Tell whether TensorFlow will use a CPU's bfloat16 instructions. Without them it is slow."""
    is_limited = "ONEDNN_MAX_CPU_ISA" in os.environ or "DNNL_MAX_CPU_ISA" in os.environ
    is_off = os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1").lower() in ("0", "false")
    if is_limited or is_off or tf.config.get_visible_devices("GPU"):
        return False
    flags = _CPU_INFO.read_text().split() if _CPU_INFO.is_file() else []
    return "avx512_bf16" in flags or "amx_bf16" in flags


def _best_frame(frames: tf.Tensor, typicality: tf.Tensor) -> tf.Tensor:
    """Prefer a frame that is like the others and sharp, and among equals the middle one."""
    sharpness = tf.math.log(tf.image.total_variation(frames) + 1)
    middle = tf.one_hot(tf.size(typicality) // 2, tf.size(typicality))
    merits = typicality + _SHARPNESS_WEIGHT * sharpness + _MIDDLE_BONUS * middle
    return tf.argmax(merits, output_type=tf.int32)


def _log_odds(cosines: tf.Tensor, curve: tuple[float, float]) -> tf.Tensor:
    slope, even_odds = curve
    return slope * (cosines - even_odds)
