"""The earlier import path of `msvdtr_tf.corpus.sample.make_sample`."""

from msvdtr_tf.corpus.sample import make_sample

__all__ = ["make_sample"]
