"""Finds the transitions between shots: cuts, fades, dissolves and wipes, and black between scenes.

The thresholds were chosen on the tuning sets of benchmarks/shots.py.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import groupby, pairwise
from statistics import median
from typing import Literal, NamedTuple

from msvdtr_tf.video.blends import LEAST_LOG_ODDS, Probe, is_wipe, measure_blend
from msvdtr_tf.video.thumbnails import (
    NOISE,
    Change,
    Thumbnail,
    compare,
    difference,
    hue_change,
    unexplained,
)

CUT_THRESHOLD = 0.42
SLOW_RATE_MARGIN = 0.1  # added at four frames a second or fewer, where motion is abrupt
MOTION_WEIGHT = 1.2  # how much of the neighbouring frames' change a cut must also exceed
STILL_THRESHOLD, STILL_RATIO = 0.2, 4  # for a cut between two calm pictures, such as slides
FLASH_RATIO = 0.7  # the most of a flash's change that may remain after it
# The values below are in seconds.
SHORTEST_GAP = 0.6
_LONGEST_FLASH = _LONGEST_REPEAT = 0.3
_LONGEST_HOLD = 2  # a picture that stays for longer is a still, whatever its neighbours do
_HALF_LENGTHS = (0.16, 0.3, 0.5, 0.8, 1.2)  # of the dissolves and wipes that are looked for
_REACH = 2.5  # how far the tests look before and after a frame
_MOST_FRAMES = 600  # within that reach; this bounds memory at any frame rate
_NEIGHBOURS = 2  # frames on each side
_UNCHANGED = 0.03  # as a share of the contrast
_MOST_FADED = 5  # the most contrast that the lowest point of a fade may have
_PRECEDENCE = ("gap", "fade", "cut", "blend")


class Transition(NamedTuple):
    """A change from one shot to the next.

    Attributes:
        kind: A `fade` passes through black or white. A `gap` is a stretch of either that is long
            enough to be a segment of its own. A `blend` is a dissolve or a wipe.
        time: The second at which the next shot is taken to start.
        start: The second at which the change begins.
        end: The second at which it is complete.
        strength: How clear it is, compared with others of its kind.
    """

    kind: Literal["gap", "cut", "fade", "blend"]
    time: Fraction
    start: Fraction
    end: Fraction
    strength: float = 0.0

    @property
    def boundaries(self) -> tuple[Fraction, ...]:
        """The times at which it divides the video."""
        return (self.start, self.end) if self.kind == "gap" else (self.time,)


class _Window:
    """The frames around the one that is being tested, with each one's change from the last."""

    def __init__(self) -> None:
        self.frames: list[Thumbnail] = []
        self.changes: list[Change] = []
        self.times: list[float] = []

    def append(self, frame: Thumbnail) -> None:
        self.changes.append(compare(self.frames[-1], frame) if self.frames else Change())
        self.frames.append(frame)
        self.times.append(frame.time)

    def drop_first(self) -> None:
        del self.frames[0], self.changes[0], self.times[0]

    def before(self, here: int, seconds: float) -> int:
        """Return the place of the frame that was on screen so long before, or else the first."""
        return max(bisect_right(self.times, self.times[here] - seconds) - 1, 0)

    def after(self, here: int, seconds: float) -> int:
        """Return the place of the first frame that is at least so much later, or else the last."""
        return min(bisect_left(self.times, self.times[here] + seconds), len(self.times) - 1)

    def neighbours(self, here: int) -> list[int]:
        """Return the places of the changes that tell how much motion there is around one."""
        if all(each.end - each.start >= _LONGEST_HOLD for each in self.frames[here - 1 : here + 1]):
            return []
        places = range(max(here - _NEIGHBOURS, 1), min(here + _NEIGHBOURS + 1, len(self.frames)))
        return [place for place in places if place != here]

    def has_room(self, earlier: int, later: int) -> bool:
        """Tell whether two places are as far apart as any test looks."""
        count, seconds = later - earlier, self.times[later] - self.times[earlier]
        return count > _MOST_FRAMES or (count > _NEIGHBOURS + 1 and seconds > _REACH)


def find_transitions(frames: Iterable[Thumbnail]) -> list[Transition]:
    """Return a video's transitions, the clearest first, and only one of any that overlap."""
    kept: list[Transition] = []
    spans: list[tuple[Fraction, Fraction]] = []  # in order of time
    candidates = sorted(_candidates(frames), key=lambda each: -each.strength)
    for each in sorted(candidates, key=lambda each: _PRECEDENCE.index(each.kind)):
        place = bisect_right(spans, each.end, key=lambda span: span[0])
        if place == 0 or spans[place - 1][1] < each.start:
            spans.insert(place, (each.start, each.end))
            kept.append(each)
    return kept


def _candidates(frames: Iterable[Thumbnail]) -> Iterator[Transition]:
    """Yield all that looks like a transition. One may be found several times, or as two kinds."""
    last_tested = dict.fromkeys(_HALF_LENGTHS, -math.inf)
    for is_empty, places in groupby(_slide(_without_repeats(frames)), _is_empty):
        start = None
        for window, here in places:
            frame = window.frames[here]
            start = frame.start if start is None else start
            found = [_cut(window, here), _recolouring(window, here), _fade(window, here)]
            for half, last in last_tested.items():
                if frame.time >= last + half / 3:
                    last_tested[half] = frame.time
                    found.append(_blend(window, here, half))
            yield from filter(None, found)
        if is_empty and start is not None and frame.end - start >= SHORTEST_GAP:
            yield Transition("gap", start, start, frame.end)


def _is_empty(place: tuple[_Window, int]) -> bool:
    window, here = place
    return window.frames[here].is_empty


def _without_repeats(frames: Iterable[Thumbnail]) -> Iterator[Thumbnail]:
    """Join a briefly repeated picture into one frame.

    Animation and footage converted to a higher frame rate repeat each picture, which would make
    every step of their motion stand out like a cut.
    """
    held = None
    for frame in frames:
        is_recent = held and frame.time - held.time < _LONGEST_REPEAT
        if held and is_recent and difference(held, frame) < _UNCHANGED * (held.contrast + NOISE):
            held.end = frame.end
            continue
        if held:
            yield held
        held = frame
    if held:
        yield held


def _slide(frames: Iterable[Thumbnail]) -> Iterator[tuple[_Window, int]]:
    """Yield each frame's place in a window that holds the frames before and after it."""
    window, here = _Window(), 0
    for frame in frames:
        window.append(frame)
        while window.has_room(here, len(window.frames) - 1):
            yield window, here
            here += 1
            while window.has_room(1, here):
                window.drop_first()
                here -= 1
    for rest in range(here, len(window.frames)):
        yield window, rest


def _cut(window: _Window, here: int) -> Transition | None:
    """Fast motion changes many frames in a row, while a cut changes just one, and for good."""
    change, frames = window.changes[here], window.frames
    if change.drawing < STILL_THRESHOLD:
        return None
    old, new = frames[here - 1], frames[here]
    neighbours = window.neighbours(here)
    around = [window.changes[place] for place in neighbours] or [Change()]
    if change.pixels < MOTION_WEIGHT * median(each.pixels for each in around):
        return None
    strength = change.overall - MOTION_WEIGHT * median(each.overall for each in around)
    is_calm = change.drawing >= STILL_RATIO * max(each.drawing for each in around)
    # A change of light leaves most edges where they were.
    if change.edges < (0.2 if is_calm else 0.5) or not (is_calm or strength > 0.1):
        return None
    left = unexplained(old, new)
    if left < 0.25 * min(change.pixels, 1):  # the camera was jolted
        return None
    strength += left - median([unexplained(frames[n - 1], frames[n]) for n in neighbours] or [0])
    threshold = CUT_THRESHOLD + SLOW_RATE_MARGIN * min(4 * (new.time - old.time), 1)
    if (strength < threshold and not is_calm) or _is_flash(window, here, unexplained):
        return None
    return Transition("cut", new.start, new.start, new.start, strength)


def _recolouring(window: _Window, here: int) -> Transition | None:
    """Find a cut that moves no edge, such as one between two title cards of different colours."""
    change = window.changes[here]
    if change.colours < 0.5:
        return None
    old, new = window.frames[here - 1 : here + 1]
    if max(old.contrast, new.contrast) < NOISE:
        is_new = difference(old, new) > 20
    else:
        is_new = hue_change(old, new) > 0.25  # more than a lamp brings
    around = [window.changes[place].pixels for place in window.neighbours(here)] or [0.0]
    if not is_new or change.pixels < STILL_RATIO * median(around):
        return None
    if _is_flash(window, here, difference):
        return None
    return Transition("cut", new.start, new.start, new.start, CUT_THRESHOLD)


def _is_flash(
    window: _Window, here: int, distance: Callable[[Thumbnail, Thumbnail], float]
) -> bool:
    """Tell whether the picture from shortly before a change is back shortly after it."""
    frames = window.frames
    now, old, new = frames[here].time, frames[here - 1], frames[here]
    pairs = [(each, new) for each in frames[: here - 1] if now - each.end <= _LONGEST_FLASH]
    pairs += [(old, each) for each in frames[here + 1 :] if each.time - now <= _LONGEST_FLASH]
    most = FLASH_RATIO * distance(old, new)
    return any(distance(*pair) < most for pair in pairs)


def _fade(window: _Window, here: int) -> Transition | None:
    """Find the lowest point of a fade, where the contrast has sunk gradually and rises again."""
    frames = window.frames
    if (lowest := frames[here].contrast) > _MOST_FADED:
        return None
    near = frames[window.before(here, _LONGEST_FLASH) : window.after(here, _LONGEST_FLASH) + 1]
    if min(near, key=lambda frame: frame.contrast) is not frames[here]:
        return None
    ends = []
    for side in (
        frames[window.before(here, 2) : here + 1][::-1],
        frames[here : window.after(here, 2)],
    ):
        enough = 5 * lowest + NOISE
        top = next((n for n, frame in enumerate(side) if frame.contrast > enough), None)
        if top is None:
            return None
        while top + 1 < len(side) and side[top + 1].contrast > 1.02 * side[top].contrast:
            top += 1
        rises = [high.contrast - low.contrast for low, high in pairwise(side[: top + 1])]
        if max(rises) > 0.7 * sum(rises):  # a cut, or a flash
            return None
        ends.append(side[top].start)
    return Transition("fade", frames[here].start, ends[0], ends[1], -lowest)


def _blend(window: _Window, here: int, half: float) -> Transition | None:
    """Test whether a frame is the middle of a dissolve or a wipe of twice `half` seconds."""
    first, last, frames = window.before(here, half), window.after(here, half), window.frames
    if not first < here < last:
        return None
    places = max(2 * first - here, 0), first, here, last, min(2 * last - here, len(frames) - 1)
    if (blend := measure_blend(Probe(*(frames[place] for place in places)))) is None:
        return None
    odds = blend.dissolve_odds
    if odds < LEAST_LOG_ODDS and not is_wipe(blend, frames[first : last + 1]):
        return None
    return Transition("blend", frames[here].start, frames[first].start, frames[last].start, odds)
