"""`Captioner`, `msvdtr_tf.caption` and `msvdtr-tf caption`, on tiny untrained runs."""

import json
from functools import partial
from itertools import count

import numpy as np
import pytest
from PIL import Image

import msvdtr_tf
from msvdtr_tf.catalog import DEFAULT_CAPTIONER, DEFAULT_TRANSLATOR
from msvdtr_tf.corpus import Clip
from msvdtr_tf.corpus.sample import RATE, SIZE, write_video
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.captioner import Captioner, Segment
from msvdtr_tf.inference.decode import translate_captions
from msvdtr_tf.inference.sentences import best_texts
from msvdtr_tf.inference.translating import as_sentence
from tests.untrained_runs import make_captioner, make_translator

pytestmark = pytest.mark.slow

RED, BLUE = (255, 0, 0), (0, 0, 255)


def film(path, *shots):
    """Write a video whose shots are given as (colour, seconds)."""
    colours = np.array([colour for colour, seconds in shots for _ in range(seconds * RATE)])
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, np.tile(colours.astype(np.uint8)[:, None, None], (1, SIZE, SIZE, 1)))
    return path


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    return make_captioner(tmp_path_factory.mktemp("english"), "en")


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    return make_translator(tmp_path_factory.mktemp("translator"))


@pytest.fixture(scope="module")
def captioner(english, translator):
    return Captioner(english, translator)


@pytest.fixture
def video(tmp_path):
    return film(tmp_path / "talk.mp4", (RED, 2), (BLUE, 3))


def test_each_shot_gets_what_decode_writes_in_both_languages(captioner, english, translator, video):
    written = best_texts(english.decode(videos=[Clip("a", video, 0, 2), Clip("b", video, 2, 5)]))
    translated = translate_captions(english, translator, written)
    (result,) = captioner.caption([video], "en,Türkçe", shots=True)
    assert [(segment.start, segment.end) for segment in result.segments] == [(0, 2), (2, 5)]
    assert [segment.captions for segment in result.segments] == [
        {"en": as_sentence(en, "en"), "tr": as_sentence(tr, "tr")}
        for en, tr in zip(written, translated, strict=True)
    ]
    assert all(written)


def test_a_batch_keeps_its_order_and_a_bad_file_costs_only_itself(captioner, video, tmp_path):
    image, bad = tmp_path / "talk.png", tmp_path / "bad.mp4"
    Image.new("RGB", (9, 9), RED).save(image)
    bad.write_text("not a video")
    files = [bad, video, image, tmp_path / "missing.mp4", video]
    results = captioner.caption(files, window=1)
    assert [result.path for result in results] == files
    assert [len(result.segments) for result in results] == [0, 5, 1, 0, 5]
    assert [bool(result.error) for result in results] == [True, False, False, True, False]
    assert str(tmp_path) not in results[0].error + results[3].error
    assert (results[2].segments[0].start, results[2].segments[0].end) == (None, None)
    assert results[1] == results[4]


def test_a_language_that_nothing_writes_is_refused(captioner, video):
    with pytest.raises(UserError, match=r"cannot be written in de\. Set `target` to en or tr"):
        captioner.caption([video], "tr,de")


@pytest.mark.parametrize(
    ("caption", "language", "expected"),
    [
        ("iki kedi", "tr", "İki kedi."),
        ("ışık yanıyor", "tr-TR", "Işık yanıyor."),
        ("it is Ankara ,", "en", "It is Ankara."),
        ('"iyi!"', "tr", '"İyi!"'),
        ("2 kedi?", "tr", "2 kedi?"),
        (" ", "tr", ""),
    ],
)
def test_a_caption_becomes_a_sentence(caption, language, expected):
    assert as_sentence(caption, language) == expected


def test_a_run_that_writes_turkish_is_not_translated(tmp_path, video):
    turkish = make_captioner(tmp_path / "run", "tr")
    ((best,),) = msvdtr_tf.load(turkish.run.path, {"video.frames": 3}).decode(videos=[video])
    (result,) = msvdtr_tf.caption(video, model=turkish.run.path, frames=3)
    assert result.segments == [Segment(0, 5, {"tr": as_sentence(best.text, "tr")})]
    assert best.text.islower()


def test_a_long_video_is_captioned_in_bounded_batches_and_not_cached(
    captioner, video, tmp_path, monkeypatch
):
    monkeypatch.setenv("MSVDTR_CACHE", str(tmp_path / "cache"))
    sizes = []
    (result,) = captioner.stream([video], window=0.5, on_batch=lambda b: sizes.append(len(b)))
    assert (sizes, len(result.segments)) == ([4, 4, 2], 10)
    assert not (tmp_path / "cache").exists()


@pytest.fixture
def run(cli, english, translator, monkeypatch):
    """Run the command, with the loaded test models standing in for the default ones."""
    models = {DEFAULT_CAPTIONER: english, DEFAULT_TRANSLATOR: translator}
    monkeypatch.setattr("msvdtr_tf.inference.captioner.load", lambda name, *_: models[name])
    return partial(cli, "caption")


def test_each_format_prints_the_same_captions(run, captioner, video):
    (whole,), (by_shot,) = (captioner.caption([video], "en,tr", shots=s) for s in (False, True))
    captions = whole.segments[0].captions
    assert run(video).stdout == f"talk\t{captions['tr']}\n"
    assert json.loads(run(video, "--target", "en,tr", "--format", "jsonl").stdout) == {
        "id": "talk",
        "path": str(video),
        "start": 0,
        "end": 5,
        "captions": captions,
        "kind": "scene",
        "confidence": None,
        "doubtful": False,
    }
    rows = [
        line.split("\t") for line in run(video, "--target", "en,tr", "--shots").stdout.splitlines()
    ]
    assert rows[1] == ["talk", "2.000", "5.000", *by_shot.segments[1].captions.values()]
    assert run(video, "--format", "vtt").stdout == by_shot.subtitles("vtt", "tr")


def test_a_tree_is_mirrored_and_a_second_job_does_only_what_is_left(run, tmp_path):
    archive, out = tmp_path / "archive", tmp_path / "out"
    for name in ("1998/haber.mp4", "1999/haber.mp4", "1999/haber.mkv", "v1.2.mp4"):
        film(archive / name, (RED, 1))
    (archive / "1998/bozuk.mp4").write_text("not a video")
    first = run(archive, archive / "gone.mp4", "--output-dir", out)
    assert (first.exit_code, first.stdout) == (2, "")
    assert "bozuk.mp4: it is not a video" in first.stderr
    assert "gone.mp4: there is no such file" in first.stderr
    written = {path.relative_to(out).as_posix() for path in out.rglob("*.srt")}
    assert written == {
        "1998/haber.tr.srt",
        "1999/haber.mp4.tr.srt",
        "1999/haber.mkv.tr.srt",
        "v1.2.tr.srt",
    }

    (out / "1998/haber.tr.srt").write_text("corrected")
    film(archive / "1998/bozuk.mp4", (BLUE, 1))
    second = run(archive, "--output-dir", out)
    assert (second.exit_code, "Skipping 4 of 5" in second.stderr) == (0, True)
    assert "00:00:00,000 --> 00:00:01,000" in (out / "1998/bozuk.tr.srt").read_text("utf-8")
    assert run(archive, "--output-dir", out, "--target", "tr,en").exit_code == 0
    assert (out / "1998/haber.en.srt").exists()
    assert (out / "1998/haber.tr.srt").read_text() == "corrected"


def test_progress_notes_give_the_time_left(run, video, monkeypatch):
    monkeypatch.setattr("msvdtr_tf.archive.progress.monotonic", count(step=60).__next__)
    notes = run(video, "--window", 0.5).stderr
    assert "40%, 0 of 1 files done, about 01:30 left" in notes
    assert "80%, 0 of 1 files done, about 00:30 left" in notes


def test_mistakes_exit_2_with_their_cause(run, video, tmp_path):
    other = film(tmp_path / "other.mp4", (RED, 1))
    for arguments, cause in [
        ((video, "--shots", "--window", 2), "--shots does not go with --window"),
        ((video, "--window", 0), "--window must be at least"),
        ((video, other, "--format", "srt"), "Add --output-dir"),
        ((video, "--target", "de"), "add a --translator from en"),
        ((video, "--model", DEFAULT_TRANSLATOR), "--model must be a captioner"),
        ((video, "--output-dir", other), "Cannot write"),
        ((tmp_path / "gone",), "no such file"),
    ]:
        result = run(*arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        assert cause in result.stderr, result.stderr


def test_decode_gives_each_clips_path_start_and_end(cli, english, video):
    record = json.loads(cli("decode", english.run.path, video, "--json").stdout)
    assert (record["path"], record["start"], record["end"]) == (str(video), 0, 5)
