"""How often the default captions of archive footage are true.

    python benchmarks/footage.py DATA val [--keep val.jsonl] [--set KEY=VALUE]

DATA/footage/SPLIT holds single shots, and shots.tsv gives for each its kind, whether it shows
anyone, and the words that may name its subject. A caption counts as true if it has one of those
words and puts no person into a shot of nobody. That misses wrong details, so read the captions too.

`--keep` stores each shot's English candidates as they are written. A later run goes on from that
file, and translates them afresh. Choose settings on `val` only.
"""

import argparse
import csv
import json
import re
import tempfile
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

from msvdtr_cli.startup import start_tensorflow

Row = dict[str, Any]
SCENES = ("people", "animal", "scene")
PEOPLE = (
    "person|people|man|men|woman|women|boy|girl|child|children|kid|someone|lady|guy|crowd|player"
    "|individual|worker|rider|cyclist|hand"
)
TURKISH_CORPORA = ("tatoeba", "flickr/tr", "en_tr/xm3600")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("split", choices=["val", "test"])
    parser.add_argument("--keep", type=Path, metavar="FILE")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    start_tensorflow()
    from msvdtr_tf import load
    from msvdtr_tf.catalog import DEFAULT_TRANSLATOR

    folder = options.data / "footage" / options.split
    shots = read_table(folder / "shots.tsv")
    with tempfile.TemporaryDirectory() as scratch:
        kept = options.keep or Path(scratch, "kept.jsonl")
        videos = [folder / "clips" / f"{shot['id']}.mp4" for shot in shots]
        found = caption(videos, kept, dict(each.split("=", 1) for each in options.set))
    for shot in shots:
        shot["candidates"] = found[shot["id"]]
        shot["en"], shot["confidence"] = shot["candidates"][0]
    translations = load(DEFAULT_TRANSLATOR).decode([shot["en"] for shot in shots])
    for shot, (best,) in zip(shots, translations, strict=True):
        shot["tr"] = best.text
        print(shot["id"], shot["confidence"], shot["en"], shot["tr"], sep="\t")
    rows = (
        row for name in TURKISH_CORPORA for row in read_table(options.data / name / "train.tsv")
    )
    report(shots, {word for row in rows for word in turkish_words(row["tr"])})


def caption(videos: list[Path], kept: Path, settings: Row) -> dict[str, list]:
    """Return each shot's candidates with their confidences, best first."""
    from msvdtr_tf import Captioner

    kept.touch()
    done = {json.loads(line)["id"] for line in kept.read_text("utf-8").splitlines()}

    def keep(parts: Iterable[Any]) -> None:
        with kept.open("a", encoding="utf-8") as file:
            for part in parts:
                candidates = [(each.text, each.confidence) for each in part.view.best(100)]
                record = {"id": part.file.id, "kind": part.view.kind, "candidates": candidates}
                print(json.dumps(record, ensure_ascii=False), file=file)

    if missing := [video for video in videos if video.stem not in done]:
        list(Captioner(settings=settings).stream(missing, "en", on_batch=keep))
    records = map(json.loads, kept.read_text("utf-8").splitlines())
    return {record["id"]: record["candidates"] for record in records}


def report(shots: list[Row], turkish: set[str]) -> None:
    scenes = [shot for shot in shots if shot["kind"] in SCENES]
    counts = {
        "True scenes": [is_true(shot, shot["en"]) for shot in scenes],
        "True scenes in Turkish": [is_true_in_turkish(shot, turkish) for shot in scenes],
        "People invented": [names(PEOPLE, s["en"]) for s in shots if s["people"] == "no"],
        "Blanks silent": [not shot["en"] for shot in shots if shot["kind"] == "blank"],
        "Titles and slides named": [is_true(s, s["en"]) for s in shots if s["kind"] == "text"],
    }
    for name, verdicts in counts.items():
        print(f"{name}: {sum(verdicts)} of {len(verdicts)}")
    print(f"Words in a caption: {mean(len(shot['en'].split()) for shot in scenes):.1f}")
    ratings: dict[bool, list[float]] = {True: [], False: []}
    for shot in scenes:
        for text, confidence in shot["candidates"]:
            if confidence is not None:
                ratings[is_true(shot, text)].append(confidence)
    if pairs := list(product(ratings[True], ratings[False])):
        auc = mean((true > false) + (true == false) / 2 for true, false in pairs)
        print(
            f"AUC, {len(ratings[True])} true candidates to {len(ratings[False])} false: {auc:.3f}"
        )


def is_true(shot: Row, text: str) -> bool:
    return names(shot["subject"], text) and not (shot["people"] == "no" and names(PEOPLE, text))


def is_true_in_turkish(shot: Row, turkish: set[str]) -> bool:
    """The translation must keep the subject, and leave no English outside quotation marks."""
    words = turkish_words(shot["tr"])
    english = re.findall(r"\b[a-z]{4,}\b", " ".join(shot["en"].split('"')[::2]))
    has_english = any(word in words and word not in turkish for word in english)
    has_subject = any(word.startswith(tuple(shot["subject_tr"].split("|"))) for word in words)
    return is_true(shot, shot["en"]) and has_subject and not has_english


def names(words: str, text: str) -> bool:
    forms = {word + ending for word in words.split("|") for ending in ("", "s", "es")}
    return not forms.isdisjoint(re.findall(r"\w+", text.lower()))


def turkish_words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.translate(str.maketrans("İI", "iı")).lower())


def read_table(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


if __name__ == "__main__":
    main()
