"""`caption`: captions files and folder trees, and writes the results so that a job can resume."""

import logging
import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from msvdtr_tf.archive.identity import Content, describe
from msvdtr_tf.archive.output_folder import OutputFolder, mirror
from msvdtr_tf.archive.recording import Recipe
from msvdtr_tf.archive.result_files import name_fits
from msvdtr_tf.archive.workers import Cluster, Task, caption_files
from msvdtr_tf.catalog import DEFAULT_CAPTIONER
from msvdtr_tf.corpus import Clip
from msvdtr_tf.corpus.media_files import media_files
from msvdtr_tf.datasets.sources import PathLike
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference import subtitles
from msvdtr_tf.inference.captioner import Captioner, Languages, Model
from msvdtr_tf.inference.glossary import GlossarySource
from msvdtr_tf.inference.parts import check_splitting
from msvdtr_tf.inference.segments import CaptionedFile
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.inference.writers import Writer
from msvdtr_tf.language.codes import canonical

logger = logging.getLogger(__name__)

_LONG_VIDEO_SECONDS = 60


def caption(
    inputs: PathLike | Sequence[PathLike],
    *,
    model: Model = DEFAULT_CAPTIONER,
    target: Languages = None,
    translator: Model | Sequence[Model] = (),
    glossary: GlossarySource | None = None,
    frames: int | None = None,
    settings: Mapping[str, Any] | None = None,
    format: str | None = None,
    shots: bool = False,
    window: float | None = None,
    output_dir: PathLike | None = None,
    ray: str | None = None,
) -> list[CaptionedFile]:
    """Caption videos and images, in Turkish by default.

    Each call loads the models. To load them once for many calls, use `Captioner`.

    Args:
        inputs: A file or a folder, or a list of them. Folders are searched with their subfolders.
        model: The captioner: a pretrained model's name, a run folder, or a loaded model.
        target: The languages to write, as in `"en,tr"`. By default, the language of `translator`,
            or else Turkish.
        translator: A model that translates the captions, or a list with one for each language.
            English is translated into Turkish by `en-tr` unless another is named.
        glossary: Terms and sentences with a fixed translation, as `with_glossary` takes them.
        frames: How many frames the model sees of each video or shot. By default, its own number.
        settings: Changes to how `model` decodes, as for `load`, such as `{"check.threshold": 0.7}`.
        format: The kind of file to write in `output_dir`: `srt` (the default), `vtt`, `jsonl`,
            `csv` or `tsv`. Subtitles follow shots unless `window` is given.
        shots: Caption each shot of a video instead of the whole video.
        window: Caption each window of this many seconds instead of the whole video.
        output_dir: A folder for the results, which mirror the inputs' folders, and for the catalog
            that `search` reads. A file is skipped if the same content was captioned there with the
            same models and settings. A file that a person wrote or edited is never replaced.
        ray: The address of a Ray cluster to spread the files over, or `local` to start one here.
            Its machines must see the files and any runs under the same paths.

    Returns:
        A result for each file that was not skipped. A file that cannot be read has an `error`, and
        does not affect the others.

    Raises:
        UserError: If there is nothing to caption, a model cannot be loaded or cannot write
            `target`, or `output_dir` cannot be written.
    """
    job = CaptionJob(inputs, format, shots, window, output_dir)
    translators = [translator] if isinstance(translator, Model) else translator
    if ray and any(isinstance(each, TrainedModel) for each in (model, *translators)):
        raise UserError("With `ray`, each worker loads the models. Give their names or folders.")
    load = partial(
        Captioner, model, translators, frames=frames, glossary=glossary, settings=settings
    )
    return list(job.run(load(), target, Cluster(ray, load) if ray else None))


class CaptionJob:
    """The files to caption and the form of the results, checked before any model is loaded.

    The arguments are those of `caption`.
    """

    def __init__(
        self,
        inputs: PathLike | Sequence[PathLike],
        format: str | None,
        shots: bool,
        window: float | None,
        output_dir: PathLike | None,
    ) -> None:
        format = format or ("tsv" if output_dir is None else "srt")
        check_splitting(shots, window)
        self._shots, self._window = shots or (format in subtitles.FORMATS and not window), window
        self.writer = Writer(format, is_timed=self._shots or window is not None)
        paths = list(map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs))
        self._unlisted: dict[Path, str] = {}
        self.files = list(media_files(paths, self._unlisted).values())
        if not self.files:
            causes = [f"Cannot read {path}: {cause}." for path, cause in self._unlisted.items()]
            places = ", ".join(map(str, paths)) or "`inputs`"
            raise UserError(" ".join(causes) or f"There is no video or image in {places}.")
        self._output: OutputFolder | None = None
        if output_dir is not None:
            stems = mirror(paths, [file.path for file in self.files])
            self._output = OutputFolder(Path(output_dir), stems, self.writer)

    def run(
        self, captioner: Captioner, target: Languages, cluster: Cluster | None = None
    ) -> Iterator[CaptionedFile]:
        """Caption what is not done yet, and yield each file once its results are written."""
        languages = captioner.check_languages(target)
        for language in languages:  # a translator that fails to load should do so before the work
            captioner.translator_for(language)
        unlisted = [CaptionedFile(p.stem, p, error=cause) for p, cause in self._unlisted.items()]
        if self._output:
            results = self._fill(self._output, captioner, languages, cluster)
        else:
            results = self._caption(captioner, languages, cluster)
        captions, doubtful, is_checked = 0, 0, False
        for result in chain(unlisted, results):
            self._report(result)
            captions += sum(any(segment.captions.values()) for segment in result.segments)
            doubtful += sum(segment.doubtful for segment in result.segments)
            is_checked |= any(segment.confidence is not None for segment in result.segments)
            yield result
        if doubtful or (is_checked and self._output):
            logger.info(
                "%d of %d captions %s doubtful.%s",
                *(doubtful, captions, "is" if doubtful == 1 else "are"),
                " The formats jsonl and csv mark them." if doubtful else "",
            )

    def _caption(
        self, captioner: Captioner, languages: Sequence[str], cluster: Cluster | None
    ) -> Iterator[CaptionedFile]:
        """Caption every file, and yield the results in the order of the files."""
        task, early = Task(languages, self._shots, self._window, identifies=False), {}
        waiting = deque(file.path for file in self.files)
        for result, _ in caption_files(captioner, task, self.files, cluster):
            early[result.path] = result
            while waiting and waiting[0] in early:
                yield early.pop(waiting.popleft())

    def _fill(
        self,
        output: OutputFolder,
        captioner: Captioner,
        languages: Sequence[str],
        cluster: Cluster | None,
    ) -> Iterator[CaptionedFile]:
        """Caption into the catalog what it lacks, and write the result files from there."""
        recipe, pending, skipped = self._recipe(captioner, languages), [], 0
        for file in self.files:
            if not name_fits(output.stems[file.path], self.writer, languages):
                cause = "its name is too long to add an ending to"
                yield CaptionedFile(file.id, file.path, error=cause)
                continue
            video, is_done = None, False
            with suppress(OSError):  # captioning it will say why it cannot be read
                video, is_done = _reuse(output, file, captioner, recipe)
            if video is None:
                pending.append(file)
                continue
            skipped += is_done
            if output.publish(video, file.path, languages) or not is_done:
                result = replace(output.result(video), id=file.id, path=file.path)
                yield result.in_languages(languages)
        if skipped:
            logger.info("Skipping %d of %d files, which are done.", skipped, len(self.files))

        task = Task(list(recipe.translators), self._shots, self._window, identifies=True)
        for result, content in caption_files(captioner, task, pending, cluster):
            if content and result.segments:
                video = output.add(result, content, recipe)
                output.publish(video, result.path, languages)
                result = output.result(video)
            elif not result.error:
                result.error = "it could not be read when its turn came"
            yield result.in_languages(languages)

    def _recipe(self, captioner: Captioner, languages: Sequence[str]) -> Recipe:
        translators = {}
        # English that is written on the way is kept too, for search and for suggestions.
        english = ["en"] if "en" in map(canonical, captioner.model.config.target.languages) else []
        for language in dict.fromkeys([*languages, *english]):
            translator = captioner.translator_for(language)
            translators[language] = translator and describe(translator)
        settings = {"captioner": describe(captioner.model), "window": self._window}
        return Recipe(self.writer.is_timed, settings, translators)

    def _report(self, result: CaptionedFile) -> None:
        if result.error:
            extent = "all of " if result.segments else ""
            logger.warning("Cannot caption %s%s: %s.", extent, result.path, result.error)
        elif not self.writer.is_timed and (result.segments[0].end or 0) > _LONG_VIDEO_SECONDS:
            logger.info("%s is long for one caption. `shots` gives one for each shot.", result.path)


def _reuse(
    output: OutputFolder, file: Clip, captioner: Captioner, recipe: Recipe
) -> tuple[int | None, bool]:
    """Return a file's id in the catalog, and whether it needed no work, not even a translation.

    The id is None if the file must be captioned.
    """
    row = output.find_captioned(file, content := Content.of(file.path), recipe)
    if row is None:
        return None, False
    if recipe.translated(row):
        return row["id"], True
    stored = output.uncorrected(row["id"])
    if not (segments := captioner.translate_again(stored.segments, list(recipe.translators))):
        return None, False
    result = replace(stored, id=file.id, path=file.path, segments=segments)
    return output.add(result, content, recipe), False
