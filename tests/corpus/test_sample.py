import os
import random
import subprocess
import sys

import numpy as np
import pytest

from msvdtr_tf.config import VideoSettings
from msvdtr_tf.corpus import list_clips
from msvdtr_tf.corpus import sample as scenes
from msvdtr_tf.corpus import sample as workflow
from msvdtr_tf.corpus.sample import draw, make_sample, plan_clips, write_video
from msvdtr_tf.errors import UserError
from msvdtr_tf.video.extraction import cached_features


def test_turkish_suffixes_follow_vowel_harmony():
    nouns = [shape.tr for shape in scenes.SHAPES]
    plurals = [scenes.plural(noun) for noun in nouns]
    assert plurals == ["daireler", "kareler", "üçgenler", "çarpılar"]
    assert list(map(scenes.accusative, nouns)) == ["daireyi", "kareyi", "üçgeni", "çarpıyı"]
    assert list(map(scenes.genitive, nouns)) == ["dairenin", "karenin", "üçgenin", "çarpının"]
    assert list(map(scenes.genitive, plurals[2:])) == ["üçgenlerin", "çarpıların"]
    assert [scenes.locative(noun) for noun in ("ışık", "göl")] == ["ışıkta", "gölde"]


def test_captions_are_parallel_and_properly_capitalised():
    orange, cross, left = scenes.COLOURS[4], scenes.SHAPES[3], scenes.DIRECTIONS[0]
    two = scenes.Scene(2, orange, cross, left, scenes.LIGHTINGS[0])
    assert scenes.describe(two)[0] == (
        "Two orange crosses move left in the light.",
        "İki turuncu çarpı ışıkta sola gidiyor.",
    )
    assert scenes.describe(two._replace(objects=1))[1] == (
        "In the light, an orange cross is sliding from right to left.",
        "Işıkta turuncu bir çarpı sağdan sola kayıyor.",
    )


@pytest.mark.slow
def test_no_held_out_clip_or_sentence_is_in_another_split():
    sample, seen = make_sample(), set()
    clip_ids = {path.stem for path in sample.videos.iterdir()}
    for split, clips in (("train", 400), ("val", 40), ("test", 40)):
        header, *rows = (sample.data / f"{split}.tsv").read_text(encoding="utf-8").splitlines()
        cells = {cell for row in rows for cell in row.split("\t")}
        assert (header, len(rows)) == ("video_id\ten\ttr", 4 * clips)
        assert len(cells & clip_ids) == clips
        assert not cells & seen
        seen |= cells


def test_the_sample_is_made_once_and_always_the_same(tmp_path, monkeypatch):
    sample = make_sample()
    monkeypatch.delattr(workflow, "write_video")
    assert make_sample() == sample
    *_, (_, clip_id, scene) = plan_clips()
    write_video(tmp_path / "again.mp4", draw(scene, random.Random(clip_id)))
    assert (tmp_path / "again.mp4").read_bytes() == (sample.videos / f"{clip_id}.mp4").read_bytes()


ENCODER = """
import pathlib, random, sys
from msvdtr_tf.corpus.sample import draw, plan_clips, write_video
path = pathlib.Path(sys.argv[1])
for _, clip_id, scene in list(plan_clips())[-12:]:
    write_video(path, draw(scene, random.Random(clip_id)))
    sys.stdout.buffer.write(path.read_bytes())
"""


@pytest.mark.slow
def test_clips_do_not_depend_on_what_was_in_memory(tmp_path):
    command = [sys.executable, "-c", ENCODER, tmp_path / "clip.mp4"]
    # With this variable, glibc fills the memory that it hands out.
    environments = ({**os.environ, "MALLOC_PERTURB_": byte} for byte in ("1", "128", "190"))
    assert len({subprocess.check_output(command, env=each) for each in environments}) == 1


def test_an_interruption_leaves_nothing_behind(tmp_path, monkeypatch):
    def full_disk(path, text):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(workflow, "write_video", lambda path, frames: path.touch())
    monkeypatch.setattr(workflow, "draw", lambda scene, chance: None)
    monkeypatch.setattr(workflow, "write_text", full_disk)
    with pytest.raises(UserError, match="No space left"):
        make_sample(tmp_path / "sample")
    assert not list(tmp_path.iterdir())


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(UserError, match="neither empty nor a whole sample"):
        make_sample(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


@pytest.mark.slow
def test_a_linear_probe_reads_every_captioned_attribute_from_the_pixels_features():
    features = cached_features(list_clips([make_sample().videos]), VideoSettings(backbone="pixels"))
    splits, ids, shown = zip(*plan_clips(), strict=True)
    train, val = (np.array(splits) == name for name in ("train", "val"))
    frames = np.stack([features[clip_id] for clip_id in ids])
    frames = (frames - frames[train].mean((0, 1))) / (frames[train].std((0, 1)) + 1e-6)
    early, late = frames[:, :15].mean(1), frames[:, 15:].mean(1)
    for attribute in scenes.Scene._fields:
        x = np.c_[late - early if attribute == "direction" else late + early, np.ones(len(ids))]
        _, labels = np.unique([str(getattr(s, attribute)) for s in shown], return_inverse=True)
        one_hot = np.eye(labels.max() + 1)[labels[train]]
        probe = np.linalg.solve(x[train].T @ x[train] + np.eye(x.shape[1]), x[train].T @ one_hot)
        accuracy = np.mean((x[val] @ probe).argmax(1) == labels[val])
        assert accuracy >= 0.95, attribute
