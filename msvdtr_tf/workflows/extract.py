"""The earlier import path of `msvdtr_tf.video.extraction.extract`."""

from msvdtr_tf.video.extraction import extract

__all__ = ["extract"]
