import hashlib

import h5py
import huggingface_hub
import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from safetensors.numpy import save_file

from msvdtr_tf.config import VideoSettings
from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.features import open_features
from msvdtr_tf.video import BACKBONES, feature_origin, load_backbone
from msvdtr_tf.video.backbones.spec import PublishedWeights
from msvdtr_tf.video.extraction import cached_features
from msvdtr_tf.video.pipeline import compute_features

pytestmark = pytest.mark.slow

VGG_BLOCKS = [[64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3]
FC1_UNITS = 16  # the other units' weights stay zero, which keeps the file small


def seeded_vgg_weights():
    chance = np.random.default_rng(0)

    def layer(*shape):
        kernel = chance.standard_normal(shape, np.float32) * float(2 / np.prod(shape[:-1])) ** 0.5
        return kernel, chance.standard_normal(shape[-1], np.float32)

    weights, depth = {}, 3
    for block, widths in enumerate(VGG_BLOCKS, 1):
        for number, width in enumerate(widths, 1):
            weights[f"block{block}_conv{number}"], depth = layer(3, 3, depth, width), width
    dense = {"fc1": (25088, FC1_UNITS), "fc2": (FC1_UNITS, 4096), "predictions": (1, 1000)}
    return weights | {name: layer(*shape) for name, shape in dense.items()}


def write_in_the_layout_of_keras_2(path, weights):
    whole = {"fc1": (25088, 4096), "fc2": (4096, 4096), "predictions": (4096, 1000)}
    with h5py.File(path, "w") as file:
        file.attrs["layer_names"] = list(weights)
        for name, (kernel, bias) in weights.items():
            group, shape = file.create_group(name), whole.get(name, kernel.shape)
            group.attrs["weight_names"] = ["W", "b"]
            for key, values, full in (("W", kernel, shape), ("b", bias, shape[-1:])):
                stored = group.create_dataset(key, full, np.float32, chunks=True)
                stored[tuple(map(slice, values.shape))] = values


def fc7_in_numpy(rgb, weights):
    x = rgb[..., ::-1] - np.float32([103.939, 116.779, 123.68])
    for block, widths in enumerate(VGG_BLOCKS, 1):
        for number in range(1, len(widths) + 1):
            kernel, bias = weights[f"block{block}_conv{number}"]
            windows = sliding_window_view(np.pad(x, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
            x = np.maximum(np.tensordot(windows, kernel, ([3, 4, 2], [0, 1, 2])) + bias, 0)
        x = x.reshape(len(x) // 2, 2, len(x) // 2, 2, -1).max(axis=(1, 3))
    x = x.ravel()
    for kernel, bias in (weights["fc1"], weights["fc2"]):
        x = np.maximum(x @ kernel + bias, 0)
    return x


def test_vgg16_gives_fc7_of_a_local_weights_file(tmp_path):
    weights = seeded_vgg_weights()
    write_in_the_layout_of_keras_2(tmp_path / "vgg16.h5", weights)
    backbone = load_backbone("vgg16", tmp_path / "vgg16.h5")
    assert (backbone.name, backbone.size, backbone.width) == ("vgg16", 224, 4096)
    frame = np.random.default_rng(1).integers(0, 256, (224, 224, 3), np.uint8)
    expected = fc7_in_numpy(frame, weights)
    assert (expected > 1).mean() > 0.3
    Image.fromarray(frame).save(tmp_path / "frame.png")
    [(_, found)] = compute_features([Clip("frame", tmp_path / "frame.png")], backbone, 30)
    np.testing.assert_allclose(found, expected[None], atol=expected.max() * 1e-4)


def test_resnet50_agrees_with_the_reference_rows(real_data):
    reference = open_features(real_data / "features/flickr_resnet50.npz")
    ids = reference.ids[::600]
    clips = [Clip(name, real_data / f"flickr/images/{name}.jpg") for name in ids]
    ours = cached_features(clips, VideoSettings(backbone="resnet50"))
    assert ours.check(ids) == (1, 2048)
    for name in ids:
        found, expected = ours[name][0], reference[name][0]
        assert found @ expected / np.linalg.norm(found) / np.linalg.norm(expected) >= 0.999
        assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(expected), rel=0.01)


@pytest.mark.parametrize(
    ("name", "client", "function"),
    [
        *((name, huggingface_hub, "hf_hub_download") for name in ("siglip", "dinov2", "resnet50")),
        ("vgg16", keras.utils, "get_file"),
    ],
)
def test_a_failed_or_wrong_download_is_an_error(monkeypatch, tmp_path, name, client, function):
    def offline(*arguments, **options):
        raise Exception("no route to the host")

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(client, function, offline)
    with pytest.raises(UserError, match=r"no route to the host\n.* https://.* `weights`"):
        load_backbone(name)
    (tmp_path / "page").write_text("<html>Sign in</html>")
    monkeypatch.setattr(client, function, lambda *arguments, **options: tmp_path / "page")
    with pytest.raises(UserError, match=r"its checksum (differs|is not)"):
        load_backbone(name)


def test_incomplete_weights_are_refused_not_filled_at_random(tmp_path):
    save_file({"conv1.weight": np.zeros((64, 3, 7, 7), np.float32)}, tmp_path / "part.safetensors")
    with pytest.raises(UserError, match=r"part\.safetensors as the weights of resnet50.*bn1"):
        load_backbone("resnet50", tmp_path / "part.safetensors")


def test_each_backbone_has_its_own_frame_count():
    counts = {name: feature_origin(name, None).frames for name in BACKBONES}
    assert counts == {
        "siglip": 8,
        "siglip2": 8,
        "dinov2": 8,
        "resnet50": 30,
        "vgg16": 30,
        "pixels": 30,
        "smolvlm2": 1,
        "smolvlm2-500m": 1,
    }
    assert feature_origin("siglip", 30).frames == 30


def test_weights_are_identified_by_content_alone(tmp_path):
    for name, content in (("a", b"one"), ("b", b"one"), ("c", b"two")):
        (tmp_path / name).write_bytes(content)
    a, b, c = (feature_origin("resnet50", 30, tmp_path / name) for name in "abc")
    assert a == b != c != feature_origin("resnet50", 30)
    published = PublishedWeights("", f"md5:{hashlib.md5(b'one').hexdigest()}", str)
    assert published.checksum_of(tmp_path / "a") == published.checksum


@pytest.mark.parametrize(
    ("name", "weights", "message"),
    [
        ("resnet", None, "Did you mean resnet50"),
        ("pixels", "file.h5", "has no weights"),
        ("vgg16", "absent.h5", r"absent\.h5: No such file"),
    ],
)
def test_wrong_settings_are_refused(name, weights, message):
    with pytest.raises(UserError, match=message):
        feature_origin(name, 30, weights)


def test_pixels_measures_colour_orientation_and_place():
    frame = np.zeros((48, 48, 3), np.uint8)
    frame[:, 15:] = (255, 0, 0)  # one upright edge, in the third of eight columns
    row = load_backbone("pixels").model(frame[None]).numpy()[0]
    thumbnail, colours, orientations, columns, rows, strength = np.split(row, [27, 54, 66, 74, 82])
    np.testing.assert_allclose(thumbnail.reshape(3, 3, 3)[0, :, 0], [1 / 16, 1, 1], atol=1e-5)
    shares = colours.reshape(3, 3, 3)[:, 0, 0] ** 2
    np.testing.assert_allclose(shares, np.array([7, 1, 16]) / 24, atol=1e-5)
    assert orientations.argmax() == 0
    np.testing.assert_allclose(columns, np.eye(8)[2], atol=0.01)
    np.testing.assert_allclose(rows, 1 / 8, atol=0.01)
    assert strength[0] == pytest.approx(2 * (1 - 0.06) / 48, abs=1e-5)


@pytest.mark.parametrize(("given", "computed"), [(1, 2), (2, 2), (3, 3)])
def test_a_convolution_never_gets_a_batch_of_one(given, computed):
    model = load_backbone("pixels").model
    inside = keras.Model(model.input, model.layers[1].output)
    frames = np.zeros((given, 48, 48, 3), np.uint8)
    assert (len(inside(frames)), len(model(frames))) == (computed, given)


def test_a_backbone_is_float32_under_any_policy_and_survives_a_saved_model(tmp_path):
    frames = np.random.default_rng(0).integers(0, 256, (3, 48, 48, 3), np.uint8)
    expected = load_backbone("pixels").model(frames.astype(np.float32))
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        model = load_backbone("pixels").model
        assert keras.config.dtype_policy().name == "mixed_bfloat16"
    finally:
        keras.config.set_dtype_policy("float32")
    module = tf.Module()
    module.describe = tf.function(
        lambda pixels: model(pixels), input_signature=[tf.TensorSpec((None, 48, 48, 3), tf.uint8)]
    )
    tf.saved_model.save(module, tmp_path)
    assert b"PyFunc" not in (tmp_path / "saved_model.pb").read_bytes()
    np.testing.assert_allclose(tf.saved_model.load(tmp_path).describe(frames), expected, atol=1e-5)
