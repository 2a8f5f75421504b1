"""Turns what `decode` is given into a batch: files, folders, clip ids or lines of text."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msvdtr_tf.corpus import Clip, Corpus, Row, find_clips, list_clips, match_ids
from msvdtr_tf.corpus.media_files import media_files
from msvdtr_tf.datasets.sources import NO_CLIPS, FeatureNeeds, PathLike, Sources
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.sentences import Batch, Item
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.storage.features import Features, open_features


def batch_of_clips(trained: TrainedModel, inputs: Sequence[PathLike], clips: Sources) -> Batch:
    """Prepare a captioner's inputs, which are files and folders.

    If `clips` names videos or features, the inputs are ids there, and no input means all of them.
    """
    if clips.features or (clips.videos and inputs):
        ids = list(map(str, inputs)) or open_features(Path(clips.features or "")).ids
        return _look_up(trained, [Item(clip) for clip in ids], clips)
    paths = [Path(path) for path in ([clips.videos] if clips.videos else inputs)]
    if not paths:
        raise UserError("Name the videos, images or folders to caption, or give `features`.")
    problems: dict[Path, str] = {}
    items = [Item(clip.id, clip) for clip in list_clips(paths, problems)]
    if not items and not problems:
        raise UserError(f"There is no video or image in {', '.join(map(str, paths))}.")
    return Batch.from_clips(trained, items + _unlisted(problems))


def batch_of_windows(trained: TrainedModel, paths: Sequence[PathLike], seconds: float) -> Batch:
    """Divide each video into windows of `seconds`, ignoring any subtitle file beside it."""
    from msvdtr_tf.inference.parts import split_file  # imports PyAV

    if trained.config.reads_text:
        raise UserError(f"Only a captioner decodes in windows, and {trained.run.path} translates.")
    problems: dict[Path, str] = {}
    videos = media_files(map(Path, paths), problems).values()
    if not videos and not problems:
        raise UserError("Name the videos to cut into windows, or a folder that holds some.")
    limit = trained.config.video.max_pixels
    parts = [part for video in videos for part in split_file(video, False, seconds, limit)]
    parts.sort(key=lambda part: part.cause is not None)  # as in `batch_of_clips`, faults come last
    return Batch.from_clips(trained, [*parts, *_unlisted(problems)])


def batch_of_lines(trained: TrainedModel, lines: Sequence[str], clips: Sources) -> Batch:
    """Prepare a translator's inputs. For a multimodal one, each line is `id<TAB>sentence`."""
    if not trained.config.reads_video:
        if clips.videos or clips.features:
            raise UserError(f"{trained.run.path} is a translator, which sees no clips.")
        return Batch([Item(source=line) for line in lines])
    items = []
    for number, line in enumerate(lines, 1):
        clip, tab, sentence = line.partition("\t")
        if not line.strip():
            items.append(Item())
        elif not tab:
            items.append(Item(cause=f"line {number}: it should be id<TAB>sentence"))
        else:
            items.append(Item(clip.strip(), source=sentence))
    return _look_up(trained, items, clips)


def _unlisted(problems: Mapping[Path, str]) -> list[Item]:
    return [Item(path.stem, Clip(path.stem, path), cause=why) for path, why in problems.items()]


def _look_up(trained: TrainedModel, items: Sequence[Item], clips: Sources) -> Batch:
    """Find the clip that each item's id names, among the videos or the features."""
    if not (place := clips.features or clips.videos):
        raise UserError(NO_CLIPS)
    named = {item.id: f"{item.id}: not in {place}" for item in items if item.id is not None}
    wanted = Corpus({"test": [Row(clip, {}) for clip in named]})
    if not clips.features:
        found = find_clips(wanted, Path(place))
        for item in items:
            if item.id is not None:
                item.clip = found.get(item.id)
                item.cause = None if item.clip else named[item.id]
        return Batch.from_clips(trained, items)
    stored = open_features(Path(place))
    features = stored.renamed(match_ids(wanted, stored.ids, stored.file_of))
    causes = {clip: cause for clip, cause in named.items() if clip not in features}
    if trained.needs and features.ids:
        causes |= _bad_features(features, trained.needs)
    for item in items:
        if item.id is not None:
            item.cause = causes.get(item.id)
    return Batch(items, features, [item.id or "" for item in items])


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
