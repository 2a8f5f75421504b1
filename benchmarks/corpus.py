"""Time and memory of reading a large corpus: python benchmarks/corpus.py [CAPTIONS]..."""

import argparse
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from msvdtr_tf.corpus import read_corpus

CAPTIONS_A_CLIP = 41  # as in MSVD, whose captions have seven words in English and five in Turkish


def write_captions(path: Path, count: int) -> None:
    """One file of pairs with no splits, so that the reader must split it too."""
    rng = random.Random(0)
    english = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 7))) for _ in range(12_000)]
    turkish = ["".join(rng.choices("aeınrlkdşüçğ", k=rng.randint(3, 10))) for _ in range(18_000)]
    with path.open("w", encoding="utf-8") as file:
        file.write("video_id\ten\ttr\n")
        for row in range(count):
            pair = " ".join(rng.choices(english, k=7)), " ".join(rng.choices(turkish, k=5))
            file.write(f"clip{row // CAPTIONS_A_CLIP}\t{pair[0]}\t{pair[1]}\n")


def measure(path: Path) -> tuple[int, float, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    rows = sum(map(len, read_corpus(path).splits.values()))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts kilobytes
    return rows, time.perf_counter() - wall, time.process_time() - cpu, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[200_000, 400_000, 800_000])
    sizes = parser.parse_args().sizes
    print(
        "| Captions | Seconds | CPU seconds | CPU µs per caption | Peak MB |\n|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "captions.tsv")
        for size in sizes:
            write_captions(path, size)
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
                rows, wall, cpu, peak = fresh_process.submit(measure, path).result()
            print(f"| {rows:,} | {wall:.1f} | {cpu:.1f} | {1e6 * cpu / rows:.1f} | {peak:,.0f} |")


if __name__ == "__main__":
    main()
