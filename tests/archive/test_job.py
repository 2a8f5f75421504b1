"""What `caption` skips, redoes and leaves alone in an output folder."""

import json
import os
import shutil
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import av
import numpy as np
import pytest
from PIL import Image

import msvdtr_tf
from msvdtr_tf.archive import Catalog
from msvdtr_tf.corpus import list_clips
from msvdtr_tf.corpus.sample import RATE, SIZE, write_video
from tests.untrained_runs import make_captioner, make_translator


def film(path, seconds):
    """Write a video of one shot. Its length tells its subtitles from another's."""
    picture = np.zeros((SIZE, SIZE, 3), np.uint8)
    picture[: SIZE // 2, : SIZE // 3], picture[SIZE // 2 :] = (250, 40, 0), (0, 90, 200)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, np.tile(picture, (seconds * RATE, 1, 1, 1)))
    return path


def remux(source, path, **metadata):
    with av.open(source) as plain, av.open(path, "w") as file:
        file.metadata.update(metadata)
        stream = file.add_stream_from_template(plain.streams.video[0])
        for packet in filter(lambda packet: packet.size, plain.demux()):
            packet.stream = stream
            file.mux(packet)
    return path


def ends(subtitles):
    lines = subtitles.read_text("utf-8").splitlines()
    return [int(line[-6:-4]) for line in lines if " --> " in line]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {
        "model": make_captioner(folder / "a", "en"),
        "translator": make_translator(folder / "b"),
    }


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def caption(models, out):
    """Run a job, and return the ids of the files that it did not skip."""

    def run(inputs, **options):
        results = msvdtr_tf.caption(inputs, **{**models, "output_dir": out, **options})
        assert [result.error for result in results] == [None] * len(results)
        return [result.id for result in results]

    return run


@pytest.mark.slow
def test_a_namesake_from_another_folder_gets_results_of_its_own(caption, tmp_path, out, caplog):
    old, new = film(tmp_path / "1998/haber.mp4", 1), film(tmp_path / "1999/haber.mp4", 2)
    assert caption(old.parent) == caption(new.parent) == ["haber"]
    assert (ends(out / "haber.tr.srt"), ends(out / "1999/haber.tr.srt")) == ([1], [2])
    assert "named 1999/haber, because haber is another video's" in caplog.text
    assert caption(old.parent) == caption(new.parent) == []


def test_a_replaced_video_is_redone_even_with_the_same_size_and_date(caption, tmp_path, out):
    video, longer = film(tmp_path / "in/a.mp4", 1), film(tmp_path / "b.mp4", 2).read_bytes()
    video.write_bytes(video.read_bytes().ljust(len(longer), b"\0"))
    caption(video)
    before = video.stat()
    video.write_bytes(longer)
    os.utime(video, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (caption(video), ends(out / "a.tr.srt")) == (["a"], [2])
    assert len(Catalog(out).videos()) == 1


def test_a_moved_or_touched_video_is_not_redone(caption, tmp_path, out):
    caption(film(tmp_path / "in/a.mp4", 1).parent)
    moved = shutil.move(tmp_path / "in", tmp_path / "moved")
    (moved / "a.mp4").touch()
    assert caption(moved) == []
    assert [video.path for video in Catalog(out).videos()] == [moved / "a.mp4"]


def test_another_window_or_other_weights_are_redone(caption, tmp_path, out):
    video, model = film(tmp_path / "a.mp4", 2), make_captioner(tmp_path / "run", "tr")
    options = {"model": model, "translator": (), "format": "jsonl"}
    assert caption(video, window=2, **options) == caption(video, window=1, **options) == ["a"]
    assert len((out / "a.tr.jsonl").read_text("utf-8").splitlines()) == 2
    assert caption(video, window=1, **options) == []
    model.model.weights[0].assign(model.model.weights[0] + 0.01)
    assert caption(video, window=1, **options) == ["a"]


def test_another_precision_is_not_redone_but_another_beam_is(caption, tmp_path):
    video, run = film(tmp_path / "a.mp4", 1), make_captioner(tmp_path / "run", "tr").run.path
    again = partial(caption, video, model=run, translator=())
    assert again(settings={"check.precision": "float32"}) == ["a"]
    assert again(settings={"check.precision": "bfloat16"}) == []
    assert again(settings={"search.beam": 7}) == ["a"]


def test_a_new_format_or_language_is_written_from_the_catalog(caption, tmp_path, out, monkeypatch):
    caption(video := film(tmp_path / "a.mp4", 1))
    monkeypatch.setattr(msvdtr_tf.Captioner, "caption_parts", None)
    caption(video, target="en,tr", format="jsonl", shots=True)
    captions = json.loads((out / "a.en-tr.jsonl").read_bytes())["captions"]
    assert list(captions) == ["en", "tr"]
    assert captions["tr"].split()[0] in (out / "a.tr.srt").read_text("utf-8")


@pytest.mark.slow
def test_another_translator_needs_no_new_look_and_keeps_corrections(models, tmp_path, out):
    video, catalog = film(tmp_path / "a.mp4", 2), partial(Catalog, out)
    run = partial(msvdtr_tf.caption, video, model=models["model"], window=1, target="en,tr")
    ((old, _),) = [each.segments for each in run(translator=models["translator"], output_dir=out)]
    catalog().correct(catalog().shots(1)[1], "tr", "Düzeltildi.")
    other = make_translator(tmp_path / "other")
    for weight in other.model.weights:
        weight.assign(-weight)
    (expected,) = run(translator=other)
    assert expected.segments[0].captions["tr"] != old.captions["tr"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(msvdtr_tf.Captioner, "caption_parts", None)
        (result,) = run(translator=other, output_dir=out)
    assert result.segments[0] == expected.segments[0]
    assert result.segments[1].captions["tr"] == "Düzeltildi."
    assert expected.segments[0].captions["tr"][:9] in (out / "a.tr.srt").read_text("utf-8")
    assert run(translator=other, output_dir=out) == []


def test_one_caption_for_the_whole_file_does_not_displace_its_shots(caption, tmp_path, out):
    caption(video := film(tmp_path / "a.mp4", 2), window=1, format="jsonl")
    caption(video, format="tsv")
    assert caption(video, window=1, format="jsonl") == caption(video, format="tsv") == []
    assert sorted(video.shots for video in Catalog(out).videos()) == [1, 2]


@pytest.mark.parametrize("is_edited", [True, False])
def test_a_persons_file_is_named_and_left(caption, tmp_path, out, caplog, is_edited):
    video = film(tmp_path / "a.mp4", 1)
    caption(video) if is_edited else out.mkdir()
    (out / "a.tr.srt").write_text("mine")
    assert caption(film(video, 2)) == ["a"]
    assert (out / "a.tr.srt").read_text() == "mine"
    assert f"{out / 'a.tr.srt'} is left as it is" in caplog.text
    (out / "a.tr.srt").unlink()
    caption(video)
    assert ends(out / "a.tr.srt") == [2]


def test_a_correction_survives_a_job_with_other_settings(caption, tmp_path, out):
    caption(video := film(tmp_path / "a.mp4", 4), window=1)
    catalog = Catalog(out)
    catalog.correct(catalog.shots(1)[1], "tr", "Düzeltildi.")
    assert caption(video, window=4) == ["a"]
    segments = catalog.result(1).segments
    assert [(each.start, each.end) for each in segments] == [(0, 1), (1, 2), (2, 4)]
    assert "00:00:01,000 --> 00:00:02,000\nDüzeltildi." in (out / "a.tr.srt").read_text("utf-8")


@pytest.mark.parametrize("step", ["write_files", "write_bytes"])
def test_a_job_that_dies_before_its_file_is_written_is_finished_by_the_next(
    caption, tmp_path, out, monkeypatch, caplog, step
):
    def die(*_):
        raise KeyboardInterrupt

    caption(video := film(tmp_path / "a.mp4", 1))
    module = {"write_files": "output_folder", "write_bytes": "result_files"}[step]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(f"msvdtr_tf.archive.{module}.{step}", die)
        caption(film(video, 2))
    caption(video)
    assert (ends(out / "a.tr.srt"), "is left" in caplog.text) == ([2], False)


def test_jobs_on_one_folder_at_once_lose_nothing(caption, tmp_path, out):
    folders = [film(tmp_path / f"{n}/haber.mp4", n).parent for n in (1, 2, 3)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(caption, [*folders, folders[0]]))
    assert sorted(ends(path) for path in out.rglob("*.srt")) == [[1], [2], [3]]
    assert len(Catalog(out).videos()) == 3


def test_what_lies_beside_a_video_changes_nothing(caption, tmp_path, caplog):
    caplog.set_level("INFO")
    folder = film(tmp_path / "in/tatil.mp4", 1).parent
    Image.new("RGB", (9, 9)).save(folder / "tatil.jpg")
    for name in ("tatil.AAE", "tatil.lrv", "tatil.mp4.vsmeta", "music.mp3", "._tatil.mp4"):
        (folder / name).write_text("not a video")
    assert caption(folder, output_dir=folder) == ["tatil"]
    assert [path.name for path in folder.glob("*.srt")] == ["tatil.tr.srt"]
    assert "tatil.jpg" in caplog.text
    assert caption(folder, output_dir=folder) == []
    assert {clip.path.name for clip in list_clips([folder])} == {"tatil.mp4"}

    caption([folder / "tatil.jpg", folder / "tatil.mp4"], output_dir=folder)
    assert {path.name for path in folder.glob("*.srt")} == {"tatil.tr.srt", "tatil.jpg.tr.srt"}


def test_no_video_is_passed_over_without_a_word(caption, tmp_path, out, caplog):
    caplog.set_level("INFO")
    video = film(tmp_path / "in/...And Justice.mp4", 1)
    unused = [".45.mp4", ".old/a.mp4", "tape", "b.mp4.part", "c.ogg"]
    twins = [unicodedata.normalize(form, "çiğ.mp4") for form in ("NFC", "NFD")]
    (video.parent / ".old").mkdir()
    for name in [*unused, *twins, os.fsdecode(b"\xfd.mp4")]:
        shutil.copy(video, video.parent / name)
    assert len(set(caption(video.parent))) == len(list(out.glob("*.srt"))) == 4
    assert (out / "...And Justice.tr.srt").exists()
    assert all(f"in/{name.split('/')[0]}" in caplog.text for name in unused)
    assert caption(video.parent) == []


def test_a_video_that_is_cut_short_is_done_again_when_it_is_whole(models, caption, tmp_path, out):
    noise = np.random.default_rng(0).integers(0, 256, (10 * RATE, SIZE, SIZE, 3), np.uint8)
    noise[:, SIZE // 4 :], noise[:, :, SIZE // 2 :] = (250, 40, 0), (0, 90, 200)
    write_video(tmp_path / "plain.mp4", noise)
    video = remux(tmp_path / "plain.mp4", tmp_path / "a.mkv")
    whole = video.read_bytes()
    video.write_bytes(whole[: len(whole) * 6 // 10])
    for _ in range(2):
        (result,) = msvdtr_tf.caption(video, **models, output_dir=out)
        assert "cut short" in result.error
        assert "cut short" in result.segments[-1].error
    assert 3 < ends(out / "a.tr.srt")[-1] < 8
    video.write_bytes(whole)
    assert (caption(video), ends(out / "a.tr.srt")[-1]) == (["a"], 10)


def test_csv_has_the_sources_own_timecode_even_when_it_is_offline(caption, tmp_path, out):
    remux(film(tmp_path / "plain.mp4", 2), tmp_path / "a.mov", timecode="10:00:59:03")
    caption(tmp_path / "a.mov", format="csv", window=1)
    (tmp_path / "a.mov").unlink()
    catalog = Catalog(out)
    catalog.correct(catalog.shots(1)[1], "tr", "Düzeltildi.")
    rows = [line.split(";") for line in (out / "a.tr.csv").read_text("utf-8").splitlines()]
    assert [row[4] for row in rows] == ["timecode", "10:00:59:03", "10:01:00:03"]
    assert rows[2][-1] == "Düzeltildi."
