"""Looks at clips before they are captioned: what kind of picture each is, and which frame to use.

The captioner is the slow part, so it is spared blank clips and the pictures that a video repeats.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace

import numpy as np
import tensorflow as tf

from msvdtr_tf.corpus import Clip
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.decoding.proposing import proposes
from msvdtr_tf.inference.checker import Checker
from msvdtr_tf.inference.views import View
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.features import ArrayFeatures
from msvdtr_tf.video import blank
from msvdtr_tf.video.extraction import Extraction, FeatureExtractor, distinct_clips
from msvdtr_tf.video.inputs import FrameLimit, Square, UnreadableClip
from msvdtr_tf.video.media import read_timeline
from msvdtr_tf.video.sampling import Sampled, sample_distinct

# From these cosines on, two pictures are the same. Two slides may differ in a single word.
_SAME_PICTURE = {"scene": 0.97, "text": 0.999}
_MOST_REMEMBERED = 1000  # pictures of one video
_CLIPS_AT_ONCE = 8
_SMALL = Square(blank.SIZE)
_are_blank = tf.function(
    blank.are_blank, [tf.TensorSpec([None, blank.SIZE, blank.SIZE, 3], tf.uint8)], autograph=False
)


def chooses_frame(generator: TextGenerator) -> bool:
    """Tell whether the check chooses the frame. A run keeps the frames that it was trained on."""
    config = generator.config
    return config.check.enabled and proposes(generator) and config.video.frames == 1


class Viewer:
    """Looks at clips for one captioner, as its `check` settings say."""

    def __init__(
        self, generator: TextGenerator, extractor: FeatureExtractor, checker: Checker
    ) -> None:
        self._extractor, self._checker = extractor, checker
        self._settings = generator.config.check
        self._limit = FrameLimit(generator.config.video.max_pixels)
        self._chooses_frame = chooses_frame(generator)

    def view(
        self, clips: Sequence[Clip], earlier: Mapping[Clip, list[View]], cache: bool
    ) -> tuple[Extraction, dict[str, View]]:
        """Do the work of `TrainedModel.view`."""
        clips = distinct_clips(clips)
        if self._chooses_frame:
            return self._view_chosen_frames(clips, earlier)
        if self._settings.enabled:
            sampled = self._sample_all(clips, _SMALL)
            seen = {c: (self._look(s)[0], s.damage) for c, s in sampled if not isinstance(s, str)}
        else:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                blanks = zip(clips, pool.map(self._sample_if_blank, clips), strict=True)
                seen = {clip: (View("blank"), found.damage) for clip, found in blanks if found}
        views = {clip: seen[clip][0] if clip in seen else View() for clip in clips}
        wanted = [clip for clip, view in views.items() if view.needs_captioner]
        extraction = self._extractor.extract(wanted, cache=cache)
        damage = {clip: lacking for clip, (_, lacking) in seen.items() if lacking}
        by_id = {clip.id: view for clip, view in views.items()}
        return replace(extraction, damage={**damage, **extraction.damage}), by_id

    def _view_chosen_frames(
        self, clips: Sequence[Clip], earlier: Mapping[Clip, list[View]]
    ) -> tuple[Extraction, dict[str, View]]:
        """Decode each clip once, and give the backbone the frame that the check chooses."""
        origin = self._extractor.origin
        backbone = self._extractor.backbone_in(self._checker.precision)
        for known in earlier.values():  # a batch that failed has left its views unwritten
            known[:] = [view for view in known[-_MOST_REMEMBERED:] if view.sentences]
        views, failures, damage = {}, {}, {}
        described: dict[str, Future[tf.Tensor]] = {}
        # Two networks at once fill the gaps in which one alone would leave a core idle.
        with ThreadPoolExecutor(1) as beside:
            for clip, sampled in self._sample_all(clips, backbone.square):
                if isinstance(sampled, str):
                    failures[clip] = sampled
                    continue
                view, frame = self._look(sampled)
                views[clip.id], known = view, earlier.get(clip, [])
                view.original = next((each for each in known if _is_same(view, each)), None)
                if view.needs_captioner:
                    known.append(view)
                    wait(described.values())  # so that frames do not pile up in memory
                    described[clip.id] = beside.submit(backbone.describe, frame[None])
                if sampled.damage:
                    damage[clip] = sampled.damage
        arrays = {key: future.result().numpy() for key, future in described.items()}
        return Extraction(ArrayFeatures(arrays, origin), failures, False, damage), views

    def _look(self, sampled: Sampled) -> tuple[View, np.ndarray]:
        frames = np.repeat(sampled.pictures, sampled.repeats, axis=0)
        seen = self._checker.view(frames)
        kind = seen["kind"].numpy().decode()
        embedding = None if kind == "blank" else seen["embedding"].numpy()
        return View(kind, embedding), frames[seen["frame"]]

    def _sample_all(
        self, clips: Sequence[Clip], square: Square
    ) -> Iterator[tuple[Clip, Sampled | str]]:
        """Yield each clip's frames or the cause of failure, while threads decode the next ones."""

        def sample(clip: Clip) -> Sampled | str:
            try:
                return self._sample(clip, square)
            except UnreadableClip as cause:
                return str(cause)

        def in_groups() -> Iterator[tuple[Clip, Sampled | str]]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                for start in range(0, len(clips), _CLIPS_AT_ONCE):
                    group = clips[start : start + _CLIPS_AT_ONCE]
                    yield from zip(group, pool.map(sample, group), strict=True)

        yield from progress_bar(in_groups(), "Looking", "clip", total=len(clips))

    def _sample(self, clip: Clip, square: Square) -> Sampled:
        return sample_distinct(clip, self._settings.frames, square, self._limit, middles=True)

    def _sample_if_blank(self, clip: Clip) -> Sampled | None:
        """Most clips are cleared by their middle frame, which takes little decoding."""
        with suppress(UnreadableClip):  # the extraction will say why
            if self._settings.skip_blank and np.all(_are_blank(self._middle(clip).pictures)):
                sampled = self._sample(clip, _SMALL)
                return sampled if np.all(_are_blank(sampled.pictures)) else None
        return None

    def _middle(self, clip: Clip) -> Sampled:
        if timeline := read_timeline(clip, self._limit.pixels):
            start, end = timeline.span
            middle = round(float((clip.start or start) + min(clip.end or end, end)) / 2, 3)
            clip = replace(clip, start=middle, end=middle + 0.01)
        return sample_distinct(clip, 1, _SMALL, self._limit)


def _is_same(view: View, other: View) -> bool:
    if view.embedding is None or other.embedding is None or view.kind != other.kind:
        return False
    return bool(view.embedding @ other.embedding >= _SAME_PICTURE[view.kind])
