"""Decodes files, folders, ids or lines of text, and passes captions on to a translator."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import regex

from msvdtr_tf.corpus import (
    Clip,
    Corpus,
    Row,
    Translation,
    Translator,
    find_clips,
    list_clips,
    match_ids,
)
from msvdtr_tf.corpus.clips import media_files
from msvdtr_tf.corpus.translators import expect_languages
from msvdtr_tf.datasets.examples import ClipArrays
from msvdtr_tf.datasets.sources import NO_CLIPS, FeatureNeeds, PathLike, Sources
from msvdtr_tf.decoding import Hypothesis
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.subtitles import DEFAULT_WINDOW, Cue, merge_cues
from msvdtr_tf.inference.trained import TrainedModel, load
from msvdtr_tf.language.codes import DOTLESS_I_LANGUAGES, base_language, canonical
from msvdtr_tf.storage.features import Features, open_features
from msvdtr_tf.video.inputs import UnreadableClip

_OVERFLOW = "the model gave no finite score; check the clip's features for huge values"


@dataclass(frozen=True)
class Item:
    """One input to decode. A bad input or a blank line gets no sentence, but keeps its place.

    Attributes:
        clip: The id of its clip, if it has one.
        source: Its sentence, for a translator.
        cause: Why it cannot be decoded, if it cannot.
        media: The clip's file and time span. None if its features were given instead.
    """

    clip: str | None = None
    source: str | None = None
    cause: str | None = None
    media: Clip | None = None

    @property
    def problem(self) -> str | None:
        """The cause of failure, after the name of the file if there is one."""
        if not (self.cause and self.media):
            return self.cause
        time = "" if self.media.start is None else f" at {self.media.start} s"
        return f"{self.media.path}{time}: {self.cause}"

    @property
    def is_decodable(self) -> bool:
        return self.problem is None and (self.clip, self.source) != (None, None)


@dataclass(frozen=True)
class Request:
    """The inputs to decode, in order, with the features of their clips."""

    items: list[Item]
    features: Features | None = None

    def decode(
        self, trained: TrainedModel, beam: int | None, n_best: int, attention: bool
    ) -> list[list[Hypothesis]]:
        source, clips = self._inputs(trained)
        found = trained.decode(
            source, features=clips, beam=beam, n_best=n_best, attention=attention
        )
        return self._in_place(found)

    def force(
        self, trained: TrainedModel, targets: Sequence[str], attention: bool
    ) -> list[list[Hypothesis]]:
        if len(targets) != len(self.items):
            raise UserError(
                f"There are {len(self.items)} inputs and {len(targets)} sentences to score."
            )
        source, clips = self._inputs(trained)
        kept = [text for item, text in zip(self.items, targets, strict=True) if item.is_decodable]
        scored = trained.force(kept, source, features=clips, attention=attention)
        return self._in_place([[] if math.isnan(each.score) else [each] for each in scored])

    def cues(self, texts: Sequence[str]) -> list[Cue]:
        """Make subtitles from one text for each item, shown during that item's time span."""
        return merge_cues(
            Cue(item.media.start or 0.0, item.media.end, text)
            for item, text in zip(self.items, texts, strict=True)
            if item.media and item.media.end is not None
        )

    def raise_problems(self) -> None:
        if problems := list(dict.fromkeys(item.problem for item in self.items if item.problem)):
            heading = "These inputs got no sentence; the others are done:"
            raise UserError("\n  ".join([heading, *problems]))

    def _inputs(self, trained: TrainedModel) -> tuple[list[str] | None, ClipArrays | None]:
        items = [item for item in self.items if item.is_decodable]
        source = [item.source or "" for item in items] if trained.config.reads_text else None
        if self.features is None:
            return source, None
        return source, ClipArrays(self.features, [item.clip or "" for item in items])

    def _in_place(self, results: list[list[Hypothesis]]) -> list[list[Hypothesis]]:
        """Give each item its result, and record a cause for a clip that got no sentence."""
        remaining = iter(results)
        placed = [next(remaining) if item.is_decodable else [] for item in self.items]
        for n, item in enumerate(self.items):
            if item.clip and item.is_decodable and not placed[n]:
                cause = _OVERFLOW if item.media else f"{item.clip}: {_OVERFLOW}"
                self.items[n] = replace(item, cause=cause)
        return placed


def request_clips(trained: TrainedModel, clips: Sequence[Clip], cache: bool = True) -> Request:
    """Extract the features of clips. One that cannot be read becomes an item with a cause."""
    extraction = trained.extract(clips, cache=cache)
    items = [Item(clip.id, cause=extraction.failures.get(clip), media=clip) for clip in clips]
    return Request(items, extraction.features)


def request_captions(trained: TrainedModel, inputs: Sequence[str], clips: Sources) -> Request:
    """Prepare a captioner's inputs, which are files and folders.

    If `clips` names videos or features, the inputs are ids there, and no input means all of them.
    """
    if clips.features or (clips.videos and inputs):
        ids = list(inputs) or list(open_features(Path(clips.features or "")).ids)
        features, items = _look_up(trained, ids, clips)
        return Request([items[clip] for clip in ids], features)
    paths = [Path(path) for path in ([clips.videos] if clips.videos else inputs)]
    if not paths:
        raise UserError("Name the videos, images or folders to caption, or give `features`.")
    problems: dict[Path, str] = {}
    listed = list_clips(paths, problems)
    if not listed and not problems:
        raise UserError(f"There is no video or image in {', '.join(map(str, paths))}.")
    request = request_clips(trained, listed)
    return Request(request.items + _unlisted(problems), request.features)


def _unlisted(problems: Mapping[Path, str]) -> list[Item]:
    return [Item(p.stem, cause=cause, media=Clip(p.stem, p)) for p, cause in problems.items()]


def request_windows(trained: TrainedModel, paths: Sequence[PathLike], seconds: float) -> Request:
    """Divide each video into windows of `seconds`, ignoring any subtitle file beside it."""
    from msvdtr_tf.video.shots import cut_into_windows  # imports PyAV

    if trained.config.reads_text:
        raise UserError(f"Only a captioner decodes in windows, and {trained.run.path} translates.")
    problems: dict[Path, str] = {}
    videos = media_files(map(Path, paths), problems)
    if not videos and not problems:
        raise UserError("Name the videos to cut into windows, or a folder that holds some.")
    windows, unreadable = [], _unlisted(problems)
    for video in videos.values():
        try:
            windows += cut_into_windows(video, seconds, max_pixels=trained.config.video.max_pixels)
        except UnreadableClip as cause:
            unreadable.append(Item(video.id, cause=str(cause), media=video))
    request = request_clips(trained, windows)
    return Request(request.items + unreadable, request.features)


def subtitle(
    captioner: TrainedModel,
    video: PathLike,
    window: float = DEFAULT_WINDOW,
    translator: TrainedModel | None = None,
) -> list[Cue]:
    """Divide a video into windows of equal length, and caption each of them.

    Args:
        captioner: A loaded captioning model.
        video: The video file.
        window: The length of a window, in seconds.
        translator: A loaded model that translates the captions, if they are to be translated.

    Returns:
        The cues, which `format_subtitles` writes as a file. Adjoining windows that get the same
        caption share one cue.

    Raises:
        UserError: If the video cannot be read, or the two models do not fit together.
    """
    require_one_video([video])
    if translator:
        check_chain(captioner, translator)
    request = request_windows(captioner, [video], window)
    request.raise_problems()
    texts = best_texts(request.decode(captioner, None, 1, attention=False))
    return request.cues(translate_captions(captioner, translator, texts) if translator else texts)


def place_of(item: Item, trained: TrainedModel) -> dict[str, str | float | None]:
    """Return the `path`, `start` and `end` of an item's clip, or nothing if it has no file."""
    if (clip := item.media) is None:
        return {}
    times = None if clip.end is None else (clip.start, clip.end)
    if not (times or item.cause):
        from msvdtr_tf.video.shots import time_span  # imports PyAV

        with suppress(UnreadableClip):  # the file has gone since it was captioned
            times = time_span(clip.path, trained.config.video.max_pixels)
    return dict(
        zip(("path", "start", "end"), (str(clip.path), *(times or (None, None))), strict=True)
    )


def require_one_video(paths: Sequence[PathLike]) -> None:
    if len(paths) != 1 or Path(paths[0]).is_dir():
        raise UserError("Subtitles are written for one video at a time. Name just its file.")


def best_texts(results: Sequence[Sequence[Hypothesis]]) -> list[str]:
    return [best[0].text if best else "" for best in results]


def request_translations(trained: TrainedModel, lines: Sequence[str], clips: Sources) -> Request:
    """Prepare a translator's inputs. For a multimodal one, each line is `id<TAB>sentence`."""
    if not trained.config.reads_video:
        if clips.videos or clips.features:
            raise UserError(f"{trained.run.path} is a translator, which sees no clips.")
        return Request([Item(source=line) for line in lines])
    pairs = [line.split("\t", 1) for line in lines]
    ids = [pair[0].strip() for pair in pairs if len(pair) == 2]
    features, found = _look_up(trained, ids, clips)
    items = []
    for number, pair in enumerate(pairs, 1):
        clip = pair[0].strip()
        if not "".join(pair).strip():
            items.append(Item())
        elif len(pair) == 1:
            items.append(Item(cause=f"line {number}: it should be id<TAB>sentence"))
        else:
            items.append(replace(found[clip], source=pair[1]))
    return Request(items, features)


def _look_up(
    trained: TrainedModel, ids: Sequence[str], clips: Sources
) -> tuple[Features, Mapping[str, Item]]:
    """Return the features of the ids that have some, and an item for every id."""
    wanted, items = Corpus({"test": [Row(clip, {}) for clip in ids]}), {}
    if clips.features:
        stored = open_features(Path(clips.features))
        features = stored.renamed(match_ids(wanted, stored.ids, stored.file_of))
    elif clips.videos:
        request = request_clips(trained, list(find_clips(wanted, Path(clips.videos)).values()))
        assert request.features is not None
        features, items = request.features, {item.clip or "": item for item in request.items}
    else:
        raise UserError(NO_CLIPS)
    place = clips.features or clips.videos
    causes = {clip: f"{clip}: not in {place}" for clip in ids if clip not in features}
    if trained.needs and features.ids:
        causes |= _bad_features(features, trained.needs)
    return features, {clip: items.get(clip) or Item(clip, cause=causes.get(clip)) for clip in ids}


def _bad_features(features: Features, needs: FeatureNeeds) -> dict[str, str]:
    """Return the fault of each unusable array, or raise a UserError if none can be used."""
    needs.check(features, [])
    faults = {}
    for clip in features.ids:
        try:
            features.check([clip], needs.width)
        except UserError as error:
            faults[clip] = str(error)
    if len(faults) == len(features.ids):
        raise UserError(faults[features.ids[0]])
    return faults


def translate_captions(
    captioner: TrainedModel, translator: TrainedModel, captions: Sequence[str]
) -> list[str]:
    """Translate captions, using the translator's own search settings.

    Args:
        captioner: The model that wrote the captions. If it writes lower case and the translator
            was trained on cased text, each caption first gets a capital and a full stop.
        translator: A model that translates from the captioner's language.
        captions: The sentences to translate.

    Returns:
        A translation for each caption. An empty caption stays empty.

    Raises:
        UserError: If the two models do not fit together.
    """
    check_chain(captioner, translator)
    written, read = captioner.config.target, translator.config.source
    if written.normalize == "caption" and read.normalize != "caption":
        captions = [as_sentence(caption, written.language or "") for caption in captions]
    distinct = list(dict.fromkeys(filter(None, captions)))
    found = dict(zip(distinct, best_texts(translator.decode(distinct)), strict=True))
    return [found.get(caption, "") for caption in captions]


def check_chain(captioner: TrainedModel, translator: TrainedModel) -> None:
    """Raise a UserError unless `translator` can translate what `captioner` writes."""
    for trained, task in (captioner, "caption"), (translator, "translate"):
        if trained.config.task != task:
            raise UserError(
                f"To translate captions, a {task} run is needed in place of {trained.run.path}, "
                f"which is a {trained.config.task} run."
            )
    written, read = captioner.config.target.language, translator.config.source.language
    if canonical(written or "") != canonical(read or ""):
        raise UserError(
            f"{captioner.run.path} writes {written}, but {translator.run.path} translates from "
            f"{read} to {translator.config.target.language}. Use a translator from {written}."
        )


def as_sentence(caption: str, language: str) -> str:
    """Give a caption a capital letter and a full stop, where it lacks them.

    >>> as_sentence("iki kedi uyuyor", "tr"), as_sentence("it rains!", "en")
    ('İki kedi uyuyor.', 'It rains!')
    """
    dotted = base_language(language) in DOTLESS_I_LANGUAGES
    text = regex.sub(
        r"(?<=^\p{P}*)\p{Ll}",
        lambda letter: "İ" if dotted and letter[0] == "i" else letter[0].title(),
        " ".join(caption.split()).rstrip(",;: "),
    )
    is_closed = regex.search(r"[\p{Sentence_Terminal}…]\p{P}*$", text)
    return text if is_closed or not text else f"{text}."


def run_translator(run: Path, source: str | None = None, target: str | None = None) -> Translator:
    """Load a translation model in the form that `msvdtr_tf.corpus.draft_sheet` takes.

    Args:
        run: A run folder, or the name of a pretrained translator.
        source: The language that it must translate from, if that is to be checked.
        target: The language that it must translate into, if that is to be checked.

    Returns:
        The translator, which uses the model's own search settings.

    Raises:
        UserError: If the model is not a translator, or is one for other languages.
    """
    model = load(Path(run))
    config = model.config
    if config.task != "translate":
        raise UserError(f"{run} is a {config.task} run. Drafting needs a translator.")

    def translate(sentences: Sequence[str]) -> list[Translation]:
        best = (hypotheses[0] for hypotheses in model.decode(source=list(sentences)))
        return [Translation(hypothesis.text, float(hypothesis.score)) for hypothesis in best]

    languages = str(config.source.language), str(config.target.language)
    expect_languages(run, languages, source, target)
    return Translator(f"the run {model.run.reference}", *languages, translate)
