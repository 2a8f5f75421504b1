"""What every architecture promises to training, search and export."""

import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf.models.registry import ARCHITECTURES
from tests.tiny_models import SETTINGS, tiny_inputs, tiny_model

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

# A .keras file numbers the layers of each class in the graph's order. Should that order change,
# users' files would no longer load, or would load their weights into one another's places.
SAVED_ORDER = {
    "lstm-captioner": "encoder decoder output",
    "s2vt": "frame_embedding output lower upper",
    "transformer-captioner": "decoder_0 decoder_1 encoder_norm decoder_norm",
    "transformer": "target_embedding source_embedding decoder_0 decoder_1",
    "gated-transformer": "decoder_0 decoder_1 encoder_norm decoder_norm",
    "marian": "decoder_0 decoder_1 encoder_norm decoder_norm",
    "cgru": "source_embedding target_embedding encoder_0 encoder_1 bridge attention_0_key readout",
    "attentive-cgru": "source_embedding target_embedding encoder_0 encoder_1 "
    "bridge frame_embedding attention_0_key attention_1_key readout",
    "initialized-cgru": "source_embedding target_embedding encoder_0 encoder_1 "
    "attention_0_key readout",
}


@pytest.fixture(scope="module", params=sorted(ARCHITECTURES))
def architecture(request):
    return request.param


@pytest.fixture(scope="module")
def model(architecture):
    return tiny_model(architecture)


@pytest.fixture(scope="module")
def inputs(model):
    return tiny_inputs(model, sentences_each=3)


@pytest.fixture(scope="module")
def logits(model, inputs):
    return model(inputs).numpy()


def test_every_architecture_is_tested():
    assert set(SETTINGS) == set(ARCHITECTURES)


def test_stepping_equals_teacher_forcing(model, inputs, logits):
    memory = model.encode(inputs)
    state = {name: tf.repeat(x, 3, axis=0) for name, x in model.initial_state(memory).items()}
    stepped = []
    for token in inputs["targets"].T:
        step_logits, state, attention = model.step(tf.constant(token), state, memory)
        stepped.append(step_logits)
    np.testing.assert_allclose(np.stack(stepped, 1), logits, atol=1e-4)
    for weights in attention.values():
        np.testing.assert_allclose(np.sum(weights, -1), np.ones(6), atol=1e-5)
        assert not np.any(weights[3:, 3:]), "padding got attention"


def test_sentences_that_share_an_input_get_what_copies_of_it_give(model, inputs, logits):
    copied = {name: x if name == "targets" else np.repeat(x, 3, 0) for name, x in inputs.items()}
    np.testing.assert_allclose(model(copied), logits, atol=1e-4)


def test_padding_and_neighbours_change_nothing(model, inputs, logits):
    lengths = {"source": 3, "frames": 2, "targets": 3}
    alone = model({name: x[-1:, : lengths[name]] for name, x in inputs.items()})
    graph = tf.function(model, autograph=False)
    xla = tf.function(lambda batch: graph(batch), jit_compile=True, autograph=False)  # same trace
    for mode, found in {"eager": logits, "graph": graph(inputs), "xla": xla(inputs)}.items():
        np.testing.assert_allclose(found[-1:, :3], alone, atol=1e-4, err_msg=mode)


def test_every_input_matters(model, inputs, logits):
    for name in set(inputs) - {"targets"}:
        assert np.abs(model({**inputs, name: inputs[name][::-1]}) - logits).max() > 1e-3


def test_dropout_is_on_in_training(architecture, model, inputs, logits):
    has_dropout = architecture not in ("lstm-captioner", "s2vt")  # by default
    assert np.allclose(model(inputs, training=True), logits) != has_dropout


def test_layers_keep_the_order_of_saved_files(architecture, model):
    wanted = [model.get_layer(name) for name in SAVED_ORDER[architecture].split()]
    for kind in {type(layer) for layer in wanted}:
        assert [x for x in model.layers if type(x) is kind] == [
            x for x in wanted if type(x) is kind
        ]
