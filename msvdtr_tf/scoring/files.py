"""The earlier import path of `msvdtr_tf.scoring.inputs`."""

from msvdtr_tf.scoring.inputs import Inputs, read_inputs

__all__ = ["Inputs", "read_inputs"]
