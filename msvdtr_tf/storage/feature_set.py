"""Frame features by clip id, and the record of the backbone that made them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from msvdtr_tf.errors import UserError, name_some


@dataclass(frozen=True)
class FeatureOrigin:
    """A backbone, the frames taken of a video, their preprocessing, and the weights' checksum."""

    backbone: str
    frames: int
    preprocessing: str
    weights: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        try:
            return cls(
                backbone=str(fields["backbone"]),
                frames=int(fields["frames"]),
                preprocessing=str(fields["preprocessing"]),
                weights=str(fields["weights"]),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"The record of the features' origin is damaged: {error!r}.") from error

    def difference(self, other: "FeatureOrigin") -> str:
        """Word how `other` differs, as in "frames 30, not 8"; empty if it does not."""
        ours, theirs = self.to_dict(), other.to_dict()
        changed = [name for name in ours if ours[name] != theirs[name]]
        if "backbone" in changed:  # its weights and preprocessing differ as a matter of course
            changed = ["backbone"]
        return " and ".join(f"{name} {ours[name]!r}, not {theirs[name]!r}" for name in changed)


class Features(ABC):
    """A float32 array [frames, width] for each id. Any number of threads may read at once.

    A subclass gives each id a key of its own choice, and reads the array that a key stands for.
    `name` says in messages where the features are; `origin` is None if it is unknown.
    """

    def __init__(
        self, keys: Mapping[str, Any], name: str, origin: FeatureOrigin | None = None
    ) -> None:
        self._keys = dict(keys)
        self.name = name
        self.origin = origin

    @abstractmethod
    def _read(self, key: Any) -> ArrayLike: ...

    @property
    def ids(self) -> list[str]:
        return list(self._keys)

    def __contains__(self, clip_id: object) -> bool:
        return clip_id in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __getitem__(self, clip_id: str) -> NDArray[np.float32]:
        if clip_id not in self:
            raise self._missing([clip_id])
        array = np.asarray(self._read(self._keys[clip_id]))
        if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
            raise UserError(
                f"The features of {clip_id} in {self.name} are {array.dtype} of shape "
                f"{array.shape}. Give numbers of shape (frames, width) or (width,)."
            )
        with np.errstate(over="ignore"):  # `check` reports what became infinite
            return np.array(array, dtype=np.float32, order="C", ndmin=2)

    def file_of(self, clip_id: str) -> Path | None:
        """Return the video or image that an id's features were made from, if that is recorded."""
        return None

    def check(self, ids: Iterable[str], width: int | None = None) -> tuple[int, int]:
        """Refuse missing ids, NaN, infinity and unequal widths, or a width other than `width`.

        Returns the largest number of frames, and the width.
        """
        wanted = list(dict.fromkeys(ids))
        if missing := [clip_id for clip_id in wanted if clip_id not in self]:
            raise self._missing(missing)
        most_frames, standard = 0, "the model takes"
        for clip_id in wanted:
            array = self[clip_id]
            if width is None:
                width, standard = array.shape[1], f"those of {clip_id} have"
            if array.shape[1] != width:
                raise UserError(
                    f"The features of {clip_id} in {self.name} have width {array.shape[1]}, but "
                    f"{standard} width {width}. Make all of them with the same backbone."
                )
            if not np.isfinite(array).all():
                raise UserError(
                    f"The features of {clip_id} in {self.name} hold NaN or infinity. "
                    "Extract that clip again."
                )
            most_frames = max(most_frames, len(array))
        return most_frames, width or 0

    def renamed(self, stored_ids: Mapping[str, str]) -> "Features":
        """View these features under other ids: `{new id: id here}`. The rest are left out."""
        if missing := [stored for stored in stored_ids.values() if stored not in self]:
            raise self._missing(missing)
        return _Renamed(self, stored_ids)

    def _missing(self, ids: list[str]) -> UserError:
        present = f"The ids there are {name_some(self._keys, 3)}" if self._keys else "It is empty"
        return UserError(
            f"There are no features for {name_some(ids)} in {self.name}. {present}. "
            "Extract the missing clips, or correct their ids."
        )


class ArrayFeatures(Features):
    """Features held in memory: `ArrayFeatures({"clip": np.zeros((30, 2048))})`."""

    def __init__(
        self, arrays: Mapping[str, ArrayLike], origin: FeatureOrigin | None = None
    ) -> None:
        super().__init__(arrays, "the given arrays", origin)

    def _read(self, key: ArrayLike) -> ArrayLike:
        return key


class _Renamed(Features):
    def __init__(self, stored: Features, stored_ids: Mapping[str, str]) -> None:
        keys = {clip_id: stored._keys[stored_id] for clip_id, stored_id in stored_ids.items()}
        super().__init__(keys, stored.name, stored.origin)
        self._stored = stored

    def _read(self, key: Any) -> ArrayLike:
        return self._stored._read(key)
