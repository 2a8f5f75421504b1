"""Hands a published model's weights to TensorFlow without copying them."""

import numpy as np
import tensorflow as tf

from msvdtr_tf.storage.tensors import ALIGNMENT


def shared_tensor(array: np.ndarray) -> tf.Tensor:
    """Return a tensor on the array's own memory, if TensorFlow can use that, or else a copy."""
    if array.flags.c_contiguous and array.flags.writeable and not array.ctypes.data % ALIGNMENT:
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.convert_to_tensor(array)
