"""The check as users meet it, on a tiny SmolVLM2 and a tiny SigLIP 2."""

import json

import numpy as np
import pytest
from PIL import Image, ImageFilter

import msvdtr_tf
from msvdtr_tf import Captioner, UserError
from msvdtr_tf.config import CheckSettings
from msvdtr_tf.corpus import Clip
from msvdtr_tf.corpus.sample import RATE, SIZE, write_video
from msvdtr_tf.inference import checker
from msvdtr_tf.models import SiglipScorer
from tests.tiny_siglip import reference_text_vector, write_siglip
from tests.tiny_smolvlm2 import write_base
from tests.untrained_runs import make_captioner

BLACK = np.zeros((SIZE, SIZE, 3), np.uint8)
# With these seeds, the tiny model takes the pictures below for scenes, or for text.
SEES_SCENES, SEES_TEXT = 2, 1


def picture(seed):
    squares = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return np.asarray(Image.fromarray(squares).resize((SIZE, SIZE), Image.Resampling.NEAREST))


def film(path, *pictures):
    """Write a video that shows each picture for a second."""
    write_video(path, np.repeat(pictures, RATE, axis=0))
    return path


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    return write_siglip(tmp_path_factory.mktemp("siglip"), SEES_SCENES)


@pytest.fixture(scope="module")
def captioner(base, siglip):
    return Captioner(base, settings={"check.model": str(siglip), "target.max_length": 4})


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    path = tmp_path_factory.mktemp("videos") / "talk.mp4"
    return film(path, picture(0), picture(1), BLACK, picture(0))


def test_the_text_tower_follows_its_equations_and_ignores_case(siglip):
    found = SiglipScorer(siglip).embed_texts(["İki KEDİ", "a lazy dog " * 20])
    wanted = [reference_text_vector(siglip, text) for text in ("iki kedi", "a lazy dog " * 20)]
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_bfloat16_changes_the_vectors_only_by_rounding(siglip):
    def vectors(precision):
        scorer = checker.Checker(CheckSettings(model=str(siglip), precision=precision)).scorer
        return np.vstack([scorer.embed_texts(["a lazy dog"]), scorer.embed_pictures([picture(0)])])

    errors = np.abs(vectors("bfloat16") - vectors("float32")).max(1)
    assert np.all((errors > 1e-6) & (errors < 0.01))


@pytest.mark.parametrize(
    ("flags", "variables", "wanted"),
    [
        ("avx2 amx_bf16 amx_tile", {}, "bfloat16"),
        ("avx2 avx512f avx512_bf16", {}, "bfloat16"),
        ("avx2 avx512f avx512_vnni", {}, "float32"),
        ("avx2 amx_bf16", {"TF_ENABLE_ONEDNN_OPTS": "0"}, "float32"),
        ("avx2 amx_bf16", {"ONEDNN_MAX_CPU_ISA": "AVX2"}, "float32"),  # bfloat16 would abort
        (None, {}, "float32"),
    ],
)
def test_bfloat16_is_chosen_only_where_it_is_fast(flags, variables, wanted, tmp_path, monkeypatch):
    if flags:
        (tmp_path / "cpuinfo").write_text(f"processor\t: 0\nflags\t\t: {flags}\n")
    monkeypatch.setattr(checker, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr("os.environ", variables)
    assert checker.Checker(CheckSettings()).precision == wanted
    assert checker.Checker(CheckSettings(precision="float32")).precision == "float32"


def test_a_gpu_computes_in_float32_whatever_the_cpu_can_do(tmp_path, monkeypatch):
    (tmp_path / "cpuinfo").write_text("flags\t\t: avx2 amx_bf16\n")
    monkeypatch.setattr(checker, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr("os.environ", {})
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: [kind])
    assert checker.Checker(CheckSettings()).precision == "float32"


@pytest.mark.slow
def test_features_that_may_be_stored_stay_in_float32(base, siglip, talk):
    settings = {"check.model": str(siglip), "check.precision": "bfloat16", "target.max_length": 4}
    model = msvdtr_tf.load(base, settings)
    Image.fromarray(picture(0)).save(photo := talk.with_name("photo.png"))
    clip = Clip("photo", photo)
    viewed = model.view([clip], {}, cache=False)[0].features["photo"]
    stored = model.extract([clip], cache=False).features["photo"]
    exact = msvdtr_tf.load(base).extract([clip], cache=False).features["photo"]
    np.testing.assert_array_equal(stored, exact)
    assert 1e-5 < np.linalg.norm(viewed - exact) / np.linalg.norm(exact) < 0.03


@pytest.mark.slow
def test_shots_get_a_kind_a_confidence_and_an_embedding(captioner, siglip, talk):
    (result,) = captioner.caption([talk], "en", window=1)
    first, second, black, again = result.segments
    assert [each.kind for each in result.segments] == ["scene", "scene", "blank", "scene"]
    assert (black.captions, black.confidence, black.embedding) == ({"en": ""}, None, None)
    assert "00:00:02,000 -->" not in result.subtitles()
    assert (again.captions, again.confidence) == (first.captions, first.confidence)
    wanted = SiglipScorer(siglip).embed_pictures([picture(0), picture(1)])
    assert np.all(np.sum(wanted * [first.embedding, second.embedding], 1) > 0.99)
    assert all(each.doubtful == (each.confidence < 0.65) for each in (first, second))


@pytest.mark.slow
def test_the_captioner_is_spared_blank_and_repeated_pictures_of_one_video(captioner, talk):
    def needed(parts):
        captioner.caption_parts(parts, "en")
        return [part.view.needs_captioner for part in parts]

    parts = captioner.split(talk, window=1)
    assert needed(parts) == [True, True, False, False]
    parts = captioner.split(talk, window=1)  # another file, and now a batch for each part
    assert [needed([part])[0] for part in parts] == [True, True, False, False]


@pytest.mark.slow
def test_confidence_rises_with_the_match(captioner, siglip, talk):
    (found,) = captioner.model.decode(videos=[talk], n_best=2)
    (result,) = captioner.caption([talk], "en")
    assert (found[0].text, found[0].confidence) == (
        result.segments[0].captions["en"],
        result.segments[0].confidence,
    )
    cosines = (
        SiglipScorer(siglip).embed_texts([h.text for h in found]) @ result.segments[0].embedding
    )
    assert (cosines[0] - cosines[1]) * (found[0].confidence - found[1].confidence) >= 0
    assert found[0].score >= found[1].score and found[0].text != found[1].text


@pytest.mark.slow
def test_the_captioner_sees_a_clear_and_typical_frame(captioner, tmp_path):
    sharp = picture(0)
    blurred = np.asarray(Image.fromarray(sharp).filter(ImageFilter.GaussianBlur(SIZE / 8)))
    view = captioner.model.checker.view
    assert int(view(np.stack([sharp, sharp, sharp]))["frame"]) == 1
    assert int(view(np.stack([BLACK, BLACK, sharp]))["frame"]) == 2
    assert int(view(np.stack([sharp, picture(1), sharp]))["frame"]) != 1
    assert int(view(np.stack([sharp, blurred, BLACK]))["frame"]) == 0


@pytest.mark.slow
def test_text_is_named_and_unsure_words_are_not_quoted(base, talk, tmp_path, cli):
    settings = [f"check.model={write_siglip(tmp_path, SEES_TEXT)}", "target.max_length=4"]
    flags = [word for each in [*settings, "check.threshold=1"] for word in ("--set", each)]
    result = cli("caption", talk, "--model", base, "--target", "en", "--format", "jsonl", *flags)
    record = json.loads(result.stdout)
    assert record["kind"] == "text" and record["captions"]["en"].endswith(" with text.")
    assert record["doubtful"] and "1 of 1 captions is doubtful" in result.stderr


@pytest.mark.slow
def test_evaluate_scores_what_decode_writes(captioner, tmp_path):
    videos = [film(tmp_path / "a.mp4", picture(2)), film(tmp_path / "b.mp4", BLACK)]
    (tmp_path / "test.tsv").write_text("video_id\ten\na\tsquares\nb\tnothing\n")
    outputs = msvdtr_tf.evaluate(captioner.model, data=tmp_path / "test.tsv", videos=tmp_path)
    assert outputs.hypotheses == [captioner.model.decode(videos=videos)[0][0].text, ""]


@pytest.mark.slow
def test_a_run_keeps_its_sentences_and_is_silent_on_blanks(siglip, talk, tmp_path):
    run = make_captioner(tmp_path, "en").run.path

    def segments(settings):
        return Captioner(run, settings=settings).caption([talk], "en", window=1)[0].segments

    plain = segments({"check.skip_blank": True})
    checked = segments({"check.skip_blank": True, "check.model": str(siglip)})
    assert [each.captions for each in checked] == [each.captions for each in plain]
    assert [bool(each.captions["en"]) for each in plain] == [True, True, False, True]
    assert [each.confidence is None for each in checked] == [False, False, True, False]
    assert all(each.confidence is None and not each.doubtful for each in plain)


def test_wrong_settings_are_named(base, talk, tmp_path):
    with pytest.raises(UserError, match="neither a folder nor a published model"):
        msvdtr_tf.load(base, {"check.model": "siglip3"}).decode(videos=[talk])
    with pytest.raises(UserError, match="enabled is for captioners"):
        msvdtr_tf.load("en-tr", {"check.enabled": True})
