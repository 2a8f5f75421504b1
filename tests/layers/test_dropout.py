import keras
import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf.layers.dropout import Dropout, hashed_masks

SIDE = 512
LIMIT = 5  # standard errors


def masks(rate, seed=1, calls=4):
    layer = Dropout(rate, seed=seed)
    with hashed_masks():
        drop = tf.function(lambda: layer(tf.ones([SIDE, SIDE]), training=True), jit_compile=True)
        return np.stack([drop() for _ in range(calls)])


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.7])
def test_hashed_masks_drop_at_the_rate_in_every_row_and_column(rate):
    found = masks(rate)
    np.testing.assert_allclose(np.unique(found), [0, 1 / (1 - rate)], rtol=1e-6)
    errors = ((found == 0) - rate) / (rate * (1 - rate)) ** 0.5
    assert abs(errors.mean()) * errors.size**0.5 < LIMIT
    for others in (0, 1), (0, 2):
        standard = errors.mean(others) * (errors.size / SIDE) ** 0.5
        assert abs(standard).max() < LIMIT
        assert standard.std() == pytest.approx(1, abs=0.15)  # neither too even nor too uneven


def test_hashed_masks_are_unrelated_at_every_shift_across_calls_and_seeds():
    first, second = masks(0.5, seed=1, calls=2).reshape(2, -1) - 1
    other = masks(0.5, seed=2, calls=1).ravel() - 1
    for partner in first, second, other:
        spectrum = np.fft.rfft(first) * np.fft.rfft(partner).conj()
        correlations = np.fft.irfft(spectrum)[int(partner is first) :] / SIDE
        assert abs(correlations).max() < LIMIT + 1  # the largest of 262,144 shifts


def test_the_seed_decides_and_other_calls_keep_the_masks_of_keras():
    np.testing.assert_array_equal(masks(0.5), masks(0.5))
    ones = tf.ones([8, 8])
    expected = keras.layers.Dropout(0.5, seed=3)(ones, training=True)
    np.testing.assert_array_equal(Dropout(0.5, seed=3)(ones, training=True), expected)
    with hashed_masks():
        np.testing.assert_array_equal(Dropout(0.5)(ones), ones)
