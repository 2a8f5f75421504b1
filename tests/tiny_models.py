"""Small models of every architecture, and inputs for them."""

from msvdtr_tf.models.testing import VOCABULARY, WIDTH, example_inputs, random_model, randomize
from tests.tiny_smolvlm2 import base_of_size

__all__ = ["randomize"]

tiny_inputs = example_inputs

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
    return random_model(
        architecture, tiny_settings(architecture, vocabulary) | settings, vocabulary
    )
