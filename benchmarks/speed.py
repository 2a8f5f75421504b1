"""Compares our speed with PyTorch's and CTranslate2's, and training with and without XLA.

    python benchmarks/speed.py --data DIR [--json] [--only KEY,...] [--set KEY=VALUE]... [--quick]

DIR holds tatoeba, msvd, flickr and footage. Install the extras `bench` and `ray` first. To compare
`caption` with an earlier release, install that in another environment and give --release.

Each side runs in its own process with one thread per core (choose the cores with taskset), and the
sides take turns on the same batches. A ratio is the median over the rounds. It is reported only if
both sides compute the same loss, score or features from the same weights.
"""

import argparse
import json
import platform
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import Any

from racing.contests import CONTESTS, Track, matrix_products
from racing.report import describe, tables
from racing.worker import usable_cores

LIBRARIES = ("tensorflow", "keras", "torch", "transformers", "peft", "ctranslate2", "av")


def contest_names(text: str) -> list[str]:
    if unknown := [name for name in text.split(",") if name not in CONTESTS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(CONTESTS)}")
    return text.split(",")


def setting(text: str) -> tuple[str, Any]:
    key, value = text.split("=", 1)
    try:
        return key, json.loads(value)
    except json.JSONDecodeError:
        return key, value  # a string needs no quotes


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--only", type=contest_names, default=list(CONTESTS), metavar="KEY,...")
    parser.add_argument(
        "--set",
        type=setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change the presets on both sides, as in target.vocabulary_size=8000",
    )
    parser.add_argument("--release", metavar="PYTHON", help="the Python of an earlier release")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it works")
    options, start = parser.parse_args(), time.perf_counter()
    if not options.data.is_dir():
        parser.error(f"there is no folder {options.data}")
    try:
        versions = {name: metadata.version(name) for name in LIBRARIES}
    except metadata.PackageNotFoundError as error:
        parser.error(f'{error.name} is missing. In the project\'s folder: pip install ".[bench]"')

    def hold(contest: Callable[[Track], Any]) -> Any:
        print(f"{time.perf_counter() - start:4.0f} s: {contest.__name__}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder, ExitStack() as workers:
            settings = dict(options.set)
            return contest(
                Track(options.data, Path(folder), options.quick, settings, workers, options.release)
            )

    limit = max(hold(matrix_products).values())
    results, failures = {}, {}
    for name in options.only:
        try:
            results[name] = hold(CONTESTS[name])
        except RuntimeError as error:  # the other contests' minutes should not be lost with it
            failures[name] = str(error)
    report = {
        **describe(results, limit),
        "failures": failures,
        "quick": options.quick,
        "settings": dict(options.set),
        "machine": {
            "platform": platform.platform(),
            "cores": usable_cores(),
            "limit_gflops": limit / 1e9,
            "versions": versions,
        },
        "minutes": (time.perf_counter() - start) / 60,
    }
    print(json.dumps(report, indent=2) if options.json else "\n".join(tables(report)))
    if options.quick:
        print("With --quick, the speeds and ratios mean nothing.", file=sys.stderr)
    if failures:
        sys.exit("\n".join(f"{name} failed: {cause}" for name, cause in failures.items()))


if __name__ == "__main__":
    main()
