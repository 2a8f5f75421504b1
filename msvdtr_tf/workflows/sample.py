"""A generated corpus of moving shapes, so that every command can be tried offline."""

import logging
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from msvdtr_tf.corpus.model import SPLITS
from msvdtr_tf.errors import UserError
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.atomic import atomic_folder, write_text
from msvdtr_tf.storage.cache import cache_folder
from msvdtr_tf.workflows.sample_scenes import SCENES, Scene, describe
from msvdtr_tf.workflows.sample_videos import draw, write_video

logger = logging.getLogger(__name__)

VERSION = 1  # names the cached copy: raise it when the clips or captions change
TRAINING_CLIPS = 400
HELD_OUT_CLIPS = 40  # in val, and again in test


@dataclass(frozen=True)
class Sample:
    """`data` has train.tsv, val.tsv and test.tsv; `videos` has their clips."""

    data: Path
    videos: Path


def make_sample(folder: Path | None = None) -> Sample:
    """Return the sample in `folder` (by default in the cache), generating it the first time."""
    folder = cache_folder() / f"sample-{VERSION}" if folder is None else Path(folder)
    try:
        if not folder.exists() or not any(folder.iterdir()):
            _generate(folder)
    except OSError as error:
        raise UserError(f"Cannot write the sample to {folder}: {error.strerror}.") from error
    sample = _inside(folder)
    files = [sample.data / f"{split}.tsv" for split in SPLITS]
    files += [sample.videos / f"{clip_id}.mp4" for _, clip_id, _ in plan_clips()]
    if missing := next((path for path in files if not path.is_file()), None):
        raise UserError(
            f"{folder} is neither empty nor a whole sample: it lacks {missing}. "
            "Remove it, or choose another folder."
        )
    return sample


def plan_clips() -> Iterator[tuple[str, str, Scene]]:
    """Yield each clip's split, id and scene. No scene of val or test is in another split."""
    chance = random.Random(VERSION)
    scenes = sorted(SCENES, key=lambda _: chance.random())  # `shuffle` may change with Python
    by_split = {
        "train": islice(cycle(scenes[2 * HELD_OUT_CLIPS :]), TRAINING_CLIPS),
        "val": scenes[:HELD_OUT_CLIPS],
        "test": scenes[HELD_OUT_CLIPS : 2 * HELD_OUT_CLIPS],
    }
    for split, chosen in by_split.items():
        for number, scene in enumerate(chosen, 1):
            yield split, f"{split}_{number:03}", scene


def _inside(folder: Path) -> Sample:
    return Sample(data=folder / "captions", videos=folder / "videos")


def _generate(folder: Path) -> None:
    """Build beside `folder` and rename, so that no process ever sees half a sample."""
    logger.info("Generating the sample of moving shapes in %s.", folder)
    folder = folder.resolve()
    try:
        with atomic_folder(folder) as draft:
            _write(_inside(draft))
    except OSError:
        if not _inside(folder).data.is_dir():  # or else another process finished first
            raise


def _write(sample: Sample) -> None:
    sample.videos.mkdir(parents=True)
    lines = {split: ["video_id\ten\ttr\n"] for split in SPLITS}
    for split, clip_id, scene in progress_bar(list(plan_clips()), "Drawing the sample", "clip"):
        write_video(sample.videos / f"{clip_id}.mp4", draw(scene, random.Random(clip_id)))
        lines[split] += [f"{clip_id}\t{en}\t{tr}\n" for en, tr in describe(scene)]
    for split, rows in lines.items():
        write_text(sample.data / f"{split}.tsv", "".join(rows))
