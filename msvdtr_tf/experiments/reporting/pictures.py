"""Takes the report's pictures from the clips, as data URLs."""

import base64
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
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.video import sample_frames

logger = logging.getLogger(__name__)

_SIZE = 128
_GAP = 4


def film_strips(
    ids: Sequence[str],
    sources: Sequence[Sources],
    videos: PathLike | None,
    frames: int,
    max_pixels: int,
) -> dict[str, str]:
    """Return a data URL by clip id, from `videos` or else from the first run that has some."""
    if not ids or not frames:
        return {}
    for each in sources:
        folder = videos or each.videos or (None if each.data else make_sample().videos)
        if folder and Path(folder).is_dir():
            break
    else:
        logger.info("The page has no frames. To add them, give `videos`.")
        return {}
    clips = find_clips(each.read_corpus(), Path(folder))
    if missing := [id for id in ids if id not in clips]:
        logger.warning("No frames for %s: not in %s.", name_some(missing), folder)
    strips = {}
    for id in progress_bar([id for id in ids if id in clips], "Frames", "clip"):
        try:
            strips[id] = _data_url(sample_frames(clips[id], frames, _SIZE, max_pixels=max_pixels))
        except UserError as error:
            logger.warning("No frames for %s. %s", id, error)
    return strips


def _data_url(pictures: np.ndarray) -> str:
    spaced = np.pad(pictures, [(0, 0), (0, 0), (0, _GAP), (0, 0)], constant_values=255)
    jpeg = io.BytesIO()
    Image.fromarray(np.hstack(list(spaced))[:, :-_GAP]).save(
        jpeg, "JPEG", quality=75, optimize=True
    )
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
