"""Captions a job's files, in this process or on the workers of a Ray cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msvdtr_tf.archive.identity import Content, describe
from msvdtr_tf.archive.progress import JobProgress
from msvdtr_tf.cluster import Lost, spread
from msvdtr_tf.corpus import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.captioner import Captioner
from msvdtr_tf.inference.parts import Part
from msvdtr_tf.inference.segments import CaptionedFile

# A file's captions, and its content if that was asked for and could be read.
Done = tuple[CaptionedFile, Content | None]


@dataclass(frozen=True)
class Task:
    """What to do with each file.

    Attributes:
        languages: The codes of the languages to write.
        shots: Whether to caption each shot.
        window: The length in seconds of the windows to caption, or None.
        identifies: Whether to take the file's checksum, for a catalog.
    """

    languages: Sequence[str]
    shots: bool
    window: float | None
    identifies: bool


@dataclass(frozen=True)
class Cluster:
    """A Ray cluster's address, and the function with which each of its workers loads the models."""

    address: str
    load: Callable[[], Captioner]


def caption_files(
    captioner: Captioner, task: Task, files: Sequence[Clip], cluster: Cluster | None
) -> Iterator[Done]:
    """Caption files with a display of progress, and yield each as soon as it is done."""
    is_timed = task.shots or task.window is not None
    with closing(JobProgress(files, by_size=is_timed)) as progress:
        if cluster and files:
            results = _in_cluster(cluster, _models(captioner, task), task, files, progress)
        else:
            results = _here(captioner, task, files, progress.add_parts)
        for done in results:
            progress.bar.clear()  # the notes and the caller may print
            yield done
            progress.bar.refresh()


def _here(
    captioner: Captioner,
    task: Task,
    files: Sequence[Clip],
    on_batch: Callable[[Sequence[Part]], None] | None = None,
) -> Iterator[Done]:
    contents: dict[Path, Content] = {}

    def identified() -> Iterator[Clip]:
        # This comes before captioning, so that a file that is still growing is done again.
        for file in files:
            with suppress(OSError):
                if task.identifies and (content := Content.of(file.path)).sha256:
                    contents[file.path] = content
            yield file

    for result in captioner.stream(
        identified(), task.languages, shots=task.shots, window=task.window, on_batch=on_batch
    ):
        yield result, contents.pop(result.path, None)


def _in_cluster(
    cluster: Cluster, models: list[Any], task: Task, files: Sequence[Clip], progress: JobProgress
) -> Iterator[Done]:
    start = partial(_start_worker, cluster.load, models, task)
    for file, done in spread(cluster.address, start, files):
        if isinstance(done, Lost):
            done = CaptionedFile(file.id, file.path, error=str(done)), None
        progress.add_file(done[0])
        yield done


def _start_worker(
    load: Callable[[], Captioner], models: list[Any], task: Task
) -> Callable[[Clip], Done]:
    captioner = load()
    if _models(captioner, task) != models:
        raise UserError(
            "Its models or settings differ from this job's. Give every machine the same version "
            "of msvdtr-tf, and the same runs and glossary under the same paths."
        )
    return lambda file: next(_here(captioner, task, [file]))


def _models(captioner: Captioner, task: Task) -> list[Any]:
    translators = filter(None, map(captioner.translator_for, task.languages))
    return [describe(model) for model in (captioner.model, *translators)]
