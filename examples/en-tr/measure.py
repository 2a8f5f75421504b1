"""Scores a translator on files of English-Turkish pairs, and counts the English that it leaves.

    python measure.py RUN FILE... [--save FOLDER]

An English word is left if the translation has a lower-case word of the source, of four letters or
more, that the reference does not have. So "pizza" counts only where people chose another word.
"""

import argparse
import re
from pathlib import Path

from sources import lower, read_pairs

from msvdtr_tf import load, score


def leaves_english(english: str, translation: str, reference: str) -> bool:
    kept = set(re.findall(r"\b[a-z]{4,}\b", english)) & set(re.findall(r"\w+", lower(translation)))
    return any(word not in lower(reference) for word in kept)


def measure(run: str, files: list[Path], save: Path | None) -> None:
    translator = load(run)
    print("file\tlines\tBLEU\tchrF\tEnglish left\tdoubtful")
    for file in files:
        english, references = zip(*read_pairs(file), strict=True)
        found = [best for (best,) in translator.decode(english)]
        texts = [each.text for each in found]
        scores = score(texts, [[each] for each in references]).scores
        left = sum(map(leaves_english, english, texts, references)) / len(texts)
        doubtful = sum(each.doubtful for each in found) / len(texts)
        figures = f"{scores['bleu']:.1f}\t{scores['chrf']:.1f}\t{left:.1%}\t{doubtful:.1%}"
        print(f"{file}\t{len(texts)}\t{figures}", flush=True)
        if save:
            rows = zip(english, references, found, strict=True)
            lines = (f"{en}\t{tr}\t{x.text}\t{x.score:.3f}\t{x.doubtful}\n" for en, tr, x in rows)
            save.mkdir(parents=True, exist_ok=True)
            (save / f"{file.parent.name}-{file.name}").write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", help="A run folder, or the name of a pretrained translator.")
    parser.add_argument("files", type=Path, nargs="+", help="Files with the columns en and tr.")
    parser.add_argument("--save", type=Path, help="A folder for the translations and their marks.")
    measure(**vars(parser.parse_args()))
