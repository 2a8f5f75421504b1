"""What drafts the translations."""

import math
import shlex
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msvdtr_tf.corpus.lines import decode_lines
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import canonical


@dataclass(frozen=True)
class Translation:
    """`score` is the mean log probability of a token, if the translator gives one."""

    text: str
    score: float | None = None


@dataclass(frozen=True)
class Translator:
    """`name` tells translators apart, so that an interrupted draft resumes only with its own."""

    name: str
    source: str
    target: str
    translate: Callable[[Sequence[str]], list[Translation]]


def expect_languages(
    name: object, has: tuple[str, str], source: str | None, target: str | None
) -> None:
    """Refuse a run or a sheet whose languages are not those that the user named."""
    for asked, found, flag in zip((source, target), has, ("--source", "--target"), strict=True):
        if asked is not None and canonical(asked) != canonical(found):
            raise UserError(f"{name} is from {has[0]} to {has[1]}, but {flag} is {asked}.")


def command_translator(command: str, source: str, target: str, timeout: float = 3600) -> Translator:
    """Translate with a program that reads UTF-8 lines and prints one line for each.

    A line may end with a tab and its score. No shell is involved. The program is stopped if it
    takes more than `timeout` seconds over one batch.
    """
    try:
        program, *arguments = shlex.split(command)
    except ValueError as error:
        raise UserError(f"--command {command!r} is empty, or has an open quote.") from error

    def translate(sentences: Sequence[str]) -> list[Translation]:
        text = "".join(f"{sentence}\n" for sentence in sentences)
        try:
            done = subprocess.run(
                [program, *arguments], input=text.encode(), capture_output=True, timeout=timeout
            )
        except subprocess.TimeoutExpired as error:
            raise UserError(
                f"{program} did not answer within {timeout:g} s. Raise --timeout or lower "
                "--batch-size, and run the command again to resume the draft."
            ) from error
        except OSError as error:
            raise UserError(f"Cannot run {program}: {error.strerror}.") from error
        if done.returncode:
            last_words = done.stderr.decode(errors="replace").strip()[-500:]
            raise UserError(
                f"{program} ended with status {done.returncode}. Run the same command again to "
                f"resume the draft. {last_words}".strip()
            )
        return [_parse(line) for line in decode_lines(done.stdout, f"The output of {program}")]

    return Translator(command, canonical(source), canonical(target), translate)


def _parse(line: str) -> Translation:
    text, tab, last = line.rpartition("\t")
    try:
        score = float(last)
    except ValueError:
        return Translation(line)
    return Translation(text, score if math.isfinite(score) else None) if tab else Translation(line)
