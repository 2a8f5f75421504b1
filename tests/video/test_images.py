"""Transparent pictures, and the kinds of TIFF that FFmpeg misreads."""

import json

import numpy as np
import pytest
from PIL import Image

from msvdtr_tf.config import VideoSettings
from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.features import open_features
from msvdtr_tf.video import sample_frames
from msvdtr_tf.video.extraction import FeatureExtractor, extract
from tests.video.test_sampling import BLUE, GREEN, RED, WHITE, corners, quarters

BLACK, GREY = (0, 0, 0), (128, 128, 128)


def drawing(left, right):
    """Two squares on a transparent ground, whose hidden colour is black."""
    image = Image.new("RGBA", (64, 64))
    image.paste((*left, 255), (8, 24, 24, 40))
    image.paste((*right, 255), (40, 24, 56, 40))
    return image


def ground_and_squares(path):
    return sample_frames(Clip("drawing", path), 1, 64)[0][[4, 32, 32], [4, 16, 48]]


@pytest.mark.parametrize("ending", ["png", "webp", "gif", "tiff", "avif", "ico"])
@pytest.mark.parametrize(
    ("ground", "left", "right"), [(WHITE, BLACK, RED), (BLACK, WHITE, RED), (GREY, WHITE, BLACK)]
)
def test_a_transparent_image_gets_a_ground_that_shows_it(tmp_path, ending, ground, left, right):
    drawing(left, right).save(tmp_path / f"a.{ending}", sizes=[(64, 64)])
    found = ground_and_squares(tmp_path / f"a.{ending}")
    np.testing.assert_allclose(found, [ground, left, right], atol=8)


@pytest.mark.parametrize("mode", ["LA", "P"])
def test_grey_and_palette_images_get_a_ground(tmp_path, mode):
    drawing(BLACK, BLACK).convert(mode).save(tmp_path / "a.png")
    np.testing.assert_allclose(ground_and_squares(tmp_path / "a.png"), [WHITE, BLACK, BLACK])


@pytest.mark.parametrize("ending", ["gif", "webp", "png"])
def test_an_animation_gets_a_ground(tmp_path, ending):
    path, later = tmp_path / f"a.{ending}", [drawing(BLACK, RED), drawing(BLACK, GREEN)]
    drawing(BLACK, BLUE).save(path, save_all=True, append_images=later, duration=500, lossless=True)
    np.testing.assert_allclose(ground_and_squares(path), [WHITE, BLACK, RED], atol=2)


@pytest.mark.parametrize("alpha", [0, 255])
def test_an_unused_alpha_channel_changes_nothing(tmp_path, alpha):
    image = Image.fromarray(quarters())
    image.putalpha(alpha)
    image.save(tmp_path / "a.png")
    found = sample_frames(Clip("a", tmp_path / "a.png"), 1, 32)[0]
    np.testing.assert_allclose(corners(found), [RED, GREEN, BLUE, WHITE], atol=1)


def test_an_older_store_and_its_runs_go_on_ignoring_transparency(tmp_path):
    clips = [Clip(name, tmp_path / f"{name}.png") for name in ("clear", "black", "white")]
    image, settings = drawing(RED, BLUE), VideoSettings(backbone="pixels")
    image.save(clips[0].path)
    for clip in clips[1:]:
        ground = Image.new("RGBA", image.size, clip.id)
        Image.alpha_composite(ground, image).convert("RGB").save(clip.path)
    new = extract(clips, tmp_path / "new", settings)
    np.testing.assert_allclose(new["clear"], new["white"], atol=1e-3)

    manifest = json.loads((tmp_path / "new/manifest.json").read_text())
    del manifest["ground"]
    (tmp_path / "old").mkdir()
    (tmp_path / "old/manifest.json").write_text(json.dumps(manifest))
    old = extract(clips, tmp_path / "old", settings)
    np.testing.assert_allclose(old["clear"], old["black"], atol=1e-3)
    for store in new, old:  # each has a cache of its own
        run = FeatureExtractor(settings, open_features(store.name).origin)
        np.testing.assert_allclose(run.extract(clips).features["clear"], store["clear"], atol=1e-3)


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        *((mode, {"compression": "jpeg"}) for mode in ("RGB", "YCbCr", "CMYK", "RGBA")),
        *(("RGB", {"compression": name}) for name in ("lzma", "zstd", "tiff_lzw")),
        ("YCbCr", {"compression": "tiff_lzw"}),
        ("LAB", {}),
        ("RGB", {"big_tiff": True}),
    ],
)
def test_every_kind_of_tiff_shows_its_picture(tmp_path, mode, options):
    Image.fromarray(quarters()).convert(mode).save(tmp_path / "scan.tif", **options)
    (found,) = sample_frames(Clip("scan", tmp_path / "scan.tif"), 8, 32)
    np.testing.assert_allclose(corners(found), [RED, GREEN, BLUE, WHITE], atol=24)


@pytest.mark.parametrize(("kind", "white"), [("uint16", 65535), ("float32", 1), ("int32", 10**6)])
def test_a_deep_grey_tiff_is_not_clipped(tmp_path, kind, white):
    levels = np.tile(np.repeat([0, white / 2, white], 8), (8, 1)).astype(kind)
    Image.fromarray(levels).save(tmp_path / "scan.tif", compression="lzma")
    (found,) = sample_frames(Clip("scan", tmp_path / "scan.tif"), 1, 24)
    np.testing.assert_allclose(found[4, [4, 12, 20], 0], [0, 128, 255], atol=1)


def test_a_tiff_is_refused_by_its_compression_or_its_size(tmp_path):
    path = tmp_path / "scan.tif"
    Image.fromarray(quarters()).save(path, compression="jpeg")
    with pytest.raises(UserError, match="48 x 32 is over the limit"):
        sample_frames(Clip("scan", path), 1, 8, max_pixels=100)
    path.write_bytes(path.read_bytes().replace(b"\xff\xd8", b"\0\0"))
    with pytest.raises(UserError, match="with compression jpeg, does not decode"):
        sample_frames(Clip("scan", path), 1, 8)


@pytest.mark.parametrize("length", [4, 10, 60])
def test_the_start_of_a_tiff_is_refused(tmp_path, length):
    path = tmp_path / "scan.tif"
    Image.fromarray(quarters()).save(path, compression="jpeg")
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(UserError, match=r"scan\.tif"):
        sample_frames(Clip("scan", path), 1, 8)
