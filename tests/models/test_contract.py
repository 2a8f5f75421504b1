"""What every architecture promises to training, search and export."""

import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf.models import testing
from msvdtr_tf.models.registry import ARCHITECTURES
from msvdtr_tf.token_ids import BOS, EOS, PAD
from tests.tiny_models import SETTINGS, tiny_inputs, tiny_model

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

# A .keras file numbers the layers of each class in the graph's order. Should that order change,
# users' files would no longer load, or would load their weights into one another's places.
SAVED_ORDER = {
    "lstm-captioner": "encoder decoder output",
    "smolvlm2": "chat output",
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


@pytest.mark.parametrize("check", testing.CHECKS)
@pytest.mark.slow
def test_the_contract_is_kept(model, check):
    check(model)


@pytest.mark.slow
def test_dropout_is_on_in_training(architecture, model, inputs, logits):
    has_dropout = architecture not in ("lstm-captioner", "s2vt", "smolvlm2")  # by default
    real = inputs["targets"] != 0  # training may skip the padding
    assert np.allclose(model(inputs, training=True)[real], logits[real], atol=1e-4) != has_dropout


def test_layers_keep_the_order_of_saved_files(architecture, model):
    wanted = [model.get_layer(name) for name in SAVED_ORDER[architecture].split()]
    for kind in {type(layer) for layer in wanted}:
        assert [x for x in model.layers if type(x) is kind] == [
            x for x in wanted if type(x) is kind
        ]


def test_generate_is_greedy_by_default_and_finds_likelier_sentences_with_a_beam():
    model = tiny_model("lstm-captioner")
    frames = tiny_inputs(model)["frames"]

    def log_probs(ids):
        targets = np.pad(ids[:, :-1], [(0, 0), (1, 0)], constant_values=BOS)
        return tf.nn.log_softmax(model({"frames": frames, "targets": targets})).numpy()

    def score(ids):
        chosen = np.take_along_axis(log_probs(ids), ids[..., None], 2)[..., 0]
        return np.mean(chosen, 1, where=ids != PAD)

    greedy = model.generate({"frames": frames.tolist()}, max_length=3).numpy()
    words = greedy > EOS
    np.testing.assert_array_equal(greedy[words], 4 + log_probs(greedy)[words][:, 4:].argmax(1))
    assert (greedy == EOS).sum(1).tolist() == [1, 1]
    assert words[:, 0].all() and words.sum(1).max() <= 3
    wide = model.generate({"frames": frames}, beam=400, max_length=3).numpy()
    assert (score(wide) - score(greedy)).min() > -1e-6
    with pytest.raises(ValueError, match=r"keys \['frames'\]"):
        model.generate(frames)
