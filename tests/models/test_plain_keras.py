"""Our models in a user's own script: `compile`, `fit`, and `load_model` in a new process."""

import json
import subprocess
import sys

import keras
import numpy as np
import pytest

from msvdtr_tf.models import TransformerCaptioner
from msvdtr_tf.token_ids import PAD
from tests.tiny_models import SETTINGS, VOCABULARY, WIDTH, tiny_inputs, tiny_model

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning")]

TRAINED = {
    "lstm-captioner": "float32",
    "attentive-cgru": "mixed_float16",
    "gated-transformer": "mixed_bfloat16",
}
LOADER = """
import json, logging, os, random, sys, warnings
from pathlib import Path
import keras, numpy as np, tensorflow as tf

def global_state():
    return [
        dict(os.environ), list(warnings.filters), list(sys.path), np.geterr(),
        logging.root.level, list(logging.root.handlers), tf.get_logger().level,
        random.getstate(), np.random.get_state()[1].tolist(),
        keras.config.floatx(), keras.config.dtype_policy().name, tf.config.optimizer.get_jit(),
    ]

before = global_state()
import msvdtr_tf, msvdtr_tf.layers, msvdtr_tf.models
report = {"changed": [repr(new) for old, new in zip(before, global_state()) if old != new]}
tf.config.threading.set_inter_op_parallelism_threads(1)  # refused once TensorFlow has started

for path in Path(sys.argv[1]).glob("*.keras"):
    model = keras.saving.load_model(path, compile=False)
    logits = model(dict(np.load(path.with_suffix(".npz"))))
    shared = getattr(model.output_layer, "embedding", None)
    tied = shared is not None and shared is model.embedding
    report[path.stem] = {
        "logits": np.float32(logits).tolist(), "tied": tied, "count": model.count_trainable()
    }
print(json.dumps(report))
"""


def labels_of(inputs):
    return np.pad(inputs["targets"][:, 1:], [(0, 0), (0, 1)])


def compiled(architecture, policy):
    """Made under a global policy, as Keras's guide to mixed precision does it."""
    keras.config.set_dtype_policy(policy)
    try:
        model = tiny_model(architecture)
    finally:
        keras.config.set_dtype_policy("float32")
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=PAD)
    optimizer = keras.optimizers.SGD(0.05)
    if policy == "mixed_float16":  # the default scale would spend the first steps on coming down
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=64.0)
    # Two steps cost far less than tracing them. The examples' tests train in a graph.
    model.compile(optimizer, loss, run_eagerly=True)
    return model


def loss_of_real_tokens(logits, labels):
    logits, real = np.float64(logits)[labels != PAD], labels[labels != PAD]
    return np.mean(np.log(np.exp(logits).sum(-1)) - logits[np.arange(len(real)), real])


@pytest.fixture(scope="module")
def models():
    return {name: compiled(name, TRAINED.get(name, "float32")) for name in SETTINGS}


@pytest.fixture(scope="module")
def histories(models):
    """For three of the models: the loss before training, and what `fit` reports."""
    found = {}
    for name in TRAINED:
        inputs = tiny_inputs(models[name])
        before = loss_of_real_tokens(models[name](inputs), labels_of(inputs))
        history = models[name].fit(inputs, labels_of(inputs), epochs=2, shuffle=False, verbose=0)
        found[name] = before, history.history["loss"]
    return found


@pytest.fixture(scope="module")
def report(models, histories, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for name, model in models.items():
        model.save(folder / f"{name}.keras")
        np.savez(folder / f"{name}.npz", **tiny_inputs(model))
    result = subprocess.run([sys.executable, "-c", LOADER, folder], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", TRAINED)
def test_fit_lowers_the_loss(models, histories, name):
    inputs = tiny_inputs(models[name])
    logits = models[name](inputs)
    assert logits.dtype.name == TRAINED[name].removeprefix("mixed_")
    assert loss_of_real_tokens(logits, labels_of(inputs)) < histories[name][0] - 0.01


def test_padding_does_not_count_in_the_loss(histories):
    before, reported = histories["lstm-captioner"]  # which has no dropout
    assert reported[0] == pytest.approx(before, abs=1e-5)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_new_process_loads_equal_logits_and_the_tie(models, report, name):
    model, loaded = models[name], report[name]
    np.testing.assert_array_equal(loaded["logits"], np.float32(model(tiny_inputs(model))))
    assert loaded["count"] == model.count_trainable()
    assert loaded["tied"] == (name not in ("lstm-captioner", "s2vt", "smolvlm2"))


def test_importing_changes_no_global_state(report):
    assert report["changed"] == []


def test_a_models_own_policy_leaves_the_global_one_alone():
    model = TransformerCaptioner(
        target_vocabulary=VOCABULARY,
        feature_width=WIDTH,
        settings=SETTINGS["transformer-captioner"],
        dtype="mixed_bfloat16",
    )
    assert model.output.dtype == "bfloat16"
    assert keras.config.dtype_policy().name == "float32"


def test_feature_statistics_leave_padding_out():
    model = tiny_model("lstm-captioner", scale_features=True)
    frames = tiny_inputs(model)["frames"]
    model.adapt(frames)
    np.testing.assert_allclose(model.scaling.mean, frames[frames.any(-1)].mean(0), atol=1e-6)
