"""A tiny SmolVLM2 as users meet it: by name, fine-tuned, resumed and exported."""

import json
import shutil
from dataclasses import replace

import av
import huggingface_hub
import numpy as np
import pytest
from PIL import Image

import msvdtr_tf
from msvdtr_tf import UserError
from msvdtr_tf.corpus import Clip
from msvdtr_tf.models.smolvlm2.files import PUBLISHED
from msvdtr_tf.serving.checks import ServedModel
from msvdtr_tf.training.state import TrainingState
from tests.tiny_runs import TRANSFORMER
from tests.tiny_siglip import write_siglip
from tests.tiny_smolvlm2 import WIDTH, reference_features, write_base
from tests.training.whole_runs import assert_same_training

pytestmark = pytest.mark.slow

SHORT = {"target.max_length": 4, "search.beam": 2}
TRAINING = {**SHORT, "model.lora_rank": 2, "training.batch_size": 2, "training.warmup_steps": 0}
TRAINING |= {"training.learning_rate": 0.02, "training.checkpoint_minutes": 1e-9}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def pictures():
    return np.random.default_rng(0).integers(0, 256, (3, 24, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def video(tmp_path_factory, pictures):
    path = tmp_path_factory.mktemp("videos") / "clip.mov"
    with av.open(path, "w") as container:
        stream = container.add_stream("png", rate=3, width=32, height=24, pix_fmt="rgb24")
        for picture in [*pictures, None]:
            frame = None if picture is None else av.VideoFrame.from_ndarray(picture, "rgb24")
            container.mux(stream.encode(frame))
    return path


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, random, features = tmp_path_factory.mktemp("data"), np.random.default_rng(0), {}
    for split in ("train", "val", "test"):
        lines = ["video_id\ten"]
        for colour in ("red", "blue"):
            features[f"{split}_{colour}"] = random.normal(size=(1, WIDTH)).astype("float32")
            lines += [f"{split}_{colour}\ta {colour} {shape}" for shape in ("circle", "square")]
        (folder / f"{split}.tsv").write_text("\n".join(lines) + "\n")
    np.savez(folder.parent / "smolvlm2.npz", **features)
    return {"data": folder, "features": folder.parent / "smolvlm2.npz"}


@pytest.fixture(scope="module")
def tuned(base, data, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "tuned"
    return msvdtr_tf.fit(**data, init_from=base, settings=TRAINING, out=out)


def test_a_name_captions_a_video_without_training(base, video, cli, monkeypatch, tmp_path):
    published = PUBLISHED["smolvlm2-256m"]
    unchecked = replace(published, files=dict.fromkeys(published.files))
    monkeypatch.setitem(PUBLISHED, "smolvlm2-256m", unchecked)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(base))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda _, name, **__: base / name)
    assert msvdtr_tf.load("smolvlm2-256m").config.check.enabled
    assert not msvdtr_tf.load(base).config.check.enabled  # a folder needs no network
    flags = "--set", f"video.weights={base}", "--set", f"check.model={write_siglip(tmp_path)}"
    result = cli("decode", "smolvlm2-256m", video, *flags, "--json")
    assert result.exit_code == 0, result.stderr
    record = json.loads(result.stdout)
    assert record["text"].endswith(".") and 0 <= record["confidence"] <= 1
    assert len(record["n_best"][0]["attention"]["frames"]) == len(record["n_best"][0]["pieces"])


def test_features_of_several_frames_follow_the_equations(base, video, pictures):
    trained = msvdtr_tf.load(base, {"video.frames": 3})
    found = trained.extract([Clip("clip", video)]).features["clip"]
    resized = [Image.fromarray(p).resize((512, 512), Image.Resampling.LANCZOS) for p in pictures]
    wanted = [reference_features(base, np.asarray(picture)) for picture in resized]
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_the_prompt_is_a_setting_and_forcing_agrees_with_search(base, data):
    clips = [np.load(data["features"])["test_red"]]
    trained = msvdtr_tf.load(base, {**SHORT, "search.begin_with": "A red", "target.max_length": 2})
    best = trained.decode(features=clips)[0][0]
    assert best.text == "A red"
    assert trained.force([best.text], features=clips)[0].score == pytest.approx(best.score, 1e-4)
    other = msvdtr_tf.load(base, {"model.prompt": "Who?"})
    assert abs(other.force([best.text], features=clips)[0].score - best.score) > 1e-3


def test_a_pretrained_model_is_scored_as_captions_on_named_data(base, data):
    trained = msvdtr_tf.load(base, {**SHORT, "search.begin_with": "A red circle."})
    with pytest.raises(UserError, match="has no data of its own"):
        msvdtr_tf.evaluate(trained)
    assert msvdtr_tf.evaluate(trained, **data).score(["rouge_l"]).item_scores["rouge_l"][0] == 100


def test_too_many_frames_are_refused(base):
    with pytest.raises(UserError, match="reads up to 32 frames"):
        msvdtr_tf.load(base, {"video.frames": 33})
    with pytest.raises(UserError, match="reads up to 32 frames"):
        msvdtr_tf.load(base).decode(features=[np.ones((33, WIDTH))])


def test_fine_tuning_learns_and_stores_only_adapters(tuned, video):
    first, last = tuned.run.read_history()
    assert last["loss"] < first["loss"]
    stored = np.load(max(tuned.run.checkpoints.iterdir()))
    values = sum(stored[name].size for name in stored if name != "state")
    assert values - 3 * tuned.model.count_trainable() in range(10)  # with Adam's two moments
    assert tuned.run.read_manifest()["features"]["declared"]
    assert tuned.decode(videos=[video])[0]


def test_a_resumed_run_equals_an_unbroken_one(tuned, base, data, tmp_path, monkeypatch):
    end_step = TrainingState.end_step

    def stop_in_the_second_step(state, *arguments):
        if state.step == 1:
            raise KeyboardInterrupt
        end_step(state, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainingState, "end_step", stop_in_the_second_step)
        msvdtr_tf.fit(**data, init_from=base, settings=TRAINING, out=tmp_path / "run")
    assert_same_training(msvdtr_tf.fit(out=tmp_path / "run", resume=True).run, tuned.run)


def test_a_run_takes_a_copy_of_its_base_and_no_other(tuned, base, tmp_path):
    copy = shutil.copytree(base, tmp_path / "copy")
    assert msvdtr_tf.load(tuned.run.path, {"model.base": str(copy)}).config.video.weights == str(
        copy
    )
    with pytest.raises(UserError, match="trained on a base model whose"):
        msvdtr_tf.load(tuned.run.path, {"model.base": str(write_base(tmp_path / "other", 1))})


def test_an_export_answers_as_the_run_does(tuned, data, tmp_path):
    trained = msvdtr_tf.load(
        tuned.run.path, {"search.begin_with": "a", "search.one_sentence": True}
    )
    version = msvdtr_tf.export(trained, tmp_path / "model", with_backbone=True)
    clip = np.load(data["features"])["test_blue"]
    with ServedModel(version) as served:
        answer = served.predict("serving_default", {"features": clip[None]})
    assert answer["text"][0].decode() == trained.for_export().decode(features=[clip])[0][0].text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"training.xla": True}, "cannot train with XLA"),
        ({"model.lora_rank": 0}, "no trainable weights"),
        ({"video.backbone": "siglip"}, "reads the features of the backbone smolvlm2"),
    ],
)
def test_settings_that_cannot_work_are_refused(base, data, tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        msvdtr_tf.fit(**data, init_from=base, settings=settings, out=tmp_path / "run")


def test_features_from_elsewhere_can_declare_their_backbone(base, data, video, tmp_path):
    declared = {**TRANSFORMER, "training.epochs": 1, "video.backbone": "smolvlm2"}
    with pytest.raises(UserError, match=f"width {WIDTH}, so the backbone smolvlm2 did not make"):
        msvdtr_tf.fit("caption", **data, settings=declared, out=tmp_path / "refused")
    declared["video.weights"] = str(base)
    trained = msvdtr_tf.fit("caption", **data, settings=declared, out=tmp_path / "run")
    features = trained.run.read_manifest()["features"]
    assert features["declared"] and features["origin"]["frames"] == 1
    assert trained.decode(videos=[video])[0]
