"""Shrinks frames to thumbnails, and measures how two of them differ.

Most measures leave out borders and are relative to the pictures' own contrast, so that a dark or
letterboxed video gives about the same values as a bright one that fills the frame.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.lib.stride_tricks import sliding_window_view

from msvdtr_tf.video.colours import with_supported_matrix
from msvdtr_tf.video.media import Media
from msvdtr_tf.video.transparency import opaque_frame

WIDTH, HEIGHT = 48, 32
# The values below are in levels of brightness, from 0 to 255.
NOISE = 2.0
_FLAT_BORDER, _FLAT_PICTURE = 4, 8  # the most that its brightest and darkest pixels may differ
_BLACK, _WHITE, _DIMMEST = 40, 215, 24
_EDGE_NOISE = 0.3  # as a mean square
_WIDEST_BORDERS = 9, 16  # rows and columns
_BLOCK = _SEARCH = 4  # pixels


class Thumbnail:
    """A small copy of a frame, and the seconds between which it is on screen.

    Attributes:
        pixels: RGB values, of shape `[3, HEIGHT, WIDTH]`.
        grey: Their brightness, of shape `[HEIGHT, WIDTH]`.
    """

    def __init__(self, start: Fraction, end: Fraction, pixels: np.ndarray) -> None:
        self.start, self.end, self.time = start, end, float(start)
        self.pixels = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
        self.grey = self.pixels.sum(axis=0) / 3

    @cached_property
    def borders(self) -> tuple[int, int]:
        """How many flat rows lie both above and below the picture, and columns on both sides."""
        widths = []
        for axis, widest in zip((1, 0), _WIDEST_BORDERS, strict=True):
            busy = np.ptp(self.grey, axis=axis) > _FLAT_BORDER
            flat = min(busy.argmax(), busy[::-1].argmax(), widest) if busy.any() else widest
            widths.append(int(flat + 1 if flat else 0))  # the next one is partly border
        return widths[0], widths[1]

    @cached_property
    def contrast(self) -> float:
        """The mean distance of the picture's brightness from its average."""
        picture = self.grey[inside(self)]
        return float(np.abs(picture - picture.mean()).mean())

    @cached_property
    def is_empty(self) -> bool:
        """Whether the picture is plain black or plain white."""
        picture = self.grey[inside(self)]
        darkest, brightest = picture.min(), picture.max()
        return bool(brightest - darkest <= _FLAT_PICTURE and not _BLACK < darkest < _WHITE)


class Change(NamedTuple):
    """How two pictures differ. Each measure is 0 for equal ones, and near 1 for unrelated ones.

    Attributes:
        pixels: The mean difference between their pixels.
        colours: The share of the colour histogram that differs. Motion barely raises it.
        edges: One less the correlation of their edges. A change of light barely raises it.
    """

    pixels: float = 0.0
    colours: float = 0.0
    edges: float = 0.0

    @property
    def overall(self) -> float:
        """A weighted geometric mean, which is high only if all three measures are."""
        return float(self.pixels**0.2 * (self.colours * self.edges) ** 0.4)

    @property
    def drawing(self) -> float:
        """The change without regard to colours, which two slides or two grey shots may share."""
        return float((self.pixels * self.edges) ** 0.5)


def thumbnails(media: Media) -> Iterator[Thumbnail]:
    reformatter = VideoReformatter()
    for shown, frame in media.frames():
        frame = opaque_frame(with_supported_matrix(frame))
        small = reformatter.reformat(frame, WIDTH, HEIGHT, "rgb24", interpolation="AREA", threads=1)
        yield Thumbnail(*shown, small.to_ndarray())


def inside(*frames: Thumbnail) -> tuple[slice, slice]:
    """Return the rows and columns within the borders that all the frames have."""
    rows, columns = (min(widths) for widths in zip(*(each.borders for each in frames), strict=True))
    return slice(rows, HEIGHT - rows), slice(columns, WIDTH - columns)


def compare(old: Thumbnail, new: Thumbnail) -> Change:
    pair = _pair(old, new)
    contrast = np.abs(pair - pair.mean(axis=2, keepdims=True)).mean()
    pixels = np.abs(pair[0] - pair[1]).mean() / (contrast + NOISE)
    return Change(float(pixels), colour_change(old, new), edge_change(old, new))


def edge_change(old: Thumbnail, new: Thumbnail) -> float:
    """Return one less the correlation of the steps in brightness between neighbouring pixels."""
    region = inside(old, new)
    grey = np.array([old.grey[region], new.grey[region]])
    steps = np.hstack([np.diff(grey, axis=axis).reshape(2, -1) for axis in (1, 2)])
    # The strong edges of a logo or a frame, which stay, must not outweigh all the others.
    strongest = 3 * np.abs(steps).mean() + NOISE
    steps = steps.clip(-strongest, strongest)
    products = steps @ steps.T + _EDGE_NOISE * steps.shape[1]
    correlation = products[0, 1] / np.sqrt(products[0, 0] * products[1, 1])
    return max(1 - float(correlation), 0.0)


def colour_change(old: Thumbnail, new: Thumbnail) -> float:
    """Return the share of the colour histogram that differs."""
    pair = _pair(old, new)
    white = max(2 * (float(np.vdot(pair, pair)) / pair.size) ** 0.5, _DIMMEST)
    levels = np.minimum(pair * (4 / white), 3).astype(np.uint8)  # four for each channel
    bins = 16 * levels[:, 0] + 4 * levels[:, 1] + levels[:, 2]
    counts = [np.bincount(each, minlength=64) for each in bins]
    return float(np.abs(counts[0] - counts[1]).sum() / bins.size)


def hue_change(old: Thumbnail, new: Thumbnail) -> float:
    """Return the share of the light that passes between red, green and blue, pixel by pixel."""
    pair = _pair(old, new) + _DIMMEST / 3  # the hue of a dark pixel is mostly noise
    shares = pair / pair.sum(axis=1, keepdims=True)
    return float(np.abs(shares[0] - shares[1]).sum(axis=0).mean() / 2)


def difference(old: Thumbnail, new: Thumbnail) -> float:
    """Return the mean difference between the pixels, in levels and with any borders."""
    return float(np.abs(new.pixels - old.pixels).mean())


def unexplained(old: Thumbnail, new: Thumbnail) -> float:
    """Return the difference that is left once motion and a change of light are allowed for.

    As in a video encoder, each block of the new picture is matched with the closest one near it in
    the old. The result is about 0.6 for unrelated pictures. It costs far more than `compare`.
    """
    region = inside(old, new)
    before, after = (
        (each.grey[region] - each.grey[region].mean()) / (each.contrast + NOISE)
        for each in (old, new)
    )
    rows, columns = (side // _BLOCK for side in after.shape)
    after = after[: rows * _BLOCK, : columns * _BLOCK]
    moved = sliding_window_view(np.pad(before, _SEARCH, mode="edge"), after.shape)
    blocks = np.abs(moved - after).reshape(-1, rows, _BLOCK, columns, _BLOCK).sum(axis=2)
    left = blocks.mean(axis=3).min(axis=0).mean() / _BLOCK
    return float(left / ((np.abs(before).mean() + np.abs(after).mean()) / 2 + 0.1))


def _pair(old: Thumbnail, new: Thumbnail) -> np.ndarray:
    """Return the pixels within the borders, in the shape `[2, 3, pixels]`."""
    rows, columns = inside(old, new)
    return np.array([each.pixels[:, rows, columns] for each in (old, new)]).reshape(2, 3, -1)
