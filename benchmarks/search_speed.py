"""Times a search on a running `msvdtr-tf serve --catalog` as its catalog grows.

    python benchmarks/search_speed.py [--shots 1000 100000 1000000] [--queries 50]

The shots are generated: each has a random picture embedding, and two captions of made-up words that
are as unevenly common as real ones. The queries use the same words, and the real SigLIP 2 text
tower embeds them. A server is started for each size, and one client on loopback sends one query at
a time. The first query also loads the model and the catalog, so it is reported apart. A million
shots need about 2.5 GB of temporary disk space and 5 GB of memory, which is measured only on Linux.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np

from msvdtr_cli.startup import start_tensorflow

SHOTS_IN_A_VIDEO = 200
WORDS = 20_000
TOP = 10


class Language:
    """Made-up words, whose frequencies follow Zipf's law."""

    def __init__(self, random: np.random.Generator) -> None:
        syllables = [first + vowel for first in "bcçdfghklmnprsştvyz" for vowel in "aeıioöuü"]
        self._words = np.array(["".join(each) for each in random.choice(syllables, (WORDS, 3))])
        weights = 1 / np.arange(1, WORDS + 1)
        self._chances, self._random = weights / weights.sum(), random

    def sentences(self, count: int, words: int) -> list[str]:
        rows = self._random.choice(self._words, (count, words), p=self._chances)
        return [" ".join(row) for row in rows.tolist()]


def add_shots(
    folder: Path, numbers: range, scorer: str, language: Language, random: np.random.Generator
) -> None:
    """Store a shot for each of `numbers`, in videos that are empty files."""
    from msvdtr_tf.archive import database, recording
    from msvdtr_tf.archive.identity import Content
    from msvdtr_tf.inference.segments import CaptionedFile, Segment
    from msvdtr_tf.models.siglip import SiglipScorer

    settings = {"captioner": {"settings": {"check": {"model": scorer}}}}
    recipe = recording.Recipe(True, settings, {"tr": None, "en": None})
    width = SiglipScorer(scorer).width
    database.create(folder)
    with database.transaction(folder, writes=True) as catalog:
        for first in numbers[::SHOTS_IN_A_VIDEO]:
            count = min(SHOTS_IN_A_VIDEO, numbers.stop - first)
            vectors = random.standard_normal((count, width), np.float32)
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            turkish, english = language.sentences(count, 7), language.sentences(count, 10)
            segments = [
                Segment(4 * n, 4 * n + 4, {"tr": turkish[n], "en": english[n]}, embedding=vector)
                for n, vector in enumerate(vectors)
            ]
            (path := folder / f"{first}.mp4").touch()
            result = CaptionedFile(path.stem, path, segments)
            recording.record(catalog, folder, None, Content.of(path), recipe, result)


def time_queries(folder: Path, queries: list[str]) -> tuple[list[float], str]:
    """Return the seconds that each query took, and the server's memory after the last one."""
    command = [sys.executable, "-c", "from msvdtr_cli.main import main; main()", "serve"]
    command += ["--catalog", str(folder), "--port", "0"]
    environment = {name: value for name, value in os.environ.items() if name != "MSVDTR_TOKEN"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as server:
        try:
            address = server.stdout.readline().strip() or sys.exit("The server did not start.")
            connection, seconds = HTTPConnection(urlsplit(address).netloc), []
            for query in queries:
                started = time.perf_counter()
                connection.request("GET", "/v1/catalog/search?" + urlencode({"q": query}))
                reply = json.load(connection.getresponse())
                seconds.append(time.perf_counter() - started)
                if len(reply.get("hits", ())) != TOP:
                    sys.exit(f"The server did not answer with {TOP} hits: {reply}")
            connection.request("GET", "/metrics")
            metrics = connection.getresponse().read().decode()
        finally:
            server.terminate()
    memory = re.search(r"(?m)^process_resident_memory_bytes (.*)", metrics)
    return seconds, f"{float(memory[1]) / 1e6:,.0f}" if memory else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shots", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--queries", type=int, default=50)
    parser.add_argument("--scorer", default="siglip2", help="or a folder of its published files")
    options = parser.parse_args()

    start_tensorflow()
    random = np.random.default_rng(0)
    language = Language(random)
    queries, stored, medians = language.sentences(options.queries + 1, 3), 0, []
    print("| Shots | Median, ms | 95th percentile, ms | Median over the smallest's ", end="")
    print("| First query, s | Server's memory, MB |\n" + "|--:" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for shots in sorted(options.shots):
            add_shots(Path(folder), range(stored, shots), options.scorer, language, random)
            (first, *later), megabytes = time_queries(Path(folder), queries)
            median, slow = np.percentile(later, [50, 95]) * 1000
            stored, medians = shots, [*medians, median]
            cells = f"{shots:,} | {median:.0f} | {slow:.0f} | {median / medians[0]:.2f}"
            print(f"| {cells} | {first:.1f} | {megabytes} |", flush=True)


if __name__ == "__main__":
    main()
