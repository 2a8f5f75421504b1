"""Fills a catalog with given captions, for the tests that read one and need no model."""

from pathlib import PurePath

from msvdtr_tf.archive import Catalog
from msvdtr_tf.archive.identity import Content
from msvdtr_tf.archive.output_folder import OutputFolder
from msvdtr_tf.archive.recording import Recipe
from msvdtr_tf.inference.segments import CaptionedFile, Segment
from msvdtr_tf.inference.writers import Writer


def shot(start, end, tr, en="", **fields):
    return Segment(start, end, {"tr": tr, "en": en}, **fields)


def add_video(folder, path, segments, scorer=None, error=None):
    """Store `segments` as the captions of the file `path`, and write its Turkish subtitles."""
    output = OutputFolder(folder, {path: PurePath(path.stem)}, Writer("srt", is_timed=True))
    settings = {"captioner": {"settings": {"check": {"model": scorer}}}}
    recipe = Recipe(True, settings, dict.fromkeys(segments[0].captions))
    result = CaptionedFile(path.stem, path, list(segments), error)
    video = output.add(result, Content.of(path), recipe)
    output.publish(video, path, ["tr"])
    return Catalog(folder).video(video)
