import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf.config import Config, TextSettings, TrainingSettings
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.models.registry import ARCHITECTURES
from msvdtr_tf.storage.features import ArrayFeatures
from msvdtr_tf.text import build_tokenizer
from msvdtr_tf.token_ids import BOS, EOS, PAD
from msvdtr_tf.training.batches import Batches
from msvdtr_tf.training.steps import Steps
from tests.tiny_models import SETTINGS, WIDTH, tiny_inputs, tiny_model

pytestmark = pytest.mark.slow


def model_without_dropout(architecture):
    names = ARCHITECTURES[architecture].Settings.model_fields
    return tiny_model(architecture, **{name: 0.0 for name in names if name.endswith("dropout")})


def labelled_batch(model):
    batch = tiny_inputs(model, sentences_each=2)
    return {**batch, "labels": np.pad(batch["targets"][:, 1:], [(0, 0), (0, 1)])}


@pytest.mark.parametrize("architecture", sorted(SETTINGS.keys() - {"smolvlm2"}))  # it refuses XLA
def test_every_architecture_learns_with_xla(architecture):
    model = model_without_dropout(architecture)
    batch = labelled_batch(model)
    log_probs = tf.nn.log_softmax(model({name: batch[name] for name in model.input})).numpy()
    chosen = np.take_along_axis(log_probs, batch["labels"][..., None], -1)[..., 0]
    before = [weight.numpy() for weight in model.trainable_weights]

    steps = Steps(model, TrainingSettings(xla=True))
    losses = [steps.train(batch, 0.03, step)[0] for step in range(1, 51)]

    assert losses[0] == pytest.approx(-chosen[batch["labels"] != PAD].sum(), rel=1e-4)
    assert losses[-1] < losses[0] / 2
    assert all(
        np.any(w.numpy() != old) for w, old in zip(model.trainable_weights, before, strict=True)
    )


def test_one_trace_serves_every_shape_under_xla():
    def losses(xla):
        model = model_without_dropout("attentive-cgru")
        steps, batch = Steps(model, TrainingSettings(xla=xla)), labelled_batch(model)
        shorter = {name: values[:, :-1] for name, values in batch.items()}
        found = [steps.train(each, 0.03, 1)[0] for each in (batch, shorter, batch)]
        assert steps.traces == 1
        return found

    assert losses(xla=True) == pytest.approx(losses(xla=False), rel=1e-4)


def captioning_batches(xla):
    targets = [" ".join(["kedi"] * length) for length in range(3, 41)]
    clips = [f"clip{index % 5}" for index in range(len(targets))]
    features = ArrayFeatures({f"clip{n}": np.full((n + 1, WIDTH), n + 1.0) for n in range(5)})
    config = Config(
        task="caption",
        model={"architecture": "lstm-captioner"},
        training={"xla": xla, "batch_size": 6, "captions_per_clip": 2},
    )
    tokenizer = build_tokenizer(TextSettings(language="tr"), targets)
    generator = TextGenerator(tiny_model("lstm-captioner"), config, tokenizer)
    return generator, Batches(Examples(targets, None, clips, features), generator, training=True)


def test_a_batch_pairs_each_caption_with_its_own_clip():
    _, batches = captioning_batches(xla=False)
    lengths = []
    for batch in batches.dataset().as_numpy_iterator():
        assert np.all(batch["targets"][:, 0] == BOS)
        np.testing.assert_array_equal(batch["targets"][:, 1:], batch["labels"][:, :-1])
        for row, labels in enumerate(batch["labels"]):
            if labels.any():
                lengths.append(labels.tolist().index(EOS))
                assert batch["frames"][row // 2, 0, 0] == (lengths[-1] - 3) % 5 + 1
    assert sorted(lengths) == list(range(3, 41))


def test_lengths_3_to_40_and_a_short_last_batch_need_few_traces():
    _, bucketed = captioning_batches(xla=True)
    shapes = {(*b["targets"].shape, *b["frames"].shape) for b in bucketed.dataset(range(3))}
    assert shapes <= {(6, bucket, 3, 5, WIDTH) for bucket in (8, 12, 16, 24, 32, 48)}

    generator, batches = captioning_batches(xla=False)
    steps = Steps(generator.model, generator.config.training)
    for batch in batches.dataset():
        steps.train(batch, 0.01, 1)
    assert steps.traces == 1


TWO_DEVICES = """
import numpy as np, tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from tests.training.test_steps import Steps, TrainingSettings, labelled_batch, model_without_dropout

def losses(strategy, xla):
    with strategy.scope():
        model = model_without_dropout("transformer-captioner")
        steps = Steps(model, TrainingSettings(xla=xla, clip_norm=0.1, l2=0.01))
        batch = labelled_batch(model)
        return [steps.train(batch, 0.03, step) for step in (1, 2, 3)] + [steps.validate(batch)]

one = losses(tf.distribute.get_strategy(), xla=False)
mirrored = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
two = losses(mirrored, xla=True)
np.testing.assert_allclose(two, one, rtol=1e-4)

import pathlib, sys, msvdtr_tf
from tests.tiny_runs import TRANSFORMER, write_corpus
data, features = write_corpus(pathlib.Path(sys.argv[1], "data"))
trained = msvdtr_tf.fit(
    "caption", data, features=features, settings=TRANSFORMER, out=data.parent / "run",
    strategy=mirrored,
)
first, second = trained.run.read_history()
assert second["val_loss"] < first["val_loss"]
"""


def test_two_replicas_with_unequal_tokens_take_the_steps_of_one(tmp_path, pytestconfig):
    command = [sys.executable, "-c", TWO_DEVICES, tmp_path]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
