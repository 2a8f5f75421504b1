"""Whole models against their equations. The model reads a padded batch; NumPy, one bare row."""

import numpy as np
import pytest

from msvdtr_tf.token_ids import BOS
from tests.models import numpy_networks as net
from tests.models.numpy_networks import affine, linear, value
from tests.tiny_models import tiny_inputs, tiny_model


def cgru(model, targets, source, frames=None, fusion=None):
    """Return the logits at each step, and the first step's attention."""
    settings, cell = model.settings, model.decoder.cell
    s = encoder_start = np.zeros(settings.units)
    if fusion == "initialisation":
        start = model.visual_start
        shared = linear(start.project, frames.max(0))
        encoder_start = np.tanh(shared + value(start.encoder_bias))
        s = np.tanh(shared + value(start.decoder_bias))

    h = value(model.source_embedding.embeddings)[source]
    for encoder in model.encoders:
        h = net.bidirectional_gru(encoder, h, encoder_start)
    if fusion != "initialisation" and settings.start == "mean":
        s = np.tanh(affine(model.bridge, h.mean(0)))

    embeddings, logits, attention = value(model.embedding.embeddings), [], []
    for y in embeddings[targets]:
        query = net.gru(cell.first, y, s)
        text, a = net.additive_attention(cell.attention.attentions[0], query, h)
        attention.append({"source": a})
        if fusion == "attention":
            video, attention[-1]["frames"] = net.additive_attention(
                cell.attention.attentions[1], query, affine(model.frame_embedding, frames)
            )
            z = np.tanh(linear(cell.attention.fuse, np.hstack([text, video])))
        else:
            z = linear(cell.attention.fuse, text)
        s = net.gru(cell.second, z, query)
        o = np.tanh(affine(model.readout, np.hstack([s, y, z]) if settings.output == "deep" else s))
        logits.append(embeddings @ o + value(model.output_layer.bias))
    return logits, attention[0]


def transformer(model, targets, source=None, frames=None):
    settings = model.settings

    def embed(layer, ids):
        words = value(layer.embeddings)[ids] * np.sqrt(settings.width)
        return words + net.positions(*words.shape)

    def stack(blocks, last_norm, x, memory=None):
        for block in blocks:
            x = net.transformer_block(block, x, settings, memory)
        return net.layer_norm(last_norm, x) if settings.norm_first else x

    if source is None:
        tokens = affine(model.frame_embedding, frames) + net.positions(len(frames), settings.width)
    else:
        tokens = embed(model.source_embedding, source)
    memory = stack(model.encoder_blocks, model.encoder_norm, tokens)
    if source is not None and frames is not None:
        memory = gated_fusion(model.fusion, memory, frames)
    x = stack(model.decoder_blocks, model.decoder_norm, embed(model.embedding, targets), memory)
    return x @ value(model.embedding.embeddings).T


def gated_fusion(layer, text, frames):
    """Wu et al. (2021): H = H_text + sigmoid(W image + U H_text) * image."""
    image = affine(layer.project, frames.mean(0))
    gate = net.sigmoid(linear(layer.video_gate, image) + affine(layer.text_gate, text))
    return text + gate * image


def lstm_captioner(model, targets, frames):
    states, c = net.lstm(model.encoder, frames)
    h, logits = states[-1], []
    for word in value(model.embedding.embeddings)[targets]:
        h, c = net.lstm_step(model.decoder, word, h, c)
        logits.append(affine(model.output_layer, h))
    return logits


def s2vt(model, targets, frames):
    """Venugopalan et al. (2015), Figure 2: one time line, padded wherever an input is absent."""
    seen, words = affine(model.frame_embedding, frames), value(model.embedding.embeddings)[targets]
    lower, _ = net.lstm(model.lower, np.vstack([seen, np.zeros_like(words)]))
    upper, _ = net.lstm(model.upper, np.hstack([np.vstack([np.zeros_like(seen), words]), lower]))
    return affine(model.output_layer, upper[len(frames) :])


def bare_rows(inputs):
    for row in range(2):
        padded = {name: batch[row] for name, batch in inputs.items()}
        yield {name: x[x.reshape(len(x), -1).any(-1)] for name, x in padded.items()}


def assert_close(found, wanted):
    np.testing.assert_allclose(found[: len(wanted)], wanted, atol=5e-5)


@pytest.mark.parametrize(
    ("architecture", "settings", "fusion"),
    [
        ("cgru", {"start": "mean", "output": "deep"}, None),
        ("cgru", {"start": "zero", "output": "simple"}, None),
        ("attentive-cgru", {"start": "mean", "output": "simple"}, "attention"),
        ("initialized-cgru", {"output": "deep"}, "initialisation"),
    ],
)
@pytest.mark.slow
def test_the_cgru_and_its_fusions(architecture, settings, fusion):
    model = tiny_model(architecture, **settings)
    inputs = tiny_inputs(model)
    memory = model.encode(inputs)
    logits = model.output_layer(model.read_targets(inputs["targets"], memory))
    first, _, attention = model.step(np.full(2, BOS), model.initial_state(memory), memory)
    for row, bare in enumerate(bare_rows(inputs)):
        wanted, wanted_attention = cgru(model, **bare, fusion=fusion)
        assert_close(logits[row], wanted)
        assert_close(first[row], wanted[0])
        assert attention.keys() == wanted_attention.keys()
        for name, weights in wanted_attention.items():
            assert_close(attention[name][row], weights)


@pytest.mark.parametrize(
    ("architecture", "settings", "equations"),
    [
        ("transformer", {"norm_first": False}, transformer),
        ("gated-transformer", {"norm_first": True}, transformer),
        ("transformer-captioner", {"scale_features": False, "attention_bias": False}, transformer),
        ("lstm-captioner", {}, lstm_captioner),
        ("s2vt", {}, s2vt),
    ],
)
def test_the_other_architectures(architecture, settings, equations):
    model = tiny_model(architecture, **settings)
    inputs = tiny_inputs(model)
    logits = model(inputs)
    for row, bare in enumerate(bare_rows(inputs)):
        assert_close(logits[row], equations(model, **bare))


@pytest.mark.parametrize(
    ("architecture", "sees_order"), [("attentive-cgru", False), ("transformer-captioner", True)]
)
@pytest.mark.slow
def test_multimodal_attention_does_not_see_the_order_of_frames(architecture, sees_order):
    model = tiny_model(architecture)
    inputs = tiny_inputs(model)
    shuffled = np.stack([inputs["frames"][0, [2, 0, 3, 1]], inputs["frames"][1, [1, 0, 2, 3]]])
    change = np.abs(model({**inputs, "frames": shuffled}) - model(inputs)).max()
    assert change > 1e-3 if sees_order else change < 1e-5


@pytest.mark.slow
def test_a_feature_gain_is_the_same_as_smaller_features():
    settings = {"scale_features": False}
    plain = tiny_model("initialized-cgru", **settings)
    gained = tiny_model("initialized-cgru", **settings, feature_gain=0.25)
    gained.set_weights(plain.get_weights())
    inputs = tiny_inputs(plain)
    expected = plain({**inputs, "frames": inputs["frames"] / 4})
    np.testing.assert_allclose(gained(inputs), expected, atol=1e-5)
    assert np.abs(plain(inputs) - expected).max() > 1e-3
