"""Frame features by clip id, and the record of the backbone that made them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from msvdtr_tf.errors import UserError, name_some

# Normalisation layers sum squared values, which overflows float32 not far above this.
_LARGEST_VALUE = 1e15


@dataclass(frozen=True)
class FeatureOrigin:
    """How some features were made. Runs and stores record this, so that kinds are never mixed.

    Attributes:
        backbone: The name of the image model that computed them.
        frames: The number of frames taken from each video.
        preprocessing: A description of how frames were chosen, resized and scaled.
        weights: The checksum of the backbone's weights.
        ground: Whether transparent pictures are put on a plain ground. Older runs and stores
            ignore transparency, and go on doing so. Features that differ only in this may be mixed.
    """

    backbone: str
    frames: int
    preprocessing: str
    weights: str
    ground: bool = field(default=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as a dictionary that can be written as JSON."""
        return {name: value for name, value in asdict(self).items() if value is not False}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Read an origin back from the dictionary that `to_dict` made.

        Args:
            fields: The dictionary. Other keys in it are ignored.

        Returns:
            The origin.

        Raises:
            UserError: If a field is missing or invalid.
        """
        try:
            return cls(
                backbone=str(fields["backbone"]),
                frames=int(fields["frames"]),
                preprocessing=str(fields["preprocessing"]),
                weights=str(fields["weights"]),
                ground=bool(fields.get("ground")),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"The record of the features' origin is damaged: {error!r}.") from error

    def difference(self, other: "FeatureOrigin") -> str:
        """Describe how another origin differs from this one, for use in a message.

        Args:
            other: The origin to compare with.

        Returns:
            A phrase such as "frames 30, not 8", or an empty string if the two are equal.
        """
        ours, theirs = self.to_dict(), other.to_dict()
        changed = [name for name in ours if name != "ground" and ours[name] != theirs[name]]
        if "backbone" in changed:  # the other differences follow from this one
            changed = ["backbone"]
        return " and ".join(f"{name} {ours[name]!r}, not {theirs[name]!r}" for name in changed)


class Features(ABC):
    """The features of a set of clips. `features[id]` is a float32 array `[frames, width]`.

    Any number of threads may read at once.

    Args:
        keys: For each clip id, whatever the subclass needs to find its array, such as a path.
        name: Where the features are, for use in messages.
        origin: How they were made, or None if that is unknown.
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
        """The ids of the clips."""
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
        """Look up the video or image that a clip's features were made from.

        Args:
            clip_id: The clip's id.

        Returns:
            The file's path, or None if it was not recorded.
        """
        return None

    def check(self, ids: Iterable[str], width: int | None = None) -> tuple[int, int]:
        """Read some clips' features, and check that a model can use them.

        Args:
            ids: The clips to check.
            width: The width that every array must have. By default, that of the first.

        Returns:
            The largest number of frames in a clip, and the width.

        Raises:
            UserError: If a clip is missing, has another width, or holds NaN or huge values.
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
            if np.abs(array).max() > _LARGEST_VALUE:
                raise UserError(
                    f"The features of {clip_id} in {self.name} hold values beyond "
                    f"{_LARGEST_VALUE:g}, which would overflow the model. Extract that clip again."
                )
            most_frames = max(most_frames, len(array))
        return most_frames, width or 0

    def renamed(self, stored_ids: Mapping[str, str]) -> "Features":
        """Select some of the features and give them new ids, without copying them.

        Args:
            stored_ids: The present id of each clip to keep, by its new id.

        Returns:
            The selected features.

        Raises:
            UserError: If one of the present ids does not exist.
        """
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
    """Features that are held in memory.

    Args:
        arrays: An array `[frames, width]` for each clip id.
        origin: How they were made, if that is known.
    """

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
