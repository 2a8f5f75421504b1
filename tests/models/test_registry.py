import json
import zipfile

import keras
import numpy as np
import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.models.registry import load_model
from tests.tiny_models import tiny_inputs, tiny_model

CALLS = []


@keras.saving.register_keras_serializable("stranger")
class Bait:
    def __init__(self):
        CALLS.append("built")

    @classmethod
    def from_config(cls, config):
        return cls()

    def get_config(self):
        return {}


BAIT = {"class_name": "Bait", "module": None, "registered_name": "stranger>Bait", "config": {}}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, path = tiny_model("lstm-captioner"), tmp_path_factory.mktemp("model") / "best.keras"
    model.save(path)
    return model, path


def rewritten(path, copy, change):
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(copy, "w") as archive:
        for name in original.namelist():
            content = original.read(name)
            if name == "config.json":
                content = json.dumps(change(json.loads(content)))
            archive.writestr(name, content)
    return copy


def test_a_saved_model_gives_the_same_logits(saved):
    model, path = saved
    np.testing.assert_array_equal(load_model(path)(tiny_inputs(model)), model(tiny_inputs(model)))


@pytest.mark.parametrize(
    "change",
    [
        lambda stored: BAIT,
        lambda stored: stored | {"config": stored["config"] | {"dtype": BAIT}},
        lambda stored: stored | {"config": stored["config"] | {"settings": {"units": BAIT}}},
        lambda stored: [stored],
    ],
)
def test_nothing_that_a_file_names_is_built(saved, tmp_path, change):
    with pytest.raises(UserError, match="damaged or cannot be used"):
        load_model(rewritten(saved[1], tmp_path / "best.keras", change))
    assert not CALLS
