import json
import os
import shutil
import signal

import numpy as np
import pytest

import msvdtr_tf
from msvdtr_tf import UserError
from msvdtr_tf.decoding.mbr import NGRAM_TABLE
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.training.steps import Steps
from tests.tiny_runs import ACTIONS, TRANSFORMER, write_corpus
from tests.training.whole_runs import assert_same_training

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus") / "data")


def fit(corpus, out, resume=False, **settings):
    data, features = corpus
    settings = {**TRANSFORMER, "training.epochs": 3, "training.stop_on": "cider", **settings}
    return msvdtr_tf.fit(
        "caption", data, features=features, settings=settings, out=out, resume=resume
    )


@pytest.fixture(scope="module")
def unbroken(corpus, tmp_path_factory):
    return fit(corpus, tmp_path_factory.mktemp("runs") / "unbroken")


@pytest.fixture
def copied(unbroken, tmp_path):
    return RunFolder(shutil.copytree(unbroken.run.path, tmp_path / "copy"))


def at_step(monkeypatch, number, action):
    train = Steps.train

    def train_and_act(self, batch, rate, step):
        result = train(self, batch, rate, step)
        return (action() or result) if step == number else result

    monkeypatch.setattr(Steps, "train", train_and_act)


def test_a_run_records_each_epoch(unbroken):
    history = unbroken.run.read_history()
    assert [record["epoch"] for record in history] == [1, 2, 3]
    assert {"loss", "val_loss", "bleu", "cider"} <= set(history[0])
    assert history[-1]["val_loss"] < history[0]["val_loss"]
    assert any(unbroken.run.tensorboard.glob("events.*"))
    assert json.loads((unbroken.run.path / NGRAM_TABLE).read_bytes())["counts"]["kedi"] == 12
    outputs = msvdtr_tf.evaluate(unbroken, "val", beam=1)
    assert outputs.score(["cider"]).scores["cider"] == max(record["cider"] for record in history)


def test_a_run_stopped_inside_an_epoch_resumes_exactly(corpus, unbroken, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        at_step(patch, 8, lambda: os.kill(os.getpid(), signal.SIGTERM))
        with pytest.raises(KeyboardInterrupt):
            fit(corpus, tmp_path / "run")
    assert max((tmp_path / "run/checkpoints").iterdir()).name == "step-000000008.npz"
    assert_same_training(msvdtr_tf.fit(out=tmp_path / "run", resume=True).run, unbroken.run)


def test_a_packed_run_with_hashed_dropout_resumes_exactly_under_xla(corpus, tmp_path, monkeypatch):
    settings = {"training.xla": True, "training.batch_size": 36, "training.epochs": 1}
    unbroken = fit(corpus, tmp_path / "unbroken", **settings)
    assert unbroken.config.training.packing
    with monkeypatch.context() as patch:
        at_step(patch, 1, lambda: os.kill(os.getpid(), signal.SIGTERM))
        with pytest.raises(KeyboardInterrupt):
            fit(corpus, tmp_path / "run", **settings)
    assert_same_training(msvdtr_tf.fit(out=tmp_path / "run", resume=True).run, unbroken.run)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(unbroken, copied, caplog):
    newest = max(copied.checkpoints.iterdir())
    newest.write_bytes(newest.read_bytes()[:-100])
    msvdtr_tf.fit(out=copied.path, resume=True)
    assert f"{newest.name}, which is damaged" in caplog.text
    assert_same_training(copied, unbroken.run)


def test_a_loss_of_nan_stops_the_run_and_keeps_the_best_model(corpus, copied, monkeypatch):
    best = copied.best_model.read_bytes()
    at_step(monkeypatch, copied.read_history()[-1]["step"] + 1, lambda: (float("nan"), 1))
    with pytest.raises(UserError, match=r"loss became nan.*is kept"):
        fit(corpus, copied.path, resume=True, **{"training.epochs": 4})
    assert copied.best_model.read_bytes() == best


def test_training_stops_when_validation_stalls(corpus, tmp_path):
    frozen = {"training.learning_rate": 1e-30, "training.patience": 2, "training.epochs": 9}
    assert len(fit(corpus, tmp_path / "run", **frozen).run.read_history()) == 3


def test_nothing_is_overwritten(corpus, copied, tmp_path):
    with pytest.raises(UserError, match="already holds a run"):
        fit(corpus, copied.path)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/config.toml").write_text("mine")
    with pytest.raises(UserError, match="not an empty folder"):
        fit(corpus, tmp_path / "notes", resume=True)
    with copied.locked(), pytest.raises(UserError, match="Another process is training"):
        fit(corpus, copied.path, resume=True)


def test_resuming_with_other_settings_or_data_is_refused(corpus, copied, tmp_path):
    with pytest.raises(UserError, match=r"training.seed was 1 and is now 2"):
        fit(corpus, copied.path, resume=True, **{"training.seed": 2})
    with pytest.raises(UserError, match="the preset was caption-small and is now s2vt"):
        msvdtr_tf.fit(preset="s2vt", out=copied.path, resume=True)
    with pytest.raises(UserError, match=r"target.language was 'tr' and is now 'en'"):
        msvdtr_tf.fit(out=copied.path, resume=True, read_options=msvdtr_tf.ReadOptions(target="en"))
    other = write_corpus(tmp_path / "data", {**ACTIONS, "runs": "kaçıyor"})
    with pytest.raises(UserError, match="the train split has other text"):
        fit(other, copied.path, resume=True)
    np.savez(other[1], **{clip: 2 * frames for clip, frames in np.load(corpus[1]).items()})
    with pytest.raises(UserError, match="the train split has other features"):
        fit((corpus[0], other[1]), copied.path, resume=True)


def test_bad_features_are_refused_before_a_run_is_made(corpus, tmp_path):
    features = dict(np.load(corpus[1]))
    features["train_11_2"][0, 0] = np.nan
    np.savez(tmp_path / "nan.npz", **features)
    with pytest.raises(UserError, match="train_11_2"):
        fit((corpus[0], tmp_path / "nan.npz"), tmp_path / "run")
    with pytest.raises(UserError, match="`videos` or `features`"):
        fit((corpus[0], None), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_fine_tuning_starts_from_the_trained_weights_and_learns_new_words(unbroken, tmp_path):
    data, features = write_corpus(tmp_path / "data", {"flies": "uçuyor", "jumps": "atlıyor"})
    frozen = {"training.learning_rate": 1e-30, "training.epochs": 1}
    start = {"data": data, "features": features, "init_from": unbroken.run.path}
    tuned = msvdtr_tf.fit(**start, settings=frozen, out=tmp_path / "run")

    old, new = (each.generator.target_tokenizer.pieces for each in (unbroken, tuned))
    assert set(new) == {*old, "uçuyor", "atlıyor"}
    inputs = {"frames": np.load(features)["val_00_0"][None]}
    old_logits, new_logits = (
        each.model({**inputs, "targets": np.array([[2, pieces.index("kedi")]])}).numpy()
        for each, pieces in ((unbroken, old), (tuned, new))
    )
    np.testing.assert_allclose(new_logits[..., [new.index(p) for p in old]], old_logits, atol=1e-5)
    with pytest.raises(UserError, match=r"model.width was 16 and is now 32"):
        msvdtr_tf.fit(**start, settings={"model.width": 32}, out=tmp_path / "wider")
