import numpy as np

from msvdtr_tf.corpus import Corpus, Row, list_clips
from msvdtr_tf.corpus.checking import check_corpus
from msvdtr_tf.storage.features import FeatureOrigin, FeatureStore


def test_linked_folders_are_followed_once(tmp_path, caplog):
    for name in "clips/real/a.mp4", "disk/b.mp4", "unrelated/c.mp4":
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    links = {
        "clips/more": "disk",
        "clips/again": "clips/real",
        "disk/loop": "clips",
        "clips/up": "",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    found = {clip.id: clip.path for clip in list_clips([tmp_path / "clips"])}
    assert found == {"a": tmp_path / "clips/real/a.mp4", "b": tmp_path / "clips/more/b.mp4"}
    for skipped in "again", "loop", "up":
        assert f"{skipped}, which leads back" in caplog.text


def test_a_check_compares_the_folders_that_a_store_records(tmp_path):
    store = FeatureStore.open_or_create(tmp_path / "store", FeatureOrigin("pixels", 1, "", ""))
    store.write("001", np.zeros((1, 2)), "hash", tmp_path / "kedi/001.mp4")
    corpus = Corpus({"train": [Row("kedi/001.mp4", {}), Row("kopek/001.mp4", {})]})
    found = check_corpus(corpus, feature_ids=store.features())
    assert found["captions_without_clips"].findings == ["kopek/001.mp4"]
