"""A split of a corpus as a task sees it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from msvdtr_tf.config import TextSettings
from msvdtr_tf.language import normalize
from msvdtr_tf.storage.features import Features


class ClipArrays(Sequence[np.ndarray]):
    """The features of a list of clips, each read only when it is asked for."""

    def __init__(self, features: Features, ids: Sequence[str]) -> None:
        self._features, self._ids = features, ids

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: Any) -> Any:
        return self._features[self._ids[index]]


@dataclass(frozen=True)
class Examples:
    """Parallel lists of raw text. A row names its clip, whose features are held just once.

    `also` has a captioner's training examples in its further languages.
    """

    targets: list[str]
    sources: list[str] | None = None
    clips: list[str] | None = None
    features: Features | None = None
    also: Mapping[str, "Examples"] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def distinct_clips(self) -> list[str]:
        return list(dict.fromkeys(self.clips or ()))

    def normalized(self, target: TextSettings) -> list[str]:
        """The targets as a model learns to write them."""
        return [normalize(text, target.normalize, target.language or "") for text in self.targets]

    def pooled(self, target: TextSettings) -> "Examples":
        """Append the further languages' captions, each normalised by its own rules.

        They then pass unchanged through the main language's, which differ only for capitals.
        """
        if not self.also:
            return self
        targets, clips = list(self.targets), list(self.clips or ())
        for language, further in self.also.items():
            targets += [normalize(text, target.normalize, language) for text in further.targets]
            clips += further.clips or ()
        return replace(self, targets=targets, clips=clips, also={})

    def captions_by_clip(self, target: TextSettings) -> dict[str, list[str]]:
        captions: dict[str, list[str]] = {}
        for clip, text in zip(self.clips or (), self.normalized(target), strict=True):
            captions.setdefault(clip, []).append(text)
        return captions

    def arrays(self, ids: Sequence[str]) -> ClipArrays | None:
        return None if self.features is None else ClipArrays(self.features, ids)

    def fingerprint(self) -> dict[str, str]:
        """Digests by which a resumed run knows that it has the same data."""
        parts = [self, *self.also.values()]
        text = json.dumps([column for p in parts for column in (p.targets, p.sources, p.clips)])
        clips = dict.fromkeys(clip for part in parts for clip in part.distinct_clips)
        features = hashlib.sha256()
        for clip in self.arrays(list(clips)) or ():
            features.update(clip.tobytes())
        return {"text": hashlib.sha256(text.encode()).hexdigest(), "features": features.hexdigest()}
