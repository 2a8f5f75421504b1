"""METEOR 1.5 in the language of the text, with the jar that pycocoevalcap ships.

The jar aligns each sentence and reports counts. The score is computed from the counts here, by
the formula of Denkowski and Lavie (2014), so that resampling needs no Java.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import regex
from pycocoevalcap.meteor import meteor as wrapper

from msvdtr_tf.errors import UserError
from msvdtr_tf.language import rules_for
from msvdtr_tf.scoring.metrics import Items, Measurement

JAR = Path(wrapper.__file__).with_name(wrapper.METEOR_JAR)
# The jar's counts come in pairs, the output's and then the reference's: words, function words,
# and for each of four matchers the content words and the function words that it matched.
# The number of chunks and a pair of matched words end the line.
_LENGTHS, _FUNCTION_WORDS, _MATCHERS, _CHUNKS, _MATCHED = 0, 2, 4, 20, 21
_COUNTS = 23
_ANSWER = regex.compile(rf"\d+\.\d+(?: \d+\.\d+){{{_COUNTS - 1}}}")
TIMEOUT_VARIABLE = "MSVDTR_JAVA_TIMEOUT"
# In a Turkish locale Java would lower-case I to ı, in English text too.
_JVM_OPTIONS = ("-Xmx2G", "-Dfile.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US")


@dataclass(frozen=True)
class Setup:
    """METEOR's settings for one language: its code, its matchers' weights and its parameters."""

    code: str
    weights: tuple[float, ...] = (1.0, 0.5)
    alpha: float = 0.75
    beta: float = 1.4
    gamma: float = 0.7
    delta: float = 0.5

    @property
    def matchers(self) -> tuple[str, ...]:
        return ("exact", "stem", "synonym", "paraphrase")[: len(self.weights)]

    def score(self, counts: Sequence[float]) -> float:
        precision, recall = (self._matched_share(counts, side) for side in (0, 1))
        if not precision or not recall:
            return 0.0
        mean = precision * recall / (self.alpha * precision + (1 - self.alpha) * recall)
        fragmentation = 2 * counts[_CHUNKS] / (counts[_MATCHED] + counts[_MATCHED + 1])
        return 100 * mean * (1 - self.gamma * fragmentation**self.beta)

    def _matched_share(self, counts: Sequence[float], side: int) -> float:
        def weigh(content_words: float, function_words: float) -> float:
            return self.delta * content_words + (1 - self.delta) * function_words

        function_words = counts[_FUNCTION_WORDS + side]
        length = weigh(counts[_LENGTHS + side] - function_words, function_words)
        starts = range(_MATCHERS + side, _CHUNKS, 4)
        matched = sum(
            weight * weigh(counts[start], counts[start + 2])
            for weight, start in zip(self.weights, starts, strict=False)
        )
        return matched / length if length else 0.0


# The jar's defaults. Only English matches paraphrases, since pycocoevalcap ships no other table.
ENGLISH = Setup("en", (1.0, 0.6, 0.8, 0.6), 0.85, 0.2, 0.6, 0.75)
_OTHER = Setup("other", (1.0,))
_SETUPS = {
    "en": ENGLISH,
    "cs": Setup("cz", (1.0,), 0.95, 0.2, 0.6, 0.8),
    "de": Setup("de", (1.0, 0.8), 0.95, 1.0, 0.55, 0.55),
    "es": Setup("es", (1.0, 0.8), 0.65, 1.3, 0.5, 0.8),
    "fr": Setup("fr", (1.0, 0.2), 0.9, 1.4, 0.6, 0.65),
    "sv": Setup("se"),
    **{code: Setup(code) for code in ("da", "fi", "hu", "it", "nl", "no", "pt", "ro", "ru", "tr")},
}


def setup_for(language: str) -> Setup:
    """Return a language's settings. A language that METEOR does not support gets exact matching."""
    return _SETUPS.get(language, _OTHER)


def without_separators(items: Items) -> Items:
    """Remove `|||` from the text, because the jar uses it to separate sentences."""
    return items.rewritten(lambda text: text.replace("|||", " "))


def meteor(items: Items, setup: Setup, language: str) -> Measurement:
    """Compute METEOR for every system in one Java process. Raise `JavaError` if Java fails."""
    if setup is ENGLISH:  # coco-caption's command line; -norm tokenises and lowers the case
        arguments, case, patience = ["-norm"], "jar", 90  # the paraphrases are slow to load
    else:
        arguments, case, patience = ["-m", " ".join(setup.matchers)], "lc", 30
        items = items.rewritten(lambda text: _lower(text, language))
    items = without_separators(items)
    requests = [
        " ||| ".join(["SCORE", *dict.fromkeys(references), f"{hypothesis} "])
        for system in items.systems
        for hypothesis, references in zip(system, items.references, strict=True)
    ]
    distinct = list(dict.fromkeys(requests))
    printed = run_jar(JAR, ["-", "-", "-stdio", "-l", setup.code, *arguments], distinct, patience)
    answers = [line.split() for line in printed if _ANSWER.fullmatch(line.strip())]
    if len(answers) != len(distinct):
        raise JavaError(
            f"Java answered for {len(answers)} of {len(distinct)} sentences. Check that "
            "`java -version` works."
        )
    answer_to = dict(zip(distinct, answers, strict=True))
    counts = np.array([answer_to[request] for request in requests], float)
    # A sentence matched whole and in order has no fragmentation, alone or in a sum.
    whole = (counts[:, _LENGTHS : _LENGTHS + 2] == counts[:, _MATCHED:]).all(axis=1)
    counts[whole & (counts[:, _CHUNKS] == 1), _CHUNKS] = 0
    return Measurement(
        counts.reshape(len(items.systems), len(items.ids), _COUNTS),
        setup.score,
        setup.score,
        f"nrefs:{items.reference_count}|case:{case}|as:{setup.code}"
        f"|match:{'+'.join(setup.matchers)}|meteor:1.5",
    )


def _lower(text: str, language: str) -> str:
    """METEOR ignores case, but the jar's own lower-casing is wrong for Turkish."""
    for pattern, new in rules_for("caption", language).before:
        text = regex.sub(pattern, new, text)
    return text.lower()


class JavaError(UserError):
    """Java is not installed, failed, or stopped responding."""


def run_jar(
    jar: Path, arguments: Sequence[str], lines: Sequence[str], patience: float
) -> list[str]:
    """Return the lines that the jar prints. It is stopped after `patience` seconds of silence."""
    java = shutil.which("java")
    if java is None:
        raise JavaError(
            "there is no `java` on the PATH. Install a Java runtime, such as default-jre-headless."
        )
    patience = _timeout_or(patience)
    # Files, unlike pipes, cannot fill up and block either side.
    with (
        tempfile.TemporaryFile() as requests,
        tempfile.TemporaryFile() as answers,
        tempfile.TemporaryFile() as complaints,
    ):
        requests.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))
        requests.seek(0)
        try:
            process = subprocess.Popen(
                [java, *_JVM_OPTIONS, "-jar", jar, *arguments],
                stdin=requests,
                stdout=answers,
                stderr=complaints,
                start_new_session=True,
            )
        except OSError as error:
            raise JavaError(f"{java} does not start: {error.strerror}. Reinstall Java.") from error
        with _stopped_afterwards(process):
            status = _wait(process, answers, patience)
        if status is None:
            raise JavaError(
                f"{java} gave no answer for {patience:g} s and was stopped. Check that "
                f"`java -version` works; on a slow machine, set {TIMEOUT_VARIABLE} to more seconds."
            )
        if status != 0:
            said = " ".join((_read(complaints) or _read(answers)).split())[:300] or "no message"
            raise JavaError(
                f"{java} exited with status {status} ({said}). Check that `java -version` works "
                "and that 2 GB of memory are free."
            )
        return _read(answers).splitlines()


def _timeout_or(default: float) -> float:
    setting = os.environ.get(TIMEOUT_VARIABLE) or default
    with suppress(ValueError):
        if float(setting) > 0:
            return float(setting)
    raise UserError(f"{TIMEOUT_VARIABLE} is {setting!r}. Set it to a number of seconds above 0.")


def _wait(process: subprocess.Popen, answers: IO[bytes], patience: float) -> int | None:
    """Return the exit status, or None if the process writes nothing for `patience` seconds."""
    answered = 0
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(patience)
        size = os.fstat(answers.fileno()).st_size
        if size == answered:
            return None
        answered = size


@contextmanager
def _stopped_afterwards(process: subprocess.Popen) -> Iterator[None]:
    """Stop the process however the block ends, even by a signal that would end Python at once."""

    def stop_and_die(number: int, frame: object) -> None:
        _kill(process)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    fatal = []
    if os.name == "posix" and threading.current_thread() is threading.main_thread():
        ending = (signal.SIGTERM, signal.SIGHUP)
        fatal = [number for number in ending if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, stop_and_die)
        yield
    finally:
        _kill(process)
        process.wait()
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _kill(process: subprocess.Popen) -> None:
    if os.name == "posix":  # `java` is often a script, whose children share its group
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
