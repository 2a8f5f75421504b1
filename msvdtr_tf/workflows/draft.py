"""The earlier import path of `msvdtr_tf.inference.decode.run_translator`."""

from msvdtr_tf.inference.decode import run_translator

__all__ = ["run_translator"]
