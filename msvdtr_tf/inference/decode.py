"""Decodes files, folders, ids or lines of text, and passes captions on to a translator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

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
from msvdtr_tf.datasets.sources import NO_CLIPS, PathLike, Sources
from msvdtr_tf.decoding import Hypothesis
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.subtitles import DEFAULT_WINDOW, Cue, cut_into_windows, merge_cues
from msvdtr_tf.inference.trained import TrainedModel, load
from msvdtr_tf.language import normalize
from msvdtr_tf.language.codes import canonical
from msvdtr_tf.storage.features import Features, open_features
from msvdtr_tf.video.media import UnreadableClip


@dataclass(frozen=True)
class Item:
    """One input. One with a `problem`, and a blank line, get no sentence but keep their place."""

    clip: str | None = None
    source: str | None = None
    problem: str | None = None
    window: Clip | None = None

    @property
    def is_decodable(self) -> bool:
        return self.problem is None and (self.clip, self.source) != (None, None)


@dataclass(frozen=True)
class Request:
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
        return self._in_place([[hypothesis] for hypothesis in scored])

    def cues(self, texts: Sequence[str]) -> list[Cue]:
        """Turn a text for each item into the subtitles of the windows."""
        return merge_cues(
            Cue(item.window.start or 0.0, item.window.end or 0.0, text)
            for item, text in zip(self.items, texts, strict=True)
            if item.window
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
        remaining = iter(results)
        return [next(remaining) if item.is_decodable else [] for item in self.items]


def request_captions(trained: TrainedModel, inputs: Sequence[str], clips: Sources) -> Request:
    """`inputs` are files and folders, or with `videos` or `features` ids: by default all."""
    if clips.features or (clips.videos and inputs):
        ids = list(inputs) or list(open_features(Path(clips.features or "")).ids)
        features, problems = _look_up(trained, ids, clips)
        return Request([Item(clip, problem=problems.get(clip)) for clip in ids], features)
    paths = [Path(path) for path in ([clips.videos] if clips.videos else inputs)]
    if not paths:
        raise UserError("Name the videos, images or folders to caption, or give `features`.")
    listed = list_clips(paths)
    if not listed:
        raise UserError(f"There is no video or image in {', '.join(map(str, paths))}.")
    extraction = trained.extract(listed)
    causes = {clip: f"{clip.path}: {cause}" for clip, cause in extraction.failures.items()}
    return Request(
        [Item(clip.id, problem=causes.get(clip)) for clip in listed], extraction.features
    )


def request_windows(trained: TrainedModel, paths: Sequence[PathLike], seconds: float) -> Request:
    """Cut each video into windows, whatever subtitles lie beside it."""
    if trained.config.reads_text:
        raise UserError(f"Only a captioner decodes in windows, and {trained.run.path} translates.")
    videos = media_files(map(Path, paths))
    if not videos:
        raise UserError("Name the videos to cut into windows, or a folder that holds some.")
    windows, unreadable = [], []
    for video in videos.values():
        try:
            windows += cut_into_windows(video, seconds, max_pixels=trained.config.video.max_pixels)
        except UnreadableClip as cause:
            unreadable.append(Item(video.id, problem=f"{video.path}: {cause}"))
    extraction = trained.extract(windows)
    causes = {c: f"{c.path} at {c.start} s: {cause}" for c, cause in extraction.failures.items()}
    items = [Item(clip.id, problem=causes.get(clip), window=clip) for clip in windows]
    return Request(items + unreadable, extraction.features)


def subtitle(
    captioner: TrainedModel,
    video: PathLike,
    window: float = DEFAULT_WINDOW,
    translator: TrainedModel | None = None,
) -> list[Cue]:
    """Caption each `window` seconds of a video. `format_subtitles` makes a file of the cues."""
    require_one_video([video])
    if translator:
        check_chain(captioner, translator)
    request = request_windows(captioner, [video], window)
    request.raise_problems()
    texts = best_texts(request.decode(captioner, None, 1, attention=False))
    return request.cues(translate_captions(captioner, translator, texts) if translator else texts)


def require_one_video(paths: Sequence[PathLike]) -> None:
    if len(paths) != 1 or Path(paths[0]).is_dir():
        raise UserError("Subtitles are written for one video at a time. Name just its file.")


def best_texts(results: Sequence[Sequence[Hypothesis]]) -> list[str]:
    return [best[0].text if best else "" for best in results]


def request_translations(trained: TrainedModel, lines: Sequence[str], clips: Sources) -> Request:
    """A multimodal model's lines are `id<TAB>sentence`."""
    if not trained.config.reads_video:
        if clips.videos or clips.features:
            raise UserError(f"{trained.run.path} is a translator, which sees no clips.")
        return Request([Item(source=line) for line in lines])
    pairs = [line.split("\t", 1) for line in lines]
    ids = [pair[0].strip() for pair in pairs if len(pair) == 2]
    features, problems = _look_up(trained, ids, clips)
    items = []
    for number, pair in enumerate(pairs, 1):
        clip = pair[0].strip()
        if not "".join(pair).strip():
            items.append(Item())
        elif len(pair) == 1:
            items.append(Item(problem=f"line {number}: it should be id<TAB>sentence"))
        else:
            items.append(Item(clip, pair[1], problems.get(clip)))
    return Request(items, features)


def _look_up(
    trained: TrainedModel, ids: Sequence[str], clips: Sources
) -> tuple[Features, Mapping[str, str]]:
    """Return the features of the ids that have some, and the cause for each of the others."""
    wanted, problems = Corpus({"test": [Row(clip, {}) for clip in ids]}), {}
    if clips.features:
        stored = open_features(Path(clips.features))
        features = stored.renamed(match_ids(wanted, stored.ids, stored.file_of))
    elif clips.videos:
        extraction = trained.extract(find_clips(wanted, Path(clips.videos)).values())
        features = extraction.features
        problems = {c.id: f"{c.path}: {cause}" for c, cause in extraction.failures.items()}
    else:
        raise UserError(NO_CLIPS)
    if trained.needs and features.ids:
        trained.needs.check(features, features.ids)
    place = clips.features or clips.videos
    missing = {clip: f"{clip}: not in {place}" for clip in ids if clip not in features}
    return features, missing | problems


def translate_captions(
    captioner: TrainedModel, translator: TrainedModel, captions: Sequence[str]
) -> list[str]:
    """Translate what `captioner` wrote, with the translator's own search.

    A translator that learned from cased text gets each caption with a capital and a full stop.
    """
    check_chain(captioner, translator)
    written, read = captioner.config.target, translator.config.source
    if written.normalize == "caption" and read.normalize != "caption":
        captions = [_as_sentence(caption, written.language or "") for caption in captions]
    distinct = list(dict.fromkeys(captions))
    found = dict(zip(distinct, translator.decode(distinct), strict=True))
    return [found[caption][0].text if found[caption] else "" for caption in captions]


def check_chain(captioner: TrainedModel, translator: TrainedModel) -> None:
    """Refuse runs that do not fit together, before any clip is read."""
    for trained, task, place in (captioner, "caption", "RUN"), (translator, "translate", "it"):
        if trained.config.task != task:
            raise UserError(
                f"To translate captions, {place} must be a {task} run, and {trained.run.path} "
                f"is a {trained.config.task} run."
            )
    written, read = captioner.config.target.language, translator.config.source.language
    if canonical(written or "") != canonical(read or ""):
        raise UserError(
            f"{captioner.run.path} writes {written}, but {translator.run.path} translates from "
            f"{read} to {translator.config.target.language}. Use a translator from {written}."
        )


def _as_sentence(caption: str, language: str) -> str:
    if not caption:
        return ""
    dotted = caption[0] == "i" and normalize("I", "caption", language) == "ı"
    return f"{'İ' if dotted else caption[0].title()}{caption[1:]}."


def run_translator(run: Path, source: str | None = None, target: str | None = None) -> Translator:
    """Load a translation run for `msvdtr_tf.corpus.draft_sheet`, checking any language named."""
    model = load(Path(run))
    config = model.config
    if config.task != "translate":
        raise UserError(f"{run} is a {config.task} run. Drafting needs a translator.")

    def translate(sentences: Sequence[str]) -> list[Translation]:
        best = (hypotheses[0] for hypotheses in model.decode(source=list(sentences)))
        return [Translation(hypothesis.text, float(hypothesis.score)) for hypothesis in best]

    languages = str(config.source.language), str(config.target.language)
    expect_languages(run, languages, source, target)
    return Translator(f"the run {Path(run).resolve()}", *languages, translate)
