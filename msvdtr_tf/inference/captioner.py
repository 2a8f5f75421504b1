"""Captions videos and images in one or more languages, whole or shot by shot."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from msvdtr_tf.catalog import DEFAULT_CAPTIONER, DEFAULT_TRANSLATOR
from msvdtr_tf.corpus import Clip
from msvdtr_tf.datasets.sources import PathLike
from msvdtr_tf.decoding import Hypothesis
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.glossary import GlossarySource
from msvdtr_tf.inference.loading import load
from msvdtr_tf.inference.parts import Part, split_file
from msvdtr_tf.inference.segments import CaptionedFile, Segment
from msvdtr_tf.inference.sentences import Batch
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.inference.translating import as_sentence, check_chain, translations_of
from msvdtr_tf.inference.views import NO_SENTENCE
from msvdtr_tf.language.codes import base_language, canonical
from msvdtr_tf.progress import hidden_progress

__all__ = ["CaptionedFile", "Captioner", "Segment"]

logger = logging.getLogger(__name__)

_LARGEST_BATCH = 16  # so that progress is shown, and files are written, often enough
Model = PathLike | TrainedModel
Languages = str | Sequence[str] | None


class Captioner:
    """A captioning model and its translators, loaded once to caption any number of files.

    A language that the model writes itself is never translated. If the model writes English and
    no translator gives Turkish, the package's own `en-tr` is loaded when Turkish is first needed.

    Args:
        model: A pretrained model's name, a run folder, or a model that `load` returned.
        translators: Models, named in the same ways, that translate from a language of `model`.
        frames: How many frames the model sees of each video or shot. By default, its own number.
        glossary: Terms and sentences with a fixed translation, as `with_glossary` takes them.
        settings: Changes to how `model` decodes, as for `load`, such as `{"check.threshold": 0.7}`.

    Attributes:
        model: The loaded captioning model.
        languages: The codes of all the languages in which captions can be written.
        default_language: The language of the first translator, or else Turkish.

    Raises:
        UserError: If a model cannot be loaded, or the models do not fit together.
    """

    def __init__(
        self,
        model: Model = DEFAULT_CAPTIONER,
        translators: Model | Sequence[Model] = (),
        *,
        frames: int | None = None,
        glossary: GlossarySource | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        changes = {**(settings or {}), **({} if frames is None else {"video.frames": frames})}
        if not isinstance(model, TrainedModel):
            model = load(model, changes)
        elif changes:
            given = "settings" if settings else "frames"
            raise UserError(f"`{given}` cannot change a loaded model. Give its name or folder.")
        if model.config.task != "caption" or model.needs is None:
            raise UserError(f"{model.run.path} is a translator, and `model` must be a captioner.")
        model.needs.require_origin()
        self.model, self._glossary = model, glossary
        self._writers: dict[str, TrainedModel] = {}
        for language in model.config.target.languages:
            self._writers.setdefault(base_language(language), model.in_language(language))
        self._translators: dict[str, TrainedModel] = {}
        self._prepared: set[TrainedModel] = set()
        for translator in [translators] if isinstance(translators, Model) else translators:
            self._add_translator(translator)
        self.default_language = next(iter(self._translators), "tr")
        writes_english = "en" in map(canonical, model.config.target.languages)
        self.languages = tuple(
            dict.fromkeys([*self._writers, *self._translators, *["tr"] * writes_english])
        )
        if glossary is not None and not any(map(self.translator_for, self.languages)):
            raise UserError(f"A glossary is for a translator, and {model.run.path} needs none.")

    def check_languages(self, target: Languages = None) -> list[str]:
        """Return the codes of the languages that `target` names, checking that all can be written.

        Args:
            target: Codes or names, as in `"en,tr"` or `["Turkish"]`, or None for the default.

        Returns:
            The codes in the given order, each once.

        Raises:
            UserError: If captions cannot be written in one of them.
        """
        target = self.default_language if target is None else target
        names = target.split(",") if isinstance(target, str) else target
        codes = list(dict.fromkeys(base_language(name) for name in names if name.strip()))
        if not codes or any(code not in self.languages for code in codes):
            unknown = ", ".join(code for code in codes if code not in self.languages)
            cause = f"Captions cannot be written in {unknown}" if codes else "No language is named"
            raise UserError(
                f"{cause}. Set `target` to {' or '.join(self.languages)}, or add a `translator` "
                f"from {' or '.join(self._writers)}."
            )
        return codes

    def translator_for(self, language: str) -> TrainedModel | None:
        """Return the translator for a language, loading `en-tr` if it is needed.

        Args:
            language: One of `languages`.

        Returns:
            The translator, or None if the model writes that language itself.
        """
        (code,) = self.check_languages([language])
        if code in self._writers:
            return None
        if code not in self._translators:
            self._add_translator(DEFAULT_TRANSLATOR)
        return self._translators[code]

    def writer_for(self, language: str) -> TrainedModel:
        """Return the model in the language that it writes on the way to `language`.

        Args:
            language: One of `languages`.

        Returns:
            The captioner, set to that language or to the one that its translator reads.
        """
        translator = self.translator_for(language)
        return self._read_by(translator) if translator else self._writers[base_language(language)]

    def caption(
        self,
        files: Iterable[PathLike | Clip],
        target: Languages = None,
        *,
        shots: bool = False,
        window: float | None = None,
    ) -> list[CaptionedFile]:
        """Caption a batch of videos and images. Nothing is written to disk.

        Args:
            files: The paths of the files. `msvdtr_tf.caption` also takes folders.
            target: The languages to write, as in `"en,tr"`. By default, `default_language`.
            shots: Caption each shot of a video instead of the whole video.
            window: Caption each window of this many seconds instead of the whole video.

        Returns:
            A result for each file, in order. A file that cannot be read has an `error`, and does
            not affect the others.

        Raises:
            UserError: If a language cannot be written, or `shots` and `window` are both given.
        """
        return list(self.stream(files, target, shots=shots, window=window))

    def stream(
        self,
        files: Iterable[PathLike | Clip],
        target: Languages = None,
        *,
        shots: bool = False,
        window: float | None = None,
        on_batch: Callable[[Sequence[Part]], None] | None = None,
    ) -> Iterator[CaptionedFile]:
        """Do the same as `caption`, but yield each file as soon as it is done.

        Only one batch of parts is decoded at a time, so memory does not grow with a video's length.

        Args:
            files: As for `caption`.
            target: As for `caption`.
            shots: As for `caption`.
            window: As for `caption`.
            on_batch: Called with each batch of parts once it is captioned, to show progress.

        Yields:
            A result for each file, in order.
        """
        if isinstance(files, str | Path):
            raise UserError("Give a list of files, even if it holds just one.")
        languages = self.check_languages(target)
        parts = (part for file in files for part in self.split(file, shots, window))
        size = min(self.model.config.search.batch_size, _LARGEST_BATCH)
        while batch := list(islice(parts, size)):
            self.caption_parts(batch, languages)
            if on_batch:
                on_batch(batch)
            yield from (part.file for part in batch if part.is_last)

    def split(
        self, file: PathLike | Clip, shots: bool = False, window: float | None = None
    ) -> list[Part]:
        """Divide one file into parts for `caption_parts`. Any thread may call this at any time.

        Args:
            file: A video or an image.
            shots: As for `caption`.
            window: As for `caption`.

        Returns:
            The parts in order of time. There is always at least one.
        """
        whole = file if isinstance(file, Clip) else Clip(Path(file).stem, Path(file))
        return split_file(whole, shots, window, self.model.config.video.max_pixels)

    def caption_parts(self, parts: Sequence[Part], target: Languages = None) -> None:
        """Caption parts as one batch, and append each one's segment to its `file`.

        Args:
            parts: What `split` returned, for any number of files.
            target: As for `caption`.
        """
        translators = {code: self.translator_for(code) for code in self.check_languages(target)}
        parts = [part for part in parts if not part.cause]
        if not parts:
            return
        writers, sentences = {code: self.writer_for(code) for code in translators}, {}
        with hidden_progress():  # one batch's bars would get in the way of the whole job's
            with ThreadPoolExecutor(1) as other_core:
                # A translator's first sentence takes seconds, since its graph is built then.
                for new in set(filter(None, translators.values())) - self._prepared:
                    self._prepared.add(new)
                    other_core.submit(copy_context().run, new.decode, ["A"])
                batch = Batch.from_clips(self.model, parts, cache=False)
                written = {
                    writer: [(best or [NO_SENTENCE])[0] for best in batch.decode(writer)]
                    for writer in dict.fromkeys(writers.values())
                }
            for code, translator in translators.items():
                sentences[code] = written[writers[code]]
                if translator:
                    own = [each.text for each in sentences[code]]
                    sentences[code] = translations_of(writers[code], translator, own)
        for n, part in enumerate(parts):
            captions = {code: as_sentence(each[n].text, code) for code, each in sentences.items()}
            steps = [each[n] for each in (*written.values(), *sentences.values())]
            rated = [step.confidence for step in steps if step.confidence is not None]
            part.finish(captions, min(rated, default=None), any(step.doubtful for step in steps))

    def translate_again(
        self, segments: Sequence[Segment], target: Languages = None
    ) -> list[Segment] | None:
        """Translate captions that `model` wrote earlier, without looking at the pictures.

        Args:
            segments: Its segments, with the captions in its own languages.
            target: As for `caption`.

        Returns:
            Segments with the captions of `target`, or None if a caption that is needed is missing.
        """
        threshold, sentences = self.model.config.check.threshold, {}
        for code in self.check_languages(target):
            translator = self.translator_for(code)
            source = base_language(translator.config.source.language or "") if translator else code
            if any(source not in segment.captions for segment in segments):
                return None
            own = [segment.captions[source] for segment in segments]
            if translator:
                with hidden_progress():
                    sentences[code] = translations_of(self.writer_for(code), translator, own)
            else:
                sentences[code] = [Hypothesis(text, 0.0) for text in own]
        results = []
        for n, segment in enumerate(segments):
            captions = {code: as_sentence(each[n].text, code) for code, each in sentences.items()}
            doubtful = segment.confidence is not None and segment.confidence < threshold
            doubtful |= any(each[n].doubtful for each in sentences.values())
            results.append(replace(segment, captions=captions, doubtful=doubtful))
        return results

    def _add_translator(self, model: Model) -> None:
        translator = model if isinstance(model, TrainedModel) else load(model)
        check_chain(self._read_by(translator), translator)
        code = base_language(translator.config.target.language or "")
        if code in self._translators:
            raise UserError(f"Two translators write {code}. Leave one of them out.")
        if code in self._writers:
            logger.warning("%s is not used, as the model writes %s.", translator.run.path, code)
        self._translators[code] = translator.with_glossary(self._glossary)

    def _read_by(self, translator: TrainedModel) -> TrainedModel:
        return self._writers.get(base_language(translator.config.source.language or ""), self.model)
