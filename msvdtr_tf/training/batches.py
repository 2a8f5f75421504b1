"""Groups examples into batches of similar length, and feeds them through tf.data."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import tensorflow as tf

from msvdtr_tf.config import TextSettings, TrainingSettings
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.decoding.generator import TextGenerator, end_and_pad
from msvdtr_tf.decoding.predictor import stack_frames
from msvdtr_tf.layers.prefix_packing import Packing, pack_sentences
from msvdtr_tf.models.encoder_decoder import Tensors
from msvdtr_tf.text import Tokenizer
from msvdtr_tf.token_ids import PAD

logger = logging.getLogger(__name__)

FILLER = -1  # the index of a dummy example, which pads a group or a batch
# Lengths 8, 12, 16, 24, 32 and so on: few shapes for XLA to compile, and little padding.
BUCKETS = np.array([size << doubling for doubling in range(20) for size in (8, 12)])
# For packing, which rounds each size up alone: 4 to 8, then 10, 12, 14, 16, 20, 24 and so on.
FINE_BUCKETS = np.array([size << doubling for doubling in range(22) for size in (4, 5, 6, 7)])


def bucket_of(lengths: np.ndarray) -> np.ndarray:
    """Round lengths up to their bucket."""
    return BUCKETS[np.searchsorted(BUCKETS, lengths)]


class BucketSampler:
    """Groups examples of similar length into batches of indices, shaped `[groups, K]`.

    The K examples of a group share one input, such as a clip.

    Args:
        lengths: Each example's target length.
        inputs: A key for each example. Examples with equal keys share their input.
        settings: The batch size, its unit and the seed.
        fill: Pad the last batch to the full size, as XLA needs.
        source_lengths: Each example's source length, for a translator. Pairs are then sorted by
            both exact lengths, which leaves almost no padding. With `fill`, that needs `packing`.
    """

    def __init__(
        self,
        lengths: np.ndarray,
        inputs: Sequence[object],
        settings: TrainingSettings,
        fill: bool = False,
        source_lengths: np.ndarray | None = None,
    ) -> None:
        numbers: dict[object, int] = {}
        self._inputs = np.array([numbers.setdefault(key, len(numbers)) for key in inputs])
        sides = np.array([lengths] if source_lengths is None else [source_lengths, lengths])
        self._buckets = bucket_of(sides.max(axis=0))
        padded_alike = source_lengths is None or (fill and not settings.packing)
        self._exact_lengths = sides[:0] if padded_alike else sides
        self._settings, self._fill = settings, fill
        usual = int(np.median(np.bincount(self._inputs)))
        self.group_size = min(settings.captions_per_clip, usual, settings.batch_size)

    def batches(self, epoch: int) -> list[np.ndarray]:
        random = np.random.default_rng([self._settings.seed, epoch])
        groups = self._groups(random, self._examples_of(epoch))
        buckets = np.where(groups == FILLER, 0, self._buckets[groups]).max(axis=1)
        # Longest first, so that a bucket's last batch can be topped up from the next one.
        exact = self._exact_lengths[:, groups[:, 0]]
        order = np.lexsort((random.random(len(groups)), *-exact, -buckets))
        batches, start = [], 0
        while start < len(order):
            size = self._groups_in_batch(buckets[order[start]])
            batch = groups[order[start : start + size]]
            missing = size - len(batch) if self._fill else 0
            batches.append(np.pad(batch, [(0, missing), (0, 0)], constant_values=FILLER))
            start += size
        return [batches[index] for index in random.permutation(len(batches))]

    def _examples_of(self, epoch: int) -> np.ndarray:
        """Return the examples of an epoch: all, or the next `captions_per_epoch` of each input.

        Each input's examples are shuffled once and taken in turn, so none is repeated early.
        """
        limit = self._settings.captions_per_epoch
        if limit is None:
            return np.arange(len(self._inputs))
        shuffle = np.random.default_rng(self._settings.seed).random(len(self._inputs))
        order = np.lexsort((shuffle, self._inputs))
        inputs = self._inputs[order]
        turns = np.arange(len(order)) - np.searchsorted(inputs, inputs)
        return order[(turns - epoch * limit) % np.bincount(inputs)[inputs] < limit]

    def _groups(self, random: np.random.Generator, examples: np.ndarray) -> np.ndarray:
        """Divide each input's examples into groups of similar length."""
        keys = random.random(len(examples)), self._buckets[examples], self._inputs[examples]
        order = examples[np.lexsort(keys)]
        inputs = self._inputs[order]
        columns = (np.arange(len(order)) - np.searchsorted(inputs, inputs)) % self.group_size
        rows = np.cumsum(columns == 0) - 1
        groups = np.full((rows[-1] + 1, self.group_size), FILLER)
        groups[rows, columns] = order
        return groups

    def _groups_in_batch(self, bucket: int) -> int:
        cost = self.group_size * (bucket if self._settings.batch_unit == "tokens" else 1)
        return max(1, self._settings.batch_size // cost)


class Batches:
    """The batches of one split. Each is a dict of the model's inputs and its `labels`.

    With XLA, which compiles every shape separately, a batch's lengths are rounded up to buckets.
    Otherwise it is padded to its longest sentence. For a model that reads packed targets, it also
    has the fields of a `Packing`. Subwords are sampled if `training` is set. A batch holds the same
    examples on any number of devices: dummy examples make it divide evenly.
    """

    def __init__(
        self, examples: Examples, generator: TextGenerator, training: bool, replicas: int = 1
    ) -> None:
        config = generator.config
        self._starts = _start_tokens(examples, generator.target_tokenizer)
        examples = examples.pooled(config.target)
        self._examples, self._generator, self._training = examples, generator, training
        self._few_shapes = bool(config.training.xla)
        self._targets = tf.constant(examples.targets)
        lengths = _lengths(self._targets, generator.target_tokenizer, config.target, "target")
        sources = None
        if generator.source_tokenizer is not None:
            self._sources = tf.constant(examples.sources)
            sources = _lengths(self._sources, generator.source_tokenizer, config.source, "source")
        clips = examples.arrays(examples.distinct_clips) if self._few_shapes else None
        self._frames = max(map(len, clips)) if clips else 0
        inputs = range(len(examples)) if config.reads_text else examples.clips or ()
        self.sampler = BucketSampler(
            lengths, inputs, config.training, fill=self._few_shapes, source_lengths=sources
        )
        self._shares = replicas * config.training.accumulation
        self._packs = bool(config.training.packing and generator.model.on_packed_targets())

    def dataset(self, epochs: Iterable[int] = (0,), skip: int = 0) -> tf.data.Dataset:
        """Return the batches of the given epochs in order, omitting the first `skip`."""

        def planned() -> Iterator[np.ndarray]:
            for batch in islice(chain.from_iterable(map(self.sampler.batches, epochs)), skip, None):
                missing = -len(batch) % self._shares
                yield np.pad(batch, [(0, missing), (0, 0)], constant_values=FILLER)

        groups = tf.TensorSpec([None, self.sampler.group_size], tf.int32)
        dataset = tf.data.Dataset.from_generator(planned, output_signature=groups)
        return dataset.map(self._load).prefetch(2)

    @tf.autograph.experimental.do_not_convert
    def _load(self, groups: tf.Tensor) -> Tensors:
        generator, firsts = self._generator, groups[:, 0]
        config, rows = generator.config, tf.reshape(groups, [-1])
        batch = {
            "labels": self._ids(self._targets, rows, generator.target_tokenizer, config.target)
        }
        if generator.source_tokenizer is not None:
            tokenizer = generator.source_tokenizer
            batch["source"] = self._ids(self._sources, firsts, tokenizer, config.source)
        if self._few_shapes:
            batch = self._pad_to_buckets(batch)
        starts = tf.gather(self._starts, tf.maximum(rows, 0))
        batch["targets"] = tf.concat([starts[:, None], batch["labels"][:, :-1]], axis=1)
        if self._packs:
            batch |= self._pack(batch["targets"], batch["labels"] != PAD)._asdict()
        if config.reads_video:
            frames = tf.numpy_function(self._read_frames, [firsts], tf.float32, stateful=False)
            batch["frames"] = tf.ensure_shape(frames, [None, None, generator.model.feature_width])
        return batch

    def _pad_to_buckets(self, sides: Tensors) -> Tensors:
        lengths = {name: tf.shape(ids)[1] for name, ids in sides.items()}
        if self._generator.config.training.packing and not self._packs:
            sizes = {name: _round_up(length, FINE_BUCKETS) for name, length in lengths.items()}
        else:
            sizes = dict.fromkeys(sides, _round_up(tf.reduce_max([*lengths.values()]), BUCKETS))
        return {name: _pad_to(ids, sizes[name]) for name, ids in sides.items()}

    def _pack(self, targets: tf.Tensor, real: tf.Tensor) -> Packing:
        """Pack each share of a batch into its own row. Splitting the batch then separates them."""
        groups = [-1, self.sampler.group_size, tf.shape(targets)[1]]
        places = pack_sentences(tf.reshape(targets, groups), tf.reshape(real, groups)).places
        sizes = tf.reduce_max(tf.where(tf.reshape(real, tf.shape(places)), places + 1, 0), axis=1)
        sizes = tf.reshape(sizes, [self._shares, -1])
        places += tf.reshape(tf.cumsum(sizes, axis=1, exclusive=True), [-1, 1])
        places = tf.where(real, tf.reshape(places, tf.shape(targets)), -1)
        size = tf.reduce_max(places) + 1
        if self._few_shapes:
            size = _round_up(size, FINE_BUCKETS)
        shares = tf.unstack(tf.reshape(places, [self._shares, -1]), self._shares)
        kept = [tf.math.unsorted_segment_max(tf.range(tf.size(s)), s, size) for s in shares]
        return Packing(tf.maximum(tf.stack(kept), 0), tf.maximum(places, 0))

    def _ids(
        self, text: tf.Tensor, rows: tf.Tensor, tokenizer: Tokenizer, settings: TextSettings
    ) -> tf.Tensor:
        real = rows != FILLER
        sentences = tf.where(real, tf.gather(text, tf.maximum(rows, 0)), "")
        ids = end_and_pad(tokenizer(sentences, training=self._training), settings.max_length)
        return tf.where(real[:, None], ids, PAD)

    def _read_frames(self, rows: np.ndarray) -> np.ndarray:
        clips, features = self._examples.clips, self._examples.features
        assert clips is not None and features is not None
        # Fillers have no labels, so any clip will do for them.
        rows = np.where(rows == FILLER, rows[0], rows)
        return stack_frames([features[clips[row]] for row in rows], self._frames)


def _start_tokens(examples: Examples, tokenizer: Tokenizer) -> tf.Tensor:
    """Return the token that each sentence starts from, in the order of `Examples.pooled`."""
    starts = [tokenizer.start_token] * len(examples)
    for language, further in examples.also.items():
        starts += [tokenizer.start_tokens[language]] * len(further)
    return tf.constant(starts, tf.int32)


def _lengths(
    text: tf.Tensor, tokenizer: Tokenizer, settings: TextSettings, side: str
) -> np.ndarray:
    """Count each sentence's tokens as a batch will hold them, EOS included."""
    chunks = [text[start : start + 20_000] for start in range(0, len(text), 20_000)]
    lengths = np.concatenate([tokenizer(chunk).row_lengths().numpy() for chunk in chunks])
    if cut := int((lengths > settings.max_length).sum()):
        logger.warning(
            "Cut %d of %d sentences to %d tokens (%s.max_length).",
            *(cut, len(lengths), settings.max_length, side),
        )
    return np.minimum(lengths, settings.max_length) + 1


def _round_up(size: tf.Tensor, buckets: np.ndarray) -> tf.Tensor:
    sizes = tf.constant(buckets, tf.int32)
    return sizes[tf.searchsorted(sizes, size[None])[0]]


def _pad_to(ids: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    return tf.pad(ids, [[0, 0], [0, length - tf.shape(ids)[1]]], constant_values=PAD)
