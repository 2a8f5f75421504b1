"""Films photographs with a moving camera, and joins the shots with each kind of transition."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

RATE, WIDTH, HEIGHT, SHOTS = 25, 160, 90, 11
KINDS = ("cut", "flash", "slides", "dissolve", "wipe", "fade", "white fade", "titles", "black gap")
LOOKS = ("plain", "dark", "bordered", "grey", "action")
_LENGTHS = {  # the fewest and most frames in which two shots overlap, or in which one fades
    "dissolve": (5, 45),
    "wipe": (8, 25),
    "fade": (4, 25),
    "white fade": (4, 25),
    "titles": (4, 25),
}
_TEXT = "budget river north plan yearly results of the and people water school 2024 growth"
Random = np.random.Generator


def film(
    photo: Image.Image, figure: Image.Image, count: int, is_action: bool, random: Random
) -> np.ndarray:
    """Pan, zoom and shake over a photograph, while a piece of another moves in front of it.

    In an action shot everything moves faster, and a blaze lights up a part of the picture.
    """
    seconds = np.arange(count)[:, None] / RATE

    def wander(size: float, hertz: float) -> np.ndarray:
        phases = random.uniform(0, 7, 3) + seconds * hertz * random.uniform(2, 7, 3)
        return size * np.sin(phases)

    pace = random.choice([0.25, 0.6, 1.2] if is_action else [0, 0.1, 0.25, 0.6])
    shake = random.choice([0, 0.03, 0.08] if is_action else [0, 0, 0.03])
    camera = wander(0.45, pace) + wander(shake, 3) + 0.5
    walk = wander(0.5, random.choice([0.05, 0.2, 0.6]) * (1 + is_action)) + 0.5
    light = 1 + wander(random.choice([0, 0, 0.2]), 0.4)[:, 0]
    figure = figure.resize((random.integers(15, 60), random.integers(25, 80)))
    mask = Image.new("L", figure.size)
    ImageDraw.Draw(mask).ellipse((0, 0, *figure.size), 255)
    pictures = []
    for (x, y, zoom), (left, top, _) in zip(camera.clip(0, 1), walk, strict=True):
        width, height = photo.width * (0.55 + 0.25 * zoom), photo.height * (0.4 + 0.18 * zoom)
        x, y = x * (photo.width - width), y * (photo.height - height)
        picture = photo.resize((WIDTH, HEIGHT), Image.BILINEAR, (x, y, x + width, y + height))
        place = int(left * WIDTH - figure.width / 2), int(top * (HEIGHT - figure.height))
        picture.paste(figure, place, mask)
        pictures.append(np.asarray(picture))
    frames = np.array(pictures, np.float32) * light[:, None, None, None].astype(np.float32)
    if is_action and random.random() < 0.5:
        rows, columns = np.ogrid[:HEIGHT, :WIDTH]
        distance = np.hypot(rows - random.uniform(0, HEIGHT), columns - random.uniform(0, WIDTH))
        blaze = np.exp(-np.square(distance / random.uniform(20, 70)))[..., None] * (255, 170, 80)
        for age, frame in enumerate(frames[random.integers(3, count) :]):
            frame += blaze * 0.85**age
    return frames


def words(random: Random) -> str:
    return " ".join(random.choice(_TEXT.split(), random.integers(2, 5)))


def slide(theme: np.ndarray, count: int, random: Random) -> np.ndarray:
    """A title and a few lines, under a coloured band that all the slides share."""
    image = Image.new("RGB", (3 * WIDTH, 3 * HEIGHT), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, image.width, theme[3] // 8), tuple(theme[:3].tolist()))
    for line in range(random.integers(3, 7)):
        draw.text((30, 45 + 34 * line), words(random), "black", font_size=18 if line else 28)
    return np.tile(np.asarray(image.reduce(3), np.float32), (count, 1, 1, 1))


def title(count: int, random: Random) -> np.ndarray:
    """One light line in the middle of a black screen."""
    image = Image.new("RGB", (3 * WIDTH, 3 * HEIGHT))
    middle, size = (image.width / 2, image.height / 2), int(random.integers(12, 36))
    ImageDraw.Draw(image).text(middle, words(random), "silver", anchor="mm", font_size=size)
    return np.tile(np.asarray(image.reduce(3), np.float32), (count, 1, 1, 1))


def transition(kind: str, old: np.ndarray, new: np.ndarray, random: Random) -> np.ndarray:
    """Return the frames that lead from the end of one shot to the start of the next."""
    share = np.linspace(0, 1, len(old) + 2, dtype=np.float32)[1:-1, None, None, None]
    if kind in ("cut", "flash", "slides", "dissolve"):
        return old + share * (new - old)
    if kind == "wipe":
        return np.where(np.linspace(0, 1, WIDTH)[:, None] < share, new, old)
    ground = 255 if kind == "white fade" else 0
    held = random.integers(20, 70) if kind == "black gap" else random.integers(0, 6)
    hold = np.full((held, HEIGHT, WIDTH, 3), ground, np.float32)
    return np.concatenate([old + share * (ground - old), hold, ground + share * (new - ground)])


def shots(
    kind: str, is_action: bool, photos: list[Path], random: Random
) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield the frames of each transition and of each shot, and whether they are a transition."""
    theme, tail, photo = random.integers(0, 256, 4), None, None
    for number in range(SHOTS):
        overlap = random.integers(*_LENGTHS.get(kind, (0, 1)))
        overlap = random.choice([0, 12]) if kind == "black gap" else overlap
        lead = 0 if tail is None else len(tail)
        count = lead + random.integers(20 if is_action else 35, 60) + overlap
        other, figure = (Image.open(photos[n]) for n in random.integers(0, len(photos), 2))
        # Some cuts lead to another view of the same place.
        is_same_place = photo and kind in ("cut", "flash") and random.random() < 0.4
        photo = photo.transpose(Image.FLIP_LEFT_RIGHT) if is_same_place else other
        if kind == "slides":
            frames = slide(theme, count, random)
        elif kind == "titles" and number % 2:
            frames = title(count, random)
        else:
            frames = film(photo, figure, count, is_action, random)
        if kind == "flash":
            at, decay = random.integers(4, count - 8), random.uniform(0.1, 0.6)
            glare = random.uniform(80, 255) * decay ** np.arange(4)
            frames[at : at + 4] += glare[:, None, None, None]
        if tail is not None:
            yield transition(kind, tail, frames[:lead], random), True
        yield frames[lead : count - overlap], False
        tail = frames[count - overlap :]


def generate(kind: str, look: str, seed: int, photos: list[Path], out: Path) -> list[list[int]]:
    """Write a video. Return each transition's first frame, and the first frame after it."""
    random = np.random.default_rng([seed, KINDS.index(kind), LOOKS.index(look)])
    gain = random.uniform(0.12, 0.3) if look == "dark" else 1
    inner = [(50, 90), (160, 60), (96, 54)][random.integers(3)]
    grain = random.normal(0, 2 * (kind != "slides"), (7, HEIGHT, WIDTH, 1)).astype(np.float32)
    transitions, written = [], 0
    with av.open(str(out), "w") as video:
        stream = video.add_stream("libx264", RATE, {"preset": "superfast", "g": "40"})
        stream.width, stream.height, stream.codec_context.thread_count = WIDTH, HEIGHT, 1
        for frames, is_transition in shots(kind, look == "action", photos, random):
            if is_transition:
                transitions.append([written, written + len(frames)])
            for pixels in frames:
                levels = pixels.clip(0, 255) * gain + grain[written % len(grain)]
                image = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
                if look == "bordered":
                    left, top = (WIDTH - inner[0]) // 2, (HEIGHT - inner[1]) // 2
                    image = image.resize(inner).crop((-left, -top, WIDTH - left, HEIGHT - top))
                image = image.convert("L").convert("RGB") if look == "grey" else image
                video.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(image))))
                written += 1
        video.mux(stream.encode())
    return transitions
