"""Checks that an architecture keeps the model contract. Call `check_contract` from your tests.

Each `check_*` function takes a model from `random_model`, and raises `AssertionError` if the model
would go wrong in training, decoding or export.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from msvdtr_tf.models.encoder_decoder import EncoderDecoder
from msvdtr_tf.models.registry import find_architecture, load_model
from msvdtr_tf.token_ids import BOS, EOS, PAD

__all__ = ["check_contract"]

VOCABULARY, WIDTH = 11, 6
_TOLERANCE = 1e-4


def check_contract(architecture: str, settings: Mapping[str, Any] | None = None) -> None:
    """Build a model with random weights, and check all that training, decoding and export need.

    Args:
        architecture: The name under which the architecture is registered or installed.
        settings: Its settings. Small sizes keep the checks quick.

    Raises:
        AssertionError: The model breaks the contract. The message says how.
        UserError: There is no such architecture.
    """
    model = random_model(architecture, settings)
    for check in CHECKS:
        check(model)


def random_model(
    architecture: str, settings: Mapping[str, Any] | None = None, vocabulary: int = VOCABULARY
) -> EncoderDecoder:
    """Build a model whose weights are all random, so that a misplaced bias changes its output."""
    keras.utils.set_random_seed(0)
    model = find_architecture(architecture)(
        target_vocabulary=vocabulary,
        source_vocabulary=vocabulary,
        feature_width=WIDTH,
        settings=settings,
    )
    randomize(model)
    return model


def randomize(layer: keras.layers.Layer, seed: int = 0) -> None:
    """Fill every trainable weight with random numbers."""
    random = np.random.default_rng(seed)
    for weight in layer.trainable_weights:
        weight.assign(random.normal(0, 0.6, weight.shape))


def example_inputs(model: EncoderDecoder, sentences_each: int = 1) -> dict[str, np.ndarray]:
    """Return a batch of two inputs. The second one's source, clip and last target are padded."""
    random = np.random.default_rng(1)
    frames = random.normal(size=(2, 4, model.feature_width or WIDTH)).astype("float32")
    frames[1, 2:] = 0
    targets = random.integers(4, model.target_vocabulary, (2 * sentences_each, 5), dtype="int32")
    targets[:, 0], targets[-1, 3:] = BOS, PAD
    source = np.array([[4, 5, 4, 5, EOS], [5, 4, EOS, PAD, PAD]], "int32")
    everything = {"source": source, "frames": frames, "targets": targets}
    return {name: everything[name] for name in model.input}


def check_stepping(model: EncoderDecoder) -> None:
    """Decoding token by token gives the logits of teacher forcing, and attends to no padding."""
    inputs = example_inputs(model, sentences_each=3)
    memory = model.encode(inputs)
    state = {name: tf.repeat(x, 3, axis=0) for name, x in model.initial_state(memory).items()}
    stepped = []
    for token in inputs["targets"].T:
        logits, state, attention = model.step(tf.constant(token), state, memory)
        stepped.append(logits)
    _require_close(np.stack(stepped, 1), model(inputs), "`step` differs from teacher forcing")
    for name, weights in attention.items():
        _require_close(np.sum(weights, -1), np.ones(6), f"Attention to {name} does not sum to 1")
        np.testing.assert_array_equal(weights[3:, 3:], 0, f"Padding in {name} got attention")


def check_shared_inputs(model: EncoderDecoder) -> None:
    """Sentences that share an input get the same logits as with a copy of the input each."""
    inputs = example_inputs(model, sentences_each=3)
    copied = {name: x if name == "targets" else np.repeat(x, 3, 0) for name, x in inputs.items()}
    _require_close(model(inputs), model(copied), "Sentences were paired with the wrong input")


def check_padding(model: EncoderDecoder) -> None:
    """Padding and the rest of the batch change nothing: eagerly, in a graph or under XLA."""
    inputs = example_inputs(model, sentences_each=3)
    lengths = {"source": 3, "frames": 2, "targets": 3}
    alone = model({name: x[-1:, : lengths[name]] for name, x in inputs.items()})
    graph = tf.function(model, autograph=False)
    modes = {"eager": model, "graph": graph}
    if model.xla_devices:
        modes["XLA"] = tf.function(lambda batch: graph(batch), jit_compile=True, autograph=False)
    for mode, run in modes.items():
        _require_close(run(inputs)[-1:, :3], alone, f"Padding changed the logits ({mode})")


def check_inputs_matter(model: EncoderDecoder) -> None:
    """The logits depend on each of the model's inputs."""
    inputs = example_inputs(model)
    logits = model(inputs)
    for name in set(inputs) - {"targets"}:
        if np.abs(model({**inputs, name: inputs[name][::-1]}) - logits).max() < 1e-3:
            raise AssertionError(f"The model ignores its input `{name}`.")


def check_embeddings(model: EncoderDecoder) -> None:
    """`embedding_names` names the layers whose rows fine-tuning matches to a new vocabulary."""
    if not model.embedding_names:  # a pretrained model whose vocabulary is fixed
        return
    for side in ("target",) if model.task == "caption" else ("source", "target"):
        layer = getattr(model, model.embedding_names.get(side, ""), None)
        if not isinstance(layer, keras.layers.Embedding):
            raise AssertionError(f"`embedding_names` names no Embedding layer for the {side}.")


def check_saving(model: EncoderDecoder) -> None:
    """A model that was saved and loaded gives the same logits."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.keras"))
        loaded = load_model(path)
    inputs = example_inputs(model)
    _require_close(loaded(inputs), model(inputs), "Saving and loading changed the logits")


CHECKS = (
    check_stepping,
    check_shared_inputs,
    check_padding,
    check_inputs_matter,
    check_embeddings,
    check_saving,
)


def _require_close(found: Any, expected: Any, message: str) -> None:
    np.testing.assert_allclose(found, expected, atol=_TOLERANCE, equal_nan=False, err_msg=message)
