import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf.config import Config, TextSettings
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.storage.features import ArrayFeatures
from msvdtr_tf.text import build_tokenizer
from msvdtr_tf.token_ids import PAD
from msvdtr_tf.training.batches import Batches
from msvdtr_tf.training.steps import Steps, in_precision
from tests.tiny_models import WIDTH, tiny_model

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
# With three words, many captions of a clip start alike. Some clips do not fill their last group.
SENTENCES = [" ".join(RANDOM.choice(["a", "b", "c"], RANDOM.integers(1, 7))) for _ in range(19)]
CLIPS = [f"clip{index % 3}" for index in range(len(SENTENCES))]
FEATURES = ArrayFeatures({f"clip{n}": RANDOM.normal(size=(n + 1, WIDTH)) for n in range(3)})
TOKENIZER = build_tokenizer(TextSettings(language="en"), SENTENCES)


def captioning(**training):
    training = {"batch_size": 28, "captions_per_clip": 4, "label_smoothing": 0.1, **training}
    architecture = "transformer-captioner"
    config = Config(task="caption", model={"architecture": architecture}, training=training)
    model = tiny_model(architecture, dropout=0.0, feature_dropout=0.0)
    model = in_precision(model, config.training.precision)
    examples = Examples(SENTENCES, None, CLIPS, FEATURES)
    (batch,) = Batches(examples, TextGenerator(model, config, TOKENIZER), training=True).dataset()
    return Steps(model, config.training), batch


def one_step(**training):
    """Return the losses, and Adam's first moments, which are a tenth of the gradients."""
    steps, batch = captioning(**training)
    losses = [*steps.validate(batch), *steps.train(batch, 0.01, 1)]
    moments = steps.optimizer.variables[: len(steps.optimizer.variables) // 2]
    return losses, np.concatenate([tf.reshape(moment, [-1]) for moment in moments])


@pytest.fixture(scope="module")
def unpacked():
    return one_step(packing=False)


@pytest.mark.parametrize(
    ("training", "tolerance"),
    [
        ({}, 1e-5),
        ({"xla": True, "accumulation": 7}, 1e-5),  # one part holds nothing but fillers
        ({"accumulation": 2, "precision": "mixed_bfloat16"}, 0.05),
    ],
    ids=str,
)
def test_packed_losses_and_gradients_equal_the_unpacked_ones(unpacked, training, tolerance):
    losses, gradients = one_step(packing=True, **training)
    assert losses == pytest.approx(unpacked[0], rel=tolerance)
    assert np.linalg.norm(gradients - unpacked[1]) < 10 * tolerance * np.linalg.norm(unpacked[1])


def test_a_packed_row_holds_each_distinct_start_of_a_group_once():
    _, batch = captioning(packing=True)
    targets, real = batch["targets"].numpy(), np.argwhere(batch["labels"].numpy() != PAD)
    starts = {(row // 4, *targets[row, : column + 1]) for row, column in real}
    assert batch["kept"].shape == (1, len(starts))
    assert len(starts) < 0.9 * len(real)


@pytest.mark.parametrize("packing", [True, None])
def test_with_xla_each_side_has_its_own_bucket_unless_the_run_was_stored_without(packing):
    training = {"xla": True, "packing": packing, "batch_size": 2}
    config = Config(task="translate", model={"architecture": "cgru"}, training=training)
    generator = TextGenerator(tiny_model("cgru"), config, TOKENIZER, TOKENIZER)
    examples = Examples(["a b c"] * 2, ["a " * 8] * 2)
    (batch,) = Batches(examples, generator, training=True).dataset()
    assert (batch["source"].shape[1], batch["labels"].shape[1]) == (
        (10, 4) if packing else (12, 12)
    )
