"""Each kind of transition is found once, and what merely looks like one is not."""

import weakref
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image, ImageDraw

from msvdtr_tf.corpus import Clip
from msvdtr_tf.video.shots import cut_into_shots
from msvdtr_tf.video.thumbnails import HEIGHT, WIDTH, Thumbnail
from msvdtr_tf.video.transitions import find_transitions

RATE = 25


def scene(seed, seconds=2.0, speed=0.5):
    """A pan over blotches of colour, as frames of 96 by 64 pixels."""
    random, count = np.random.default_rng(seed), round(seconds * RATE)
    width = 96 + int(count * speed)
    blotches = random.uniform(-70, 70, (8, width // 8, 1)) + random.uniform(70, 185, 3)
    picture = np.asarray(Image.fromarray(blotches.astype(np.uint8)).resize((width, 64)), float)
    return np.array([picture[:, int(n * speed) :][:, :96] for n in range(count)])


def slide(lines, seconds=2):
    image = Image.new("RGB", (288, 192), "white")
    ImageDraw.Draw(image).text((20, 20), lines, "black", font_size=22)
    return np.array([np.asarray(image.reduce(3), float)] * seconds * RATE)


def ramp(count):
    return np.linspace(0, 1, count + 2)[1:-1, None, None, None]


def dissolve(old, new, count):
    mixed = old[-count:] + ramp(count) * (new[:count] - old[-count:])
    return np.concatenate([old[:-count], mixed, new[count:]])


def black(seconds, level=0.0):
    return np.full((round(seconds * RATE), 64, 96, 3), level)


LOOKS = {
    "plain": lambda frames: frames,
    "dark": lambda frames: frames * 0.15,
    "pillarbox": lambda frames: np.pad(frames[:, :, ::3], [(0, 0), (0, 0), (32, 32), (0, 0)]),
    "letterbox": lambda frames: np.pad(frames[:, ::2], [(0, 0), (16, 16), (0, 0), (0, 0)]),
}


@pytest.fixture
def starts(encode):
    """Encode frames, and return the seconds at which the shots after the first one start."""

    def find(*parts):
        frames = list(np.concatenate(parts).clip(0, 255).astype(np.uint8))
        lengths, options = [1000 // RATE] * len(frames), {"preset": "superfast"}
        path = encode("film.mkv", frames, milliseconds=lengths, options=options)
        return [clip.start for clip in cut_into_shots(Clip("film", path))[1:]]

    return find


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_a_cut_is_found_to_the_frame(starts, look):
    assert starts(look(scene(1)), look(scene(2, 0.8)), look(scene(3, 1))) == [2, 2.8]


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
@pytest.mark.parametrize("count", [8, 30])
def test_a_dissolve_is_divided_near_its_middle(starts, look, count):
    found = starts(look(dissolve(scene(1, 2.4, 0.2), scene(2, 2.4, 0.2), count)))
    assert found == [pytest.approx(2.4 - count / 2 / RATE, abs=count / 4 / RATE)]


@pytest.mark.parametrize("level", [0.0, 255.0])
def test_a_fade_is_divided_where_the_picture_is_gone(starts, level):
    ground = black(0.6, level)
    found = starts(dissolve(scene(1), ground, 15), ground[:2], dissolve(ground, scene(2), 15))
    assert found == [pytest.approx(2.04, abs=0.1)]


def test_a_wipe_is_one_boundary(starts):
    old, new = scene(1), scene(2)
    wiped = np.where(np.linspace(0, 1, 96)[:, None] < ramp(16), new[:16], old[-16:])
    assert starts(old[:-16], wiped, new[16:]) == [pytest.approx(1.68, abs=0.2)]


def test_black_between_scenes_is_one_segment(starts):
    assert starts(scene(1), black(2), scene(2)) == [2, 4]
    faded = dissolve(dissolve(scene(1), black(3.2), 15), scene(2), 15)
    assert starts(faded) == pytest.approx([2, 4], abs=0.1)


def test_a_title_on_black_is_not_taken_for_black(starts):
    assert starts(black(1), 255 - slide("The End"), black(1)) == [1, 3]


def test_slides_are_divided_at_a_cut_and_at_a_dissolve(starts):
    bread, planets = slide("Bread\nFlour and water"), slide("The planets\nMars is red\nSo is rust")
    assert starts(bread, planets) == [2]
    assert starts(dissolve(bread, planets, 12)) == [pytest.approx(1.76, abs=0.15)]


def test_a_card_of_another_colour_is_a_cut_and_a_coloured_flash_is_not(starts):
    red, blue = (slide("News", 1) * colour for colour in [(0.9, 0.2, 0.2), (0.2, 0.2, 0.9)])
    assert starts(red, blue) == [1]
    assert starts(red, blue[:2], red) == []


@pytest.mark.parametrize("glare", [[255], [100, 100], [255, 255, 120, 50]])
def test_a_flash_is_no_cut(starts, glare):
    frames = scene(1, 3)
    frames[35 : 35 + len(glare)] += np.reshape(glare, (-1, 1, 1, 1))
    assert starts(frames) == []


def test_a_lamp_a_jolt_and_a_fast_pan_are_no_cuts(starts):
    still = scene(1, 2, 0)
    assert starts(still * 0.4, still) == []
    assert starts(still[:, :, :-4], still[:, :, 4:]) == []
    assert starts(scene(1, 3, 6)) == []


def test_only_the_frames_of_a_few_seconds_are_held():
    held, pixels = weakref.WeakSet(), np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3))

    def frames():
        for n in range(300):
            held.add(frame := Thumbnail(Fraction(n, 5), Fraction(n + 1, 5), np.roll(pixels, n, 1)))
            assert len(held) < 40
            yield frame

    assert find_transitions(frames()) == []
