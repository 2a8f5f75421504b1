"""A generated corpus of moving shapes, so that every command can be tried offline."""

import logging
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from msvdtr_tf.corpus.model import SPLITS
from msvdtr_tf.errors import UserError
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.atomic import atomic_folder, cache_folder, write_text

logger = logging.getLogger(__name__)

VERSION = 1  # names the cached copy: raise it when the clips or captions change
TRAINING_CLIPS = 400
HELD_OUT_CLIPS = 40  # in val, and again in test
# Vowel harmony: the last vowel of a word chooses the vowel of its suffix.
_HIGH_VOWEL = {"a": "ı", "ı": "ı", "e": "i", "i": "i", "o": "u", "u": "u", "ö": "ü", "ü": "ü"}
_VOICELESS = "çfhkpsşt"
SIZE = 64
FRAMES = 12
RATE = 8
_SIN_60 = 3**0.5 / 2
# How far a point lies outside each shape, in radii. The shapes have about the same area.
_DISTANCES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "circle": lambda x, y: np.hypot(x, y) - 0.9,
    "square": lambda x, y: np.maximum(abs(x), abs(y)) - 0.8,
    "triangle": lambda x, y: np.maximum(_SIN_60 * abs(x) - (y - 0.3) / 2, y - 0.3) - 0.67,
    "cross": lambda x, y: np.maximum(
        abs(abs(x) - abs(y)) / 2**0.5 - 0.28, (abs(x) + abs(y)) / 2**0.5 - 1.2
    ),
}


@dataclass(frozen=True)
class Sample:
    """The folders of the generated sample.

    Attributes:
        data: The captions, in train.tsv, val.tsv and test.tsv.
        videos: The clips.
    """

    data: Path
    videos: Path


def make_sample(folder: Path | None = None) -> Sample:
    """Generate a corpus of moving shapes with English and Turkish captions, unless it exists.

    Args:
        folder: Where to keep it. The default is in the user's cache folder.

    Returns:
        The folders of its captions and its clips.

    Raises:
        UserError: If the folder cannot be written, or holds something else.
    """
    folder = cache_folder() / f"sample-{VERSION}" if folder is None else Path(folder)
    try:
        if not folder.exists() or not any(folder.iterdir()):
            _generate(folder)
    except OSError as error:
        raise UserError(f"Cannot write the sample to {folder}: {error.strerror}.") from error
    sample = _inside(folder)
    files = [sample.data / f"{split}.tsv" for split in SPLITS]
    files += [sample.videos / f"{clip_id}.mp4" for _, clip_id, _ in plan_clips()]
    if missing := next((path for path in files if not path.is_file()), None):
        raise UserError(
            f"{folder} is neither empty nor a whole sample: it lacks {missing}. "
            "Remove it, or choose another folder."
        )
    return sample


class Colour(NamedTuple):
    en: str
    tr: str
    rgb: tuple[int, int, int]


class Shape(NamedTuple):
    en: str
    en_plural: str
    tr: str


class Direction(NamedTuple):
    en: str
    en_route: str
    tr_to: str
    tr_from: str
    step: tuple[int, int]  # across, down


class Lighting(NamedTuple):
    en: str
    tr: str
    grey: int


class Scene(NamedTuple):
    objects: int
    colour: Colour
    shape: Shape
    direction: Direction
    lighting: Lighting


def plan_clips() -> Iterator[tuple[str, str, Scene]]:
    """Yield each clip's split, id and scene. No scene of val or test is in another split."""
    chance = random.Random(VERSION)
    scenes = sorted(SCENES, key=lambda _: chance.random())  # `shuffle` may change with Python
    by_split = {
        "train": islice(cycle(scenes[2 * HELD_OUT_CLIPS :]), TRAINING_CLIPS),
        "val": scenes[:HELD_OUT_CLIPS],
        "test": scenes[HELD_OUT_CLIPS : 2 * HELD_OUT_CLIPS],
    }
    for split, chosen in by_split.items():
        for number, scene in enumerate(chosen, 1):
            yield split, f"{split}_{number:03}", scene


def _inside(folder: Path) -> Sample:
    return Sample(data=folder / "captions", videos=folder / "videos")


def _generate(folder: Path) -> None:
    """Build beside `folder` and rename, so that no process ever sees half a sample."""
    logger.info("Generating the sample of moving shapes in %s.", folder)
    folder = folder.resolve()
    try:
        with atomic_folder(folder) as draft:
            _write(_inside(draft))
    except OSError:
        if not _inside(folder).data.is_dir():  # or else another process finished first
            raise


def _write(sample: Sample) -> None:
    sample.videos.mkdir(parents=True)
    lines = {split: ["video_id\ten\ttr\n"] for split in SPLITS}
    for split, clip_id, scene in progress_bar(list(plan_clips()), "Drawing the sample", "clip"):
        write_video(sample.videos / f"{clip_id}.mp4", draw(scene, random.Random(clip_id)))
        lines[split] += [f"{clip_id}\t{en}\t{tr}\n" for en, tr in describe(scene)]
    for split, rows in lines.items():
        write_text(sample.data / f"{split}.tsv", "".join(rows))


COLOURS = (
    Colour("red", "kırmızı", (225, 25, 25)),
    Colour("green", "yeşil", (25, 185, 45)),
    Colour("blue", "mavi", (30, 70, 240)),
    Colour("yellow", "sarı", (240, 225, 20)),
    Colour("orange", "turuncu", (250, 130, 15)),
    Colour("purple", "mor", (150, 35, 190)),
)
SHAPES = (
    Shape("circle", "circles", "daire"),
    Shape("square", "squares", "kare"),
    Shape("triangle", "triangles", "üçgen"),
    Shape("cross", "crosses", "çarpı"),
)
DIRECTIONS = (
    Direction("left", "from right to left", "sola", "sağdan", (-1, 0)),
    Direction("right", "from left to right", "sağa", "soldan", (1, 0)),
    Direction("up", "from bottom to top", "yukarıya", "aşağıdan", (0, -1)),
    Direction("down", "from top to bottom", "aşağıya", "yukarıdan", (0, 1)),
)
LIGHTINGS = (Lighting("light", "ışık", 225), Lighting("dark", "karanlık", 25))
SCENES = tuple(Scene(*parts) for parts in product((1, 2), COLOURS, SHAPES, DIRECTIONS, LIGHTINGS))


def describe(scene: Scene) -> list[tuple[str, str]]:
    """Return the scene's captions as (English, Turkish) pairs."""
    colour, shape, way, lighting = scene.colour, scene.shape, scene.direction, scene.lighting
    where_en, where_tr = f"in the {lighting.en}", locative(lighting.tr)
    if scene.objects == 1:
        article = "an" if colour.en[0] in "aeiou" else "a"
        some_en, some_tr = f"{article} {colour.en} {shape.en}", f"{colour.tr} bir {shape.tr}"
        the_en, the_tr = f"the {colour.en} {shape.en}", f"{colour.tr} {shape.tr}"
        be, move = "is", "moves"
    else:
        some_en, some_tr = f"two {colour.en} {shape.en_plural}", f"iki {colour.tr} {shape.tr}"
        the_en, the_tr = f"the {colour.en} {shape.en_plural}", f"{colour.tr} {plural(shape.tr)}"
        be, move = "are", "move"
    pairs = [
        (
            f"{some_en} {move} {way.en} {where_en}",
            f"{some_tr} {where_tr} {way.tr_to} gidiyor",
        ),
        (
            f"{where_en}, {some_en} {be} sliding {way.en_route}",
            f"{where_tr} {some_tr} {way.tr_from} {way.tr_to} kayıyor",
        ),
        (
            f"we watch {the_en} going {way.en} {where_en}",
            f"{where_tr} {way.tr_to} giden {accusative(the_tr)} izliyoruz",
        ),
        (
            f"the motion of {the_en} {where_en} is {way.en_route}",
            f"{genitive(the_tr)} {where_tr}ki hareketi {way.tr_from} {way.tr_to} doğrudur",
        ),
    ]
    return [(_sentence(en), _sentence(re.sub("^i", "İ", tr))) for en, tr in pairs]


# These four are right for the sample's nouns, none of which softens its last consonant.
def plural(noun: str) -> str:
    return f"{noun}l{_low_vowel(noun)}r"


def locative(noun: str) -> str:
    return noun + ("t" if noun[-1] in _VOICELESS else "d") + _low_vowel(noun)


def accusative(noun: str) -> str:
    return noun + ("y" if noun[-1] in _HIGH_VOWEL else "") + _high_vowel(noun)


def genitive(noun: str) -> str:
    return noun + ("n" if noun[-1] in _HIGH_VOWEL else "") + _high_vowel(noun) + "n"


def _high_vowel(word: str) -> str:
    return next(_HIGH_VOWEL[letter] for letter in reversed(word) if letter in _HIGH_VOWEL)


def _low_vowel(word: str) -> str:
    return "a" if _high_vowel(word) in "ıu" else "e"


def _sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def draw(scene: Scene, chance: random.Random) -> np.ndarray:
    """Return uint8 RGB [FRAMES, SIZE, SIZE, 3]. Size, route and shades vary by `chance`."""
    radius = chance.uniform(8.5, 9.5)
    lanes = [(16.0, 48.0)] if scene.objects == 1 else [(13.0, 20.0), (44.0, 51.0)]
    across, down = scene.direction.step
    grid = np.arange(SIZE, dtype=np.float32) + 0.5
    cover = np.zeros((FRAMES, SIZE, SIZE), np.float32)
    for lane in lanes:
        reach = np.linspace(-chance.uniform(13, 20), chance.uniform(13, 20), FRAMES)
        along = SIZE / 2 + (across or down) * reach.astype(np.float32)[:, None, None]
        aside = chance.uniform(*lane)
        x, y = (along, aside) if across else (aside, along)
        outside = _DISTANCES[scene.shape.en]((grid - x) / radius, (grid[:, None] - y) / radius)
        cover = np.maximum(cover, np.clip(0.5 - outside * radius, 0, 1))
    ground = scene.lighting.grey + chance.uniform(-6, 6)
    paint = np.array([level + chance.uniform(-5, 5) for level in scene.colour.rgb], np.float32)
    return (ground + cover[..., None] * (paint - ground)).round().astype(np.uint8)


def write_video(path: Path, frames: np.ndarray) -> None:
    import av  # every command that reads a corpus imports this module, and few need PyAV

    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        # With AVX-512, x264 does not always give the same bytes unless it is told to.
        options = {"crf": "16", "preset": "veryfast", "x264-params": "cpu-independent=1"}
        stream = container.add_stream("libx264", RATE, options)
        stream.width = stream.height = SIZE
        stream.pix_fmt = "yuv420p"
        stream.codec_context.thread_count = 1  # the same bytes on any number of cores
        for pixels in frames:
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            container.mux(stream.encode(frame.reformat(format="yuv420p", threads=1)))
        container.mux(stream.encode())
