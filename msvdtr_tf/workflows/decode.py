"""The earlier import path of `msvdtr_tf.inference.decode.subtitle`."""

from msvdtr_tf.inference.decode import subtitle

__all__ = ["subtitle"]
