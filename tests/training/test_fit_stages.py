import shutil
import signal

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

import msvdtr_tf
from msvdtr_tf import UserError
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.training.self_critical import SelfCriticalStage
from msvdtr_tf.training.state import StepMetrics
from msvdtr_tf.training.validation import Validator
from tests.tiny_runs import write_corpus
from tests.training.whole_runs import (
    assert_same_training,
    assert_same_weights,
    die_before_checkpoint,
    die_inside_checkpoint,
    fit_two_stages,
    fit_until_killed,
    quick_tracing,
    run_children,
    signal_after_step,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus") / "data")


@pytest.fixture(scope="module")
def unbroken(corpus, tmp_path_factory):
    return fit_two_stages(corpus, tmp_path_factory.mktemp("runs") / "unbroken")


def give_scores(monkeypatch, *scores):
    """Replace decoding: each validation gets the next `(cider, unfinished)`."""
    records = ({"cider": cider, "unfinished": share} for cider, share in scores)
    monkeypatch.setattr(Validator, "scores", lambda _: next(records))


def test_the_history_and_the_curves_tell_the_stage(unbroken):
    history = unbroken.run.read_history()
    assert [(line["epoch"], line["step"], line["stage"], "reward" in line) for line in history] == [
        (1, 6, "cross-entropy", False),
        (2, 12, "cross-entropy", False),
        (3, 15, "self-critical", True),
        (4, 18, "self-critical", True),
    ]
    assert all({"loss", "val_loss", "cider", "unfinished"} <= set(line) for line in history)
    events = EventAccumulator(str(unbroken.run.tensorboard)).Reload()
    assert [make_ndarray(each.tensor_proto) for each in events.Tensors("epoch/stage")] == [
        1,
        1,
        2,
        2,
    ]


def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(corpus, unbroken, tmp_path):
    run = RunFolder(tmp_path / "run")
    every_step = {"training.checkpoint_minutes": 1e-9}
    for settings, trap, files_left in [
        (every_step, (die_inside_checkpoint, 4), [".partial", "2", "3"]),
        ({"training.checkpoint_minutes": 1e9}, (die_before_checkpoint, 15), ["6", "12"]),
        (every_step, (signal_after_step, signal.SIGKILL, 15), ["13", "14"]),
    ]:
        assert run_children((fit_until_killed, corpus, run.path, settings, *trap)) == [-9]
        names = [path.stem for path in sorted(run.checkpoints.iterdir())]
        assert [name.removeprefix("step-").lstrip("0")[:8] for name in names] == files_left
    with pytest.raises(UserError, match="cross-entropy stage is over"):  # in mid-epoch too
        fit_two_stages(corpus, run.path, **{"training.epochs": 9})
    resumed = fit_two_stages(corpus, run.path)
    assert_same_training(run, unbroken.run)
    assert_same_weights(resumed.model, unbroken.model)


def test_the_second_stage_starts_from_the_best_model_and_has_to_beat_it(
    corpus, tmp_path, monkeypatch, caplog
):
    give_scores(monkeypatch, (50, 1), (40, 9), (45, 3), (49, 4))
    best = fit_two_stages(corpus, tmp_path / "run", **{"self_critical.epochs": 0})

    def check_and_change(stage, batch, rate, step):
        model = stage._generator.model
        if step == 1:
            assert_same_weights(model, best.model)
        model.set_weights([weight + 0.01 for weight in model.get_weights()])
        return StepMetrics(1.0, 1)

    monkeypatch.setattr(SelfCriticalStage, "train", check_and_change)
    added = {"self_critical.epochs": 9, "self_critical.patience": 2, "self_critical.samples": 3}
    after = fit_two_stages(corpus, tmp_path / "run", **added)
    assert [line["cider"] for line in after.run.read_history()] == [50, 40, 45, 49]
    assert_same_weights(after.model, best.model)
    assert caplog.text.count("gaming CIDEr") == 1
    assert "4.0% of the validation captions now break off" in caplog.text


def test_the_stage_runs_alone_on_a_trained_model_in_half_precision(
    corpus, unbroken, tmp_path, monkeypatch
):
    give_scores(monkeypatch, (50, 0), (60, 0))
    settings = {
        "training.epochs": 0,
        "training.precision": "mixed_float16",
        "self_critical.epochs": 1,
    }
    data, features = corpus
    start = {"features": features, "init_from": unbroken.run.path, "out": tmp_path / "run"}
    with quick_tracing():
        tuned = msvdtr_tf.fit(data=data, settings=settings, **start)
    first, second = tuned.run.read_history()
    assert (first["epoch"], second["epoch"], second["stage"]) == (0, 1, "self-critical")
    best = max(unbroken.run.read_history(), key=lambda line: (line["cider"], -line["val_loss"]))
    assert first["val_loss"] == pytest.approx(best["val_loss"], rel=0.02)
    assert {layer.dtype_policy.name for layer in tuned.model.layers} == {"float32"}
    with pytest.raises(AssertionError):
        assert_same_weights(tuned.model, unbroken.model)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"self_critical.samples": 4}, "self_critical.samples was 5 and is now 4"),
        ({"training.epochs": 3}, "cross-entropy stage is over, but training.epochs was 2"),
    ],
)
def test_a_stage_that_has_begun_keeps_its_settings(corpus, unbroken, tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        fit_two_stages(corpus, shutil.copytree(unbroken.run.path, tmp_path / "run"), **settings)


def test_the_stage_needs_a_trained_captioner(corpus, tmp_path):
    with pytest.raises(UserError, match="no trained model to start from"):
        fit_two_stages(corpus, tmp_path / "run", **{"training.epochs": 0})
    with pytest.raises(UserError, match=r"^The settings do not fit together.*is for captioners"):
        msvdtr_tf.fit("translate", corpus[0], settings={"self_critical.epochs": 1})
