import keras
import numpy as np
import pytest

from msvdtr_tf.layers.recurrent import LSTM, RNN, HoistedGRUCell, HoistedLSTMCell

OPTIONS = {"return_sequences": True, "return_state": True}


@pytest.mark.parametrize("go_backwards", [False, True])
@pytest.mark.parametrize(
    ("stock", "runner", "cell"),
    [(keras.layers.GRU, RNN, HoistedGRUCell), (keras.layers.LSTM, LSTM, HoistedLSTMCell)],
)
def test_the_same_weights_give_what_the_stock_layer_gives(stock, runner, cell, go_backwards):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(2, 4, 3)).astype("float32")
    mask = np.array([[True] * 4, [True, True, False, False]])
    theirs = stock(5, go_backwards=go_backwards, **OPTIONS)
    ours = runner(cell(5), go_backwards=go_backwards, **OPTIONS)
    for layer in (theirs, ours):
        layer.build(inputs.shape)
    theirs.set_weights([random.normal(size=weight.shape) for weight in theirs.weights])
    ours.set_weights(theirs.get_weights())
    for found, expected in zip(ours(inputs, mask=mask), theirs(inputs, mask=mask), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
