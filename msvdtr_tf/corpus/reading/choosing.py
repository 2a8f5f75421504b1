"""Decides which of a folder's files are the corpus: tables, or a file for each clip."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from msvdtr_tf.corpus.filenames import LAST_RESORT_ENDINGS, SUBTITLE_ENDINGS, without_media_ending
from msvdtr_tf.corpus.reading.files import DataFile, Hints, Media, hints_from, is_stray, split_named
from msvdtr_tf.corpus.reading.subtitles import LANGUAGE_SUFFIX, one_format, parse_name
from msvdtr_tf.corpus.reading.table import Table
from msvdtr_tf.language.codes import canonical, fold, tag_language

_DEEPEST = 4  # the levels of folders in which a table may lie
_RESULT_ENDINGS = (".xlsx", ".csv", ".jsonl")
# The kinds of file that may be named after a clip. Only the first kind that has text is read.
_KINDS = ((*_RESULT_ENDINGS, ".tsv"), SUBTITLE_ENDINGS, (".txt", ".caption"), (".json",))
_LANGUAGE_AND_SCRIPT = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}\.")  # FLORES's tur_Latn.dev
_MANY_FILES = 20


def table_groups(files: list[DataFile], wanted: set[str]) -> list[list[DataFile]]:
    """Return the tables that are named for a split, the others, and the same of the last resorts.

    Only the topmost of each are returned. Of very many languages, only those `wanted` are.
    """
    files = [file for file in files if not is_stray(file) and len(file.path.parts) <= _DEEPEST]
    if len(tagged := [file for file in files if _LANGUAGE_AND_SCRIPT.match(file.path.name)]) > 1:
        files = [f for f in tagged if f.hints.language in wanted or len(tagged) <= _MANY_FILES]
    groups: list[list[DataFile]] = [[], [], [], []]
    for file in sorted(files, key=lambda file: (file.hints.split != "train", file.path)):
        groups[2 * (file.ending in LAST_RESORT_ENDINGS) + (not file.hints.split)].append(file)
    tops = [min((len(file.path.parts) for file in group), default=0) for group in groups]
    return [
        [file for file in group if len(file.path.parts) == top]
        for group, top in zip(groups, tops, strict=True)
    ]


def named_after_clips(
    files: list[DataFile],
    media: Media,
    asked: Sequence[str],
    read: Callable[[DataFile], list[Table]],
) -> list[DataFile]:
    """Return the files that each belong to one clip, with hints that say which.

    Those are subtitles, the results of `caption`, and files that share a video's or image's name.
    """
    stems = {file.path.stem for file in files if file.ending in SUBTITLE_ENDINGS}
    # Without the video, only a second language shows that gezi_tur is about gezi.
    shared = Counter(found[1] for stem in stems if (found := LANGUAGE_SUFFIX.fullmatch(stem)))
    videos = media.names.keys() | {name for name, count in shared.items() if count > 1}
    alike = defaultdict(list)
    for file in sorted(files, key=lambda file: file.path):
        if any(file.ending in kind for kind in _KINDS):
            alike[file.path.parent, file.ending].append(file)
    chosen = []
    for (folder, ending), group in alike.items():
        names = {file: parse_name(file.path, asked, videos) for file in group}
        sure = {
            file
            for file, (video, language, _) in names.items()
            if ending in SUBTITLE_ENDINGS
            or (ending in _RESULT_ENDINGS and language and _names_clip(read(file), video))
        }
        likely = {file for file in group if names[file].video in media.names}
        # Among sidecars, a file without its picture is one too. But test.tsv is not test.mp4's.
        others = {
            f
            for f in group
            if not is_stray(f) and not hints_from(PurePosixPath(f.path.name), ()).split
        }
        if 2 * len(likely) > len(likely | others) and not all(
            split_named(names[file].video) for file in likely
        ):
            sure |= likely | others
        split = hints_from(folder / "_", asked).split  # a clip's name says nothing of its split
        for file in filter(sure.__contains__, group):
            video, language, is_variant = names[file]
            hints = Hints(split, language, (), ending in _KINDS[2], video, is_variant)
            chosen.append(replace(file, hints=hints))
    return chosen


def _names_clip(tables: list[Table], video: str) -> bool:
    """Tell whether a table has no rows, or its first ones name a video or image of this name."""
    table = tables[0] if tables else Table(video, "", [])
    paths = (re.split(r"[/\\]", cell)[-1] for _, cells in table.records[:3] for cell in cells)
    names = {fold(without_media_ending(p)) for p in paths if without_media_ending(p) != p}
    is_empty = len(table.records) + bool(table.header) <= 1  # as for a video that is all blank
    return fold(video) in names or (is_empty and not split_named(video))


def clip_groups(files: list[DataFile]) -> list[list[DataFile]]:
    """Sort the files that are named after clips by kind, and keep one format of each."""
    by_path = {file.path: file for file in sorted(files, key=lambda file: file.hints.is_variant)}
    return [[by_path[path] for path in one_format(by_path, kind)] for kind in _KINDS]


def folder_language(file: DataFile, asked: Sequence[str]) -> str | None:
    """Return the language of the nearest folder that is named for one, such as en/ or pt-BR/."""
    for folder in reversed(file.path.parent.parts):
        if language := folder if folder in asked else tag_language(folder):
            return canonical(language)
    return None
