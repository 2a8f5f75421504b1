"""Decodes clips in parallel with tf.data, and runs their frames through a backbone."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.video.backbones import Backbone
from msvdtr_tf.video.extraction import Forecast
from msvdtr_tf.video.media import FrameLimit, UnreadableClip
from msvdtr_tf.video.sampling import Sampled, sample_distinct

BATCH_SIZE = 16
MOST_DECODERS = 16
_USUAL_LIMIT = FrameLimit()


def frame_dataset(
    clips: Sequence[Clip], frames: int, size: int, limit: FrameLimit = _USUAL_LIMIT
) -> tf.data.Dataset:
    """Give `(pictures, repeats, cause)` for each clip, in order; a bad clip has only a cause."""

    def decode(index: np.int64) -> tuple[np.ndarray, np.ndarray, bytes]:
        try:
            return *sample_distinct(clips[int(index)], frames, size, limit), b""
        except UnreadableClip as cause:
            nothing = np.zeros((0, size, size, 3), np.uint8), np.zeros(0, np.int64)
            return *nothing, str(cause).encode(errors="replace")

    # Not AUTOTUNE, whose buffers grow with the machine's memory when the backbone is the slow part.
    decoders = min(os.cpu_count() or 1, MOST_DECODERS)
    return (
        tf.data.Dataset.range(len(clips))
        .map(
            lambda index: tf.numpy_function(decode, [index], (tf.uint8, tf.int64, tf.string)),
            num_parallel_calls=decoders,
        )
        .prefetch(decoders)
    )


def compute_features(
    clips: Sequence[Clip], backbone: Backbone, frames: int, limit: FrameLimit = _USUAL_LIMIT
) -> Iterator[tuple[Clip, np.ndarray | str]]:
    """Yield each clip with its features [frames, width], or with the cause of its failure."""

    @tf.function(
        input_signature=[tf.TensorSpec((None, backbone.size, backbone.size, 3), tf.uint8)],
        autograph=False,
    )
    def describe(pictures: tf.Tensor) -> tf.Tensor:
        return backbone.model(tf.cast(pictures, tf.float32), training=False)

    def finish(group: list[tuple[Clip, Sampled]]) -> Iterator[tuple[Clip, np.ndarray]]:
        pictures = np.concatenate([sampled.pictures for _, sampled in group])
        batches = np.array_split(pictures, -(-len(pictures) // BATCH_SIZE))
        rows = np.concatenate([describe(batch) for batch in batches])
        for clip, sampled in group:
            own, rows = np.split(rows, [len(sampled.pictures)])
            yield clip, np.repeat(own, sampled.repeats, axis=0)

    waiting: list[tuple[Clip, Sampled]] = []  # images and short clips share a batch
    decoded = frame_dataset(clips, frames, backbone.size, limit).as_numpy_iterator()
    forecast = Forecast()
    for number, (clip, (pictures, repeats, cause)) in enumerate(
        zip(clips, decoded, strict=True), 1
    ):
        if cause:
            yield clip, cause.decode()
            continue
        waiting.append((clip, Sampled(pictures, repeats)))
        if sum(len(sampled.pictures) for _, sampled in waiting) >= BATCH_SIZE:
            yield from finish(waiting)
            forecast.finished_batch(len(waiting), len(clips) - number)
            waiting = []
    if waiting:
        yield from finish(waiting)
