"""Captions videos and images in one or more languages, whole or shot by shot."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from pathlib import Path

from msvdtr_tf.catalog import DEFAULT_CAPTIONER, DEFAULT_TRANSLATOR
from msvdtr_tf.corpus import Clip
from msvdtr_tf.datasets.sources import PathLike
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.decode import (
    as_sentence,
    best_texts,
    check_chain,
    request_clips,
    translate_captions,
)
from msvdtr_tf.inference.subtitles import (
    DEFAULT_WINDOW,
    LINE_LENGTH,
    Cue,
    format_subtitles,
    merge_cues,
)
from msvdtr_tf.inference.trained import TrainedModel, load
from msvdtr_tf.language.codes import base_language, canonical
from msvdtr_tf.progress import hidden_progress
from msvdtr_tf.video.inputs import UnreadableClip
from msvdtr_tf.video.shots import check_window, cut_into_shots, cut_into_windows, time_span

logger = logging.getLogger(__name__)

_LARGEST_BATCH = 16  # so that progress is shown, and files are written, often enough
Model = PathLike | TrainedModel
Languages = str | Sequence[str] | None


@dataclass(frozen=True)
class Segment:
    """A part of a video, or a whole file, with its captions.

    Attributes:
        start: The second at which the part starts, or None for an image.
        end: The second at which it ends, or None for an image.
        captions: A sentence for each language code, such as `{"tr": "Bir kedi uyuyor."}`.
    """

    start: float | None
    end: float | None
    captions: dict[str, str]


@dataclass
class CaptionedFile:
    """The captions of one video or image.

    Attributes:
        id: The file's name without its ending, with its folders if another file has that name.
        path: The file.
        segments: Its parts in order of time. A file that was captioned whole has one.
        error: Why the file, or a part of it, could not be read. None if all of it was captioned.
    """

    id: str
    path: Path
    segments: list[Segment] = field(default_factory=list)
    error: str | None = None

    def subtitles(self, kind: str = "srt", language: str | None = None) -> str:
        """Format the captions as subtitles, with lines of at most 42 characters.

        Args:
            kind: `srt` or `vtt`.
            language: The code of the language to show. By default, a cue shows all the languages,
                one under the other.

        Returns:
            The text of the file. An image's caption is shown for five seconds.

        Raises:
            UserError: If `kind` is unknown, or the file was not captioned in `language`.
        """
        cues = []
        for segment in self.segments:
            codes = [base_language(language)] if language else list(segment.captions)
            if codes[0] not in segment.captions:
                raise UserError(f"{self.path} was not captioned in {language}.")
            text = "\n".join(segment.captions[code] for code in codes)
            cues.append(Cue(segment.start or 0.0, segment.end or DEFAULT_WINDOW, text))
        return format_subtitles(merge_cues(cues), kind, line_length=LINE_LENGTH)


@dataclass(frozen=True)
class Part:
    """A shot, a window or a whole file that is waiting to be captioned.

    Attributes:
        file: The result that will receive its captions.
        clip: What the model is to see. None if the file cannot be read.
        times: Its start and end in seconds, which are None for an image.
        count: How many parts the file has.
        is_last: Whether it is the last of them.
    """

    file: CaptionedFile
    clip: Clip | None
    times: tuple[float | None, float | None] = (None, None)
    count: int = 1
    is_last: bool = True


class Captioner:
    """A captioning model and its translators, loaded once to caption any number of files.

    A language that the model writes itself is never translated. If the model writes English and
    no translator gives Turkish, the package's own `en-tr` is loaded when Turkish is first needed.

    Args:
        model: A pretrained model's name, a run folder, or a model that `load` returned.
        translators: Models, named in the same ways, that translate from a language of `model`.
        frames: How many frames the model sees of each video or shot. By default, its own number.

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
    ) -> None:
        if not isinstance(model, TrainedModel):
            model = load(model, None if frames is None else {"video.frames": frames})
        elif frames is not None:
            raise UserError("`frames` cannot change a loaded model. Give its name or folder.")
        if model.config.task != "caption" or model.needs is None:
            raise UserError(f"{model.run.path} is a translator, and `model` must be a captioner.")
        model.needs.require_origin()
        self.model = model
        self._writers: dict[str, TrainedModel] = {}
        for language in model.config.target.languages:
            self._writers.setdefault(base_language(language), model.in_language(language))
        self._translators: dict[str, TrainedModel] = {}
        for translator in [translators] if isinstance(translators, Model) else translators:
            self._add_translator(translator)
        self.default_language = next(iter(self._translators), "tr")
        writes_english = "en" in map(canonical, model.config.target.languages)
        self.languages = tuple(
            dict.fromkeys([*self._writers, *self._translators, *["tr"] * writes_english])
        )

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
        check_splitting(shots, window)
        whole = file if isinstance(file, Clip) else Clip(Path(file).stem, Path(file))
        result, limit = CaptionedFile(whole.id, whole.path), self.model.config.video.max_pixels
        try:
            times, clips = time_span(whole.path, limit), []
            if times and shots:
                clips = cut_into_shots(whole, max_pixels=limit)
            elif times and window:
                clips = cut_into_windows(whole, window, max_pixels=limit)
        except UnreadableClip as cause:
            result.error = str(cause)
            return [Part(result, None)]
        if len(clips) < 2:
            return [Part(result, Clip(whole.id, whole.path), times or (None, None))]
        spans = pairwise([*(clip.start for clip in clips), clips[-1].end])
        return [
            Part(result, clip, span, len(clips), clip is clips[-1])
            for clip, span in zip(clips, spans, strict=True)
        ]

    def caption_parts(self, parts: Sequence[Part], target: Languages = None) -> None:
        """Caption parts as one batch, and append each one's segment to its `file`.

        Args:
            parts: What `split` returned, for any number of files.
            target: As for `caption`.
        """
        translators = {code: self.translator_for(code) for code in self.check_languages(target)}
        parts = [part for part in parts if part.clip]
        if not parts:
            return
        # The clips are numbered because two files in a batch may have the same name.
        clips = [replace(part.clip, id=str(n)) for n, part in enumerate(parts) if part.clip]
        request = request_clips(self.model, clips, cache=False)
        written: dict[TrainedModel, list[str]] = {}
        texts = {}
        with hidden_progress():  # one batch's bars would get in the way of the whole job's
            for code, translator in translators.items():
                writer = self._writer_for(translator) if translator else self._writers[code]
                if writer not in written:
                    written[writer] = best_texts(request.decode(writer, None, 1, attention=False))
                own = written[writer]
                texts[code] = translate_captions(writer, translator, own) if translator else own
        for n, (part, item) in enumerate(zip(parts, request.items, strict=True)):
            if item.cause:
                place = f"at {part.times[0]} s, " if part.count > 1 else ""
                part.file.error = part.file.error or place + item.cause
            else:
                captions = {code: as_sentence(each[n], code) for code, each in texts.items()}
                part.file.segments.append(Segment(*part.times, captions))

    def _add_translator(self, model: Model) -> None:
        translator = model if isinstance(model, TrainedModel) else load(model)
        check_chain(self._writer_for(translator), translator)
        code = base_language(translator.config.target.language or "")
        if code in self._translators:
            raise UserError(f"Two translators write {code}. Leave one of them out.")
        if code in self._writers:
            logger.warning("%s is not used, as the model writes %s.", translator.run.path, code)
        self._translators[code] = translator

    def _writer_for(self, translator: TrainedModel) -> TrainedModel:
        return self._writers.get(base_language(translator.config.source.language or ""), self.model)


def check_splitting(shots: bool, window: float | None) -> None:
    """Refuse a wrong way to divide videos. Callers use it before they load a model."""
    if window is not None:
        check_window(window)
        if shots:
            raise UserError("`shots` does not go with `window`. Leave one of them out.")
