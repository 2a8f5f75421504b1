"""What happens to METEOR, and to the other metrics, when Java is absent or broken."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.scoring import score
from msvdtr_tf.scoring.meteor import run_jar

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses sh and /proc")

TEXTS = {"a": "bir adam gitar çalıyor", "b": "bir kedi süt içiyor"}
SLEEP = shutil.which("sleep")
HANG = f'{SLEEP} 60 & echo $$ $! > "$0.pids"; wait'


@pytest.fixture
def java(tmp_path, monkeypatch):
    """Make a shell script the only `java` on the PATH, or leave none."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(script):
        if script is not None:
            (tmp_path / "java").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "java").chmod(0o755)

    return install


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def catches_sigterm(pid):
    caught = Path(f"/proc/{pid}/status").read_text().split("SigCgt:")[1].split()[0]
    return int(caught, 16) >> (signal.SIGTERM - 1) & 1


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "no `java` on the PATH"),
        ("echo out of memory >&2; exit 1", r"status 1 (out of memory)"),
        ("echo hello", "answered for 0 of 2"),
        (HANG, "no answer for 0.5 s"),
    ],
)
def test_meteor_is_left_out_unless_it_was_named(java, monkeypatch, caplog, script, cause):
    java(script)
    if script == HANG:
        monkeypatch.setenv("MSVDTR_JAVA_TIMEOUT", "0.5")
    assert list(score(TEXTS, TEXTS).scores) == ["bleu", "rouge_l", "cider"]
    assert "METEOR is left out" in caplog.text
    assert cause in caplog.text
    with pytest.raises(UserError, match="METEOR cannot run") as refusal:
        score(TEXTS, TEXTS, metrics=["bleu", "meteor"])
    assert cause in str(refusal.value)


@pytest.mark.slow
def test_a_time_out_leaves_no_child_behind(java, tmp_path):
    java(HANG)
    with pytest.raises(UserError, match="no answer"):
        run_jar(Path("any.jar"), [], ["line"] * 100_000, patience=4)
    pids = (tmp_path / "java.pids").read_text().split()
    assert eventually(lambda: all(map(has_ended, pids)))


def test_a_terminated_python_leaves_no_child_behind(java, tmp_path):
    java(HANG)
    code = "from msvdtr_tf.scoring.meteor import run_jar; run_jar('any.jar', [], [], 30)"
    listing = tmp_path / "java.pids"
    with subprocess.Popen([sys.executable, "-c", code]) as python:
        assert eventually(lambda: listing.exists() and listing.read_text())
        assert eventually(lambda: catches_sigterm(python.pid))
        os.kill(python.pid, signal.SIGTERM)
    assert python.returncode == -signal.SIGTERM
    assert eventually(lambda: all(map(has_ended, listing.read_text().split())))


@pytest.mark.slow
def test_a_slow_java_is_left_alone_while_it_answers(java):
    java(f"while read line; do echo $line; {SLEEP} 0.5; done")
    assert run_jar(Path("any.jar"), [], list("abcdefghij"), patience=4) == list("abcdefghij")
