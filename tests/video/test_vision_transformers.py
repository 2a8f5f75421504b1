"""SigLIP and DINOv2: tiny seeded copies against NumPy, and the published ones on real pictures."""

import math
from operator import itemgetter
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import save_file

from msvdtr_tf.config import VideoSettings
from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.models.siglip import backbones as siglip
from msvdtr_tf.models.siglip.files import VisionConfig
from msvdtr_tf.serving.checks import find_obstacles
from msvdtr_tf.serving.limits import RequestLimits
from msvdtr_tf.serving.signatures import describe_frames
from msvdtr_tf.storage.features import open_features
from msvdtr_tf.video import load_backbone, sample_frames
from msvdtr_tf.video.backbones import dinov2
from msvdtr_tf.video.extraction import cached_features

pytestmark = pytest.mark.slow

WIDTH, HEADS, LAYERS, PATCH, INNER = 12, 3, 2, 56, 48
PATCHES = (224 // PATCH) ** 2
FRAMES = np.random.default_rng(1).integers(0, 256, (2, 224, 224, 3), np.uint8)


class Weights(dict):
    """Seeded tensors in PyTorch's layout, each drawn when the equations first name it."""

    def __init__(self):
        self.chance = np.random.default_rng(0)

    def draw(self, name, *shape, scale=1.0):
        if name not in self:
            self[name] = self.chance.normal(0, scale, shape).astype(np.float32)
        return self[name].astype(np.float64)

    def linear(self, name, x, width=WIDTH):
        kernel = self.draw(f"{name}.weight", width, x.shape[-1], scale=x.shape[-1] ** -0.5)
        return x @ kernel.T + self.draw(f"{name}.bias", width)

    def norm(self, name, x):
        standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return standard * self.draw(f"{name}.weight", WIDTH) + self.draw(f"{name}.bias", WIDTH)

    def mlp(self, name, x, activation):
        return self.linear(f"{name}.fc2", activation(self.linear(f"{name}.fc1", x, INNER)))

    def patches(self, name, picture):
        kernel = self.draw(f"{name}.weight", WIDTH, 3, PATCH, PATCH, scale=1 / PATCH)
        grid = picture.reshape(224 // PATCH, PATCH, 224 // PATCH, PATCH, 3)
        rows = np.einsum("yixjc,wcij->yxw", grid, kernel).reshape(PATCHES, WIDTH)
        return rows + self.draw(f"{name}.bias", WIDTH)


def attend(queries, keys, values):
    heads = []
    for part in np.split(np.arange(WIDTH), HEADS):
        shares = np.exp(queries[:, part] @ keys[:, part].T / math.sqrt(len(part)))
        heads.append(shares / shares.sum(-1, keepdims=True) @ values[:, part])
    return np.hstack(heads)


def gelu(x):
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


def tanh_gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def siglip_in_numpy(frame, w):
    x = w.patches("vision_model.embeddings.patch_embedding", frame / 127.5 - 1)
    x += w.draw("vision_model.embeddings.position_embedding.weight", PATCHES, WIDTH)
    for name in (f"vision_model.encoder.layers.{number}" for number in range(LAYERS)):
        normal = w.norm(f"{name}.layer_norm1", x)
        seen = attend(*(w.linear(f"{name}.self_attn.{part}_proj", normal) for part in "qkv"))
        x += w.linear(f"{name}.self_attn.out_proj", seen)
        x += w.mlp(f"{name}.mlp", w.norm(f"{name}.layer_norm2", x), tanh_gelu)
    x, name = w.norm("vision_model.post_layernorm", x), "vision_model.head"
    kernels = w.draw(f"{name}.attention.in_proj_weight", 3 * WIDTH, WIDTH, scale=0.3)
    biases = w.draw(f"{name}.attention.in_proj_bias", 3 * WIDTH)
    queries = (w.draw(f"{name}.probe", 1, 1, WIDTH)[0] @ kernels.T + biases)[:, :WIDTH]
    keys, values = np.hsplit(x @ kernels.T + biases, 3)[1:]
    x = w.linear(f"{name}.attention.out_proj", attend(queries, keys, values))
    return (x + w.mlp(f"{name}.mlp", w.norm(f"{name}.layernorm", x), tanh_gelu))[0]


def dinov2_in_numpy(frame, w):
    picture = (frame / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    patches = w.patches("embeddings.patch_embeddings.projection", picture)
    w.draw("embeddings.mask_token", 1, WIDTH)  # published, but used only in training
    x = np.vstack([w.draw("embeddings.cls_token", 1, 1, WIDTH)[0], patches])
    x += w.draw("embeddings.position_embeddings", 1, PATCHES + 1, WIDTH)[0]
    for name in (f"encoder.layer.{number}" for number in range(LAYERS)):
        normal, parts = w.norm(f"{name}.norm1", x), ("query", "key", "value")
        seen = attend(*(w.linear(f"{name}.attention.attention.{part}", normal) for part in parts))
        seen = w.linear(f"{name}.attention.output.dense", seen)
        x += seen * w.draw(f"{name}.layer_scale1.lambda1", WIDTH)
        mixed = w.mlp(f"{name}.mlp", w.norm(f"{name}.norm2", x), gelu)
        x += mixed * w.draw(f"{name}.layer_scale2.lambda1", WIDTH)
    x = w.norm("layernorm", x)
    return np.concatenate([x[0], x[1:].mean(axis=0)])


@pytest.fixture(
    params=[("siglip", siglip_in_numpy), ("dinov2", dinov2_in_numpy)], ids=itemgetter(0)
)
def tiny(request, tmp_path, monkeypatch):
    """A shrunken network's `weights`, a way to `load` them, and its `expected` rows for FRAMES."""
    config = {"patch_size": PATCH, "hidden_size": WIDTH, "image_size": 224}
    config |= {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
    monkeypatch.setattr(siglip, "SIZES", VisionConfig(**config, intermediate_size=INNER))
    monkeypatch.setattr(dinov2, "CONFIG", dinov2.CONFIG | config)
    (name, equations), weights = request.param, Weights()

    def load():
        save_file(dict(weights), tmp_path / "tiny.safetensors")
        return load_backbone(name, tmp_path / "tiny.safetensors")

    expected = np.stack([equations(frame, weights) for frame in FRAMES])
    return SimpleNamespace(weights=weights, load=load, expected=expected)


def test_the_weights_land_in_their_places_and_can_be_served(tiny, tmp_path):
    backbone = tiny.load()
    np.testing.assert_allclose(backbone.model(FRAMES), tiny.expected, atol=1e-4)

    root = tf.Module()
    root.weights = [weight.value for weight in backbone.model.weights]
    root.describe = tf.function(
        lambda files: describe_frames(files, backbone, RequestLimits()),
        input_signature=[tf.TensorSpec([None, None], tf.string)],
        autograph=False,
    )
    tf.saved_model.save(root, tmp_path / "export")
    assert find_obstacles(tmp_path / "export") == []
    files = tf.reshape(tf.io.encode_png(FRAMES[0]), [1, 1])
    served = tf.saved_model.load(tmp_path / "export")
    np.testing.assert_allclose(served.describe(files)[0], tiny.expected[:1], atol=1e-4)


def test_a_missing_tensor_is_refused_not_filled_at_random(tiny):
    name, _ = tiny.weights.popitem()
    with pytest.raises(UserError, match=rf"tiny\.safetensors .*{name}"):
        tiny.load()


def test_siglip_agrees_with_the_reference_rows(real_data):
    reference = open_features(real_data / "features/flickr_siglip_eight.npz")
    clips = [Clip(name, real_data / f"flickr/images/{name}.jpg") for name in reference.ids]
    try:
        ours = cached_features(clips, VideoSettings(backbone="siglip"))
    except UserError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip("SigLIP's weights cannot be downloaded")
    assert (len(clips), ours.check(reference.ids)) == (8, (1, 768))
    for name in reference.ids:
        found, expected = ours[name][0], reference[name][0]
        assert found @ expected / np.linalg.norm(found) / np.linalg.norm(expected) >= 0.999
        assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(expected), rel=0.01)


def test_dinov2_knows_a_photograph_in_a_mirror(real_data):
    names = open_features(real_data / "features/flickr_siglip_eight.npz").ids[:3]
    clips = [Clip(name, real_data / f"flickr/images/{name}.jpg") for name in names]
    frames = np.concatenate([sample_frames(clip, 1, 224) for clip in clips])
    rows = load_backbone("dinov2").model(np.concatenate([frames, frames[:, :, ::-1]])).numpy()
    assert rows.shape == (6, 768)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    assert np.array_equal(rows[:3] @ rows[3:].T > 0.8, np.eye(3))
