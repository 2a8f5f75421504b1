"""Recognises the middle of a dissolve or a wipe, in which two shots are on screen at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from msvdtr_tf.video.thumbnails import Thumbnail, colour_change, edge_change, inside

# A logistic regression on `Blend.logarithms`, as benchmarks/shots_dissolves.py prints it.
_BIAS, _WEIGHTS = 2.2, (3.9, -0.8, 8.1, -1.6, -2.9, -1.6, -1.6)
LEAST_LOG_ODDS = 2.5
_EXACT = 0.1  # the pixel error below which a frame is an exact mixture
_WIPE_SAMPLES = 5


class Probe(NamedTuple):
    """Five frames at equal steps. A blend is looked for between `old` and `new`."""

    earlier: Thumbnail
    old: Thumbnail
    middle: Thumbnail
    new: Thumbnail
    later: Thumbnail


class Blend(NamedTuple):
    """How the middle frame of a `Probe` compares with a mixture of the old and the new picture.

    Differences of brightness are shares of the difference between those two. Mixing unrelated
    pictures lowers variance and sharpness by a known amount, which holds in motion too.

    Attributes:
        colours: How much the colours change from the old picture to the new.
        colours_outside: How much they change before and after.
        between: How far the middle frame's pixels are from the nearer of the two pictures.
        histogram: How far its histogram is from the mixture's.
        sharpness: Its sharpness, as a share of the two pictures'.
        sharpness_error: How far that is from a mixture's.
        variance_error: The same for its variance.
        pixel_error: How far its pixels are from the mixture's.
    """

    colours: float
    colours_outside: float
    between: float
    histogram: float
    sharpness: float
    sharpness_error: float
    variance_error: float
    pixel_error: float

    @property
    def logarithms(self) -> np.ndarray:
        """The inputs of the regression."""
        return np.log(np.add(self[:-1], (0.03, 0.03, 0.03, 0.03, 0.03, 0.13, 0.13)))

    @property
    def dissolve_odds(self) -> float:
        """The log-odds that the frame is the middle of a dissolve."""
        odds = _BIAS + float(self.logarithms @ _WEIGHTS)
        # Still pictures, such as slides, mix exactly, and may well share their colours.
        is_exact = self.pixel_error < _EXACT and self.between > 0.25 and self.sharpness < 0.9
        return max(odds, LEAST_LOG_ODDS + self.between) if is_exact else odds


def measure_blend(probe: Probe) -> Blend | None:
    """Return the measures, or None if the middle frame is not halfway between two pictures."""
    if probe.old.is_empty or probe.new.is_empty:
        return None
    region = inside(probe.old, probe.new)
    old, middle, new = (frame.grey[region] for frame in probe[1:4])
    apart = float(np.abs(new - old).mean())
    if apart < (probe.old.contrast + probe.new.contrast) / 8 + 0.5:
        return None
    from_old, from_new = np.abs(middle - old), np.abs(middle - new)
    gone, left = float(from_old.mean()), float(from_new.mean())
    if min(gone, left) < apart / 3 or gone + left > 1.6 * apart:
        return None
    share = gone / (gone + left)
    mixture = old + share * (new - old)
    pixel_error = float(np.abs(mixture - middle).mean()) / apart
    colours = colour_change(probe.old, probe.new)
    # Motion keeps the colours, and a change of light keeps the edges.
    if (colours < 0.15 and pixel_error >= _EXACT) or edge_change(probe.old, probe.new) < 0.3:
        return None

    def error(of_old: float, of_middle: float, of_new: float) -> float:
        return abs(np.log(of_middle / ((1 - share) ** 2 * of_old + share**2 * of_new)))

    sharpness = [_sharpness(picture) for picture in (old, middle, new)]
    return Blend(
        colours=colours,
        colours_outside=(colour_change(*probe[:2]) + colour_change(*probe[3:])) / 2,
        between=float(np.minimum(from_old, from_new).mean()) / apart,
        histogram=float(np.abs(np.sort(middle, None) - np.sort(mixture, None)).mean()) / apart,
        sharpness=sharpness[1] / (sharpness[0] * sharpness[2]) ** 0.5,
        sharpness_error=error(*sharpness),
        variance_error=error(*(float(picture.var()) + 1 for picture in (old, middle, new))),
        pixel_error=pixel_error,
    )


def is_wipe(blend: Blend, frames: Sequence[Thumbnail]) -> bool:
    """Tell whether a straight front crosses the frames, and leaves other colours behind it."""
    if len(frames) < 8 or blend.colours < max(0.25, 3 * blend.colours_outside):
        return False
    if edge_change(frames[0], frames[-1]) < 0.7:  # something crosses a picture that stays
        return False
    region = inside(frames[0], frames[-1])
    places = np.linspace(0.2 * len(frames), 0.8 * len(frames), _WIPE_SAMPLES).round().astype(int)
    steps = np.abs([frames[n].grey[region] - frames[n - 1].grey[region] for n in places])
    for profiles in steps.sum(axis=1), steps.sum(axis=2):  # by column, and by row
        moves = np.diff(profiles.argmax(axis=1)) / profiles.shape[1]
        is_narrow = (profiles.max(axis=1) > 2 * np.median(profiles, axis=1)).all()
        if is_narrow and abs(moves.sum()) > 0.3 and np.ptp(moves) < 1.2 * abs(moves.mean()):
            return True
    return False


def _sharpness(picture: np.ndarray) -> float:
    return sum(float(np.square(np.diff(picture, axis=axis)).mean()) for axis in (0, 1)) + 0.3
