import os
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image

from msvdtr_tf.config import VideoSettings
from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.features import FeatureStore, open_features
from msvdtr_tf.video.extraction import extract
from tests.full_disk import disk_full_after
from tests.kills import run_script
from tests.read_only import read_only_folders

PIXELS = VideoSettings(backbone="pixels")

# TensorFlow cannot be forked, so the features are made up; the writing is the real one.
KILLER = """
import sys, types
from pathlib import Path
import numpy as np
from msvdtr_tf.config import VideoSettings
from msvdtr_tf.corpus import list_clips
from msvdtr_tf.video import extraction as workflow
from tests.kills import kill_at_each_step

folder = Path(sys.argv[1])
workflow.load_backbone = lambda name, *_, **__: name
sys.modules["msvdtr_tf.video.pipeline"] = types.SimpleNamespace(
    compute_features=lambda clips, *_: ((clip, np.full((1, 83), 7.0)) for clip in clips)
)

clips, settings = list_clips([folder / "photos"])[:2], VideoSettings(backbone="pixels")
workflow.extract(clips, folder / "unbroken", settings)
kill_at_each_step(lambda step: workflow.extract(clips, folder / f"killed-{step}", settings))
"""


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "photos").mkdir()
    for colour in "blue", "green", "red":
        Image.new("RGB", (20, 20), colour).save(tmp_path / f"photos/{colour}.png")
    return [Clip(path.stem, path) for path in sorted((tmp_path / "photos").iterdir())]


def partials(store):
    return list(store.glob(".partial-*"))


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_whole_files_and_a_rerun_completes(clips, tmp_path, monkeypatch):
    run_script(KILLER, tmp_path)
    stores = list(tmp_path.glob("killed-*"))
    assert {len(list(store.glob("[!.]*.npy"))) for store in stores} == {0, 1, 2}
    assert {path.suffix for store in stores for path in partials(store)} == {".json", ".npy"}

    monkeypatch.setattr("msvdtr_tf.video.extraction.load_backbone", lambda name, *_, **__: name)
    monkeypatch.setattr(
        "msvdtr_tf.video.pipeline.compute_features",
        lambda clips, *_: ((clip, np.full((1, 83), 7.0)) for clip in clips),
    )
    unbroken = {path.name: path.read_bytes() for path in (tmp_path / "unbroken").iterdir()}
    for store in stores:
        for path in store.glob("[!.]*"):
            assert path.read_bytes() == unbroken[path.name]
        extract(clips[:2], store, PIXELS)
        assert open_features(store).ids == ["blue", "green"]
        assert all(path.read_bytes() == unbroken[path.name] for path in store.glob("[!.]*"))


def test_abandoned_writes_are_removed_but_not_those_under_way(clips, tmp_path):
    store = tmp_path / "store"
    extract(clips, store, PIXELS)
    for name in ".partial-old.npy", ".partial-new.npy":
        (store / name).write_bytes(b"\x93NUMPY")
    for name in ".partial-old.npy", "red.npy":
        os.utime(store / name, (0, 0))
    assert extract(clips, store).ids == ["blue", "green", "red"]
    assert partials(store) == [store / ".partial-new.npy"]
    assert (store / "red.npy").stat().st_mtime == 0


@pytest.mark.parametrize("room", [50, 300, 470], ids=["header", "array", "last line"])
def test_a_disk_that_fills_in_any_part_of_a_file_keeps_what_was_done(clips, tmp_path, room):
    store, write = tmp_path / "store", FeatureStore.write

    def write_with_little_room(self, clip_id, *rest):
        with disk_full_after(room) if clip_id == "green" else nullcontext():
            write(self, clip_id, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FeatureStore, "write", write_with_little_room)
        with pytest.raises(
            UserError, match=r"Cannot write .*green\.npy: File too large.* done are kept.* again"
        ):
            extract(clips, store, PIXELS)
    assert (open_features(store).ids, partials(store)) == (["blue"], [])
    assert extract(clips, store).check(["blue", "green", "red"]) == (1, 83)


def test_a_read_only_folder_is_named_and_still_serves_what_it_has(clips, tmp_path):
    store = tmp_path / "store"
    extract(clips[:1], store, PIXELS)
    with read_only_folders():
        assert extract(clips[:1], store).ids == ["blue"]
        with pytest.raises(UserError, match=r"green\.npy: Read-only file system\..* done are kept"):
            extract(clips, store)
        with pytest.raises(UserError, match=r"feature store at .*new: Read-only file system"):
            extract(clips, tmp_path / "new", PIXELS)
