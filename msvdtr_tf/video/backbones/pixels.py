"""A descriptor with no weights: which colours and edges a frame has, and roughly where."""

from typing import Any

import numpy as np

from msvdtr_tf.video.backbones.spec import BackboneSpec

SIZE = 48
COLOUR_LEVELS = 3  # a channel, for 27 bins
ORIENTATIONS = 12
THUMBNAIL = 3  # cells a side
BANDS = 8
FAINTEST_EDGE = 0.06  # below this step in a channel's 0..1, an edge is taken for noise


def build(frames: Any, weights: None) -> Any:
    from keras import layers, ops

    pixels = frames / 255.0
    thumbnail = layers.Flatten()(layers.AveragePooling2D(SIZE // THUMBNAIL)(pixels))
    return ops.concatenate([thumbnail, _colours(pixels), *_edges(pixels)], axis=-1)


def _colours(pixels: Any) -> Any:
    """A colour histogram, each pixel shared between its nearest bins."""
    from keras import layers, ops

    coarse = ops.reshape(layers.AveragePooling2D(2)(pixels), (-1, (SIZE // 2) ** 2, 3, 1))
    levels = np.arange(COLOUR_LEVELS, dtype=np.float32)
    shares = ops.relu(1.0 - ops.abs(coarse * (COLOUR_LEVELS - 1.0) - levels))
    red, green, blue = shares[:, :, 0], shares[:, :, 1], shares[:, :, 2]
    counts = ops.einsum("nprg,npb->nrgb", ops.einsum("npr,npg->nprg", red, green), blue)
    return ops.sqrt(layers.Flatten()(counts) / (SIZE // 2) ** 2)


def _edges(pixels: Any) -> list[Any]:
    """The edges' shares by orientation, by column and by row, and their total strength."""
    from keras import layers, ops

    scharr = np.outer([3, 10, 3], [-1, 0, 1]).astype(np.float32) / 16
    padded = ops.pad(pixels, [[0, 0], [1, 1], [1, 1], [0, 0]], mode="symmetric")
    kernels = np.stack([np.eye(3) * kernel[..., None, None] for kernel in (scharr, scharr.T)])
    across, down = (ops.conv(padded, kernel.astype(np.float32)) for kernel in kernels)

    # Summing products over the channels lets opposite steps in two colours add up, not cancel.
    xx, yy, xy = (
        ops.sum(product, axis=-1, keepdims=True)
        for product in (across * across, down * down, across * down)
    )
    strength = ops.relu(ops.sqrt(xx + yy) - FAINTEST_EDGE)
    doubled_angle = ops.concatenate([xx - yy, 2.0 * xy], axis=-1) / (xx + yy + 1e-6)
    bins = np.linspace(0, 2 * np.pi, ORIENTATIONS, endpoint=False)
    closeness = ops.matmul(doubled_angle, np.stack([np.cos(bins), np.sin(bins)]).astype(np.float32))
    votes = ops.exp(ORIENTATIONS * (closeness - 1.0)) * strength

    total = ops.mean(strength, axis=(1, 2))
    band = SIZE // BANDS
    parts = [
        ops.mean(votes, axis=(1, 2)),
        layers.Flatten()(layers.AveragePooling2D((SIZE, band))(strength)) / BANDS,
        layers.Flatten()(layers.AveragePooling2D((band, SIZE))(strength)) / BANDS,
    ]
    return [*(part / (total + 1e-4) for part in parts), total]


SPEC = BackboneSpec(name="pixels", size=SIZE, preprocessing="colours and edges", build=build)
