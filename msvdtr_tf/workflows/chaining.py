"""The earlier import path of `msvdtr_tf.inference.decode.translate_captions`."""

from msvdtr_tf.inference.decode import translate_captions

__all__ = ["translate_captions"]
