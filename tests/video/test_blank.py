import numpy as np
import pytest
from PIL import Image, ImageDraw

from msvdtr_tf.video.blank import are_blank

RANDOM = np.random.default_rng(0)
SHAPE = (360, 640, 3)


def flat(colour, grain=0):
    return np.clip(RANDOM.normal(colour, grain, SHAPE), 0, 255).astype(np.uint8)


def noise(channels):
    return np.broadcast_to(RANDOM.integers(0, 256, (*SHAPE[:2], channels), np.uint8), SHAPE)


def stripes(colours):
    return np.asarray(Image.fromarray(np.uint8([colours])).resize(SHAPE[1::-1], 0))


def bars(level):
    bits = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1)]
    return stripes(np.array(bits) * level)


def between_black_borders(picture):
    return np.pad(np.delete(picture, np.s_[::4], axis=1), [(0, 0), (80, 80), (0, 0)])


def written_on(picture, text, size):
    image = Image.fromarray(picture)
    ImageDraw.Draw(image).text((300, 100), text, "white", font_size=size)
    return np.asarray(image)


PICTURES = {
    "black": (flat(0), True),
    "white": (flat(255), True),
    "a tape's grainy blue": (flat((10, 20, 160), grain=10), True),
    "grey noise": (noise(1), True),
    "coloured noise": (noise(3), True),
    "noise between borders": (between_black_borders(noise(1)), True),
    "bars": (bars(191), True),
    "bars between borders": (between_black_borders(bars(255)), True),
    "bars with a station's name": (written_on(bars(191), "KANAL 1", 30), True),
    "a small title": (written_on(flat(0), "SON", 14), False),
    "stars": (flat(0) + 255 * (RANDOM.random((*SHAPE[:2], 1)) < 0.0005).astype(np.uint8), False),
    "grass": (flat((60, 130, 40), grain=50), False),
    "a flag": (stripes([(0, 0, 255), (255, 255, 255), (255, 0, 0)]), False),
    "a dim sky": (np.linspace(flat(10)[0], flat(50)[0], SHAPE[0]).astype(np.uint8), False),
}


@pytest.mark.parametrize("name", PICTURES)
def test_only_pictures_of_nothing_are_blank(name):
    picture, is_blank = PICTURES[name]
    assert are_blank(picture[None]).numpy().tolist() == [is_blank]
