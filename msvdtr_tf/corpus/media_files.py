"""Finds the videos and images in folders as people have them, and gives each an id."""

import logging
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msvdtr_tf.corpus.filenames import (
    MEDIA_ENDINGS,
    OTHER_ENDINGS,
    SOUND_ENDINGS,
    SUBTITLE_ENDINGS,
    TABLE_ENDINGS,
    VIDEO_ENDINGS,
    is_hidden,
    is_litter,
)
from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError, name_some

logger = logging.getLogger(__name__)

_NOT_MEDIA = OTHER_ENDINGS | SOUND_ENDINGS | SUBTITLE_ENDINGS | TABLE_ENDINGS | {".gz"}
# The reasons for which a file that may hold a picture is passed over.
_HIDDEN, _COMPANION = "hidden", "named after a video beside them"
_UNKNOWN, _SOUND = "not named as a video or an image", "sound"


def media_files(paths: Iterable[Path], problems: dict[Path, str] | None = None) -> dict[str, Clip]:
    """Return each whole video and image by the id that `list_clips` describes.

    With `problems`, no input stops the listing. A path that is missing or cannot be listed is
    recorded there with its cause, and files that differ only in their endings keep them as ids.
    """
    given_folder: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            if problems is None:
                raise UserError(f"There is no file or folder {path}.")
            problems[path] = "there is no such file or folder"
            continue
        is_folder = path.is_dir()
        folder, files = (path, _media_under(path, problems)) if is_folder else (path.parent, [path])
        for file in files:
            given_folder.setdefault(file, folder)
    namesakes = defaultdict(list)
    for file in given_folder:
        namesakes[_name_key(file.stem)].append(file)
    ids: dict[Path, str] = {}
    for name, group in namesakes.items():
        ids |= (
            _path_ids(group, given_folder, problems is not None) if group[1:] else {group[0]: name}
        )
    return {ids[file]: Clip(ids[file], file) for file in given_folder if file in ids}


def _path_ids(
    namesakes: list[Path], given_folder: dict[Path, Path], may_keep_endings: bool
) -> dict[Path, str]:
    """Tell files of one name apart by their folders. A file that is listed twice counts once."""
    files = list({file.resolve(): file for file in reversed(namesakes)}.values())[::-1]
    paths = {file: file.relative_to(given_folder[file]) for file in files}
    if len(files) == 1:
        paths = {files[0]: Path(files[0].name)}
    elif len({path.parent for path in paths.values()}) < len(files):
        # As for `kedi/ kopek/`: the names of the given folders are needed too.
        folders = {file: given_folder[file].resolve() for file in files}
        common = os.path.commonpath(list(folders.values()))
        paths = {file: folders[file].relative_to(common) / paths[file] for file in files}
    owners: dict[str, Path] = {}
    stems = Counter(path.with_suffix("") for path in paths.values())
    for file, path in paths.items():
        stem = path.with_suffix("")
        name = path if may_keep_endings and stems[stem] > 1 else stem
        clip = _name_key(name.as_posix())
        if may_keep_endings and clip in owners:  # the names differ only in how accents are stored
            clip = f"{clip} ({len(owners) + 1})"
        if (first := owners.setdefault(clip, file)) != file:
            raise UserError(
                f"{first} and {file} would both have the id {clip}. Rename or move one."
            )
    return {file: clip for clip, file in owners.items()}


def _media_under(folder: Path, problems: dict[Path, str] | None) -> Iterator[Path]:
    def report(error: OSError) -> None:
        if problems is None:
            raise UserError(f"Cannot list {error.filename}: {error.strerror}.") from error
        problems[Path(error.filename)] = str(error.strerror)

    # Links wait until the real folders are done, so a clip that both lead to keeps its real path.
    waiting, visited, root = [folder], set(), folder.resolve()
    passed: dict[str, list[Path]] = defaultdict(list)
    for top in waiting:
        for parent, folders, files in os.walk(top, onerror=report):
            real = Path(parent).resolve()
            if real in visited or real in root.parents:
                logger.warning("Skipped %s, which leads back to %s.", parent, real)
                folders.clear()
                continue
            visited.add(real)
            hidden = [Path(parent, name) for name in sorted(folders) if is_hidden(name)]
            passed[_HIDDEN] += filter(_holds_media, hidden)
            folders[:] = sorted(name for name in folders if not is_litter(Path(name)))
            waiting += [path for name in folders if (path := Path(parent, name)).is_symlink()]
            yield from _media_among([Path(parent, name) for name in sorted(files)], passed)
    for reason, paths in passed.items():
        if paths:
            logger.info("Passing over files that are %s: %s.", reason, name_some(map(str, paths)))


def _media_among(files: Sequence[Path], passed: dict[str, list[Path]]) -> Iterator[Path]:
    """Yield the media among one folder's files. Those in doubt go into `passed`, by reason."""
    videos = [file for file in files if file.suffix.lower() in VIDEO_ENDINGS]
    # A poster or a camera's notes are named as `a.jpg` or as `a.mp4.jpg`.
    taken = {_name_key(name) for video in videos for name in (video.stem, video.name)}
    for file in files:
        ending = file.suffix.lower()
        if is_litter(Path(file.name)):
            is_own_file = is_hidden(file.name) and not file.name.startswith("._")  # not macOS's
            if is_own_file and ending in MEDIA_ENDINGS:
                passed[_HIDDEN].append(file)
        elif ending in SOUND_ENDINGS:
            passed[_SOUND].append(file)
        elif ending in ("", ".bak", ".bin", ".crdownload", ".part", ".tmp"):
            if not ending or Path(file.stem).suffix.lower() in VIDEO_ENDINGS:
                passed[_UNKNOWN].append(file)
        elif ending in _NOT_MEDIA:
            continue
        elif ending not in VIDEO_ENDINGS and _name_key(file.stem) in taken:
            passed[_COMPANION].append(file)
        else:
            yield file


def _name_key(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _holds_media(folder: Path) -> bool:
    names = (name for _, _, files in os.walk(folder) for name in files)
    return any(Path(name).suffix.lower() in MEDIA_ENDINGS for name in names)
