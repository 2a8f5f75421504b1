"""Kills `fit` with SIGKILL at random points, and checks that it resumes to the same weights.

    python benchmarks/kills.py [--points 20] [--seed 0] [--set KEY=VALUE]...

The run is a small captioner with both stages, which writes a checkpoint after every step. A point
is a random one of its operations on the run folder, and a random delay of up to 10 ms after it.
The exit code is 1 unless each run ends with the uninterrupted run's state, best model and history.
"""

import argparse
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import threading
import zipfile
from pathlib import Path

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from tqdm import tqdm

import msvdtr_tf
from msvdtr_tf.storage.run import RunFolder

SETTINGS = {
    "model.width": 16,
    "model.heads": 2,
    "model.feed_forward": 16,
    "model.decoder_layers": 1,
    "target.max_length": 8,
    "training.epochs": 3,
    "training.batch_size": 16,
    "training.learning_rate": 0.02,
    "training.warmup_steps": 2,
    "training.schedule": "plateau",
    "training.plateau_patience": 1,
    "training.validation_beam": 1,
    "training.checkpoint_minutes": 1e-9,
    "self_critical.epochs": 2,
    "self_critical.learning_rate": 0.005,
}
WORDS = ("kedi", "köpek", "kuş", "koşuyor", "uyuyor", "yüzüyor")
FILE_OPERATIONS = {"open", "os.rename", "os.remove", "os.mkdir"}


def write_corpus(folder: Path) -> None:
    generator, features = np.random.default_rng(0), {}
    (folder / "data").mkdir()
    for split, clips in {"train": 36, "val": 9}.items():
        lines = ["video_id\ttr"]
        for number in range(clips):
            clip, shown = f"{split}_{number}", [number % 3, 3 + number // 3 % 3]
            features[clip] = generator.normal(np.eye(6)[shown].sum(0), 0.1, (3, 6))
            caption = " ".join(WORDS[word] for word in shown)
            lines += [f"{clip}\t{caption}", f"{clip}\tbir {caption}"]
        (folder / "data" / f"{split}.tsv").write_text("\n".join(lines), "utf-8")
    np.savez(folder / "features.npz", **features)


def train(run: Path, settings: dict, point: tuple[int, float] | None) -> None:
    """Die at `point`, if there is one. A run that ends leaves the count of its operations."""
    operations = 0

    def watch(event: str, arguments: tuple) -> None:
        nonlocal operations
        if event in FILE_OPERATIONS and str(arguments[0]).startswith(f"{run}{os.sep}"):
            operations += 1
            if point and operations == point[0]:
                threading.Timer(point[1], os.kill, (os.getpid(), signal.SIGKILL)).start()

    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which a killed process leaks
    sys.addaudithook(watch)
    data, features = run.parent / "data", run.parent / "features.npz"
    msvdtr_tf.fit("caption", data, features=features, settings=settings, out=run, resume=True)
    run.with_suffix(".operations").write_text(str(operations))


def in_child(run: Path, settings: dict, point: tuple[int, float] | None = None) -> int | None:
    child = multiprocessing.Process(target=train, args=(run, settings, point))
    child.start()
    child.join()
    return child.exitcode


def result_of(run: RunFolder) -> dict[str, object]:
    with np.load(max(run.checkpoints.glob("step-*"))) as last:
        state = {name: last[name].tobytes() for name in last if name != "state"}
    with zipfile.ZipFile(run.best_model) as archive:
        best = archive.read("model.weights.h5")
    history = [{**record, "tokens_per_second": 0} for record in run.read_history()]
    return {"state": state, "best model": best, "history": history}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    settings = SETTINGS | dict(pair.split("=", 1) for pair in arguments.set)
    multiprocessing.set_start_method("forkserver")
    multiprocessing.set_forkserver_preload(["msvdtr_tf.training.fit"])
    chooser, passed = random.Random(arguments.seed), 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_corpus(folder)
        if in_child(folder / "unbroken", settings):
            return 1
        expected = result_of(RunFolder(folder / "unbroken"))
        operations = int((folder / "unbroken.operations").read_text())
        print("| Operation | Delay, ms | Last checkpoint | Half-written files | Result |")
        print("|--:|--:|---|--:|---|")
        for number in range(arguments.points):
            run = RunFolder(folder / f"killed-{number}")
            point = chooser.randint(1, operations), chooser.uniform(0, 0.01)
            killed = in_child(run.path, settings, point) == -signal.SIGKILL
            last = max((path.stem for path in run.checkpoints.glob("step-*")), default="none")
            partial = len(list(run.path.rglob(".partial-*")))
            if not killed or in_child(run.path, settings):
                verdict = "FAILED to resume" if killed else "NOT KILLED"
            else:
                wrong = [part for part, value in result_of(run).items() if value != expected[part]]
                verdict = f"OTHER {', '.join(wrong)}" if wrong else "same"
            passed += verdict == "same"
            print(
                f"| {point[0]} of {operations} | {1000 * point[1]:.1f} | {last} | {partial} "
                f"| {verdict} |",
                flush=True,
            )
    print(f"\n{passed} of {arguments.points} killed runs match the uninterrupted run.")
    return int(passed < arguments.points)


if __name__ == "__main__":
    sys.exit(main())
