"""format-1/ holds a tiny run and a feature store, made from the generated sample.

Every later release must open them. Never make them anew.
"""

import json
import shutil
from pathlib import Path

import pytest

import msvdtr_tf
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.training.checkpoints import Checkpoints
from msvdtr_tf.training.optimizer import Optimizer

STORED = Path(__file__).parent / "format-1"


@pytest.mark.slow
def test_the_stored_run_captions_the_stored_features(cli):
    result = cli("decode", STORED / "run", "--features", STORED / "features")
    assert result.stdout.splitlines() == [  # each is one of its clip's references
        "test_001\tkaranlıkta sağa giden sarı çarpıyı izliyoruz",
        "test_002\tışıkta iki kırmızı çarpı aşağıdan yukarıya kayıyor",
    ]


def test_the_stored_checkpoint_fits_the_model_and_its_optimiser():
    trained = msvdtr_tf.load(STORED / "run")
    optimizer = Optimizer(trained.model.trainable_weights, trained.config.training)
    variables = [variable.value for variable in trained.model.variables] + optimizer.variables
    state = Checkpoints(trained.run.checkpoints, variables).restore()
    assert state.history == RunFolder(STORED / "run").read_history()


def test_a_newer_format_is_refused(tmp_path):
    manifest = shutil.copytree(STORED / "run", tmp_path / "run") / "manifest.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format_version": 99}))
    with pytest.raises(msvdtr_tf.UserError, match=r"format version 99.*Upgrade"):
        msvdtr_tf.load(tmp_path / "run")
