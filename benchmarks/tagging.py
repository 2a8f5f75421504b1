"""Noun and verb counts beside a treebank's: python benchmarks/tagging.py FILE.conllu [LANG]"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import correlation, fmean

from msvdtr_tf.corpus import read_lines
from msvdtr_tf.corpus.statistics import Counts, tagger_for


def gold_sentences(path: Path) -> Iterator[tuple[str, Counts]]:
    for block in "\n".join(read_lines(path)).strip().split("\n\n"):
        lines = block.split("\n")
        text = next(line for line in lines if line.startswith("# text = ")).partition(" = ")[2]
        tags = [line.split("\t")[3] for line in lines if not line.startswith("#")]
        yield text, Counts(tags.count("NOUN"), tags.count("VERB"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebank", type=Path)
    parser.add_argument("language", nargs="?", default="tr")
    arguments = parser.parse_args()
    texts, gold = zip(*gold_sentences(arguments.treebank), strict=True)
    found = list(map(tagger_for(arguments.language), texts))
    print(f"| {len(texts)} sentences | Gold | Counted | Mean error per sentence | Correlation |")
    print("|---|---|---|---|---|")
    for index, kind in enumerate(Counts._fields):
        right, ours = [counts[index] for counts in gold], [counts[index] for counts in found]
        error = fmean(abs(a - b) for a, b in zip(right, ours, strict=True))
        agreement = correlation(right, ours)
        print(f"| {kind} | {sum(right):,} | {sum(ours):,} | {error:.2f} | {agreement:.2f} |")


if __name__ == "__main__":
    main()
