"""What `export` refuses, and that it then leaves no version."""

from dataclasses import replace
from pathlib import Path

import pytest
import tensorflow as tf

from msvdtr_tf import export
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.serving import saved_model
from msvdtr_tf.serving.limits import RequestLimits
from msvdtr_tf.serving.saved_model import write_configs
from msvdtr_tf.serving.signatures import save_model
from msvdtr_tf.video import feature_origin
from tests.full_disk import disk_full_after


@pytest.fixture(scope="module")
def trained(make_run, tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"), "lstm-captioner")


@pytest.fixture
def refusal(tmp_path):
    def refusal(trained, **options):
        with pytest.raises(UserError) as error:
            export(trained, tmp_path / "out", **options)
        assert {path.name for path in tmp_path.glob("out/*")} <= {".export-lock"}
        return str(error.value)

    return refusal


def test_a_backbone_needs_a_run_that_knows_it(refusal, trained, make_run, tmp_path):
    assert "features of unknown origin" in refusal(trained, with_backbone=True)
    translator = make_run(tmp_path / "translator", "cgru")
    assert "sees no clips" in refusal(translator, with_backbone=True)
    origin = replace(feature_origin("resnet50", 8), weights="sha256:0")
    other = make_run(tmp_path / "other", "lstm-captioner", origin=origin)
    assert "the setting video.weights" in refusal(other, with_backbone=True)


def test_a_limit_must_fit():
    with pytest.raises(UserError, match=r"`limits\.frames` must be from 1"):
        RequestLimits(frames=0)


@pytest.fixture
def answer_with(trained, monkeypatch):
    """Put a function of three features and the settings in place of the search, for speed."""

    def answer_with(answer):
        def generate(self, inputs):
            text, score = answer(inputs["features"][:, 0, :3], self.config.search)
            score.set_shape([None, 3])
            ids = tf.zeros_like(score, tf.int32)[:, :, None]
            return {"text": tf.fill(tf.shape(score), text), "score": score, "ids": ids}

        monkeypatch.setattr(type(trained.generator), "generate", generate)
        return TrainedModel(trained.run, trained.generator)

    return answer_with


def test_a_model_that_calls_python_is_refused(refusal, answer_with):
    model = answer_with(lambda values, _: ("a", tf.numpy_function(abs, [values], tf.float32)))
    assert "the op PyFunc, which calls Python" in refusal(model)


def test_a_model_without_a_finite_score_is_refused(refusal, answer_with):
    model = answer_with(lambda values, _: ("a", values * float("nan")))
    assert "No sentence has a finite score" in refusal(model)


@pytest.mark.parametrize(
    "answer",
    [
        lambda values, search: (str(search.alpha), values),
        lambda values, search: ("a", values * search.alpha),
    ],
    ids=["text", "score"],
)
def test_an_export_that_differs_from_the_run_is_refused(refusal, answer_with, answer, monkeypatch):
    def save_another(folder, generator, *rest):
        save_model(folder, generator.with_search({"alpha": 0.9}), *rest)

    monkeypatch.setattr(saved_model, "save_model", save_another)
    assert "where the run answers" in refusal(answer_with(answer))


def test_an_odd_folder_name_is_refused_only_if_tensorflow_cannot_load_it(answer_with, tmp_path):
    model, out = answer_with(lambda values, _: ("a", values)), tmp_path / "ışık (1) *?"
    assert export(model, str(out)) == out / "1"
    with pytest.raises(UserError, match="Give another `out`"):
        export(model, tmp_path / "run[1]")


def test_a_write_that_fails_is_explained(refusal, trained, monkeypatch):
    def save_weights(folder, generator, *rest):
        root = tf.Module()
        root.weights = tf.Variable(tf.zeros(10_000))
        with disk_full_after(1000):
            tf.saved_model.save(root, str(folder))

    monkeypatch.setattr(saved_model, "save_model", save_weights)
    message = refusal(trained)
    assert message.startswith("Cannot write to")
    assert "File too large" in message


def test_an_edited_model_config_is_kept(tmp_path):
    (tmp_path / "models.config").write_text("# mine")
    write_configs(tmp_path)
    assert (tmp_path / "models.config").read_text() == "# mine"
    batching = (tmp_path / "batching.config").read_text()
    assert "\npad_variable_length_inputs: false\n" in batching
    assert batching == (Path(__file__).parents[2] / "saved_models/batching.config").read_text()
