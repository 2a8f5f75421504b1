"""Takes the report's pictures from the clips, as data URLs."""

import base64
import hashlib
import io
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from msvdtr_tf.corpus import find_clips
from msvdtr_tf.corpus.sample import make_sample
from msvdtr_tf.datasets.sources import PathLike, Sources
from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.video import sample_frames

logger = logging.getLogger(__name__)

_STRIP_SIZE = 128
_STRIP_GAP = 4
_FILM_SIZE = 64  # a multiple of JPEG's blocks, so that no frame bleeds into the next


def video_folder(sources: Sources, videos: PathLike | None) -> Path | None:
    """Return `videos`, or else the folder of a run's own clips if it is still there."""
    folder = videos or sources.videos or (None if sources.data else make_sample().videos)
    return Path(folder) if folder and Path(folder).is_dir() else None


class Album:
    """The pictures of the clips `ids` in one folder. A clip that cannot be read is named once."""

    def __init__(self, folder: Path, sources: Sources, ids: Sequence[str], max_pixels: int) -> None:
        self._clips = find_clips(sources.read_corpus(), folder)
        self._max_pixels = max_pixels
        self._film_names: dict[tuple[str, int, int], str] = {}
        self.films: dict[str, str] = {}  # by name, so that runs that read the same frames share one
        if missing := [id for id in ids if id not in self._clips]:
            logger.warning("No frames for %s: not in %s.", name_some(missing), folder)

    def strip(self, id: str, frames: int) -> str | None:
        """Return a clip's frames side by side, with white gaps, to show what the clip is about."""
        if (pictures := self._sample(id, frames, _STRIP_SIZE)) is None:
            return None
        spaced = np.pad(pictures, [(0, 0), (0, 0), (0, _STRIP_GAP), (0, 0)], constant_values=255)
        return _data_url(np.hstack(list(spaced))[:, :-_STRIP_GAP])

    def film(self, id: str, frames: int, step: int) -> str | None:
        """Add every `step`th of the frames that a model read to `films`, and return the name."""
        key = (id, frames, step)
        if key not in self._film_names:
            if (pictures := self._sample(id, frames, _FILM_SIZE)) is None:
                return None
            url = _data_url(np.hstack(list(pictures[::step])))
            self._film_names[key] = name = hashlib.sha256(url.encode()).hexdigest()[:16]
            self.films[name] = url
        return self._film_names[key]

    def _sample(self, id: str, frames: int, size: int) -> np.ndarray | None:
        if id not in self._clips:
            return None
        try:
            return sample_frames(self._clips[id], frames, size, max_pixels=self._max_pixels)
        except UserError as error:
            logger.warning("No frames for %s. %s", id, error)
            del self._clips[id]
            return None


def _data_url(picture: np.ndarray) -> str:
    jpeg = io.BytesIO()
    Image.fromarray(picture).save(jpeg, "JPEG", quality=75, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
