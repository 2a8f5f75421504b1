"""The earlier import path of `msvdtr_tf.inference.subtitles.format_subtitles`."""

from msvdtr_tf.inference.subtitles import format_subtitles

__all__ = ["format_subtitles"]
