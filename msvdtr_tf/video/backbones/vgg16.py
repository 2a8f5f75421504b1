"""The paper's features: FC7 of VGG16, with the ImageNet weights that Keras publishes."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from msvdtr_tf.video.backbones.spec import BackboneSpec, PublishedWeights

ADDRESS = (
    "https://storage.googleapis.com/tensorflow/keras-applications/"
    "vgg16/vgg16_weights_tf_dim_ordering_tf_kernels.h5"
)
MD5 = "64373286793e3c8b2b4e3219cbf3544b"
BGR_MEAN = (103.939, 116.779, 123.68)


def download() -> str:
    import keras

    with redirect_stdout(sys.stderr):  # Keras would draw its progress bar on standard output
        return keras.utils.get_file(origin=ADDRESS, file_hash=MD5, cache_subdir="models")


def build(frames: Any, weights: Path) -> Any:
    import keras

    network = keras.applications.VGG16(weights=str(weights))
    up_to_fc7 = keras.Model(network.input, network.get_layer("fc2").output)
    centring = keras.layers.Rescaling(1.0, [-mean for mean in BGR_MEAN])
    return up_to_fc7(centring(keras.ops.flip(frames, axis=-1)))


SPEC = BackboneSpec(
    name="vgg16",
    size=224,
    preprocessing="BGR less the ImageNet mean",
    build=build,
    width=4096,
    weights=PublishedWeights(address=ADDRESS, checksum=f"md5:{MD5}", download=download),
)
