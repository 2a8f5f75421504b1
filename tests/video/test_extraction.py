import io
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PIL import Image

from msvdtr_tf.config import VideoSettings
from msvdtr_tf.corpus import Clip, Corpus, Row, list_clips, match_ids
from msvdtr_tf.corpus.sample import write_video
from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.features import FeatureStore, open_features
from msvdtr_tf.video import extraction as workflow
from msvdtr_tf.video import feature_origin, forecast, load_backbone, sample_frames
from msvdtr_tf.video.extraction import FeatureExtractor, cached_features, extract
from msvdtr_tf.video.inputs import as_clip

PIXELS = VideoSettings(backbone="pixels", frames=5)
load_once = cache(load_backbone)


@pytest.fixture(autouse=True)
def loads(monkeypatch, tmp_path):
    """Give each test an empty cache, and list the backbones that it loads."""
    names = []

    def load(name, weights, bfloat16=False):
        names.append(name)
        return load_once(name, weights)

    monkeypatch.setenv("MSVDTR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(workflow, "load_backbone", load)
    return names


def video(path, grey, frames=8):
    """A clip that starts at `grey` and grows brighter."""
    path.parent.mkdir(exist_ok=True)
    write_video(path, [np.full((64, 64, 3), grey + 5 * n, np.uint8) for n in range(frames)])
    return Clip(path.stem, path)


def first_grey(features, clip_id):
    return pytest.approx(features[clip_id][0, 0] * 255, abs=3)


def test_each_clip_gets_the_features_of_its_own_frames(tmp_path):
    clips = [video(tmp_path / f"{n}.mp4", 20 * n, frames=n + 1) for n in range(8)]
    Image.new("RGB", (20, 30), "red").save(tmp_path / "photo.jpg")
    clips += [Clip("photo", tmp_path / "photo.jpg"), Clip("span", clips[7].path, 0.5, 0.75)]
    extract(iter(clips), tmp_path / "store", PIXELS)
    for features in open_features(tmp_path / "store"), cached_features(iter(clips), PIXELS):
        assert features.origin == feature_origin("pixels", 5)
        assert [len(features[clip.id]) for clip in clips] == [5] * 8 + [1, 5]
        assert first_grey(features, "span") == 160
        for clip in clips:
            expected = load_once("pixels", None).model(sample_frames(clip, 5, 48))
            np.testing.assert_allclose(features[clip.id], expected, atol=1e-3)


def test_what_is_done_is_skipped_and_the_store_supplies_the_settings(tmp_path, loads):
    clips = [video(tmp_path / "a.mp4", 10), video(tmp_path / "b.mp4", 90)]
    extract(clips[:1], tmp_path / "store", PIXELS)
    written = (tmp_path / "store/a.npy").stat()
    assert extract(clips, tmp_path / "store")["b"].shape == (5, 83)
    assert (tmp_path / "store/a.npy").stat().st_mtime_ns == written.st_mtime_ns
    loads.clear()
    assert extract(clips, tmp_path / "store").ids == ["a", "b"]
    with pytest.raises(UserError, match="backbone 'pixels', not 'vgg16'"):
        extract(clips, tmp_path / "store", VideoSettings(backbone="vgg16"))
    assert not loads


def test_a_changed_video_never_gets_stale_features(tmp_path):
    for grey in (10, 150):
        clip = video(tmp_path / "a.mp4", grey)
        assert first_grey(extract([clip], tmp_path / "store", PIXELS), "a") == grey
        assert first_grey(cached_features([clip], PIXELS), "a") == grey
    clip.path.write_text("no longer a video")
    with pytest.raises(UserError, match=r"a\.mp4"):
        extract([clip], tmp_path / "store")
    assert not (tmp_path / "store/a.npy").exists()


def test_a_video_that_changes_after_it_was_hashed_is_not_stored(tmp_path, monkeypatch):
    clip = video(tmp_path / "a.mp4", 10)

    def load_while_it_changes(name, weights, bfloat16=False):
        video(clip.path, 150, frames=16)
        return load_once(name, weights)

    with monkeypatch.context() as patch:
        patch.setattr(workflow, "load_backbone", load_while_it_changes)
        with pytest.raises(UserError, match=r"a\.mp4: it changed during the extraction"):
            cached_features([clip], PIXELS)
    assert first_grey(cached_features([video(clip.path, 10)], PIXELS), "a") == 10


def test_another_backbone_or_weights_file_never_gets_stale_features(tmp_path, monkeypatch):
    clips, weights, loaded = [video(tmp_path / "a.mp4", 10)], tmp_path / "weights", []

    def load(name, path, bfloat16=False):
        loaded.append((name, path.read_text()))
        return load_once("pixels", None)

    monkeypatch.setattr(workflow, "load_backbone", load)
    steps = [("siglip", "old"), ("dinov2", "old"), ("siglip", "new")]
    for name, content in steps * 2:
        weights.write_text(content)
        settings = VideoSettings(backbone=name, weights=str(weights))
        cached_features(clips, settings)
    assert loaded == steps

    extract(clips, tmp_path / "store", settings)
    weights.write_text("newer")
    with pytest.raises(UserError, match="holds features made with weights 'sha256:"):
        extract(clips, tmp_path / "store", settings)


def test_the_default_is_siglip2_but_a_store_or_run_keeps_its_own(tmp_path):
    assert cached_features([], VideoSettings()).origin == feature_origin("siglip2", 8)
    for earlier in feature_origin("resnet50", 30), feature_origin("siglip", 30):
        store = FeatureStore.open_or_create(tmp_path / earlier.backbone, earlier)
        assert extract([], store.folder).origin == earlier
        assert cached_features([], VideoSettings(), earlier).origin == earlier


def test_the_forecast_leaves_out_the_warm_up_and_what_was_done(tmp_path, monkeypatch, caplog):
    clips = [video(tmp_path / f"{n:02}.mp4", n) for n in range(12)]
    store, write = tmp_path / "store", FeatureStore.write
    extract(clips[::3], store, VideoSettings(backbone="pixels", frames=8))
    costs, spent = iter([500, 500, *[60] * 6]), []  # two clips make a batch

    def write_slowly(*arguments):
        spent.append(next(costs))
        write(*arguments)

    monkeypatch.setattr(FeatureStore, "write", write_slowly)
    monkeypatch.setattr(forecast, "monotonic", lambda: sum(spent))
    with caplog.at_level("INFO", forecast.logger.name):
        extract(clips, store)
    notes = [message for message in caplog.messages if "to go" in message]
    assert notes == ["About 4 min to go: 4 left, at 60 s a clip."]


def test_the_cache_goes_by_content_not_by_id_or_place(tmp_path, loads):
    dark, light = video(tmp_path / "one/a.mp4", 10), video(tmp_path / "two/a.mp4", 150)
    before = cached_features([dark], PIXELS)
    assert first_grey(cached_features([light], PIXELS), "a") == 150
    assert first_grey(before, "a") == 10
    loads.clear()
    copy = Clip("copy", tmp_path / "copy.mp4")
    shutil.copy(dark.path, copy.path)
    both = cached_features([light, copy], PIXELS)
    assert (both.ids, first_grey(both, "copy"), loads) == (["a", "copy"], 10, [])
    assert len(cached_features([dark], VideoSettings(backbone="pixels"))["a"]) == 30


def test_good_clips_are_kept_and_every_bad_one_is_named(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "twin.mp4").touch()
    (tmp_path / "text.mp4").write_text("hello")
    bad = [Clip(name, tmp_path / f"{name}.mp4") for name in ("empty", "twin", "text", "absent")]
    clips = [bad[0], video(tmp_path / "a.mp4", 10), *bad[1:], video(tmp_path / "z.mp4", 90)]

    extraction = FeatureExtractor(PIXELS).extract(clips)
    assert (extraction.features.ids, first_grey(extraction.features, "z")) == (["a", "z"], 90)
    assert set(extraction.failures) == set(bad)
    for refuse in (
        lambda: cached_features(clips, PIXELS),
        lambda: extract(clips, tmp_path / "store", PIXELS),
    ):
        with pytest.raises(UserError, match="Cannot read 4 of 6 clips") as refusal:
            refuse()
        for line in ("empty.mp4: the file is empty", "text.mp4: it is not", "absent.mp4: No such"):
            assert line in str(refusal.value)
    assert open_features(tmp_path / "store").ids == ["a", "z"]


def test_an_extractor_hashes_builds_and_traces_once(tmp_path, monkeypatch, loads):
    origins = []
    monkeypatch.setattr(
        workflow, "feature_origin", lambda *given: origins.append(given) or feature_origin(*given)
    )
    extractor = FeatureExtractor(PIXELS)
    extractor.extract([video(tmp_path / "first.mp4", 0)])
    monkeypatch.setattr("os.scandir", None)
    monkeypatch.setattr("os.listdir", None)
    for grey in 10, 90:
        done = extractor.extract([video(tmp_path / "a.mp4", grey, frames=grey // 10)])
        assert first_grey(done.features, "a") == grey
    monkeypatch.undo()
    assert (len(origins), loads) == (1, ["pixels"])
    assert extractor.backbone.describe.experimental_get_tracing_count() == 1


@pytest.mark.parametrize("use_cache", [True, False])
def test_bytes_and_file_objects_give_the_features_of_their_file(tmp_path, use_cache):
    path, photo = video(tmp_path / "a.mp4", 10).path, tmp_path / "photo.jpg"
    Image.new("RGB", (20, 30), "red").save(photo)
    with path.open("rb") as file:
        given = [path, path.read_bytes(), file, photo, io.BytesIO(photo.read_bytes()), b"", b"text"]
        clips = [replace(as_clip(each, n), id=str(n)) for n, each in enumerate(given)]
    clips += [replace(clip, id=f"span{clip.id}", start=0.5, end=0.75) for clip in clips[:2]]
    done = FeatureExtractor(PIXELS).extract(clips, cache=use_cache)
    for one, other in ("0", "1"), ("0", "2"), ("3", "4"), ("span0", "span1"):
        np.testing.assert_allclose(done.features[one], done.features[other], atol=1e-5)
    assert first_grey(done.features, "span1") == 30
    with pytest.raises(UserError, match=r"videos\[5\]: the file is empty\n.*\[6\]: it is not a"):
        done.raise_failures()
    assert (tmp_path / "cache").exists() == use_cache


def test_a_text_file_object_is_refused():
    with pytest.raises(UserError, match=r"videos\[2\] is a StringIO.*binary mode"):
        as_clip(io.StringIO("a.mp4"), 2)


def test_streaming_many_clips_gives_the_same_features(tmp_path, monkeypatch):
    clips = [video(tmp_path / "a.mp4", 10), Clip("b", tmp_path), video(tmp_path / "c.mp4", 90)]
    extractor = FeatureExtractor(PIXELS)
    at_once = extractor.extract(clips, cache=False)
    monkeypatch.setattr("msvdtr_tf.video.pipeline.MOST_CLIPS_AT_ONCE", 2)
    streamed = extractor.extract(clips, cache=False)
    assert streamed.failures == at_once.failures == {clips[1]: "Is a directory"}
    for name in "ac":
        np.testing.assert_array_equal(streamed.features[name], at_once.features[name])


def test_a_run_supplies_its_settings_and_refuses_other_features(tmp_path):
    clips, origin = [video(tmp_path / "a.mp4", 10)], feature_origin("pixels", 3)
    assert cached_features(clips, VideoSettings(), origin)["a"].shape == (3, 83)
    for change in ("weights", "preprocessing"):
        with pytest.raises(UserError, match=f"trained on features made with {change} 'other'"):
            cached_features(clips, VideoSettings(), replace(origin, **{change: "other"}))


def test_shards_share_out_the_clips_whatever_their_order(tmp_path):
    a, b, c = (video(tmp_path / f"{name}.mp4", 10) for name in "abc")
    assert extract([c, a, b], tmp_path / "store", PIXELS, (1, 2)).ids == ["a", "c"]
    assert extract([b, a, c], tmp_path / "store", PIXELS, (2, 2)).ids == ["b"]
    assert extract([a, b, c], tmp_path / "store", PIXELS, (4, 4)).ids == []
    assert open_features(tmp_path / "store").ids == ["a", "b", "c"]
    with pytest.raises(UserError, match="from 1 to N"):
        extract([a], tmp_path / "store", PIXELS, (0, 2))


def test_two_clips_with_one_id_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"id a: .*a\.avi and .*a\.mp4"):
        cached_features([Clip("a", tmp_path / "a.avi"), Clip("a", tmp_path / "a.mp4")], PIXELS)


def test_a_backbone_that_fails_to_load_leaves_no_store(tmp_path, monkeypatch):
    def offline(name, weights, bfloat16=False):
        raise UserError(f"Cannot download {name}")

    monkeypatch.setattr(workflow, "load_backbone", offline)
    with pytest.raises(UserError, match="Cannot download siglip"):
        extract([video(tmp_path / "a.mp4", 10)], tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_a_second_extraction_never_replaces_the_features_of_another_file(tmp_path):
    pets, store = tmp_path / "pets", tmp_path / "store"
    pets.mkdir()
    cat, dog = video(pets / "kedi/001.mp4", 10), video(pets / "kopek/001.mp4", 150)
    extract([cat], store, PIXELS)
    with pytest.raises(UserError, match=r"001 is .*kedi.001\.mp4, not .*kopek.001\.mp4"):
        extract([dog], store)
    with pytest.raises(UserError, match="other files' features"):  # as a process that runs beside
        FeatureStore(store).write("001", np.zeros((5, 83)), "another hash", dog.path)

    stored = open_features(store)
    assert first_grey(stored, "001") == 10
    corpus = Corpus({"train": [Row("kedi/001.mp4", {}), Row("kopek/001.mp4", {})]})
    assert match_ids(corpus, stored.ids, stored.file_of) == {"kedi/001.mp4": "001"}

    extract(list_clips([pets]), store)
    for features in open_features(store), cached_features(list_clips([pets]), PIXELS):
        both = features.renamed(match_ids(corpus, features.ids, features.file_of))
        assert (first_grey(both, "kedi/001.mp4"), first_grey(both, "kopek/001.mp4")) == (10, 150)
    assert [path for path in store.iterdir() if path.is_dir()] == []


def test_a_moved_video_is_still_done(tmp_path, loads):
    clip = video(tmp_path / "old/a.mp4", 10)
    extract([clip], tmp_path / "store", PIXELS)
    loads.clear()
    moved = list_clips([clip.path.parent.rename(tmp_path / "new")])
    assert (extract(moved, tmp_path / "store").ids, loads) == (["a"], [])


def test_features_without_a_recorded_file_are_replaced_with_a_warning(tmp_path, caplog):
    store = FeatureStore.open_or_create(tmp_path / "store", feature_origin("pixels", 5))
    store.write("a", np.zeros((5, 83)), "an earlier hash")
    assert first_grey(extract([video(tmp_path / "a.mp4", 90)], store.folder), "a") == 90
    assert "Replacing the features of a in" in caplog.text


@pytest.fixture
def notes(monkeypatch, caplog):
    """Run batches of two clips that take `seconds` each, and return the notes by their times."""

    def run(seconds, clips):
        subject, found = forecast.Forecast(), {}
        for number, left in enumerate(range(clips - 2, -1, -2)):
            monkeypatch.setattr(forecast, "monotonic", lambda number=number: number * seconds)
            caplog.clear()
            with caplog.at_level("INFO", forecast.logger.name):
                subject.finished_batch(2, left)
            if caplog.messages:
                found[number * seconds] = caplog.messages
        return found

    return run


def test_a_long_extraction_is_forecast_early_and_then_seldom(notes):
    found = notes(seconds=5, clips=1684)
    assert list(found) == [5, 30, 180, 780, 1380, 1980, 2580, 3180, 3780]
    assert found[5] == ["About 1 h 10 min to go: 1680 left, at 2.5 s a clip."]
    assert found[3780] == ["About 7 min to go: 170 left, at 2.5 s a clip."]


def test_a_short_extraction_has_one_note_or_none(notes):
    assert notes(seconds=1, clips=20) == {5: ["About 4 s to go: 8 left, at 0.5 s a clip."]}
    assert notes(seconds=1, clips=12) == {}
