"""Writes a self-contained HTML page that shows the outputs of several runs side by side."""

import base64
import hashlib
import json
import logging
import os
from collections.abc import Mapping, Sequence
from importlib import resources
from itertools import zip_longest
from pathlib import Path
from string import Template
from typing import Any

from msvdtr_tf.corpus import ReadOptions
from msvdtr_tf.datasets.sources import PathLike, Sources
from msvdtr_tf.errors import UserError
from msvdtr_tf.experiments.reporting.pictures import Album, video_folder
from msvdtr_tf.experiments.reporting.systems import Item, System
from msvdtr_tf.inference.evaluate import input_files
from msvdtr_tf.inference.loading import load
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.scoring import METRICS, check_metrics
from msvdtr_tf.storage.atomic import refuse_overwrite, write_text

logger = logging.getLogger(__name__)

_SCRIPTS = ("elements.js", "cursor.js", "curves.js", "maps.js", "finding.js", "cards.js", "page.js")


def report(
    runs: Sequence[PathLike],
    out: PathLike = "report.html",
    *,
    split: str = "test",
    data: PathLike | None = None,
    videos: PathLike | None = None,
    features: PathLike | None = None,
    read_options: ReadOptions | None = None,
    metrics: Sequence[str] | None = None,
    beam: int | None = None,
    max_items: int = 100,
    frames: int = 6,
    settings: Mapping[str, Any] | None = None,
) -> Path:
    """Decode a split with each run, and write an HTML page that shows the outputs side by side.

    Args:
        runs: Run folders of captioners, translators or both.
        out: The HTML file to write.
        split: `train`, `val` or `test`.
        data: The corpus. By default, each run's own.
        videos: The folder of clips to take pictures from. Runs trained on videos also read it.
        features: Precomputed features for the runs to read.
        read_options: How to read the corpus.
        metrics: By default cider, bleu and rouge_l for captioners, chrf and bleu for translators.
        beam: The beam's width. By default, each run uses its own search.
        max_items: How many clips or sentences to show, evenly spread over the split.
        frames: How many pictures of each clip to show, from 0 to 30. With 0, attention maps have
            no pictures either.
        settings: Dotted keys that change how every run decodes, as for `load`.

    Returns:
        The path of the page.

    Raises:
        UserError: A run cannot be opened, the runs share no item, or `out` is one of the inputs.
    """
    out = Path(out)
    if isinstance(runs, str | Path) or not runs:
        raise UserError("Give a list of run folders, even if it holds just one.")
    if max_items < 1 or not 0 <= frames <= 30:
        raise UserError(f"Show 1 or more items and 0 to 30 frames, not {max_items} and {frames}.")
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give `out` the name of a file, such as report.html.")
    if videos and not Path(videos).is_dir():
        raise UserError(f"There is no folder {videos}. Give `videos` the folder of the clips.")
    metrics = metrics and check_metrics(metrics)
    models = {name: load(run, settings) for name, run in zip(_short_names(runs), runs, strict=True)}
    for trained in models.values():
        trained.predictor(beam)  # a beam past its limit is refused before any extraction
        # The videos may only supply the pictures, beside features.
        for folder, store in ((videos, None), (None, features)):
            given = Sources(data, folder, store, read_options or ReadOptions())
            refuse_overwrite([out], input_files(trained, given))
    systems = [
        System(name, trained, split, data, videos, features, read_options or ReadOptions())
        for name, trained in models.items()
    ]
    shared = _shared_items(systems)
    count = min(max_items, len(shared))
    items = [shared[index * len(shared) // count] for index in range(count)]
    clips = list(dict.fromkeys(item.clip for item in items if item.clip is not None))
    albums = _albums(systems, videos, clips) if clips and frames else []
    pictured = progress_bar(clips, "Frames", "clip") if albums else ()
    strips = {id: albums[0].strip(id, frames) for id in pictured}
    described = [
        system.describe(items, metrics, beam, album)
        for system, album in zip_longest(systems, albums)
    ]
    shown = {_id(item, systems) for item in items}
    ids = dict.fromkeys(_id(item, systems) for item in shared)
    content = {
        "split": split,
        "total": len(shared),
        "leftOut": [id for id in ids if id not in shown],
        "metrics": METRICS,
        "systems": described,
        "items": [_describe(item, systems) for item in items],
        "strips": [(id, strip) for id, strip in strips.items() if strip],
        "films": {name: url for album in albums for name, url in album.films.items()},
    }
    write_text(out, render(content))
    return out


def _short_names(runs: Sequence[PathLike]) -> list[str]:
    """Name each run by its path, without the parent folders that all runs share."""
    paths = [Path(run).resolve() for run in runs]
    for index, path in enumerate(paths):
        if path in paths[:index]:
            raise UserError(f"The run {runs[index]} is given twice.")
    shared = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(shared).as_posix() for path in paths]


def _shared_items(systems: Sequence[System]) -> list[Item]:
    """Return the items that all runs have: sentences if one is a translator, or else clips."""
    lead = next((system for system in systems if system.translates), systems[0])
    shared = [item for item in lead.places if all(system.has(item) for system in systems)]
    if not shared:
        raise UserError("The runs have no clip or sentence in common. Give them the same `data`.")
    if lacking := len(lead.places) - len(shared):
        logger.warning("%d items are not in every run's data, and are not shown.", lacking)
    return shared


def _albums(systems: Sequence[System], videos: PathLike | None, ids: Sequence[str]) -> list[Album]:
    """Return each run's album. A run without clips of its own shares the first that there is."""
    folders = [video_folder(system.sources, videos) for system in systems]
    max_pixels = max(system.max_pixels for system in systems)
    albums: dict[Path | None, Album] = {}
    for folder, system in zip(folders, systems, strict=True):
        if folder and folder not in albums:
            albums[folder] = Album(folder, system.sources, ids, max_pixels)
    if not albums:
        logger.info("The page has no frames. To add them, give `videos`.")
        return []
    first = next(iter(albums.values()))
    return [albums.get(folder, first) for folder in folders]


def _id(item: Item, systems: Sequence[System]) -> str:
    """Return the clip's id, or the line number of a sentence that has no clip."""
    return item.clip or str(systems[0].places[item] + 1)


def _describe(item: Item, systems: Sequence[System]) -> dict[str, Any]:
    translators_first = sorted(systems, key=lambda system: not system.translates)
    references = (text for system in translators_first for text in system.references(item))
    return {
        "id": _id(item, systems),
        "clip": item.clip,
        "source": translators_first[0].source(item),
        "references": list(dict.fromkeys(references)),
    }


def render(content: Mapping[str, Any]) -> str:
    """Return the page. It shows `content` only as text, and loads nothing from elsewhere."""
    script = "\n".join(map(_read, _SCRIPTS))
    as_json = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    return Template(_read("page.html")).substitute(
        style=_read("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        content=as_json.replace("<", r"\u003c"),  # so that no text can close its element
    )


def _read(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")
