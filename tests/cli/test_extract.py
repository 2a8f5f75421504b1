import pytest
from PIL import Image

from msvdtr_tf.config import MAX_PIXELS
from msvdtr_tf.storage.features import open_features


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for colour in ("blue", "green", "red"):
        Image.new("RGB", (20, 20), colour).save(folder / f"{colour}.png")
    (folder / ".DS_Store").write_text("litter")
    return folder


def test_shards_fill_one_store(cli, photos, tmp_path):
    store = tmp_path / "store"
    first = cli("extract", photos, "--out", store, "--backbone=pixels", "--frames=4", "--shard=2/2")
    assert (first.exit_code, first.stdout) == (0, f"{store} has the features of 1 clip.\n")
    rest = cli("extract", photos, "--out", store)
    assert "pixels features, 4 frames a video: 2 to do, 1 done before" in rest.stderr
    assert open_features(store).ids == ["blue", "green", "red"]


def test_a_bad_clip_exits_2_and_the_others_are_kept(cli, photos, tmp_path):
    (photos / "broken.mp4").write_text("not a video")
    result = cli("extract", photos, "--out", tmp_path / "store", "--backbone", "pixels")
    assert result.exit_code == 2
    assert "broken.mp4: it is not a video" in result.stderr
    assert open_features(tmp_path / "store").ids == ["blue", "green", "red"]


def test_the_limit_on_a_frame_can_be_moved(cli, photos, tmp_path):
    command = "extract", photos, "--out", tmp_path / "store", "--backbone=pixels"
    refused = cli(*command, "--max-pixels=399")
    assert refused.exit_code == 2
    assert "red.png: a frame of 20 x 20 is over the limit of 399 pixels" in refused.stderr
    assert cli(*command, "--max-pixels=400").exit_code == 0
    assert str(MAX_PIXELS) in cli("extract", "--help").stdout


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--shard=0/2", "from 1 to N"),
        ("--shard=2", "from 1 to N"),
        ("--frames=0", "x>=1"),
        ("--backbone=vgg", "Did you mean vgg16"),
    ],
)
def test_a_wrong_option_makes_no_store(cli, photos, tmp_path, option, message):
    result = cli("extract", photos, "--out", tmp_path / "store", option)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "store").exists()
