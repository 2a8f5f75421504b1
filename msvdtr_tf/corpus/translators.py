"""The machine translators that draft a corpus, and the journal that lets a draft resume."""

import json
import logging
import math
import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msvdtr_tf.corpus.lines import decode_lines
from msvdtr_tf.corpus.reading.table import clean
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import canonical
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.atomic import write_text

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Translation:
    """A machine translation of one sentence.

    Attributes:
        text: The translation.
        score: The mean log probability of its tokens, if the translator gives one.
        doubtful: Whether the translator itself thinks that it is probably wrong.
    """

    text: str
    score: float | None = None
    doubtful: bool = False


@dataclass(frozen=True)
class Translator:
    """A machine translator for `draft_sheet`.

    Attributes:
        name: What to call it. An interrupted draft resumes only with a translator of this name.
        source: The code of the language that it reads.
        target: The code of the language that it writes.
        translate: A function that returns one `Translation` for each sentence that it is given.
    """

    name: str
    source: str
    target: str
    translate: Callable[[Sequence[str]], list[Translation]]


def expect_languages(
    name: object, has: tuple[str, str], source: str | None, target: str | None
) -> None:
    """Refuse a run or a sheet whose languages are not those that the user named."""
    for asked, found, flag in zip((source, target), has, ("`source`", "`target`"), strict=True):
        if asked is not None and canonical(asked) != canonical(found):
            raise UserError(f"{name} is from {has[0]} to {has[1]}, but {flag} is {asked}.")


def command_translator(command: str, source: str, target: str, timeout: float = 3600) -> Translator:
    """Make a translator of a program that reads UTF-8 lines and prints one line for each.

    Args:
        command: The program and its arguments. No shell is used. A line that it prints may end
            with a tab and the translation's score.
        source: The language that the program reads.
        target: The language that it writes.
        timeout: The seconds after which it is stopped, for each batch of sentences.

    Returns:
        A translator that starts the program once for each batch.

    Raises:
        UserError: If the command is empty or has an open quote.
    """
    try:
        program, *arguments = shlex.split(command)
    except ValueError as error:
        raise UserError(f"The command {command!r} is empty, or has an open quote.") from error

    def translate(sentences: Sequence[str]) -> list[Translation]:
        text = "".join(f"{sentence}\n" for sentence in sentences)
        try:
            done = subprocess.run(
                [program, *arguments], input=text.encode(), capture_output=True, timeout=timeout
            )
        except subprocess.TimeoutExpired as error:
            raise UserError(
                f"{program} did not answer within {timeout:g} s. Raise `timeout` or lower "
                "`batch_size`, and run the command again to resume the draft."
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


def translate_all(
    sentences: list[str], translator: Translator, journal: Path, batch_size: int
) -> dict[str, Translation]:
    """Translate the sentences that `journal` does not hold yet, and add them to it."""
    owner = f"{translator.name} ({translator.source} to {translator.target})"
    done = _read(journal, owner)
    todo = [sentence for sentence in sentences if sentence not in done]
    if len(todo) < len(sentences):
        logger.info(
            "Resuming: %d of %d are translated.", len(sentences) - len(todo), len(sentences)
        )
    with progress_bar(None, "Translating", "sentence", len(todo)) as bar:
        for start in range(0, len(todo), batch_size):
            batch = todo[start : start + batch_size]
            outputs = translator.translate(batch)
            if len(outputs) != len(batch):
                raise UserError(
                    f"{translator.name} was given {len(batch)} lines and returned {len(outputs)}. "
                    "It must print one line for each, and nothing else."
                )
            pairs = zip(batch, outputs, strict=True)
            new = {text: (clean(each.text), each.score, each.doubtful) for text, each in pairs}
            if not journal.exists():
                write_text(journal, json.dumps(owner) + "\n")
            with journal.open("a") as file:
                file.write(json.dumps(new) + "\n")
                file.flush()
                os.fsync(file.fileno())
            done |= {sentence: Translation(*output) for sentence, output in new.items()}
            bar.update(len(batch))
    return done


def _read(journal: Path, owner: str) -> dict[str, Translation]:
    if not journal.exists():
        return {}
    content = journal.read_bytes()
    whole = content[: content.rfind(b"\n") + 1]  # a kill may have cut the last line
    try:
        found, *batches = map(json.loads, whole.splitlines())
        done = {text: Translation(*output) for batch in batches for text, output in batch.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(f"{journal} is damaged. Delete it to start the draft again.") from error
    if found != owner:
        raise UserError(
            f"This draft was begun with {found}, not with {owner}. Use that again, or delete "
            f"{journal} to start over."
        )
    os.truncate(journal, len(whole))
    return done
