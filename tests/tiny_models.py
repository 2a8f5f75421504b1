"""Small models of every architecture, and inputs for them."""

import keras
import numpy as np

from msvdtr_tf.models.registry import ARCHITECTURES
from msvdtr_tf.token_ids import BOS, EOS
from tests.tiny_smolvlm2 import base_of_size

VOCABULARY, WIDTH = 11, 6

_TRANSFORMER = {
    "width": 8,
    "heads": 2,
    "feed_forward": 12,
    "encoder_layers": 1,
    "decoder_layers": 2,
}
_RECURRENT = {"units": 5, "embedding": 4}
SETTINGS = {
    "lstm-captioner": _RECURRENT,
    "s2vt": _RECURRENT,
    "transformer-captioner": {**_TRANSFORMER, "scale_features": True},
    "transformer": {**_TRANSFORMER, "norm_first": False},
    "gated-transformer": {**_TRANSFORMER, "shared_embeddings": True},
    "marian": _TRANSFORMER,
    "smolvlm2": {"lora_rank": 2, "prompt": "?"},
    "cgru": _RECURRENT,
    "attentive-cgru": {**_RECURRENT, "output": "simple"},
    "initialized-cgru": _RECURRENT,
}


def tiny_settings(architecture, vocabulary=VOCABULARY, width=WIDTH):
    """A pretrained architecture also needs a base model of the right sizes."""
    base = {"base": base_of_size(vocabulary, width)} if architecture == "smolvlm2" else {}
    return {**SETTINGS[architecture], **base}


def tiny_model(architecture, vocabulary=VOCABULARY, **settings):
    """Every weight is random, biases too, so that none can go unused without a test noticing."""
    keras.utils.set_random_seed(0)
    model = ARCHITECTURES[architecture](
        target_vocabulary=vocabulary,
        source_vocabulary=vocabulary,
        feature_width=WIDTH,
        settings={**tiny_settings(architecture, vocabulary), **settings},
    )
    randomize(model)
    return model


def randomize(layer, seed=0):
    random = np.random.default_rng(seed)
    for weight in layer.trainable_weights:
        weight.assign(random.normal(0, 0.6, weight.shape))


def tiny_inputs(model, sentences_each=1):
    """Two inputs; the second is shorter than the first in every way."""
    random = np.random.default_rng(1)
    frames = random.normal(size=(2, 4, WIDTH)).astype("float32")
    frames[1, 2:] = 0
    targets = random.integers(4, model.target_vocabulary, (2 * sentences_each, 5), dtype="int32")
    targets[:, 0], targets[-1, 3:] = BOS, 0
    source = np.array([[4, 5, 4, 5, EOS], [5, 4, EOS, 0, 0]], "int32")
    everything = {"source": source, "frames": frames, "targets": targets}
    return {name: everything[name] for name in model.input}
