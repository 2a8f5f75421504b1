"""Trains on few and on many generated clips, and compares private memory and speed. For Linux.

    python benchmarks/growth.py [--clips 2000 20000] [--folder DIR] [--json]

Each count is a whole `msvdtr-tf fit` of two epochs, on a file of 30 x 4096 features for each clip.
The speed is the second epoch's. Private memory is the most anonymous memory that the process held,
sampled ten times a second. It excludes the page cache, which the system can reclaim.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

SHAPE = (30, 4096)
WORDS, VALIDATION_CLIPS = 2000, 20
SPARE_BYTES = 2e9  # for the run folder, and so that the disk is never filled
PRIVATE = ("RssAnon:", "RssShmem:", "VmSwap:")


def write_data(folder: Path, clips: int, captions: int) -> None:
    (folder / "features").mkdir()
    (folder / "corpus").mkdir()
    random = np.random.default_rng(0)
    for split, count in {"train": clips, "val": VALIDATION_CLIPS}.items():
        lines = ["video_id\ten"]
        for clip in (f"{split}_{number}" for number in range(count)):
            np.save(folder / "features" / f"{clip}.npy", random.random(SHAPE, np.float32))
            for length in random.integers(4, 11, captions):
                words = (f"w{word}" for word in random.integers(WORDS, size=length))
                lines.append(f"{clip}\t{' '.join(words)}")
        (folder / "corpus" / f"{split}.tsv").write_text("\n".join(lines) + "\n")


def private_bytes(process: int) -> int:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(PRIVATE))


def train(folder: Path, preset: str) -> dict[str, float]:
    command = [sys.executable, "-c", "from msvdtr_cli.main import main; main()", "fit"]
    command += ["--task", "caption", "--preset", preset, "--target", "en", "--epochs", "2"]
    for option, name in {"--data": "corpus", "--features": "features", "--out": "run"}.items():
        command += [option, str(folder / name)]
    peak, start = 0, time.perf_counter()
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        while process.poll() is None:
            peak = max(peak, private_bytes(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        sys.exit(f"fit ended with status {process.returncode}.")
    last_epoch = json.loads((folder / "run/history.jsonl").read_text().splitlines()[-1])
    return {
        "private_memory_gb": peak / 1e9,
        "tokens_per_second": last_epoch["tokens_per_second"],
        "seconds": time.perf_counter() - start,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clips", type=int, nargs="+", default=[2000, 20000])
    parser.add_argument("--captions", type=int, default=4, help="the number of captions per clip")
    parser.add_argument("--preset", default="caption-small")
    parser.add_argument(
        "--folder", type=Path, default=Path(), help="a folder on disk for the generated clips"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"there is no folder {options.folder}")
    needed = (max(options.clips) + VALIDATION_CLIPS) * 4 * np.prod(SHAPE) + SPARE_BYTES
    if (free := shutil.disk_usage(options.folder).free) < needed:
        parser.error(
            f"{options.folder.resolve()} has {free / 1e9:.1f} GB free, and this needs "
            f"{needed / 1e9:.1f}. Give another --folder, or fewer --clips."
        )

    runs: list[dict[str, Any]] = []
    for clips in options.clips:
        with tempfile.TemporaryDirectory(prefix="growth-", dir=options.folder) as folder:
            write_data(Path(folder), clips, options.captions)
            runs.append({"clips": clips, **train(Path(folder), options.preset)})
        runs[-1]["relative_speed"] = runs[-1]["tokens_per_second"] / runs[0]["tokens_per_second"]
    if options.json:
        print(json.dumps({"preset": options.preset, "captions": options.captions, "runs": runs}))
        return
    print("| Clips | Private memory, GB | Tokens/s | Relative speed | Whole run, s |")
    print("|--:|--:|--:|--:|--:|")
    for run in runs:
        print(
            f"| {run['clips']:,} | {run['private_memory_gb']:.2f} "
            f"| {run['tokens_per_second']:,.0f} | {run['relative_speed']:.2f} "
            f"| {run['seconds']:.0f} |"
        )


if __name__ == "__main__":
    main()
