"""Runs one side of a race in a process of its own, so that memory and thread pools stay apart.

A side is a class with `run(watch)`, which does one round's work and returns its `Work`.
"""

import importlib
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self


class Work(NamedTuple):
    """Tokens, sentences or clips, and the floating-point operations that they need, if counted."""

    units: int
    operations: float = 0.0


class Watch:
    """Keeps compiling out of a round's time."""

    def __init__(self) -> None:
        self.compile_seconds = self.paused_seconds = 0.0
        self._compiled: set[object] = set()

    def warm_up(self, job: Callable[[], object], shape: object = None) -> None:
        """For a new shape, run `job` twice. What the first run takes longer is compiling."""
        if shape in self._compiled:
            return
        self._compiled.add(shape)
        start = time.perf_counter()
        job()
        middle = time.perf_counter()
        job()
        end = time.perf_counter()
        self.compile_seconds += max(0.0, (middle - start) - (end - middle))
        self.paused_seconds += end - start


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Worker:
    """Starts building `side`, a `module:Class`, at once. The first `ask` waits for that."""

    def __init__(
        self, side: str, arguments: Mapping[str, Any], python: str = sys.executable
    ) -> None:
        self._side = side
        paths = filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
        environment = {
            **os.environ,
            **dict.fromkeys(["OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"], str(usable_cores())),
            "CUDA_VISIBLE_DEVICES": "-1",
            "PYTHONPATH": os.pathsep.join(paths),
        }
        command = [python, "-P", "-m", "racing.worker", side, json.dumps(arguments)]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def ask(self, request: str) -> Any:
        """Return the answer to `lap`, to `costs`, or of the side's method of that name."""
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            print(request, file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            raise RuntimeError(f"{self._side} ended with status {self._process.wait()}.")
        return json.loads(answer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.communicate()


def _serve(name: str, arguments: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not pass for an answer
    module, _, attribute = name.partition(":")
    side = getattr(importlib.import_module(module), attribute)(**json.loads(arguments))
    watch = Watch()

    def lap() -> dict[str, float]:
        watch.paused_seconds, start = 0.0, time.perf_counter()
        work = side.run(watch)
        return {"seconds": time.perf_counter() - start - watch.paused_seconds, **work._asdict()}

    def costs() -> dict[str, float]:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak *= 1 if sys.platform == "darwin" else 1024
        return {"compile_seconds": watch.compile_seconds, "peak_memory_gb": peak / 1e9}

    for request in map(str.strip, sys.stdin):
        answer = {"lap": lap, "costs": costs}.get(request) or getattr(side, request)
        print(json.dumps(answer()), file=answers, flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
