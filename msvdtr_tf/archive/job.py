"""`caption`: captions files and folder trees, and writes the results so that a job can resume."""

import errno
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from msvdtr_tf.archive.progress import JobProgress
from msvdtr_tf.catalog import DEFAULT_CAPTIONER
from msvdtr_tf.corpus.clips import media_files
from msvdtr_tf.datasets.sources import PathLike
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference import subtitles
from msvdtr_tf.inference.captioner import Captioner, Languages, Model
from msvdtr_tf.inference.parts import check_splitting
from msvdtr_tf.inference.segments import CaptionedFile
from msvdtr_tf.inference.writers import Writer
from msvdtr_tf.storage.atomic import refuse_overwrite, write_bytes, writing

logger = logging.getLogger(__name__)

_LONG_VIDEO_SECONDS = 60


def caption(
    inputs: PathLike | Sequence[PathLike],
    *,
    model: Model = DEFAULT_CAPTIONER,
    target: Languages = None,
    translator: Model | Sequence[Model] = (),
    frames: int | None = None,
    format: str | None = None,
    shots: bool = False,
    window: float | None = None,
    output_dir: PathLike | None = None,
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
        frames: How many frames the model sees of each video or shot. By default, its own number.
        format: The kind of file to write in `output_dir`: `srt` (the default), `vtt`, `jsonl` or
            `tsv`. Subtitles follow shots unless `window` is given.
        shots: Caption each shot of a video instead of the whole video.
        window: Caption each window of this many seconds instead of the whole video.
        output_dir: A folder in which to write the results, mirroring the inputs' folders. An input
            whose results are already there is skipped.

    Returns:
        A result for each file that was not skipped. A file that cannot be read has an `error`, and
        does not affect the others.

    Raises:
        UserError: If there is nothing to caption, a model cannot be loaded or cannot write
            `target`, or `output_dir` cannot be written.
    """
    job = CaptionJob(inputs, format, shots, window, output_dir)
    return list(job.run(Captioner(model, translator, frames=frames), target))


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
        self._stems: dict[Path, Path] = {}
        if output_dir is not None:
            with writing(Path(output_dir)):
                Path(output_dir).mkdir(parents=True, exist_ok=True)
            self._stems = _mirror(paths, [file.path for file in self.files], Path(output_dir))

    def run(self, captioner: Captioner, target: Languages) -> Iterator[CaptionedFile]:
        """Caption what is not done yet, and yield each file once its results are written."""
        languages = captioner.check_languages(target)
        pending = [file for file in self.files if not self._is_done(file.path, languages)]
        if skipped := len(self.files) - len(pending):
            logger.info("Skipping %d of %d files, which are done.", skipped, len(self.files))
        for path, cause in self._unlisted.items():
            logger.warning("Cannot caption %s: %s.", path, cause)
            yield CaptionedFile(path.stem, path, error=cause)
        if not pending:
            return
        for language in languages:  # a translator that fails to load should do so before the work
            captioner.translator_for(language)
        with closing(JobProgress(pending, by_size=self.writer.is_timed)) as progress:
            for result in captioner.stream(
                pending, languages, shots=self._shots, window=self._window, on_batch=progress.add
            ):
                progress.bar.clear()  # the notes and the caller may print
                if self._stems and not result.error:
                    self._write(result, languages)
                self._report(result)
                yield result
                progress.bar.refresh()

    def _outputs(self, file: Path, languages: Sequence[str]) -> dict[str | None, Path]:
        """Return the files to write for an input: one for each language of subtitles, else one."""
        stem = self._stems[file]
        if self.writer.writes_subtitles:
            return {code: Path(f"{stem}.{code}.{self.writer.format}") for code in languages}
        return {None: Path(f"{stem}.{'-'.join(languages)}.{self.writer.format}")}

    def _is_done(self, file: Path, languages: Sequence[str]) -> bool:
        if not self._stems:
            return False
        outputs = self._outputs(file, languages).values()
        existing = list(filter(os.path.isfile, outputs))
        refuse_overwrite(existing, [file])
        return len(existing) == len(outputs)

    def _write(self, result: CaptionedFile, languages: Sequence[str]) -> None:
        for language, path in self._outputs(result.path, languages).items():
            try:
                if not os.path.isfile(path):  # noqa: PTH113 (someone may have corrected it)
                    write_bytes(path, self.writer.render(result, language))
            except UserError as error:
                if getattr(error.__cause__, "errno", None) != errno.ENAMETOOLONG:
                    raise
                result.error = "its name is too long to add an ending to"

    def _report(self, result: CaptionedFile) -> None:
        if result.error:
            logger.warning("Cannot caption %s: %s.", result.path, result.error)
        elif not self.writer.is_timed and (result.segments[0].end or 0) > _LONG_VIDEO_SECONDS:
            logger.info("%s is long for one caption. `shots` gives one for each shot.", result.path)


def _mirror(inputs: Sequence[Path], files: Sequence[Path], output_dir: Path) -> dict[Path, Path]:
    """Return the path of each file's results, without an ending.

    The tree is mirrored from the folder that holds all the inputs. Files that differ only in their
    endings, such as `a.mp4` and `a.jpg`, keep them so that their results stay apart.
    """
    absolute = os.path.abspath  # unlike `resolve`, it leaves a link its own name
    root = os.path.commonpath([absolute(p if p.is_dir() else p.parent) for p in inputs])
    places = {file: output_dir / Path(absolute(file)).relative_to(root) for file in files}
    names = Counter(
        name
        for place in places.values()
        for name in {str(place).casefold(), str(place.with_suffix("")).casefold()}
    )
    return {
        file: place.with_suffix("") if names[str(place.with_suffix("")).casefold()] == 1 else place
        for file, place in places.items()
    }
