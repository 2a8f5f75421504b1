"""The examples of one split: targets, with the sources and features that the task needs."""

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
    """Parallel lists of raw text, with each row's clip id. A clip's features are stored once.

    `also` holds a multilingual captioner's training examples in its other languages.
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
        """Return the targets, normalised as the model learns to write them."""
        return [normalize(text, target.normalize, target.language or "") for text in self.targets]

    def pooled(self, target: TextSettings) -> "Examples":
        """Append the captions of the other languages, each normalised by its own language's rules.

        Normalising them again as the main language changes nothing, because the rules differ only
        for capital letters.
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
        """Return hashes of the text and the features, to check that a resumed run has the same."""
        parts = [self, *self.also.values()]
        text = json.dumps([column for p in parts for column in (p.targets, p.sources, p.clips)])
        clips = dict.fromkeys(clip for part in parts for clip in part.distinct_clips)
        features = hashlib.sha256()
        for clip in self.arrays(list(clips)) or ():
            features.update(clip.tobytes())
        return {"text": hashlib.sha256(text.encode()).hexdigest(), "features": features.hexdigest()}
