"""Runs a `TextGenerator` on lists of sentences or clips, in batches of similar length."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import isfinite

import numpy as np
import tensorflow as tf

from msvdtr_tf.decoding.contract import Tensors
from msvdtr_tf.decoding.generator import TextGenerator, end_and_pad
from msvdtr_tf.decoding.mbr import Utility, mbr_rerank
from msvdtr_tf.errors import name_some
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.token_ids import PAD

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hypothesis:
    """A sentence that a model generated or scored.

    Attributes:
        text: The sentence.
        score: Its log probability, divided by the length penalty.
        pieces: Its tokens, ending with `</s>`.
        source_pieces: The source's tokens, ending with `</s>`, if attention was requested.
        attention: If requested, the attention weights over `source`, `frames` or both. Each has one
            row for each of `pieces`, and a column for each source token or frame.
    """

    text: str
    score: float
    pieces: tuple[str, ...] = ()
    source_pieces: tuple[str, ...] = ()
    attention: dict[str, list[list[float]]] = field(default_factory=dict)


def stack_frames(clips: Sequence[np.ndarray], frames: int = 0) -> np.ndarray:
    """Stack clips `[frames, width]`, with rows of zeros after those that are shorter."""
    shape = (len(clips), max(frames, *map(len, clips)), clips[0].shape[1])
    stacked = np.zeros(shape, np.float32)
    for row, clip in zip(stacked, clips, strict=True):
        row[: len(clip)] = clip
    return stacked


class Predictor:
    """Runs a generator over lists of sentences or clips, in batches, and keeps their order.

    Args:
        generator: The model with its tokenizers and search settings.
        utility: A metric by which MBR decoding reorders the sentences that the search finds. It
            takes a list of sentences, and returns the matrix of their scores against each other.
    """

    def __init__(self, generator: TextGenerator, utility: Utility | None = None) -> None:
        self.generator, self._utility = generator, utility
        specs, ids = generator.input_specs, tf.TensorSpec([None, None], tf.int32)
        self._generate = tf.function(self._search, input_signature=[specs], autograph=False)
        self._follow = tf.function(generator.follow, input_signature=[specs, ids], autograph=False)

    def decode(
        self,
        sources: Sequence[str] | None,
        clips: Sequence[np.ndarray] | None,
        n_best: int = 1,
        attention: bool = False,
    ) -> list[list[Hypothesis]]:
        """Generate sentences for each input.

        Args:
            sources: The source sentences, or None for a captioner.
            clips: One array of shape `[frames, width]` for each input, or None for a text-only
                translator.
            n_best: The number of sentences to return for each input.
            attention: Whether to include the attention weights.

        Returns:
            For each input, up to `n_best` hypotheses: best first, or samples in the order drawn.
        """
        results: dict[int, list[Hypothesis]] = {}
        for places, inputs in self._batches(sources, clips):
            found = self._generate(inputs)
            read, _ = self.generator.hide_unknown_words(inputs) if attention else (inputs, None)
            ranks = []
            for rank in range(n_best):
                text, scores = found["text"][:, rank], found["score"][:, rank]
                ids = found["ids"][:, rank]
                weights = self._follow(read, ids)[1] if attention else {}
                ranks.append(self._describe(read, text, scores, ids, weights))
            for place, *best in zip(places, *ranks, strict=True):
                results[place] = [each for each in best if isfinite(each.score)]
        return [results[place] for place in range(len(results))]

    def force(
        self,
        sources: Sequence[str] | None,
        clips: Sequence[np.ndarray] | None,
        targets: Sequence[str],
        attention: bool = False,
    ) -> list[Hypothesis]:
        """Score given sentences in the same way as the search scores its own.

        Args:
            sources: As for `decode`.
            clips: As for `decode`.
            targets: One sentence for each input.
            attention: Whether to include the attention weights.

        Returns:
            A hypothesis for each target.
        """
        results: dict[int, Hypothesis] = {}
        for places, inputs in self._batches(sources, clips):
            text = tf.constant([targets[place] for place in places])
            ids = end_and_pad(self.generator.target_tokenizer(text))
            scores, weights = self._follow(inputs, ids)
            described = self._describe(inputs, text, scores, ids, weights if attention else {})
            results.update(zip(places, described, strict=True))
        return [results[place] for place in range(len(results))]

    def _search(self, inputs: Tensors) -> Tensors:
        found = self.generator.generate(inputs)
        return found if self._utility is None else mbr_rerank(found, self._utility)

    def _batches(
        self, sources: Sequence[str] | None, clips: Sequence[np.ndarray] | None
    ) -> Iterator[tuple[list[int], Tensors]]:
        order = self._order_by_length(sources) if sources else list(range(len(clips or ())))
        size = self.generator.config.search.batch_size
        with progress_bar(None, "Decoding", "input", total=len(order)) as bar:
            for start in range(0, len(order), size):
                places, inputs = order[start : start + size], {}
                if sources is not None:
                    inputs["source"] = tf.constant([sources[place] for place in places])
                if clips is not None:
                    inputs["features"] = stack_frames([clips[place] for place in places])
                yield places, inputs
                bar.update(len(places))

    def _order_by_length(self, sources: Sequence[str]) -> list[int]:
        assert self.generator.source_tokenizer is not None
        lengths = self.generator.source_tokenizer(tf.constant(sources)).row_lengths().numpy()
        limit = self.generator.config.source.max_length
        if cut := [str(place + 1) for place in np.flatnonzero(lengths > limit)]:
            logger.warning(
                "Cut to their first %d tokens (source.max_length): input %s.", limit, name_some(cut)
            )
        return np.argsort(lengths, kind="stable").tolist()

    def _describe(
        self, inputs: Tensors, text: tf.Tensor, scores: tf.Tensor, ids: tf.Tensor, weights: Tensors
    ) -> list[Hypothesis]:
        generator = self.generator
        pieces = _pieces(ids, generator.target_tokenizer.pieces)
        source_pieces: list[tuple[str, ...]] = [()] * len(pieces)
        columns = {}
        if weights:
            prepared = generator.model_inputs(inputs)
            if generator.source_tokenizer is not None:
                source_pieces = _pieces(prepared["source"], generator.source_tokenizer.pieces)
                columns["source"] = [len(row) for row in source_pieces]
            if "frames" in weights:
                columns["frames"] = np.sum(generator.model.frame_mask(prepared["frames"]), axis=1)
        arrays = {name: tensor.numpy() for name, tensor in weights.items()}
        return [
            Hypothesis(
                sentence.decode(errors="replace"),
                float(score),
                pieces[row],
                source_pieces[row],
                {
                    name: array[row, : len(pieces[row]), : columns[name][row]].tolist()
                    for name, array in arrays.items()
                },
            )
            for row, (sentence, score) in enumerate(zip(text.numpy(), scores.numpy(), strict=True))
        ]


def _pieces(ids: tf.Tensor, vocabulary: Sequence[str]) -> list[tuple[str, ...]]:
    return [tuple(vocabulary[token] for token in row if token != PAD) for row in ids.numpy()]
