"""Matches ids such as `kedi/001.mp4` to clips, by file name and then by folder names."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.errors import UserError, name_some

logger = logging.getLogger(__name__)

# A path in reverse order: ("001", "kedi", "videos") stands for videos/kedi/001.mp4.
Parts = tuple[str, ...]
Locate = Callable[[str], Path | None]


def parts_of(clip: str) -> Parts:
    """Split an id into its name, without a media ending, and its folders, innermost first."""
    # macOS decomposes the letters of file names.
    clip = unicodedata.normalize("NFC", without_media_ending(clip))
    parts = [part for part in clip.replace("\\", "/").split("/") if part not in ("", ".")]
    return (clip,) if ".." in parts or not parts else tuple(reversed(parts))


@dataclass(frozen=True)
class _Candidate:
    """An available clip: its id, the parts of that id, and all that is known of its path."""

    id: str
    parts: Parts
    path: Parts


def match_paths(ids: Iterable[str], available: Iterable[str], locate: Locate) -> dict[str, str]:
    """Match ids to the available clips of the same name whose folders agree best.

    Folders that exist on one side only are ignored, so `videos/x.mp4` finds `clips/x.mp4`. But
    `kedi/1.mp4` never finds `kopek/1.mp4` if another id is in `kopek` or another clip in `kedi`.

    Args:
        ids: The ids to look for.
        available: The ids of the clips that there are.
        locate: Returns the file of an available clip, or None if it is not known.

    Returns:
        The available id for each id that has one.

    Raises:
        UserError: If an id could mean several clips, or ids in different folders the same clip.
    """
    wanted = {clip: parts_of(clip) for clip in ids}
    has_folders = any(len(parts) > 1 for parts in wanted.values())
    by_name: dict[str, list[_Candidate]] = defaultdict(list)
    names = set(available)
    for parts, name in {parts_of(name): name for name in sorted(names)}.items():
        file = locate(name) if has_folders else None
        path = (parts[0], *parts_of(f"{file.parent.as_posix()}/_")[1:]) if file else parts
        by_name[parts[0]].append(_Candidate(name, parts, path))
    named_folders = _folders(wanted.values())
    present_folders = _folders(each.path for group in by_name.values() for each in group)

    def is_elsewhere(parts: Parts, candidate: _Candidate) -> bool:
        depth = _shared(parts, candidate.path)
        if depth in (len(parts), len(candidate.path)):
            return False
        return (
            parts[1 : depth + 1] in present_folders
            or candidate.path[1 : depth + 1] in named_folders
        )

    matches = {}
    for clip, parts in wanted.items():
        namesakes = by_name.get(parts[0], [])
        if clip in names:
            matches[clip] = clip
        elif equal := [each for each in namesakes if each.parts == parts and len(parts) > 1]:
            matches[clip] = equal[0].id
        else:
            possible = [each for each in namesakes if not is_elsewhere(parts, each)]
            if best := _closest(clip, possible, is_only_one=len(namesakes) == 1):
                matches[clip] = best.id
    _refuse_shared_clips(matches)
    _warn_of_other_folders(matches, {e.id: e.path for group in by_name.values() for e in group})
    return matches


def _closest(clip: str, candidates: list[_Candidate], is_only_one: bool) -> _Candidate | None:
    """Choose the clip whose folders agree best. If several share the name, a folder must agree."""
    if is_only_one or not candidates:
        return next(iter(candidates), None)
    parts = parts_of(clip)
    ranks = {each: (_shared(parts, each.path), _nested(parts, each.parts)) for each in candidates}
    if len(parts) == 1:  # a bare name means the clip outside all subfolders, if there is one
        ranks = {each: (1, each.parts == parts) for each in candidates}
    top = max(ranks.values())
    best = [each for each in candidates if ranks[each] == top]
    if len(best) == 1:
        return best[0] if top > (1, False) else None
    if top[0] < len(parts):
        return None
    raise UserError(
        f"The id {clip} could mean any of the clips {name_some(each.id for each in best)}. "
        f"Write it with its folder, as in {best[0].id}."
    )


def _refuse_shared_clips(matches: dict[str, str]) -> None:
    longest: dict[str, str] = {}
    for clip in sorted(matches, key=lambda clip: -len(parts_of(clip))):
        other = longest.setdefault(matches[clip], clip)
        if not _nested(parts_of(clip), parts_of(other)):
            raise UserError(
                f"The ids {other} and {clip} are in different folders, but the only clip for "
                f"both is {matches[clip]}. Put the clips in folders as the ids say, and extract "
                "any features from the folder that holds them all."
            )


def _warn_of_other_folders(matches: dict[str, str], paths: dict[str, Parts]) -> None:
    pairs = [
        f"{clip} to {'/'.join(reversed(paths[name][:2]))}"
        for clip, name in matches.items()
        if clip != name and not _nested(parts_of(clip)[:2], paths[name])
    ]
    if pairs:
        logger.warning("Matched by name, though the folders differ: %s.", name_some(pairs))


def _shared(first: Parts, second: Parts) -> int:
    """Count the parts on which two paths agree, from the name outwards."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (one, other) in pairs if one != other), min(len(first), len(second)))


def _nested(first: Parts, second: Parts) -> bool:
    """Tell whether one path is the end of the other."""
    return _shared(first, second) == min(len(first), len(second))


def _folders(paths: Iterable[Parts]) -> set[Parts]:
    """Return the folder of each path, in every length: `kedi`, `videos/kedi` and so on."""
    folders = {path[1:] for path in paths}
    return {folder[:end] for folder in folders for end in range(1, len(folder) + 1)}
