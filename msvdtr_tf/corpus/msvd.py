"""The conventions of MSVD, the Microsoft Video Description corpus: its ids and its split."""

import re
from bisect import bisect
from collections.abc import Collection, Iterable, Mapping

from msvdtr_tf.corpus.model import SPLITS

CLIPS = 1970
MAPPING_HINT = (
    "Ids such as vid7 need MSVD's youtube_mapping.txt: put it beside the captions, or name it "
    "with `id_map`."
)

# The first clips of val and of test. MSVD numbers its clips in the byte order of their names.
_FIRST_NUMBERS = (1201, 1301)
_FIRST_NAMES = ("bQJQGoJF7_k_162_169", "eyhzdC936uk_15_27")
_NUMBERED = re.compile(r"vid([1-9]\d{0,3})")
_YOUTUBE_NAME = re.compile(r"[\w-]{11}_\d+_\d+")


def is_msvd_id(clip: str) -> bool:
    """Tell whether an id is like vid7, or like the YouTube name -4wsuPCjDBc_5_15."""
    return bool(_NUMBERED.fullmatch(clip) or _YOUTUBE_NAME.fullmatch(clip))


def is_numbered(ids: Collection[str]) -> bool:
    """Tell whether all ids are like vid7."""
    return bool(ids) and all(_NUMBERED.fullmatch(clip) for clip in ids)


def numbering(ids: Iterable[str]) -> dict[str, str]:
    """Map each YouTube name to its `vidN` and back. That is possible only with all 1,970 names."""
    names = sorted({clip for clip in ids if _YOUTUBE_NAME.fullmatch(clip)})
    if len(names) != CLIPS:
        return {}
    numbers = {name: f"vid{number}" for number, name in enumerate(names, 1)}
    return numbers | {number: name for name, number in numbers.items()}


def standard_split(ids: Collection[str], aliases: Mapping[str, str]) -> dict[str, str] | None:
    """Give each clip its place in the 1200/100/670 split, or None if the ids are not MSVD's."""
    numbered = {clip: clip if is_numbered([clip]) else aliases.get(clip, "") for clip in ids}
    if is_numbered(numbered.values()):
        numbers = {clip: int(name.removeprefix("vid")) for clip, name in numbered.items()}
        # A few clips named vid1, vid2 and so on are more likely somebody's own.
        if _FIRST_NUMBERS[1] <= max(numbers.values()) <= CLIPS:
            return {clip: SPLITS[bisect(_FIRST_NUMBERS, n)] for clip, n in numbers.items()}
    if all(map(_YOUTUBE_NAME.fullmatch, ids)) and set(_FIRST_NAMES) <= set(ids):
        return {clip: SPLITS[bisect(_FIRST_NAMES, clip)] for clip in ids}
    return None


def seconds_in_name(clip: str) -> float | None:
    """Return a clip's length from its YouTube name, which ends with its start and end."""
    if not _YOUTUBE_NAME.fullmatch(clip):
        return None
    _, start, end = clip.rsplit("_", 2)
    return float(end) - float(start) if float(end) > float(start) else None
