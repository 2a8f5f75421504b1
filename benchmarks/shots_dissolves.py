"""Fits the regression that recognises dissolves, and prints it for msvdtr_tf/video/blends.py.

    python benchmarks/shots_dissolves.py DATA CACHE

The negative examples are stretches of the shots in MSVD's training clips. The positive ones
dissolve one such shot into another. CACHE is a folder, as for `shots.py --cache`.
"""

import random
import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from shots import joined_videos

from msvdtr_tf.video.blends import Probe, measure_blend
from msvdtr_tf.video.thumbnails import Thumbnail
from msvdtr_tf.video.transitions import find_transitions

DISSOLVES = 2000
Shot = list[Thumbnail]


def training_shots(data: Path, cache: Path) -> Iterator[Shot]:
    for frames, sources in joined_videos(Namespace(data=data, cache=cache, tuning=True, rate=None)):
        for _, pairs in groupby(zip(frames, sources, strict=True), lambda pair: pair[1][0]):
            clip = [frame for frame, _ in pairs]
            cuts = {each.time for each in find_transitions(clip) if each.kind != "blend"}
            starts = [n for n, frame in enumerate(clip) if n == 0 or frame.start in cuts]
            yield from (clip[start:end] for start, end in pairwise([*starts, len(clip)]))


def stretches(shot: Shot) -> Iterator[Probe]:
    for step in 1, 2, 3, 5:
        for middle in range(step, len(shot) - step, 2):
            yield Probe(*(shot[np.clip(middle + n * step, 0, len(shot) - 1)] for n in range(-2, 3)))


def dissolve(shots: list[Shot], chance: random.Random) -> Probe:
    """Like one that the detector meets, the probe is a little off in its length and its middle."""
    step = chance.choice([1, 1, 2, 2, 3, 4])
    long = [shot for shot in shots if len(shot) > 3 * step]
    # Neighbours in the list often come from one clip, and then look alike.
    place = chance.randrange(len(long))
    pair = long[place], long[place - chance.choice([1, chance.randrange(1, len(long))])]
    old, new = (shot[chance.randrange(len(shot) - 3 * step) :: step] for shot in pair)
    length, middle = chance.uniform(1.6, 2.6), chance.uniform(0.44, 0.56)

    def frame(n: int) -> Thumbnail:
        share = np.clip(middle + n / length, 0, 1)
        one, other = old[min(n + 2, 3)], new[max(n + 1, 0)]
        pixels = (1 - share) * one.pixels + share * other.pixels
        return Thumbnail(one.start, one.end, pixels.transpose(1, 2, 0))

    return Probe(*map(frame, range(-2, 3)))


def main() -> None:
    shots, chance = list(training_shots(*map(Path, sys.argv[1:]))), random.Random(0)
    probes = [(probe, 0) for shot in shots for probe in stretches(shot)]
    probes += [(dissolve(shots, chance), 1) for _ in range(DISSOLVES)]
    rows = [(1, *blend.logarithms, y) for probe, y in probes if (blend := measure_blend(probe))]
    inputs, labels = np.array(rows)[:, :-1], np.array(rows)[:, -1]
    weights = np.zeros(inputs.shape[1])
    for _ in range(15):  # Newton's method
        chances = 1 / (1 + np.exp(-inputs @ weights))
        curvature = (inputs.T * chances * (1 - chances)) @ inputs
        weights += np.linalg.solve(curvature, inputs.T @ (labels - chances))
    bias, *others = weights.round(1).tolist()
    print(f"_BIAS, _WEIGHTS = {bias}, {tuple(others)}")


if __name__ == "__main__":
    main()
