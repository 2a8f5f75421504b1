"""How well cuts are found in videos joined from MSVD's clips.

    python benchmarks/shots.py DATA --split train --thresholds 12 14 16 18 20
    python benchmarks/shots.py DATA --split val test [--rate 25] [--sheet unlabelled.png]

DATA holds `msvd/clips` and the splits in `msvd/en`. The clips are shuffled and joined, 25 to a
video, so every join is a known cut. The threshold is the highest whole number that finds 98% of
the joins between training clips.

Many clips hold cuts of their own, and finding one is no error. shots_own_cuts.tsv has a
model-labelled verdict on each detection inside a validation or test clip, made from the pictures
that `--sheet` draws. `cut` includes fades and dissolves to another shot. `motion`, `flash`, `fade`
and `repeat` (the same change found twice) are false, and so is a detection without a label.
"""

import argparse
import random
import tempfile
from bisect import bisect_right
from collections import Counter, defaultdict
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from PIL import Image, ImageDraw

from msvdtr_tf.corpus import read_corpus, read_lines
from msvdtr_tf.video.inputs import FrameLimit
from msvdtr_tf.video.media import open_media
from msvdtr_tf.video.shots import CUT_THRESHOLD, FrameScore, cut_scores, shot_boundaries

CLIPS_A_VIDEO = 25
WIDTH, HEIGHT = 320, 224
TOLERANCE = 2  # frames
TICK = Fraction(1, 1000)
LABELS = Path(__file__).with_name("shots_own_cuts.tsv")


class Frame(NamedTuple):
    """A frame of a joined video: when it appears, and which frame of which clip it shows."""

    time: Fraction
    clip: Path
    number: int


def join(clips: list[Path], out: Path, rate: int | None) -> list[Frame]:
    """Write the clips one after another at their own speed. With a `rate`, frames are repeated."""
    frames: list[Frame] = []
    clock = Fraction(0)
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
                        frames.append(Frame(picture.pts * TICK, clip, number))
                        clock += Fraction(1, rate) if rate else length
        video.mux(stream.encode())
    return frames


def detections(scores: list[FrameScore], thresholds: list[float]) -> dict[str, list[Fraction]]:
    """Return the times of the cuts at each threshold, and of those that `caption` keeps."""

    def cuts(threshold: float) -> list[Fraction]:
        return [frame.start for frame in scores if frame.score >= threshold]

    kept = set(shot_boundaries(scores))
    return {f"all, at threshold {threshold:g}": cuts(threshold) for threshold in thresholds} | {
        "those left after merging short shots": [cut for cut in cuts(CUT_THRESHOLD) if cut in kept]
    }


def match(found: list[int], joins: list[int]) -> tuple[int, list[int]]:
    """Pair each join with one detection. Return the number of pairs and the detections left."""
    left = list(found)
    for frame in joins:
        if near := [other for other in left if abs(other - frame) <= TOLERANCE]:
            left.remove(min(near, key=lambda other: abs(other - frame)))
    return len(found) - len(left), left


def draw_sheet(frames: list[Frame], out: Path) -> None:
    """Draw the two frames before each detection and the two from it on, to be labelled."""
    width, height, columns = 96, 72, 3
    size = columns * (4 * width + 12), -(-len(frames) // columns) * (height + 12)
    sheet = Image.new("RGB", size, "white")
    for place, (_, clip, number) in enumerate(frames):
        x, y = place % columns * (4 * width + 12), place // columns * (height + 12)
        ImageDraw.Draw(sheet).text((x, y), f"{place}: {clip.stem} {number}", fill="black")
        with open_media(clip, FrameLimit()) as media:
            for column, (_, frame) in enumerate(media.frames(), 2 - number):
                if 0 <= column < 4:
                    picture = frame.to_image(width=width, height=height)
                    sheet.paste(picture, (x + column * width, y + 12))
    sheet.save(out)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", nargs="+", default=["val", "test"])
    parser.add_argument("--thresholds", nargs="+", type=float, default=[CUT_THRESHOLD])
    parser.add_argument("--rate", type=int, help="repeat frames to reach this many a second")
    parser.add_argument("--sheet", type=Path, help="draw the detections that have no label")
    options = parser.parse_args()
    splits = read_corpus(options.data / "msvd/en").splits
    ids = sorted({row.clip for split in options.split for row in splits[split]})
    random.Random(0).shuffle(ids)
    clips = [options.data / f"msvd/clips/{clip}.mp4" for clip in ids]
    rows = [line.split("\t") for line in read_lines(LABELS)[1:]]
    labels = {(clip, int(number)): verdict for clip, number, verdict in rows}

    frame_count = join_count = 0
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    unlabelled = {}
    for first in range(0, len(clips), CLIPS_A_VIDEO):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "joined.mkv")
            frames = join(clips[first : first + CLIPS_A_VIDEO], path, options.rate)
            with open_media(path, FrameLimit()) as media:
                scores = list(cut_scores(media))
        times = [frame.time for frame in frames]
        joins = [n for n in range(1, len(frames)) if frames[n].clip != frames[n - 1].clip]
        frame_count, join_count = frame_count + len(frames), join_count + len(joins)
        for name, cuts in detections(scores, options.thresholds).items():
            hits, others = match([bisect_right(times, cut) - 1 for cut in cuts], joins)
            counts[name].update(found=len(cuts), hits=hits)
            for frame in (frames[n] for n in others):
                counts[name][verdict := labels.get((frame.clip.stem, frame.number), "none")] += 1
                if verdict == "none":
                    unlabelled[frame] = f"{frame.clip.stem}\t{frame.number}"

    print(f"{len(clips)} clips, {frame_count:,} frames, {join_count} joins.")
    print(
        "| Cuts | Detections | Joins found | Clips' own cuts | Unlabelled | False, with labels"
        " | False, if only joins are cuts |\n|---|---|---|---|---|---|---|"
    )
    for name, count in counts.items():
        found, hits, own = count["found"], count["hits"], count["cut"]
        false = (f"{n} ({n / max(found, 1):.1%})" for n in (found - hits - own, found - hits))
        cells = name, found, f"{hits} ({hits / join_count:.1%})", own, count["none"], *false
        print("|", " | ".join(map(str, cells)), "|")
    if options.sheet and unlabelled:
        draw_sheet(list(unlabelled), options.sheet)
        print(*unlabelled.values(), sep="\n")


if __name__ == "__main__":
    main()
