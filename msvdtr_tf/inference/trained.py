"""A loaded captioner or translator, which decodes sentences, videos and features."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from io import IOBase
from pathlib import Path
from typing import Any

import numpy as np

from msvdtr_tf.config import Config, SearchSettings
from msvdtr_tf.corpus import Clip
from msvdtr_tf.datasets.examples import ClipArrays
from msvdtr_tf.datasets.sources import FeatureNeeds, with_primary_language
from msvdtr_tf.decoding import Hypothesis, Predictor, TextGenerator
from msvdtr_tf.decoding.ensemble import EnsembleGenerator
from msvdtr_tf.decoding.mbr import load_utility
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.checker import Checker
from msvdtr_tf.inference.glossary import GlossarySource, add_glossary
from msvdtr_tf.inference.views import View, ViewingPredictor, clip_arrays
from msvdtr_tf.models import EncoderDecoder
from msvdtr_tf.presets import changed
from msvdtr_tf.storage.features import ArrayFeatures, FeatureOrigin
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.text import Tokenizer, degrade
from msvdtr_tf.video.extraction import Extraction, FeatureExtractor
from msvdtr_tf.video.inputs import VideoInput, as_clip

logger = logging.getLogger(__name__)

MOST_PREDICTORS = 4  # each holds a traced graph
_NO_CHECK = {"check": {"enabled": False, "skip_blank": False}}


class TrainedModel:
    """A trained captioner or translator, ready to use. `fit` and `load` return one.

    A captioner takes `videos` or `features`, a translator takes `source`, and a multimodal
    translator takes both kinds of input.

    Args:
        run: The run folder that the model comes from.
        generator: The model with its tokenizers and settings.
    """

    def __init__(self, run: RunFolder, generator: TextGenerator) -> None:
        self.run, self.generator = run, generator
        self.runs = [run]  # an ensemble has several
        needs = feature_needs(run.read_manifest())
        self.needs = needs and replace(needs, max_frames=self.model.max_frames)
        self._predictors: dict[SearchSettings, Predictor] = {}
        self._other_languages: dict[tuple[str, ...], TrainedModel] = {}
        self._extractor: FeatureExtractor | None = None
        if self.needs and self.needs.origin:
            self._extractor = FeatureExtractor(self.config.video, self.needs.origin)
        self.checker = Checker(self.config.check)

    @property
    def config(self) -> Config:
        """The run's settings, with any changes that were given to `load`."""
        return self.generator.config

    @property
    def model(self) -> EncoderDecoder:
        """The Keras model."""
        return self.generator.model

    def decode(
        self,
        source: Sequence[str] | None = None,
        *,
        videos: Sequence[VideoInput] | None = None,
        features: Sequence[np.ndarray] | None = None,
        beam: int | None = None,
        n_best: int = 1,
        attention: bool = False,
        cache: bool = True,
    ) -> list[list[Hypothesis]]:
        """Generate captions or translations.

        Args:
            source: The sentences to translate.
            videos: Videos or images, each as a path, as bytes or as a binary file object, or
                `Clip` objects for time spans.
            features: One array of shape `[frames, width]` for each clip, instead of `videos`.
            beam: Use beam search of this width instead of the run's own search.
            n_best: The number of sentences to return for each input.
            attention: Whether to include the attention weights.
            cache: Whether to keep the features of `videos` in the disk cache for later calls.

        Returns:
            For each input, up to `n_best` hypotheses: best first, or samples in the order drawn.
            A blank video or image gets one, with an empty text. Only `videos` can be checked.

        Raises:
            UserError: If the inputs do not suit the model's task, a clip cannot be read, or
                `n_best` is larger than `beam`. To skip unreadable clips instead, call `extract`
                first and pass its `features`.
        """
        predictor = self.predictor(beam, n_best)
        return predictor.decode(*self._inputs(source, videos, features, cache), n_best, attention)

    def force(
        self,
        targets: Sequence[str],
        source: Sequence[str] | None = None,
        *,
        videos: Sequence[VideoInput] | None = None,
        features: Sequence[np.ndarray] | None = None,
        attention: bool = False,
    ) -> list[Hypothesis]:
        """Score given sentences instead of generating any.

        Args:
            targets: One sentence for each input.
            source: As for `decode`.
            videos: As for `decode`.
            features: As for `decode`.
            attention: Whether to include the attention weights.

        Returns:
            A hypothesis for each target. Its score is the length-normalised log probability, as in
            `decode`.

        Raises:
            UserError: If the inputs do not suit the model's task, a clip cannot be read, or the
                numbers of inputs and targets differ.
        """
        sentences, clips = self.without_check()._inputs(source, videos, features)
        count = len(sentences or clips or ())
        if len(targets) != count:
            raise UserError(f"There are {count} inputs and {len(targets)} sentences to score.")
        return self.predictor().force(sentences, clips, targets, attention)

    def predictor(self, beam: int | None = None, n_best: int = 1) -> Predictor:
        """Return the `Predictor` that `decode` uses for these arguments.

        Args:
            beam: Use beam search of this width instead of the run's own search.
            n_best: The number of sentences that the search must be able to return.

        Returns:
            The predictor, which is reused for equal search settings.

        Raises:
            UserError: If `n_best` is below 1 or above `beam`, or the search exceeds its limits.
        """
        search = self.config.search
        if n_best < 1 or (beam is not None and n_best > beam >= 1):
            limit = search.width if beam is None else beam
            raise UserError(f"`n_best` must be from 1 to the beam, {limit}, and is {n_best}.")
        if beam is not None or search.method == "beam":
            changes = {"beam": max(search.beam, n_best) if beam is None else beam}
        else:
            changes = {"samples": max(search.samples * (search.consensus != "none"), n_best)}
        generator = self.generator.with_search(changes)
        key = generator.config.search
        if (predictor := self._predictors.pop(key, None)) is None:
            utility = load_utility(self.run, generator.config)
            predictor = ViewingPredictor(generator, utility, self.checker)
        self._predictors[key] = predictor  # the dictionary runs from least to most recently used
        if len(self._predictors) > MOST_PREDICTORS:
            del self._predictors[next(iter(self._predictors))]
        return predictor

    def in_language(self, language: str) -> "TrainedModel":
        """Choose the output language of a captioner that learned several.

        Args:
            language: The language's code or name.

        Returns:
            A model that shares this one's weights and writes that language.

        Raises:
            UserError: If the model did not learn that language.
        """
        config = with_primary_language(self.config, language)
        if config is None:
            raise UserError(
                f"{self.run.path} did not learn to write {language}, only "
                f"{' and '.join(self.config.target.languages)}. Leave out `target`, or use a run "
                "that did."
            )
        if config == self.config:
            return self
        if known := self._other_languages.get(tuple(config.target.languages)):
            return known
        old = self.generator.target_tokenizer
        new = Tokenizer(old.vocabulary, config.target.languages[0], old.normalization, old.sampling)
        other = self._with(replace(self.generator, config=config, target_tokenizer=new))
        self._other_languages[tuple(config.target.languages)] = other
        return other

    @property
    def glossary(self) -> dict[str, str]:
        """The rows that `with_glossary` gave this translator, or none."""
        return dict(self.generator.glossary.rows)

    def with_glossary(self, glossary: GlossarySource | None) -> "TrainedModel":
        """Make a translator use fixed terms, and approved translations of whole sentences.

        Args:
            glossary: A table with a column for each of the two languages, or a mapping such as
                `{"car": "otomobil"}`. It replaces any earlier glossary. None changes nothing.

        Returns:
            A translator that shares this one's weights, and has `search.protect` on.

        Raises:
            UserError: If the glossary cannot be read or contradicts itself, or the model is no
                translator or cannot carry a term over.
        """
        if glossary is None:
            return self
        return self._with(add_glossary(self.generator, glossary, self.run.path))

    def _with(self, generator: TextGenerator) -> "TrainedModel":
        other = TrainedModel(self.run, generator)
        other.runs, other._extractor, other.checker = self.runs, self._extractor, self.checker
        return other

    def without_check(self) -> "TrainedModel":
        """Leave out the check, and take every clip as it is, blank or not.

        Returns:
            A model that shares this one's weights.
        """
        return self._with(replace(self.generator, config=changed(self.config, _NO_CHECK)))

    def for_export(self) -> "TrainedModel":
        """Return the model with the search and the precision that its export will have.

        Returns:
            A model that shares this one's weights. It checks in float32, since the server may have
            another processor, and it uses beam search even if the run samples.

        Raises:
            UserError: The model is an ensemble.
        """
        if isinstance(self.generator, EnsembleGenerator):
            raise UserError("An ensemble cannot be exported. Load and export one run at a time.")
        search, generator = self.config.search, self.generator
        if self.config.check.enabled and self.checker.precision != "float32":
            config = changed(self.config, {"check": {"precision": "float32"}})
            generator = replace(generator, config=config)
        if search.method != "beam":
            logger.warning(
                "%s decodes by sampling, which an export does not: it gets a beam search of width "
                "%d. To get the export's sentences from `decode`, set `beam` to that width.",
                *(self.run.path, search.beam),
            )
            generator = generator.with_search({"method": "beam", "consensus": "none"})
        return self if generator is self.generator else TrainedModel(self.run, generator)

    def extract(self, clips: Iterable[VideoInput], *, cache: bool = True) -> Extraction:
        """Compute clips' features in the same way as those that the model was trained on.

        The backbone is loaded at the first call that needs it, and is kept for later calls.

        Args:
            clips: The videos, time spans or images, in any form that `decode` takes. The id of a
                path is that path, and the id of bytes or a file object is `videos[<position>]`.
            cache: Whether to use the disk cache. Without it, nothing is written to disk and no
                progress is shown.

        Returns:
            The features by id, and the cause of failure for each clip that could not be read.

        Raises:
            UserError: If the model reads no video, or another tool made its training features.
        """
        listed = [as_clip(clip, position) for position, clip in enumerate(clips)]
        return self._require_extractor().extract(listed, cache=cache)

    def view(
        self, clips: Sequence[Clip], earlier: Mapping[Clip, list[View]], cache: bool
    ) -> tuple[Extraction, dict[str, View] | None]:
        """Look at clips as `decode` does, and extract the features of those that need a caption.

        Args:
            clips: The videos, time spans or images.
            earlier: For a part of a video, the distinct pictures before it. New ones are added.
            cache: As for `extract`. A frame that the check chose is not cached.

        Returns:
            The features, and what each clip shows by its id, or None if this model does not look.
        """
        check = self.config.check
        if self.config.reads_text or not (check.enabled or check.skip_blank):
            return self.extract(clips, cache=cache), None
        from msvdtr_tf.inference.viewer import Viewer  # imports PyAV

        viewer = Viewer(self.generator, self._require_extractor(), self.checker)
        return viewer.view(clips, earlier, cache)

    def _require_extractor(self) -> FeatureExtractor:
        if self.needs is None:
            raise UserError(f"{self.run.path} is a translator, which sees no clips.")
        self.needs.require_origin()
        assert self._extractor is not None
        return self._extractor

    def _inputs(
        self,
        source: Sequence[str] | None,
        videos: Sequence[VideoInput] | None,
        features: Sequence[np.ndarray] | None,
        cache: bool = True,
    ) -> tuple[Sequence[str] | None, Sequence[np.ndarray] | None]:
        config = self.config
        visual = (videos is not None) + (features is not None)
        if (source is not None) != config.reads_text or visual != config.reads_video:
            wanted = ["source"] * config.reads_text + ["videos or features"] * config.reads_video
            raise UserError(f"A model for the task {config.task} takes {' and '.join(wanted)}.")
        if isinstance(source, str) or isinstance(
            videos, str | Path | Clip | bytes | bytearray | IOBase
        ):
            raise UserError("Give a list of inputs, even if it holds just one.")
        clips: Sequence[np.ndarray] | None = None
        if videos is not None:
            listed = [as_clip(video, position) for position, video in enumerate(videos)]
            extraction, views = self.view(listed, {}, cache)
            extraction.raise_failures()
            clips = clip_arrays(extraction.features, [clip.id for clip in listed], views)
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


def feature_needs(manifest: Mapping[str, Any]) -> FeatureNeeds | None:
    if not (stored := manifest["features"]):
        return None
    return FeatureNeeds(
        stored["origin"] and FeatureOrigin.from_dict(stored["origin"]), stored["width"]
    )
