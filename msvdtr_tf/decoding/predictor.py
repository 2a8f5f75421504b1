"""Runs a `TextGenerator` on lists of sentences or clips, in batches of similar length."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite

import numpy as np
import tensorflow as tf

from msvdtr_tf.decoding.contract import Tensors
from msvdtr_tf.decoding.generator import TextGenerator, end_and_pad
from msvdtr_tf.decoding.mbr import Utility, mbr_rerank
from msvdtr_tf.errors import name_some
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.token_ids import EOS, PAD

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hypothesis:
    """A sentence that a model generated or scored.

    Attributes:
        text: The sentence.
        score: Its log probability, divided by the length penalty.
        pieces: Its tokens. Each sentence of a translation ends with `</s>`.
        source_pieces: The source's tokens, ending with `</s>`, if attention was requested.
        attention: If requested, the attention weights over `source`, `frames` or both. Each has one
            row for each of `pieces`, and a column for each source token or frame.
        doubtful: Whether it may well be wrong. The check sets it for a caption, and
            `search.protect` for a translation.
        confidence: The estimated chance, from 0 to 1, that a caption is true of its picture. None
            if nothing checked it.
    """

    text: str
    score: float
    pieces: tuple[str, ...] = ()
    source_pieces: tuple[str, ...] = ()
    attention: dict[str, list[list[float]]] = field(default_factory=dict)
    doubtful: bool = False
    confidence: float | None = None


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
        self._warn_of_cuts(self.generator.are_cut(sources or ()))
        for places, inputs in self._batches(sources, clips):
            found = self._generate(inputs)
            read = self.generator.as_read(inputs) if attention else None
            ranks = []
            for rank in range(n_best):
                text, scores = found["text"][:, rank], found["score"][:, rank]
                ids = found["ids"][:, rank]
                described = self._describe(inputs, text, scores, ids, {})
                if read:
                    described = self._with_attention(described, *read, ids.numpy())
                if "doubtful" in found:
                    marks = zip(described, found["doubtful"][:, rank].numpy(), strict=True)
                    described = [replace(each, doubtful=bool(mark)) for each, mark in marks]
                ranks.append(described)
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
        self._warn_of_cuts(self.generator.with_search({"protect": False}).are_cut(sources or ()))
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
        return np.argsort(lengths, kind="stable").tolist()

    def _warn_of_cuts(self, are_cut: Sequence[bool]) -> None:
        limit = self.generator.config.source.max_length
        if cut := [str(place + 1) for place in np.flatnonzero(are_cut)]:
            logger.warning(
                "Cut to their first %d tokens (source.max_length): input %s.", limit, name_some(cut)
            )

    def _with_attention(
        self, found: list[Hypothesis], read: Tensors, lines: tf.Tensor, ids: np.ndarray
    ) -> list[Hypothesis]:
        """Add the attention weights. `read` has a row for each sentence of the `lines`."""
        counts = np.bincount(lines)
        rows = [
            sentence[sentence != PAD].tolist()
            for row, count in zip(ids, counts, strict=True)
            for sentence in _split_sentences(row, count)
        ]
        each_ids = tf.ragged.constant(rows, tf.int32, ragged_rank=1).to_tensor(PAD)
        blank = tf.fill([len(rows)], ""), tf.zeros([len(rows)])
        parts = iter(self._describe(read, *blank, each_ids, self._follow(read, each_ids)[1]))
        return [
            _with_attention_of(whole, [next(parts) for _ in range(count)])
            for whole, count in zip(found, counts, strict=True)
        ]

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


def _split_sentences(ids: np.ndarray, count: int) -> list[np.ndarray]:
    """Split ids after each EOS. An empty place of the beam gets sentences of EOS alone."""
    ends = np.flatnonzero(ids == EOS) + 1
    return np.split(ids, ends[:-1]) if len(ends) == count else [np.array([EOS])] * count


def _with_attention_of(whole: Hypothesis, parts: Sequence[Hypothesis]) -> Hypothesis:
    """Join the weights of a line's sentences. Each attends only to its own source tokens."""
    source = tuple(piece for part in parts for piece in part.source_pieces)
    attention: dict[str, list[list[float]]] = {name: [] for name in parts[0].attention}
    before = 0
    for part in parts:
        after = len(source) - before - len(part.source_pieces)
        for name, rows in part.attention.items():
            left, right = ([0.0] * before, [0.0] * after) if name == "source" else ([], [])
            attention[name] += [left + row + right for row in rows]
        before += len(part.source_pieces)
    return replace(whole, source_pieces=source, attention=attention)


def _pieces(ids: tf.Tensor, vocabulary: Sequence[str]) -> list[tuple[str, ...]]:
    return [tuple(vocabulary[token] for token in row if token != PAD) for row in ids.numpy()]
