"""Lists the clips in folders, and matches them to the ids of a corpus."""

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from msvdtr_tf.corpus import msvd
from msvdtr_tf.corpus.clip_paths import Locate, match_paths, parts_of
from msvdtr_tf.corpus.media_files import media_files
from msvdtr_tf.corpus.model import Clip, Corpus
from msvdtr_tf.corpus.reading.id_map import find_id_map
from msvdtr_tf.corpus.reading.subtitles import read_spans, subtitles_beside
from msvdtr_tf.errors import UserError, name_some

logger = logging.getLogger(__name__)


def list_clips(paths: Iterable[Path], problems: dict[Path, str] | None = None) -> list[Clip]:
    """List videos and images, given as files or as folders.

    Args:
        paths: Files, and folders to search with their subfolders, linked ones included.
        problems: If given, a path or a subtitle file that cannot be read is recorded here with the
            cause, instead of raising an error. A video whose subtitles are bad gives no clips.

    Returns:
        The clips. An id is the file's name without its ending or, where files share that name, its
        path under the given folder, such as `1998/haber`. A video with a subtitle file beside
        it gives one clip for each of its subtitles.

    Raises:
        UserError: If a path does not exist, a subtitle file cannot be read, or two files differ
            only in their endings.
    """
    files = media_files(paths, problems)
    clips = []
    subtitles = subtitles_beside(file.path for file in files.values())
    for file in files.values():
        try:
            spans = {
                span.id: span
                for path in subtitles.get(file.path, [])
                for span in read_spans(path, file.id)
            }
        except UserError as error:
            if problems is None:
                raise
            problems[file.path] = f"its subtitles cannot be read: {error}"
            continue
        if spans:
            logger.info("%s is cut into %d clips by its subtitles.", file.path, len(spans))
        parts = [Clip(name, file.path, span.start, span.end) for name, span in spans.items()]
        clips += parts or [file]
    return clips


def find_clips(corpus: Corpus, folder: Path) -> dict[str, Clip]:
    """Find the video or image file for each clip id of a corpus.

    Ids are only compared with the folder's listing, so an id such as `../x` cannot lead outside it.

    Args:
        corpus: The corpus whose ids are looked for.
        folder: The folder to search, with its subfolders.

    Returns:
        The clips by the corpus's ids. An id that has no file is left out.

    Raises:
        UserError: If the folder cannot be listed, or an id could mean several files.
    """
    files = media_files([folder])
    if not corpus.aliases and msvd.is_numbered(corpus.clip_ids()):
        corpus = replace(corpus, aliases=find_id_map(Path(folder)))

    def locate(name: str) -> Path:
        return Path(os.path.abspath(files[name].path))  # noqa: PTH100 (a link keeps its own name)

    whole = match_ids(corpus, files, locate)
    clips = {clip: Clip(clip, files[name].path) for clip, name in whole.items()}
    spans = {c: corpus.spans[c] for c in corpus.clip_ids() if c in corpus.spans and c not in clips}
    videos = match_paths((span.video for span in spans.values()), files, locate)
    for clip, span in spans.items():
        if span.video in videos:
            clips[clip] = Clip(clip, files[videos[span.video]].path, span.start, span.end)
    return clips


def match_ids(
    corpus: Corpus, available: Iterable[str], locate: Locate = lambda name: None
) -> dict[str, str]:
    """Map each of the corpus's ids to the one in `available` that means the same clip.

    Args:
        corpus: The corpus whose ids are looked for.
        available: The ids of the clips or features that there are.
        locate: Returns the file of an available id, if known, so that folders can be compared.

    Returns:
        The available id for each of the corpus's ids that has one.

    Raises:
        UserError: If an id could mean several clips, or ids in different folders the same clip.
    """
    names, ids = set(available), corpus.clip_ids()
    matches = match_paths(ids, names, locate)
    keys = {clip: parts_of(clip)[0] for clip in ids}
    aliases = (
        corpus.aliases
        or msvd.numbering({parts_of(name)[0] for name in names})
        or msvd.numbering(keys.values())
    )
    others = {c: aliases[key] for c, key in keys.items() if c not in matches and key in aliases}
    found = match_paths(others.values(), names, locate) if others else {}
    matches |= {clip: found[other] for clip, other in others.items() if other in found}
    return {clip: matches[clip] for clip in ids if clip in matches}


def keep_clips(corpus: Corpus, ids: Iterable[str]) -> Corpus:
    """Drop the rows whose clip is missing, with a warning that counts them.

    Args:
        corpus: The corpus.
        ids: The ids of the clips that exist.

    Returns:
        The corpus without those rows.

    Raises:
        UserError: If the corpus names no clips, or none of its clips exists.
    """
    present, wanted = set(ids), corpus.clip_ids()
    if not wanted:
        raise UserError(
            "The data names no clips. Give it an id column, or say which one it is with `columns`."
        )
    missing = [clip for clip in wanted if clip not in present]
    if len(missing) == len(wanted):
        hint = msvd.MAPPING_HINT if msvd.is_numbered(wanted) else "A clip's file is <id>.<ending>."
        raise UserError(f"None of the data's clips was found: {name_some(missing)}. {hint}")
    kept = {
        split: [row for row in rows if row.clip in present] for split, rows in corpus.splits.items()
    }
    count = sum(map(len, corpus.splits.values())) - sum(map(len, kept.values()))
    if not count:
        return corpus
    logger.warning(
        "Dropped %s rows whose clip is missing: %s.", f"{count:,}", name_some(missing or ["no id"])
    )
    splits = {split: rows for split, rows in kept.items() if rows}
    return replace(corpus, splits=splits, dropped={**corpus.dropped, "clip is missing": count})
