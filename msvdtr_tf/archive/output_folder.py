"""A job's side of its output folder: what is done there, and where new results go."""

import os
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from msvdtr_tf.archive import database as tables
from msvdtr_tf.archive.identity import Content
from msvdtr_tf.archive.recording import Recipe, find_video, follow, holds, record, stored_shots
from msvdtr_tf.archive.result_files import assign_files, turn_to_write, write_files
from msvdtr_tf.archive.rows import read_result
from msvdtr_tf.corpus import Clip
from msvdtr_tf.corpus.filenames import IMAGE_ENDINGS
from msvdtr_tf.inference.segments import CaptionedFile
from msvdtr_tf.inference.writers import Writer
from msvdtr_tf.storage.atomic import writing


class OutputFolder:
    """The folder in which one job keeps its catalog and its result files.

    Args:
        path: The folder. It and its catalog are made if need be.
        stems: The name of each input file's results, from `mirror`.
        writer: The form of the result files.
    """

    def __init__(self, path: Path, stems: dict[Path, PurePath], writer: Writer) -> None:
        self.path, self.stems, self.writer = path, stems, writer
        with writing(path):
            path.mkdir(parents=True, exist_ok=True)
        tables.create(path)
        with tables.transaction(path, writes=True):  # fail before a model is loaded
            pass

    def find_captioned(self, file: Clip, content: Content, recipe: Recipe) -> sqlite3.Row | None:
        """Return the file's row in the catalog, if this recipe's captioner has seen its content."""
        stem = self.stems[file.path]
        with tables.transaction(self.path) as database:
            row = find_video(database, self.path, content, stem, recipe.is_timed)
        if row is None or not recipe.captioned(row) or not holds(row, content):
            return None
        with tables.transaction(self.path, writes=True) as database:
            follow(database, self.path, row, content, file.id)
        return row

    def add(self, result: CaptionedFile, content: Content, recipe: Recipe) -> int:
        """Store new captions, and return their video's id in the catalog."""
        stem = self.stems[result.path]
        with tables.transaction(self.path, writes=True) as database:
            row = find_video(database, self.path, content, stem, recipe.is_timed)
            return record(database, self.path, row, content, recipe, result)

    def publish(self, video: int, path: Path, languages: Sequence[str]) -> bool:
        """Bring a video's result files up to date, and tell whether any had to be written."""
        with turn_to_write(self.path):
            with tables.transaction(self.path, writes=True) as database:
                assign_files(database, video, path, self.stems[path], self.writer, languages)
            return bool(write_files(self.path, video)[0])

    def result(self, video: int) -> CaptionedFile:
        with tables.transaction(self.path) as database:
            return read_result(database, video)

    def uncorrected(self, video: int) -> CaptionedFile:
        with tables.transaction(self.path) as database:
            segments = [segment for _, segment in stored_shots(database, video)]
            return replace(read_result(database, video), segments=segments)


def mirror(inputs: Sequence[Path], files: Sequence[Path]) -> dict[Path, PurePath]:
    """Return the name of each file's results in the output folder, without an ending.

    The tree is mirrored from the folder that holds all the inputs. Files that differ only in their
    endings, such as `a.mp4` and `a.mkv`, keep them so that their results stay apart. A video does
    not give way to an image, since players look for subtitles under the video's bare name.
    """
    absolute = os.path.abspath  # unlike `resolve`, it leaves a link its own name
    root = os.path.commonpath([absolute(p if p.is_dir() else p.parent) for p in inputs])
    places = {file: PurePath(absolute(file)).relative_to(root) for file in files}

    def claims(place: PurePath) -> set[str]:
        return {_folded(place), _folded(place.with_suffix(""))}

    images = {file for file in files if file.suffix.lower() in IMAGE_ENDINGS}
    by_all = Counter(name for place in places.values() for name in claims(place))
    by_videos = Counter(name for file in places.keys() - images for name in claims(places[file]))
    stems = {}
    for file, place in places.items():
        rivals = (by_all if file in images else by_videos)[_folded(place.with_suffix(""))]
        stems[file] = place.with_suffix("") if rivals == 1 else place
    return stems


def _folded(place: PurePath) -> str:
    """Return a name as a file system that ignores case and composition compares it."""
    return unicodedata.normalize("NFC", str(place)).casefold()
