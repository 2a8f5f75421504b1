"""How well the boundaries between shots are found.

    python benchmarks/shots.py DATA films
    python benchmarks/shots.py DATA generated [--tuning]
    python benchmarks/shots.py DATA joined [--tuning] [--rate 25] [--sheet unlabelled.png]

`films` are the edited films in DATA/footage/films, with their boundaries.tsv.

`generated` are videos with each kind of transition, filmed from the photographs in DATA/flickr.

`joined` are the clips in DATA/msvd, shuffled and joined 25 to a video, so that every join is a
known cut. Many clips hold cuts of their own, and finding one is no error. shots_own_cuts.tsv has a
model-labelled verdict on each detection inside a validation or test clip, made from the pictures
that `--sheet` draws. `cut` includes fades and dissolves to another shot. `motion`, `flash`, `fade`
and `repeat` (the same change found twice) are false, and so is a detection without a label.

`--tuning` takes the training photographs and clips, and another seed. Change the detector by those
figures only. `--cache` keeps the thumbnails, so that later runs decode nothing.
"""

import argparse
import json
import random
import tempfile
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image, ImageDraw
from shots_generated import KINDS, LOOKS, generate

from msvdtr_tf.corpus import read_corpus, read_lines
from msvdtr_tf.video.inputs import FrameLimit
from msvdtr_tf.video.media import open_media
from msvdtr_tf.video.shots import shot_boundaries
from msvdtr_tf.video.thumbnails import Thumbnail, thumbnails
from msvdtr_tf.video.transitions import find_transitions

CLIPS_A_VIDEO = 25
WIDTH, HEIGHT = 320, 224
TOLERANCE, JOIN_TOLERANCE = 3, 2  # frames
TICK = Fraction(1, 1000)
LABELS = Path(__file__).with_name("shots_own_cuts.tsv")


def read_thumbnails(path: Path) -> list[Thumbnail]:
    with open_media(path, FrameLimit()) as media:
        return list(thumbnails(media))


def cached(file: Path, write: Callable[[Path], Any]) -> tuple[list[Thumbnail], Any]:
    """Return the thumbnails of the video that `write` makes, and what it tells about the video."""
    if not file.exists():
        truth = write(video := file.with_suffix(".mkv"))
        frames = read_thumbnails(video)
        video.unlink()
        pixels = np.array([frame.pixels for frame in frames], np.uint8).transpose(0, 2, 3, 1)
        times = [[str(frame.start), str(frame.end)] for frame in frames]
        np.savez(file, pixels=pixels, notes=json.dumps([times, truth]))
    with np.load(file) as stored:
        times, truth = json.loads(str(stored["notes"]))
        pairs = zip(times, stored["pixels"], strict=True)
        return [Thumbnail(*map(Fraction, shown), pixels) for shown, pixels in pairs], truth


def detect(frames: list[Thumbnail]) -> dict[str, list[int]]:
    """Return the frames at which shots start, both before and after short shots are merged."""
    transitions, starts = find_transitions(frames), [frame.start for frame in frames]
    edges = sorted({time for each in transitions for time in each.boundaries})
    kept = shot_boundaries(transitions, starts[0], frames[-1].end)[1:-1]
    times = {
        "as detected": [time for time in edges if starts[0] < time < frames[-1].end],
        "as used": [time for time in kept if time in edges],  # a long shot's parts are no cuts
    }
    return {name: [bisect_right(starts, time) - 1 for time in each] for name, each in times.items()}


def match(found: list[int], truth: list[list[int]], tolerance: int) -> tuple[list[bool], list[int]]:
    """Pair each transition with one detection. Return which were paired, and those left over."""
    left, hits = list(found), []
    for first, last in truth:
        near = [frame for frame in left if first - tolerance <= frame <= last + tolerance]
        hits.append(bool(near))
        if near:
            left.remove(min(near, key=lambda frame: abs(2 * frame - first - last)))
    return hits, left


def score(frames: list[Thumbnail], truth: list[list[int]], unsure: Iterable = ()) -> Counter[str]:
    """Black within a transition is a segment, so its second edge is counted apart, not as false."""
    found = detect(frames)["as used"]
    hits, left = match(found, truth, TOLERANCE)
    left = match(left, list(unsure), TOLERANCE)[1]
    edges = [frame for frame in left if frames[frame - 1].is_empty != frames[frame].is_empty]
    seconds = sum(match(edges, [each for each in truth if each[0] < each[1]], TOLERANCE)[0])
    return Counter(true=len(truth), found=sum(hits), false=len(left) - seconds, seconds=seconds)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def print_scores(counts: dict[str, Counter[str]]) -> None:
    print_row("Videos", "Boundaries", "Found", "False", "Second edges of black")
    for name, count in counts.items():
        print_row(name, *(count[column] for column in ("true", "found", "false", "seconds")))


def films(options: argparse.Namespace) -> None:
    folder = options.data / "footage/films"
    rows = [line.split("\t")[:4] for line in read_lines(folder / "boundaries.tsv")[1:]]
    counts = {}
    for video in dict.fromkeys(row[0] for row in rows):
        frames = read_thumbnails(folder / video)
        spans = [([int(a), int(b)], kind) for name, a, b, kind in rows if name == video]
        truth = [span for span, kind in spans if kind != "unsure"]
        counts[video] = score(frames, truth, [span for span, kind in spans if kind == "unsure"])
    print_scores(counts | {"all": sum(counts.values(), Counter())})


def generated_videos(options: argparse.Namespace) -> Iterator[tuple[str, str, Any]]:
    split, seed = ("train", 0) if options.tuning else ("test", 1)
    ids = sorted({row.clip for row in read_corpus(options.data / "flickr/en_de").splits[split]})
    photos = [options.data / f"flickr/images/{each}.jpg" for each in ids]
    for kind in KINDS:
        for look in LOOKS:
            write = partial(generate, kind, look, seed, photos)
            yield kind, look, cached(options.cache / f"{kind}-{look}-{seed}.npz", write)


def generated(options: argparse.Namespace) -> None:
    counts: dict[str, Counter[str]] = {name: Counter() for name in (*KINDS, *LOOKS, "all")}
    for kind, look, (frames, truth) in generated_videos(options):
        count = score(frames, truth)
        for name in kind, look, "all":
            counts[name] += count
    print_scores(counts)


def join(clips: list[Path], rate: int | None, out: Path) -> list[tuple[str, int]]:
    """Write the clips one after another at their own speed. With a `rate`, frames are repeated.

    Return the clip that each frame comes from, and its number there.
    """
    sources, clock = [], Fraction(0)
    with av.open(str(out), "w") as video:
        stream = video.add_stream("libx264", 25, {"preset": "ultrafast"}, time_base=TICK)
        stream.width, stream.height, stream.codec_context.thread_count = WIDTH, HEIGHT, 1
        for clip in clips:
            with open_media(clip, FrameLimit()) as media:
                for number, (shown, frame) in enumerate(media.frames()):
                    picture = frame.reformat(WIDTH, HEIGHT, "yuv420p", threads=1)
                    picture.pict_type = av.video.frame.PictureType.NONE
                    length = shown.end - shown.start
                    repeats = max(round(length * rate), 1) if rate else 1
                    for _ in range(repeats):
                        picture.pts, picture.time_base = round(clock / TICK), TICK
                        video.mux(stream.encode(picture))
                        sources.append((clip.stem, number))
                        clock += Fraction(1, rate) if rate else length
        video.mux(stream.encode())
    return sources


def joined_videos(options: argparse.Namespace) -> Iterator[tuple[list[Thumbnail], Any]]:
    names = ["train"] if options.tuning else ["val", "test"]
    splits = read_corpus(options.data / "msvd/en").splits
    ids = sorted({row.clip for name in names for row in splits[name]})
    random.Random(0).shuffle(ids)
    clips = [options.data / f"msvd/clips/{clip}.mp4" for clip in ids]
    for first in range(0, len(clips), CLIPS_A_VIDEO):
        write = partial(join, clips[first : first + CLIPS_A_VIDEO], options.rate)
        yield cached(options.cache / f"{names[-1]}-{options.rate}-{first}.npz", write)


def joined(options: argparse.Namespace) -> None:
    rows = [line.split("\t") for line in read_lines(LABELS)[1:]]
    labels = {(clip, int(number)): verdict for clip, number, verdict in rows}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    unlabelled = set()
    for frames, sources in joined_videos(options):
        joins = [[n, n] for n in range(1, len(frames)) if sources[n][0] != sources[n - 1][0]]
        for name, found in detect(frames).items():
            hits, others = match(found, joins, JOIN_TOLERANCE)
            inside = [tuple(sources[frame]) for frame in others]
            counts[name].update(joins=len(joins), found=len(found), hits=sum(hits))
            counts[name].update(labels.get(source, "none") for source in inside)
            unlabelled.update(set(inside) - set(labels))
    print_row("Cuts", "Joins", "Found", "Detections", "Clips' own cuts", "Unlabelled", "False")
    for name, count in counts.items():
        joins, hits, found, own = (count[key] for key in ("joins", "hits", "found", "cut"))
        false = found - hits - own
        print_row(name, joins, hits, found, own, count["none"], f"{false} ({false / found:.1%})")
    if options.sheet and unlabelled:
        draw_sheet(sorted(unlabelled), options.data / "msvd/clips", options.sheet)
        print(*(f"{clip}\t{number}" for clip, number in sorted(unlabelled)), sep="\n")


def draw_sheet(sources: list[tuple[str, int]], folder: Path, out: Path) -> None:
    """Draw the three frames before each detection and the three from it on, to be labelled."""
    width, height, columns = 80, 60, 3
    size = columns * (6 * width + 12), -(-len(sources) // columns) * (height + 12)
    sheet = Image.new("RGB", size, "white")
    for place, (clip, number) in enumerate(sources):
        x, y = place % columns * (6 * width + 12), place // columns * (height + 12)
        ImageDraw.Draw(sheet).text((x, y), f"{place}: {clip} {number}", fill="black")
        with open_media(folder / f"{clip}.mp4", FrameLimit()) as media:
            for column, (_, frame) in enumerate(media.frames(), 3 - number):
                if 0 <= column < 6:
                    picture = frame.to_image(width=width, height=height)
                    sheet.paste(picture, (x + column * width, y + 12))
    sheet.save(out)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    sets = {each.__name__: each for each in (films, generated, joined)}
    parser.add_argument("data", type=Path)
    parser.add_argument("videos", choices=sets)
    parser.add_argument("--tuning", action="store_true", help="take the videos meant for tuning")
    parser.add_argument("--cache", type=Path, help="an existing folder to keep thumbnails in")
    parser.add_argument("--rate", type=int, help="repeat frames to reach this many a second")
    parser.add_argument("--sheet", type=Path, help="draw the detections that have no label")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.cache = options.cache or Path(folder)
        sets[options.videos](options)


if __name__ == "__main__":
    main()
