"""What a clip shows, and how that changes what is written for it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from msvdtr_tf.datasets.examples import ClipArrays
from msvdtr_tf.decoding import Hypothesis, Predictor, TextGenerator
from msvdtr_tf.decoding.mbr import Utility
from msvdtr_tf.decoding.predictor import stack_frames
from msvdtr_tf.decoding.proposing import proposes
from msvdtr_tf.inference.checker import Checker
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.features import Features
from msvdtr_tf.token_ids import EOS

if TYPE_CHECKING:
    from msvdtr_tf.inference.segments import Kind  # imports PyAV

logger = logging.getLogger(__name__)

NO_SENTENCE = Hypothesis("", 0.0)


@dataclass(eq=False)
class View:
    """What a clip shows.

    Attributes:
        kind: As in `Segment`.
        embedding: Its frames as one vector of length 1, if the check has seen them.
        original: An earlier view of the same picture in the same video, whose sentences it takes.
        sentences: Its captions, once they are written: all that the check chose among.
    """

    kind: "Kind" = "scene"
    embedding: np.ndarray | None = None
    original: "View | None" = None
    sentences: list[Hypothesis] | None = None

    @property
    def needs_captioner(self) -> bool:
        return self.kind != "blank" and self.original is None

    def best(self, count: int) -> list[Hypothesis]:
        if self.kind == "blank":
            return [NO_SENTENCE]
        return ((self.original or self).sentences or [])[:count]


class ViewedClips(ClipArrays):
    """Clips with their views. Only those that need the captioner are sure to have features."""

    def __init__(self, features: Features, ids: Sequence[str], views: Mapping[str, View]) -> None:
        super().__init__(features, ids)
        self.views = [views[key] for key in ids]

    def to_caption(self) -> tuple[ClipArrays, list[View]]:
        """Return the features and the views of the distinct clips that need the captioner."""
        pairs = zip(self._ids, self.views, strict=True)
        wanted = {key: view for key, view in pairs if view.needs_captioner}
        return ClipArrays(self._features, list(wanted)), list(wanted.values())


def clip_arrays(
    features: Features, ids: Sequence[str], views: Mapping[str, View] | None
) -> ClipArrays:
    return ClipArrays(features, ids) if views is None else ViewedClips(features, ids, views)


class ViewingPredictor(Predictor):
    """A predictor that also takes `ViewedClips`, for which it is silent or checks its captions."""

    def __init__(self, generator: TextGenerator, utility: Utility | None, checker: Checker) -> None:
        super().__init__(generator, utility)
        self._checker = checker

    def decode(
        self,
        sources: Sequence[str] | None,
        clips: Sequence[np.ndarray] | None,
        n_best: int = 1,
        attention: bool = False,
    ) -> list[list[Hypothesis]]:
        is_checked = self.generator.config.check.enabled
        if not isinstance(clips, ViewedClips):
            if is_checked:
                logger.info("Features hold no pictures, so these captions are not checked.")
            return super().decode(sources, clips, n_best, attention)
        features, views = clips.to_caption()
        if is_checked and proposes(self.generator):
            found = self._choose(features, views, n_best, attention)
        else:
            found = super().decode(None, features, n_best, attention)
            found = list(map(self._rate, found, views)) if is_checked else found
        for view, sentences in zip(views, found, strict=True):
            view.sentences = sentences
        return [view.best(n_best) for view in clips.views]

    def _rate(self, sentences: list[Hypothesis], view: View) -> list[Hypothesis]:
        texts = tf.constant([[each.text for each in sentences]], tf.string)
        confidences = self._checker.rate(texts, [view.embedding])[0].numpy()
        return list(map(self._with_confidence, sentences, confidences))

    def _with_confidence(self, sentence: Hypothesis, confidence: float) -> Hypothesis:
        rounded = round(float(confidence), 3)
        doubtful = rounded < self.generator.config.check.threshold
        return replace(sentence, confidence=rounded, doubtful=doubtful)

    def _choose(
        self, features: ClipArrays, views: Sequence[View], n_best: int, attention: bool
    ) -> list[list[Hypothesis]]:
        size, results = self.generator.config.search.batch_size, []
        for start in progress_bar(range(0, len(views), size), "Decoding", "batch"):
            batch = views[start : start + size]
            clips = [features[start + n] for n in range(len(batch))]
            pictures = np.stack([np.asarray(view.embedding) for view in batch])
            kinds = tf.constant([view.kind for view in batch])
            found = self._choose_in_graph(stack_frames(clips), pictures, kinds)
            kept = n_best if attention else None  # attention costs a pass for each sentence
            columns = (found[name][:, :kept].numpy() for name in ("text", "score", "confidence"))
            for clip, *row in zip(clips, *columns, strict=True):
                results.append(
                    [
                        self._with_confidence(self._sentence(text, score, clip, attention), rating)
                        for text, score, rating in zip(*row, strict=True)
                        if isfinite(score)
                    ]
                )
        return results

    def _sentence(self, text: bytes, score: float, clip: np.ndarray, attention: bool) -> Hypothesis:
        sentence, tokenizer = text.decode(errors="replace"), self.generator.target_tokenizer
        if attention:
            return replace(self.force(None, [clip], [sentence], True)[0], score=float(score))
        ids = [*self._tokenize([sentence]).numpy(), EOS]
        return Hypothesis(sentence, float(score), tuple(tokenizer.pieces[id_] for id_ in ids))

    @cached_property
    def _tokenize(self) -> Any:
        tokenizer, texts = self.generator.target_tokenizer, tf.TensorSpec([1], tf.string)
        return tf.function(lambda text: tokenizer(text).values, [texts], autograph=False)

    @cached_property
    def _choose_in_graph(self) -> Any:
        generator = self.generator
        assert proposes(generator)
        specs = generator.input_specs["features"], tf.TensorSpec([None, None])
        return tf.function(
            lambda *inputs: self._checker.choose(generator, *inputs),
            input_signature=[*specs, tf.TensorSpec([None], tf.string)],
            autograph=False,
        )
