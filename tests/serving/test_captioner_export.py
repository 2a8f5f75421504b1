"""An export of a `Captioner` answers as `caption` does."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import msvdtr_tf
from msvdtr_tf import Captioner
from msvdtr_tf.inference.translating import as_sentence
from msvdtr_tf.serving.caption_graph import as_sentences
from msvdtr_tf.serving.checks import ServedModel
from tests.tiny_siglip import write_siglip
from tests.tiny_smolvlm2 import write_base
from tests.untrained_runs import make_captioner, make_translator


def picture(seed, size):
    squares = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return Image.fromarray(squares).resize((size, size), Image.Resampling.NEAREST)


def png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def assert_answers(answer, captioner, images, folder):
    files = [folder / f"{n}.png" for n in range(len(images))]
    for image, file in zip(images, files, strict=True):
        image.save(file)
    segments = [result.segments[0] for result in captioner.caption(files, "en,tr")]
    wanted = {
        "caption": [each.captions["en"].encode() for each in segments],
        "text": [each.captions["tr"].encode() for each in segments],
        "kind": [each.kind.encode() for each in segments],
        "doubtful": [each.doubtful for each in segments],
    }
    assert {name: answer[name].tolist() for name in wanted} == wanted
    ratings = [-1 if each.confidence is None else each.confidence for each in segments]
    assert answer["confidence"].tolist() == pytest.approx(ratings, abs=2e-3)


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    return make_translator(tmp_path_factory.mktemp("translator"))


@pytest.mark.slow
def test_frames_become_a_checked_and_translated_sentence(translator, tmp_path):
    settings = {"check.model": str(write_siglip(tmp_path / "siglip", 2)), "target.max_length": 4}
    (tmp_path / "base").mkdir()
    base = write_base(tmp_path / "base")
    captioner, in_16_bits = (
        Captioner(base, translator, settings={**settings, "check.precision": precision})
        for precision in ("float32", "bfloat16")
    )
    size = msvdtr_tf.video.load_backbone("smolvlm2", tmp_path / "base").size
    first, second, black = picture(0, size), picture(1, size), Image.new("RGB", (size, size))
    clips = [[png(black), png(black), png(first)], [png(black), b"", b""], [png(second), b"", b""]]
    version = msvdtr_tf.export(in_16_bits, tmp_path / "export")
    stored = tf.train.load_checkpoint(str(version / "variables/variables"))
    assert tf.bfloat16 not in stored.get_variable_to_dtype_map().values()  # slow on most servers
    with ServedModel(version) as served:
        answer = served.predict("frames", {"frames": clips})
        assert served.predict("frames", {"frames": clips[1:2]})["text"].tolist() == [b""]
        with pytest.raises(tf.errors.InvalidArgumentError, match="not a JPEG or PNG"):
            served.predict("frames", {"frames": [[b"text"]]})
    assert answer["kind"].tolist() == [b"scene", b"blank", b"scene"]
    assert_answers(answer, captioner, [first, black, second], tmp_path)


@pytest.mark.slow
def test_the_command_joins_two_runs(translator, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = make_captioner(tmp_path / "mine", "en").run.path
    command = "export", run, "--translator", translator.run.path, "--set", "check.skip_blank=true"
    assert "Add --with-backbone" in cli(*command).stderr
    assert "cannot be written in de" in cli(*command, "--target", "de").stderr
    result = cli(*command, "--with-backbone")
    assert result.stdout == "saved_models/mine-tr/1\n", result.stderr
    images = [Image.new("RGB", (48, 48)), picture(1, 48)]
    with ServedModel(tmp_path / result.stdout.strip()) as served:
        answer = served.predict("serving_default", {"frames": [[png(each)] for each in images]})
    captioner = Captioner(run, translator, settings={"check.skip_blank": True})
    assert_answers(answer, captioner, images, tmp_path)


@pytest.mark.parametrize("language", ["tr", "en"])
def test_the_graph_makes_sentences_as_python_does(language):
    captions = [
        "",
        " , ",
        "iki  kedi\N{NO-BREAK SPACE}uyuyor ;",
        '"ılık su!"',
        "3 it",
        "şu…",
        "猫。",
    ]
    found = as_sentences(tf.constant(captions), language).numpy()
    assert [text.decode() for text in found] == [as_sentence(each, language) for each in captions]
