"""A run's best model, ready to decode."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from msvdtr_tf.config import Config, SearchSettings
from msvdtr_tf.corpus import Clip
from msvdtr_tf.decoding import Hypothesis, Predictor, TextGenerator
from msvdtr_tf.decoding.ensemble import EnsembleGenerator
from msvdtr_tf.errors import UserError
from msvdtr_tf.models import EncoderDecoder
from msvdtr_tf.storage.features import ArrayFeatures
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.text import Tokenizer, degrade
from msvdtr_tf.training.examples import ClipArrays
from msvdtr_tf.workflows.consensus import load_utility
from msvdtr_tf.workflows.ensembles import feature_mismatch, model_mismatch
from msvdtr_tf.workflows.extract import Extraction, cached_extraction
from msvdtr_tf.workflows.languages import led_by
from msvdtr_tf.workflows.opening import LANGUAGE, feature_needs, open_generator, warn_of_idle
from msvdtr_tf.workflows.sources import PathLike

logger = logging.getLogger(__name__)


class TrainedModel:
    """What `fit` and `load` return. Each method takes the inputs that the run's task reads:

    - `source`: sentences, for a translator;
    - `videos`: paths of videos or images, or `features`: arrays `[frames, width]`.
    """

    def __init__(self, run: RunFolder, generator: TextGenerator) -> None:
        self.run, self.generator = run, generator
        self.runs = [run]  # an ensemble has several
        self.needs = feature_needs(run.read_manifest())
        self._predictors: dict[SearchSettings, Predictor] = {}

    @property
    def config(self) -> Config:
        return self.generator.config

    @property
    def model(self) -> EncoderDecoder:
        return self.generator.model

    def decode(
        self,
        source: Sequence[str] | None = None,
        *,
        videos: Sequence[PathLike | Clip] | None = None,
        features: Sequence[np.ndarray] | None = None,
        beam: int | None = None,
        n_best: int = 1,
        attention: bool = False,
    ) -> list[list[Hypothesis]]:
        """Return the `n_best` sentences for each input: the best first, or samples as drawn.

        `beam` asks for a beam search of that width, even of a run that samples.
        """
        predictor = self.predictor(beam, n_best)
        return predictor.decode(*self._inputs(source, videos, features), n_best, attention)

    def force(
        self,
        targets: Sequence[str],
        source: Sequence[str] | None = None,
        *,
        videos: Sequence[PathLike | Clip] | None = None,
        features: Sequence[np.ndarray] | None = None,
        attention: bool = False,
    ) -> list[Hypothesis]:
        """Score one given sentence for each input, on the scale of `decode`."""
        sentences, clips = self._inputs(source, videos, features)
        count = len(sentences or clips or ())
        if len(targets) != count:
            raise UserError(f"There are {count} inputs and {len(targets)} sentences to score.")
        return self.predictor().force(sentences, clips, targets, attention)

    def predictor(self, beam: int | None = None, n_best: int = 1) -> Predictor:
        """Return the run's search, or one with that `beam`, wide enough for `n_best` sentences."""
        search = self.config.search
        if n_best < 1 or (beam is not None and n_best > beam >= 1):
            limit = search.width if beam is None else beam
            raise UserError(f"--n-best must be from 1 to the beam, {limit}, and is {n_best}.")
        if beam is not None or search.method == "beam":
            changes = {"beam": max(search.beam, n_best) if beam is None else beam}
        else:
            changes = {"samples": max(search.samples * (search.consensus != "none"), n_best)}
        generator = self.generator.with_search(changes)
        if (key := generator.config.search) not in self._predictors:
            self._predictors[key] = Predictor(generator, load_utility(self.run, generator.config))
        return self._predictors[key]

    def in_language(self, language: str) -> "TrainedModel":
        """Return a model on the same weights that writes `language`, if the run learned it."""
        config = led_by(self.config, language)
        if config is None:
            raise UserError(
                f"{self.run.path} did not learn to write {language}, only "
                f"{' and '.join(self.config.target.languages)}. Leave out --target, or use a run "
                "that did."
            )
        if config == self.config:
            return self
        old = self.generator.target_tokenizer
        new = Tokenizer(old.vocabulary, config.target.languages[0], old.normalization, old.sampling)
        other = TrainedModel(self.run, replace(self.generator, config=config, target_tokenizer=new))
        other.runs = self.runs
        return other

    def for_export(self) -> "TrainedModel":
        """Return the model with a search that a server can run: beam search, and no consensus."""
        if isinstance(self.generator, EnsembleGenerator):
            raise UserError("An ensemble cannot be exported. Load and export one run at a time.")
        search = self.config.search
        if (search.method, search.consensus) == ("beam", "none"):
            return self
        logger.warning(
            "%s decodes by %s, which an export does not: it gets a beam search of width %d. "
            "`decode --beam %d --consensus none` gives the export's sentences.",
            *(self.run.path, "sampling" if search.consensus == "none" else "consensus"),
            *(search.beam, search.beam),
        )
        plain = self.generator.with_search({"method": "beam", "consensus": "none"})
        return TrainedModel(self.run, plain)

    def extract(self, clips: Iterable[Clip]) -> Extraction:
        """Make the features of video files just as the run's own were made."""
        if self.needs is None:
            raise UserError(f"{self.run.path} is a translator, which sees no clips.")
        return cached_extraction(clips, self.config.video, self.needs.require_origin())

    def _inputs(
        self,
        source: Sequence[str] | None,
        videos: Sequence[PathLike | Clip] | None,
        features: Sequence[np.ndarray] | None,
    ) -> tuple[Sequence[str] | None, Sequence[np.ndarray] | None]:
        config = self.config
        visual = (videos is not None) + (features is not None)
        if (source is not None) != config.reads_text or visual != config.reads_video:
            wanted = ["source"] * config.reads_text + ["videos or features"] * config.reads_video
            raise UserError(f"A model for --task {config.task} takes {' and '.join(wanted)}.")
        if isinstance(source, str) or isinstance(videos, str | Path):
            raise UserError("Give a list of inputs, even if it holds just one.")
        clips: Sequence[np.ndarray] | None = None
        if videos is not None:
            listed = [v if isinstance(v, Clip) else Clip(str(v), Path(v)) for v in videos]
            extraction = self.extract(listed)
            extraction.raise_failures()
            clips = ClipArrays(extraction.features, [clip.id for clip in listed])
        elif isinstance(features, ClipArrays):
            clips = features  # checked where its ids are known, and never all in memory
        elif features is not None and self.needs:
            named = ArrayFeatures({f"features[{i}]": clip for i, clip in enumerate(features)})
            self.needs.check(named, named.ids)
            clips = ClipArrays(named, list(named.ids))
        if source is None:
            return None, clips
        if clips is not None and len(clips) != len(source):
            raise UserError(f"There are {len(source)} sentences and {len(clips)} clips.")
        return degrade(source, config.degradation, config.source), clips


def load(
    run: PathLike,
    settings: Mapping[str, Any] | None = None,
    *,
    ensemble: Sequence[PathLike] = (),
) -> TrainedModel:
    """Open a run folder. `settings` may change how it decodes, as in `{"search.beam": 12}`.

    `{"target.language": "en"}` chooses among the languages of a captioner that learned several.
    The runs of `ensemble` decode together with it, under its search settings.
    """
    if isinstance(ensemble, str | Path):
        raise UserError("Give a list of runs as the ensemble, even if it holds just one.")
    first = _load_one(run, settings)
    warn_of_idle(settings or {}, first.config.search)
    # A member's own search is not used, and so cannot be at odds with these settings.
    shared = {
        key: value for key, value in (settings or {}).items() if not key.startswith("search.")
    }
    if first.config.target.also:
        shared[LANGUAGE] = first.config.target.language
    members = [first.generator]
    for path in ensemble:
        other = _load_one(path, shared)
        cause = model_mismatch(first.generator, other.generator)
        if cause := cause or feature_mismatch(first.needs, other.needs):
            raise UserError(f"{run} and {path} cannot decode together: {cause}.")
        members.append(other.generator)
    if not ensemble:
        return first
    together = TrainedModel(first.run, EnsembleGenerator.of(members))
    together.runs += [RunFolder(Path(path)) for path in ensemble]
    return together


def _load_one(run: PathLike, settings: Mapping[str, Any] | None) -> TrainedModel:
    folder, settings = RunFolder(Path(run)), dict(settings or {})
    language = settings.pop(LANGUAGE, None)
    trained = TrainedModel(folder, open_generator(folder, settings))
    return trained if language is None else trained.in_language(str(language))
