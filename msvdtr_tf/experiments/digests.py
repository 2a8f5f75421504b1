"""Digests of what a result depends on. They follow content, so files may move between machines."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any

from msvdtr_tf.config import MAX_PIXELS, Config, TrainingSettings
from msvdtr_tf.corpus import Corpus, find_clips, match_ids
from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.features import open_features
from msvdtr_tf.workflows.fit_settings import PATH_SETTINGS, changed
from msvdtr_tf.workflows.sources import Sources

# They change no result, so a grid that stopped at one goes on in its folders once it is raised.
_USUAL_LIMITS = {
    "video": {"max_pixels": MAX_PIXELS},
    "training": {"max_rows": TrainingSettings().max_rows},
}


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:10]


class Digests:
    """Reads each of a grid's inputs once, and only if a cell depends on it."""

    def __init__(self, sources: Sources, corpus: Corpus) -> None:
        self._sources, self._corpus = sources, corpus
        self._files: dict[Path, str] = {}
        self._texts: dict[str | None, str] = {}

    def cell(self, config: Config, segmenters: dict[str, Path]) -> str:
        """`segmenters` has, by side, those that the grid learns. Their names hold a digest."""
        # Without the defaults, so that a setting added later leaves finished runs where they are.
        settings = changed(config, _USUAL_LIMITS).model_dump(exclude_defaults=True)
        for section, key in PATH_SETTINGS:
            if key in settings.get(section, ()):
                settings[section][key] = self.files(Path(settings[section][key]))
        sides = (config.source, config.target) if config.reads_text else (config.target,)
        texts = [self.text(side.language) for side in sides]
        texts += map(self.text, config.target.also or ())
        names = {side: folder.name for side, folder in segmenters.items()}
        return digest(settings, names, texts, config.reads_video and self._clips)

    def text(self, language: str | None) -> str:
        if language not in self._texts:
            splits = {
                split: [(row.clip, row.texts.get(language or "")) for row in rows]
                for split, rows in self._corpus.splits.items()
            }
            self._texts[language] = digest(splits)
        return self._texts[language]

    def files(self, path: Path) -> str:
        """Digest a file, or all the visible files under a folder."""
        if path not in self._files:
            files = sorted(filter(Path.is_file, path.rglob("[!.]*"))) if path.is_dir() else [path]
            self._files[path] = digest([_file_digest(file) for file in files])
        return self._files[path]

    @cached_property
    def _clips(self) -> str:
        sources = self._sources
        if sources.features:
            features = open_features(Path(sources.features))
            names = match_ids(self._corpus, features.ids, features.file_of)
            arrays = ((clip, features[name]) for clip, name in names.items())
            return digest(
                {clip: (a.shape, hashlib.sha256(a.data).hexdigest()) for clip, a in arrays}
            )
        clips = find_clips(self._corpus, sources.video_folder())
        return digest({id: (self.files(c.path), c.start, c.end) for id, c in clips.items()})


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
