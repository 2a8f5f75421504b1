"""Where a run's text and features come from, and how they become examples."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from msvdtr_tf.config import Config, TextSettings, VideoSettings
from msvdtr_tf.corpus import (
    Clip,
    Corpus,
    ReadOptions,
    Row,
    choose_languages,
    find_clips,
    keep_clips,
    match_ids,
)
from msvdtr_tf.corpus.languages import DEFAULT_TARGET
from msvdtr_tf.corpus.model import given_options
from msvdtr_tf.corpus.reading.reader import read_and_split
from msvdtr_tf.corpus.sample import make_sample
from msvdtr_tf.corpus.splits import Splitter, draw_splits
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import canonical
from msvdtr_tf.presets import changed
from msvdtr_tf.storage.features import FeatureOrigin, Features, open_features
from msvdtr_tf.text import degrade
from msvdtr_tf.video.extraction import cached_features

logger = logging.getLogger(__name__)

PathLike = str | Path
NO_CLIPS = "Say where the clips are, with `videos` or `features`."


@dataclass(frozen=True)
class Sources:
    """The paths of a run's data, videos and features. Without `data`, the sample is used.

    With `legacy_splits`, missing splits are drawn by the rule of format 1 runs. With
    `shared_splits`, they depend only on `read_options`, so all models of a grid get the same ones.
    """

    data: PathLike | None = None
    videos: PathLike | None = None
    features: PathLike | None = None
    read_options: ReadOptions = field(default_factory=ReadOptions)
    legacy_splits: bool = False
    shared_splits: bool = False

    def __post_init__(self) -> None:
        if self.videos and self.features:
            raise UserError("Give either `videos` or `features`, not both.")

    def to_dict(self) -> dict[str, Any]:
        paths = {"data": self.data, "videos": self.videos, "features": self.features}
        stored = {name: path and str(Path(path).resolve()) for name, path in paths.items()}
        return {**stored, "read_options": asdict(self.read_options)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "read_options": ReadOptions(**stored["read_options"])})

    def updated(self, given: "Sources") -> Self:
        """Return these sources, overridden by whatever `given` sets."""
        clips = given if given.videos or given.features else self
        return replace(
            self,
            data=given.data or self.data,
            videos=clips.videos,
            features=clips.features,
            read_options=replace(self.read_options, **given_options(given.read_options)),
        )

    def has_data_of(self, given: "Sources") -> bool:
        """Tell whether `given` names no data, or the same path as these stored sources."""
        return not given.data or given.to_dict()["data"] == self.data

    def video_folder(self) -> Path:
        if self.data and not self.videos:
            raise UserError(NO_CLIPS)
        return Path(self.videos or make_sample().videos)

    def available_clips(self, corpus: Corpus) -> Iterable[str]:
        """Return the corpus's clips that have a video or features, without extracting any."""
        if self.features:
            features = open_features(Path(self.features))
            return match_ids(corpus, features.ids, features.file_of)
        return find_clips(corpus, self.video_folder())

    def read_corpus(self, also: Sequence[str] = (), splitter: Splitter | None = None) -> Corpus:
        """Read the data. The splits that it lacks come from `splitter`, or else are drawn."""
        splitter = splitter or partial(draw_splits, legacy=self.legacy_splits)
        path = Path(self.data or make_sample().data)
        return read_and_split(path, self.read_options, splitter, also)


@dataclass(frozen=True)
class FeatureNeeds:
    """The features that a trained model expects. `origin` is None if another tool made them."""

    origin: FeatureOrigin | None
    width: int
    max_frames: int | None = None

    def require_origin(self) -> FeatureOrigin:
        if self.origin is None:
            raise UserError(
                "This run was trained on features of unknown origin, so the same kind cannot be "
                "made from video files. Give `features`, made as the run's were, or train on "
                "`videos` or on a store that `extract` filled."
            )
        return self.origin

    def check(self, features: Features, ids: Iterable[str]) -> None:
        if self.origin and features.origin:
            # A model reads any number of frames.
            theirs = replace(features.origin, frames=self.origin.frames)
            if difference := self.origin.difference(theirs):
                raise UserError(f"The run was trained on features made with {difference}.")
        frames, _ = features.check(ids, self.width)
        if self.max_frames and frames > self.max_frames:
            raise UserError(
                f"The model reads up to {self.max_frames} frames of a clip, and a clip in "
                f"{features.name} has {frames}. Take fewer frames."
            )


def load_examples(
    corpus: Corpus,
    splits: Sequence[str],
    sources: Sources,
    config: Config,
    needs: FeatureNeeds | None = None,
) -> list[Examples]:
    """Return the examples of each split, extracting their clips' features if necessary.

    Only the train split includes the other languages of `target.also`.
    """
    corpus = _usable_rows(corpus, splits, config)
    features = None
    if config.reads_video:
        features = _find_features(corpus, sources, config.video, needs)
        corpus = keep_clips(corpus, features.ids)
        if needs:
            needs.check(features, corpus.clip_ids())
        else:
            features.check(corpus.clip_ids())
    elif sources.videos or sources.features:
        logger.warning("A translator sees no clips. To use them, train with `task='mmt'`.")
    return [_examples(corpus, split, config, features) for split in splits]


def load_with_clips(
    corpus: Corpus, split: str, sources: Sources, config: Config
) -> tuple[Examples, Mapping[str, Clip]]:
    """Return a split's examples without features, and its clips' files by id."""
    corpus = _usable_rows(corpus, [split], config)
    clips = find_clips(corpus, sources.video_folder())
    return _examples(keep_clips(corpus, clips), split, config, None), clips


def _usable_rows(corpus: Corpus, splits: Sequence[str], config: Config) -> Corpus:
    for split in splits:
        if split not in corpus.splits:
            raise UserError(f"The data has no {split} split, only {', '.join(corpus.splits)}.")
    also = {split: config.target.languages[1:] if split == "train" else () for split in splits}
    return _keep_rows_with(corpus, _languages(config), also)


def text_fingerprint(corpus: Corpus, split: str, config: Config) -> str:
    """Return the digest that a run stores of a split's text. No features are read."""
    return _examples(corpus, split, config, None).fingerprint()["text"]


def _languages(config: Config) -> list[str]:
    sides = (config.target, config.source) if config.reads_text else (config.target,)
    return [side.language or "" for side in sides]


def _examples(corpus: Corpus, split: str, config: Config, features: Features | None) -> Examples:
    def examples_in(names: Sequence[str]) -> Examples:
        rows = [row for row in corpus.splits.get(split, ()) if _has(row, names)]
        if not rows:
            raise UserError(
                f"The {split} split has no row left with all that the model needs in "
                f"{' and '.join(names)}."
            )
        targets, *rest = ([row.texts[name] for row in rows] for name in names)
        clips = [row.clip for row in rows if row.clip is not None]
        return Examples(
            targets,
            degrade(rest[0], config.degradation, config.source) if rest else None,
            clips if len(clips) == len(rows) else None,
            features,
        )

    further = config.target.languages[1:] if split == "train" else ()
    also = {name: examples_in([name]) for name in further}
    return replace(examples_in(_languages(config)), also=also)


def _has(row: Row, languages: Sequence[str]) -> bool:
    return all(map(row.texts.get, languages))


def _keep_rows_with(
    corpus: Corpus, languages: Sequence[str], also: Mapping[str, Sequence[str]]
) -> Corpus:
    """Keep the splits in `also`, and their rows that have all `languages` or any `also` one."""
    kept = {}
    for split, further in also.items():
        rows = corpus.splits[split]
        kept[split] = [r for r in rows if _has(r, languages) or any(map(r.texts.get, further))]
        if dropped := len(rows) - len(kept[split]):
            needed = " or ".join([*languages, *further])
            logger.warning("Dropped %d %s rows that have no %s text.", dropped, split, needed)
    return replace(corpus, splits=kept)


def _find_features(
    corpus: Corpus, sources: Sources, video: VideoSettings, needs: FeatureNeeds | None
) -> Features:
    if sources.features:
        features = open_features(Path(sources.features))
        return features.renamed(match_ids(corpus, features.ids, features.file_of))
    expected = needs.require_origin() if needs else None
    clips = find_clips(corpus, sources.video_folder())
    return cached_features(clips.values(), video, expected)


def with_primary_language(config: Config, language: str) -> Config | None:
    """Make one of a run's target languages its main one. Return None for any other language."""
    known = config.target.languages
    for main in known:
        if canonical(main) == canonical(language):
            also = tuple(name for name in known if name != main) or None
            target = config.target.model_copy(update={"language": main, "also": also})
            return config.model_copy(update={"target": target})
    return None


def spelled_as(stored: Config, config: Config) -> Config:
    """Use the stored run's spelling of each language, such as tr for Turkish, in `config`."""
    sides = {}
    for name in ("source", "target"):
        old, new = getattr(stored, name), getattr(config, name)
        meant = dict.fromkeys(map(canonical, new.languages))
        if list(meant) == list(map(canonical, old.languages)):
            sides[name] = new.model_copy(update={"language": old.language, "also": old.also})
    return config.model_copy(update=sides)


def read_for(target: TextSettings, sources: Sources, splitter: Splitter | None = None) -> Corpus:
    """Read the corpus. For a multilingual captioner, the source column is another target."""
    if target.also:
        main = sources.read_options.target or target.language or DEFAULT_TARGET
        further = next((name for name in target.also if name != main), None)
        options = replace(sources.read_options, source=further, target=main)
        sources = replace(sources, read_options=options)
    return sources.read_corpus(target.also or (), splitter)


def choose_also(corpus: Corpus, main: str, asked: tuple[str, ...]) -> tuple[str, ...]:
    """Return the corpus's names for a captioner's other languages, without duplicates."""
    also = [name if name in corpus.languages else canonical(name) for name in asked]
    for name in also:
        if name == main:
            raise UserError(f"target.also and `target` are both {main}. Name two languages.")
        if name not in corpus.languages:
            raise UserError(
                f"target.also has {name}, but the data has only {', '.join(corpus.languages)}. "
                f"Name another language, or learn {main} alone by setting target.also to []."
            )
    return tuple(dict.fromkeys(also))


def with_languages(config: Config, corpus: Corpus, options: ReadOptions) -> Config:
    source, target = choose_languages(
        corpus,
        options.source or config.source.language,
        options.target or config.target.language,
        needs_source=config.reads_text,
    )
    also = choose_also(corpus, target, config.target.also or ())
    sides = {"source": {"language": source}, "target": {"language": target, "also": also}}
    return changed(config, sides)
