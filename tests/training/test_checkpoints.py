from functools import partial

import pytest
import tensorflow as tf

from msvdtr_tf import UserError
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.training.checkpoints import CheckpointManager
from msvdtr_tf.training.distributed import Workers
from msvdtr_tf.training.state import TrainingState
from tests.full_disk import disk_full_after
from tests.read_only import read_only_folders
from tests.tiny_models import tiny_model

WRITES = {
    "checkpoints": lambda manager, _, state: manager.save_checkpoint(state),
    "best.keras": lambda manager, model, _: manager.save_best(model),
    "history.jsonl": lambda manager, _, state: manager.save_history(state),
    "tensorboard": lambda manager, _, state: manager.plot("epoch", {"loss": 1.0}, state.step),
}


@pytest.fixture(scope="module")
def model():
    return tiny_model("transformer-captioner")


def open_journal(folder, model):
    variables = [variable.value for variable in model.variables]
    return CheckpointManager(RunFolder(folder), variables, Workers(tf.distribute.get_strategy()))


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("fault", "name"),
    [(partial(disk_full_after, 10), name) for name in WRITES]
    + [(read_only_folders, name) for name in list(WRITES)[:3]],
)
def test_a_write_that_fails_names_its_file_and_leaves_the_last_state(fault, name, model, tmp_path):
    manager, good = open_journal(tmp_path, model), TrainingState(step=1, history=[{"epoch": 1}])
    for write in WRITES.values():
        write(manager, model, good)
    before = files_in(tmp_path)
    message = rf"Cannot write.*{name}.*(File too large|Read-only file system)\.$"
    with pytest.raises(UserError, match=message), fault():
        WRITES[name](manager, model, TrainingState(step=2, history=[{"epoch": 2}]))
    assert files_in(tmp_path) == before
    manager.close()
    assert manager.restore() == good


def test_curves_that_cannot_be_started_are_named(model, tmp_path):
    (tmp_path / "tensorboard").touch()
    with pytest.raises(UserError, match=r"Cannot write to .*tensorboard: "):
        open_journal(tmp_path, model).plot("epoch", {"loss": 1.0}, 1)


def test_a_read_only_run_folder_is_refused_at_once(tmp_path):
    refusal = pytest.raises(UserError, match=r"Cannot write to .*Read-only file system")
    with refusal, read_only_folders(), RunFolder(tmp_path).locked():
        pass


def test_a_lost_best_model_is_named(model, tmp_path):
    with pytest.raises(UserError, match=r"best\.keras is missing or damaged"):
        open_journal(tmp_path, model).load_best(model)
