import csv

import keras
import pytest

import msvdtr_tf
from msvdtr_tf import UserError
from tests.tiny_runs import TRANSFORMER, write_corpus

pytestmark = pytest.mark.slow


def test_callbacks_log_and_stop_a_run_that_can_then_be_resumed(tmp_path):
    data, features = write_corpus(tmp_path / "data")
    run, log = tmp_path / "run", tmp_path / "log.csv"
    # No epoch gains 1,000 points, so the second and the third use up the patience.
    impatient = keras.callbacks.EarlyStopping("cider", min_delta=1000, patience=2)
    trained = msvdtr_tf.fit(
        "caption",
        data,
        features=features,
        settings={**TRANSFORMER, "training.epochs": 9},
        out=run,
        callbacks=[keras.callbacks.CSVLogger(log), impatient],
    )
    history = trained.run.read_history()
    rows = list(csv.DictReader(log.read_text().splitlines()))
    assert [row["epoch"] for row in rows] == ["0", "1", "2"]
    for name in ("loss", "val_loss", "cider"):
        assert [float(row[name]) for row in rows] == [record[name] for record in history]

    class StopAtSecondBatch(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs):
            self.model.stop_training = batch == 1 and logs["loss"] > 0

    callbacks = [keras.callbacks.CSVLogger(log, append=True), StopAtSecondBatch()]
    resumed = msvdtr_tf.fit(out=run, resume=True, callbacks=callbacks).run.read_history()
    assert [record["step"] for record in resumed[3:]] == [history[-1]["step"] + 2]
    assert log.read_text().splitlines()[-1].startswith("3,")


@pytest.mark.parametrize(
    ("callbacks", "message"),
    [
        ([keras.callbacks.ReduceLROnPlateau()], "Set training.schedule to plateau"),
        ([print], "is not one"),
        (keras.callbacks.History(), "must be a list"),
    ],
)
def test_callbacks_that_cannot_work_are_refused_before_the_data_is_read(callbacks, message):
    with pytest.raises(UserError, match=message):
        msvdtr_tf.fit("caption", "no-such-file", callbacks=callbacks)
