"""Generates an interview: a video that cuts between a few pictures, which sway a little."""

from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

RATE, SHOT_SECONDS, SIZE, MARGIN = 25, 3, (640, 360), 12


def write_interview(photographs: Sequence[Path], shots: int, path: Path) -> None:
    random, canvas = np.random.default_rng(0), tuple(side + 2 * MARGIN for side in SIZE)
    pictures = [ImageOps.fit(Image.open(each).convert("RGB"), canvas) for each in photographs]
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", RATE)
        stream.width, stream.height = SIZE
        for number in range(shots * SHOT_SECONDS * RATE):
            picture = pictures[number // (SHOT_SECONDS * RATE) % len(pictures)]
            left, top = (MARGIN * (1 + np.sin(number / np.array([40, 55])))).round()
            pixels = np.asarray(picture.crop((left, top, left + SIZE[0], top + SIZE[1])))
            noisy = (pixels + random.normal(0, 2, pixels.shape)).clip(0, 255).astype(np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, "rgb24")))
        video.mux(stream.encode())
