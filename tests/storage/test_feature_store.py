import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.features import FeatureOrigin, FeatureStore, open_features

ORIGIN = FeatureOrigin("resnet50", 30, "squashed", "sha256:ab")
ROWS = np.arange(6.0).reshape(2, 3)


@pytest.fixture
def store(tmp_path):
    return FeatureStore.open_or_create(tmp_path / "store", ORIGIN)


def test_a_store_is_a_manifest_and_plain_npy_files(store):
    store.write("clip", ROWS, "video")
    manifest = json.loads((store.folder / "manifest.json").read_text())
    assert manifest == {"kind": "feature store", "format_version": 1, **ORIGIN.to_dict()}
    assert np.load(store.folder / "clip.npy", mmap_mode="r").tolist() == ROWS.tolist()
    moved = open_features(store.folder.rename(store.folder.with_name("moved")))
    assert (moved.origin, moved["clip"].tolist()) == (ORIGIN, ROWS.tolist())


def test_any_id_comes_back_and_stays_inside_the_folder(store, tmp_path):
    ids = ["../x", str(tmp_path / "y"), "..", ".hidden", "a\\b", "a/b", "a%2Fb", "x.avi", "ışık?\n"]
    for number, clip_id in enumerate(ids):
        store.write(clip_id, ROWS + number, "video")
    features = store.features()
    assert features.ids == sorted(ids)
    assert [features[clip_id][0, 0] for clip_id in ids] == list(range(len(ids)))
    assert {path.parent for path in tmp_path.rglob("*.npy")} == {store.folder}


def test_only_a_whole_file_from_the_same_video_counts_as_done(store):
    assert not store.holds("clip", "old")
    store.write("clip", ROWS, "old")
    assert store.holds("clip", "old")
    assert not store.holds("clip", "new")
    path = store.folder / "clip.npy"
    path.write_bytes(path.read_bytes()[:-20])
    assert not store.holds("clip", "old")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backbone": "vgg16", "weights": "md5:cd"}, "with backbone 'resnet50', not 'vgg16'. "),
        ({"frames": 8}, "frames 30, not 8"),
        ({"weights": "sha256:cd"}, "weights 'sha256:ab', not 'sha256:cd'"),
        ({"preprocessing": "cropped"}, "preprocessing 'squashed', not 'cropped'"),
    ],
)
def test_origins_are_never_mixed(store, change, message):
    with pytest.raises(UserError, match=message):
        FeatureStore.open_or_create(store.folder, replace(ORIGIN, **change))


def test_a_folder_of_other_arrays_is_not_taken_over(tmp_path):
    np.save(tmp_path / "theirs.npy", ROWS)
    with pytest.raises(UserError, match="unknown origin"):
        FeatureStore.open_or_create(tmp_path, ORIGIN)
    assert open_features(tmp_path).origin is None


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "Upgrade"), ({"frames": None}, r"manifest\.json: .*damaged")],
)
def test_a_newer_or_damaged_manifest_is_refused(store, change, message):
    path = store.folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=message):
        open_features(store.folder)


FILL = """
import sys
from pathlib import Path
import numpy as np
from msvdtr_tf.storage.features import FeatureOrigin, FeatureStore

print(flush=True)
sys.stdin.read()
store = FeatureStore.open_or_create(Path(sys.argv[1]), FeatureOrigin("pixels", 2, "plain", "none"))
for number in range(10):
    store.write(f"{sys.argv[2]}{number}", np.full((2, 500), number), "video")
    store.write("shared", np.ones((2, 500)), "video")
    listed = store.features()  # once: the other processes add clips between two listings
    listed.check(listed.ids, 500)
assert "tensorflow" not in sys.modules
"""


def test_processes_make_and_fill_one_store_at_once(tmp_path):
    commands = [[sys.executable, "-c", FILL, tmp_path / "store", name] for name in "abc"]
    workers = [subprocess.Popen(c, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for c in commands]
    for worker in workers:
        with worker.stdout:
            worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    assert [worker.wait(120) for worker in workers] == [0, 0, 0]
    features = open_features(tmp_path / "store")
    assert len(features.ids) == 31
    assert (features["b7"] == 7).all()
