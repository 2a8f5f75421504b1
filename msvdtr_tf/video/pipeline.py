"""Decodes clips in parallel with tf.data, and runs their frames through a backbone."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import tensorflow as tf

from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.video.backbones import Backbone
from msvdtr_tf.video.inputs import Damage, FrameLimit, Square, UnreadableClip
from msvdtr_tf.video.sampling import Sampled, sample_distinct

MOST_DECODERS = 16
MOST_CLIPS_AT_ONCE = 32
MOST_BYTES_AT_ONCE = 2**27  # of frames; more are streamed through tf.data, to bound memory
_USUAL_LIMIT = FrameLimit()
_Decoded = tuple[np.ndarray, np.ndarray, bytes, bytes]
_Sampler = Callable[[Clip], _Decoded]


def frame_dataset(clips: Sequence[Clip], sample: _Sampler) -> tf.data.Dataset:
    """Return a dataset of `(pictures, repeats, cause, damage)` for each clip, in order.

    A clip that cannot be read has a cause and no pictures. The damage is a list in JSON.
    """

    def decode(index: np.int64) -> _Decoded:
        return sample(clips[int(index)])

    types = tf.uint8, tf.int64, tf.string, tf.string
    # Not AUTOTUNE, whose buffers grow with the machine's memory when the backbone is the slow part.
    decoders = _decoder_count()
    return (
        tf.data.Dataset.range(len(clips))
        .map(lambda index: tf.numpy_function(decode, [index], types), num_parallel_calls=decoders)
        .prefetch(decoders)
    )


def compute_features(
    clips: Sequence[Clip],
    backbone: Backbone,
    frames: int,
    limit: FrameLimit = _USUAL_LIMIT,
    on_batch: Callable[[int, int], None] | None = None,
    on_damage: Callable[[Clip, tuple[Damage, ...]], None] | None = None,
    ground: bool = True,
) -> Iterator[tuple[Clip, np.ndarray | str]]:
    """Yield each clip with its features [frames, width], or with the cause of its failure.

    `on_batch` is told how many clips a batch had, and how many are left. `on_damage` is told what
    a clip lacks, before that clip is yielded. `ground` is that of `sample_distinct`.
    """

    def finish(group: list[tuple[Clip, Sampled]]) -> Iterator[tuple[Clip, np.ndarray]]:
        pictures = np.concatenate([sampled.pictures for _, sampled in group])
        batches = np.array_split(pictures, -(-len(pictures) // backbone.batch_size))
        rows = np.concatenate([backbone.describe(batch) for batch in batches])
        for clip, sampled in group:
            own, rows = np.split(rows, [len(sampled.pictures)])
            yield clip, np.repeat(own, sampled.repeats, axis=0)

    waiting: list[tuple[Clip, Sampled]] = []  # images and short clips share a batch
    decoded = _decode_all(clips, frames, backbone.square, limit, ground)
    for number, (clip, (pictures, repeats, cause, damage)) in enumerate(
        zip(clips, decoded, strict=True), 1
    ):
        if cause:
            yield clip, cause.decode()
            continue
        if on_damage and (lacking := json.loads(damage)):
            on_damage(clip, tuple(Damage(*each) for each in lacking))
        waiting.append((clip, Sampled(pictures, repeats)))
        if sum(len(sampled.pictures) for _, sampled in waiting) >= backbone.batch_size:
            yield from finish(waiting)
            if on_batch:
                on_batch(len(waiting), len(clips) - number)
            waiting = []
    if waiting:
        yield from finish(waiting)


def _decode_all(
    clips: Sequence[Clip], frames: int, square: Square, limit: FrameLimit, ground: bool
) -> Iterable[_Decoded]:
    sample = partial(_decode, frames=frames, square=square, limit=limit, ground=ground)
    if (
        len(clips) * frames * square.size**2 * 3 > MOST_BYTES_AT_ONCE
        or len(clips) > MOST_CLIPS_AT_ONCE
    ):
        return frame_dataset(clips, sample).as_numpy_iterator()
    # Each new dataset traces a function, which would cost a server time on every request.
    with ThreadPoolExecutor(_decoder_count()) as pool:
        return list(pool.map(sample, clips))


def _decode(clip: Clip, frames: int, square: Square, limit: FrameLimit, ground: bool) -> _Decoded:
    try:
        pictures, repeats, damage = sample_distinct(clip, frames, square, limit, ground)
        return pictures, repeats, b"", json.dumps(damage).encode()
    except UnreadableClip as cause:
        nothing = np.zeros((0, square.size, square.size, 3), np.uint8), np.zeros(0, np.int64)
        return *nothing, str(cause).encode(errors="replace"), b"[]"


def _decoder_count() -> int:
    return min(os.cpu_count() or 1, MOST_DECODERS)
