"""SmolVLM2's decoder on tiny seeded weights, against its equations in NumPy."""

import json
import shutil

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf import UserError
from msvdtr_tf.decoding.generator import end_and_pad
from msvdtr_tf.layers.prefix_packing import pack_sentences
from msvdtr_tf.models import SmolVLM2
from msvdtr_tf.models.smolvlm2.tokenizer import read_vocabulary
from msvdtr_tf.text import Tokenizer
from msvdtr_tf.token_ids import BOS, EOS, PAD
from tests.tiny_models import randomize
from tests.tiny_smolvlm2 import PIECES, WIDTH, reference_logits, write_base

QUESTION = "What moves?"
# Three for each clip. Some start alike, and one comes twice.
CAPTIONS = ["a red circle", "a red square moves", "a red circle", "blue", "a blue circle", "a"]


def build(base, width=WIDTH, dtype=None, **settings):
    settings = {"base": str(base), "prompt": QUESTION, "lora_rank": 2, **settings}
    return SmolVLM2(
        target_vocabulary=len(PIECES), feature_width=width, settings=settings, dtype=dtype
    )


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def model(base):
    model = build(base, lora_scale=0.5)
    randomize(model)
    return model


@pytest.fixture(scope="module")
def inputs(base):
    frames = np.random.default_rng(0).normal(size=(2, 3, WIDTH)).astype("float32")
    frames[1, 1:] = 0
    labels = end_and_pad(Tokenizer(read_vocabulary(base).vocabulary, "en", "cased")(CAPTIONS))
    targets = np.pad(labels[:, :-1], [(0, 0), (1, 0)], constant_values=BOS)
    return {"frames": frames, "targets": targets}


@pytest.mark.parametrize("training", [False, True])
def test_logits_follow_the_equations(base, model, inputs, training):
    decoder, frames = model.chat.decoder, inputs["frames"]
    updates = {k: 0.5 * a.numpy() @ decoder.lora_b[k].numpy() for k, a in decoder.lora_a.items()}
    specs = {name: tf.TensorSpec(x.shape, x.dtype) for name, x in model.input.items()}
    graph = tf.function(lambda x: model(x, training=training), [specs], autograph=False)
    for row, found in enumerate(graph(inputs).numpy()):
        clip = frames[0] if row < 3 else frames[1, :1]
        wanted = reference_logits(base, clip, QUESTION, CAPTIONS[row], updates)
        wanted[:, [EOS, -1]] = wanted[:, [-1, EOS]]  # the last published id ends an answer
        np.testing.assert_allclose(found[: len(wanted)], wanted, atol=1e-4)


def test_training_reads_a_shared_start_once(inputs):
    sentences = inputs["targets"][None, :3]
    packed = pack_sentences(tf.constant(sentences), tf.constant(~np.isin(sentences, [PAD, EOS])))
    assert packed.ids.shape == (1, len(["BOS", "a", "red", "circle", "square", "moves"]))


def test_new_adapters_change_nothing_and_are_all_that_trains(base, inputs):
    fresh, plain = build(base), build(base, lora_rank=0)
    np.testing.assert_allclose(fresh(inputs), plain(inputs), atol=1e-6)
    assert (len(fresh.trainable_weights), plain.trainable_weights) == (2 * 7 * 2, [])


def test_a_saved_model_holds_only_the_adapters(model, inputs, tmp_path):
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "model.keras")(inputs), model(inputs)
    )
    shutil.unpack_archive(tmp_path / "model.keras", tmp_path, "zip")
    sizes = []
    with h5py.File(tmp_path / "model.weights.h5") as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "size", 0)))
    assert sum(sizes) == model.count_trainable()


def test_a_half_precision_twin_shares_the_base(base, inputs):
    full, half = build(base), build(base, dtype="mixed_bfloat16")
    assert half.chat.decoder.frozen is full.chat.decoder.frozen
    found = half(inputs)
    assert found.dtype == tf.bfloat16
    np.testing.assert_allclose(tf.cast(found, tf.float32), full(inputs), atol=0.3)


def test_other_weights_or_features_are_refused(base):
    with pytest.raises(UserError, match="trained on a base model whose"):
        build(base, base_checksum="0" * 64)
    with pytest.raises(UserError, match=f"width {WIDTH}, and these have width 7"):
        build(base, width=7)
    with pytest.raises(UserError, match="Did you mean smolvlm2-256m"):
        build("smolvlm2-265m")


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("is_missing", [False, True])
def test_a_cut_or_missing_file_is_named(tmp_path, name, is_missing):
    path = write_base(tmp_path) / name
    path.unlink() if is_missing else path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(UserError, match=rf"{name} is missing, damaged.*Copy .* again"):
        build(tmp_path)


def test_weights_that_do_not_fit_the_config_are_refused(tmp_path):
    path = write_base(tmp_path) / "config.json"
    config = json.loads(path.read_text())
    config["text_config"]["intermediate_size"] += 1
    path.write_text(json.dumps(config))
    with pytest.raises(UserError, match=r"gate_proj.weight has the shape \(20, 12\)"):
        build(tmp_path)
