"""Recognises pictures of nothing from their pixels: one flat colour, noise, or colour bars."""

import tensorflow as tf

SIZE = 224  # pictures are judged at this size
_BORDER = 32  # no pixel of a black border is brighter than this, out of 255
_FLAT = 8  # how far a flat picture may stray from its mean colour, once its grain is averaged out
_SPECKS = 50  # pixels
_LAG = 4  # noise is unrelated to itself this many pixels away
_MOST_CORRELATION = 0.15
_MOST_TINT = 16
_BARS = (1, 2, 3, 4, 5, 6)  # blue, green, cyan, red, magenta and yellow, as the bits R, G and B


def are_blank(pictures: tf.Tensor) -> tf.Tensor:
    """Tell which of the RGB pictures `[N, height, width, 3]`, of 0 to 255, show nothing."""
    resized = tf.image.resize(pictures, [SIZE, SIZE], antialias=True)
    return tf.map_fn(_is_blank, resized, fn_output_signature=tf.TensorSpec([], tf.bool))


def _is_blank(picture: tf.Tensor) -> tf.Tensor:
    inside = _without_borders(picture)
    return _is_flat(picture) | _is_flat(inside) | _is_noise(inside) | _is_bars(inside)


def _without_borders(picture: tf.Tensor) -> tf.Tensor:
    """Cut off equal black borders at opposite sides, and the soft edge next to them."""

    def border(other_axis: int) -> tf.Tensor:
        is_lit = tf.reduce_max(picture, [other_axis, 2]) > _BORDER
        width = tf.argmax(tf.cast(is_lit | is_lit[::-1], tf.int32), output_type=tf.int32)
        return tf.where((width > 0) & (width < SIZE // 4), width + 3, 0)

    top, left = border(1), border(0)
    inside = picture[top : SIZE - top, left : SIZE - left]
    return tf.image.resize(inside, [SIZE, SIZE], "nearest")


def _is_flat(picture: tf.Tensor) -> tf.Tensor:
    """A flat picture may have grain and a little dust, but not the many specks of a night sky."""
    centred = picture - tf.reduce_mean(picture, [0, 1])
    coarse = tf.nn.avg_pool2d(centred[None], 4, 4, "VALID")
    is_speck = tf.reduce_max(centred, 2) > _FLAT + 4 * tf.math.reduce_std(centred)
    return (tf.reduce_max(tf.abs(coarse)) < _FLAT) & (tf.math.count_nonzero(is_speck) < _SPECKS)


def _is_noise(picture: tf.Tensor) -> tf.Tensor:
    """Noise has no shapes. Unlike stars it is everywhere, and unlike grass it has no tint."""
    tint = tf.reduce_mean(picture, [0, 1])
    is_grey = tf.reduce_max(tint) - tf.reduce_min(tint) < _MOST_TINT
    grey = tf.reduce_mean(picture, 2)
    grey -= tf.reduce_mean(grey)
    across = tf.reduce_mean(grey[:, _LAG:] * grey[:, :-_LAG])
    down = tf.reduce_mean(grey[_LAG:] * grey[:-_LAG])
    strengths = tf.nn.avg_pool2d(tf.square(grey)[None, :, :, None], SIZE // 8, SIZE // 8, "VALID")
    variance = tf.reduce_mean(strengths)
    is_shapeless = tf.maximum(tf.abs(across), tf.abs(down)) < _MOST_CORRELATION * variance
    return is_grey & is_shapeless & (tf.reduce_min(strengths) > variance / 2)


def _is_bars(picture: tf.Tensor) -> tf.Tensor:
    """In each standard pattern, the upper half has upright bars of all six strong colours."""
    upper = picture[: SIZE // 2]
    columns = tf.sort(upper[::8], axis=0)[SIZE // 32]  # the median ignores a station's name
    is_like_column = tf.reduce_max(tf.abs(upper - columns), 2) < 32
    brightest, darkest = tf.reduce_max(columns, 1), tf.reduce_min(columns, 1)
    bits = tf.cast(columns > (brightest + darkest)[:, None] / 2, tf.int32)
    colours = tf.where(brightest - darkest > 80, tf.reduce_sum(bits * [4, 2, 1], 1), 0)
    widths = tf.math.count_nonzero(tf.equal(colours[:, None], _BARS), 0)
    is_upright = tf.reduce_mean(tf.cast(is_like_column, tf.float32)) > 0.8
    return is_upright & tf.reduce_all(widths > SIZE // 16)
