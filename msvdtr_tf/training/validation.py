"""Validates the model during training, for the history and for early stopping."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import tensorflow as tf

from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.decoding import Predictor, TextGenerator
from msvdtr_tf.inference.evaluate import decode_examples
from msvdtr_tf.training.batches import Batches
from msvdtr_tf.training.state import Record
from msvdtr_tf.training.steps import Steps

CAPTION_METRICS = ("bleu", "rouge_l", "cider")
TRANSLATION_METRICS = ("bleu", "chrf")
LEAST_OCCURRENCES = 20
# A word or bigram that ends a caption in at most this share of its occurrences is no real ending.
RAREST_ENDING = 0.001


class Validator:
    """Computes the loss and the scores of the model on the validation split."""

    def __init__(
        self, generator: TextGenerator, steps: Steps, train: Examples, val: Examples
    ) -> None:
        config, settings = generator.config, generator.config.training
        self._steps, self._val = steps, val
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        self._batches = Batches(val, generator, training=False, replicas=replicas).dataset()
        self._predictor = Predictor(generator.with_search({"beam": settings.validation_beam}))
        metrics = TRANSLATION_METRICS if config.reads_text else CAPTION_METRICS
        self._metrics = [m for m in dict.fromkeys([*metrics, settings.stop_on]) if m != "loss"]
        self._endings = None if config.reads_text else Endings(train.normalized(config.target))

    def loss(self) -> float:
        """Return the mean loss per token. Every worker must call this."""
        losses, tokens = zip(*map(self._steps.validate, self._batches), strict=True)
        return sum(losses) / sum(tokens)

    def scores(self) -> Record:
        """Decode and score the validation split, without the other workers."""
        outputs = decode_examples(self._predictor, self._val)
        scores = dict(outputs.score(self._metrics, resamples=0).scores)
        if self._endings:
            scores["unfinished"] = self._endings.percent_unfinished(outputs.hypotheses)
        return scores


class Endings:
    """Detects unfinished captions: those that end in a way that training captions hardly do."""

    def __init__(self, captions: Iterable[str]) -> None:
        anywhere: Counter[tuple[str, ...]] = Counter()
        at_the_end: Counter[tuple[str, ...]] = Counter()
        for caption in captions:
            words = caption.split()
            anywhere.update([*zip(words), *pairwise(words)])
            at_the_end.update(_endings(words))
        self._never = {
            gram
            for gram, count in anywhere.items()
            if count >= LEAST_OCCURRENCES and at_the_end[gram] <= RAREST_ENDING * count
        }

    def breaks_off(self, caption: str) -> bool:
        words = caption.split()
        return not words or not self._never.isdisjoint(_endings(words))

    def percent_unfinished(self, captions: Sequence[str]) -> float:
        return 100 * sum(map(self.breaks_off, captions)) / len(captions)


def _endings(words: Sequence[str]) -> set[tuple[str, ...]]:
    return {tuple(words[-1:]), tuple(words[-2:])}
