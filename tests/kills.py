"""Kills a job at each of its steps. It runs in a script, since TensorFlow cannot be forked."""

import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

_WRITING = {"mkdir", "open", "write", "tofile", "fsync", "replace", "unlink"}


def run_script(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True, timeout=300)


def kill_at_each_step(work):
    """Fork `work(n)` for each n and kill it before its nth step of writing, until one ends."""
    for step in itertools.count():
        if not os.fork():
            _kill_at(step)
            work(step)
            os._exit(0)
        if (code := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
            sys.exit(code)


def _kill_at(step):
    steps = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in _WRITING and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
