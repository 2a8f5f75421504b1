"""format-1/architectures holds a tiny run of each architecture, made with the first release.

Beside each run is a JSON file of what that release answered: the test rows that it drew, their
decoded sentences and scores, and the losses of one more epoch. Never make these files anew.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import msvdtr_tf

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent / "format-1" / "architectures"
NAMES = [
    "attentive-cgru",
    "cgru",
    "gated-transformer",
    "initialized-cgru",
    "lstm-captioner",
    "s2vt",
    "transformer",
    "transformer-captioner",
]


def released_answers(name):
    return json.loads((STORED / f"{name}.json").read_text("utf-8"))


def moved_data(name):
    """The corpus is no longer where the run was trained, so it has to be named."""
    if name in ("cgru", "transformer"):
        return {"data": STORED / "pairs.tsv"}
    return {"data": STORED / "captions.tsv", "features": STORED / "features.npz"}


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_run_keeps_its_test_rows_and_its_answers(name):
    expected, trained = released_answers(name), msvdtr_tf.load(STORED / name)
    assert trained.config.model.architecture == name
    outputs = msvdtr_tf.evaluate(trained, **moved_data(name))
    assert outputs.clips == expected["test_clips"]
    assert outputs.sources == expected["test_sources"]
    assert outputs.references == expected["test_references"]
    assert outputs.hypotheses == expected["hypotheses"]

    with np.load(STORED / "features.npz") as stored:
        features = [stored[clip] for clip in outputs.clips] if trained.config.reads_video else None
    scores = [best.score for (best,) in trained.decode(outputs.sources, features=features)]
    assert scores == pytest.approx(expected["scores"], abs=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_checkpoint_resumes_as_it_did(name, tmp_path):
    """A checkpoint holds its variables by position, so a changed order shows in the loss."""
    expected = released_answers(name)["next_epoch"]
    run = shutil.copytree(STORED / name, tmp_path / "run")
    settings = {"training.epochs": expected["epoch"]}
    trained = msvdtr_tf.fit(out=run, resume=True, settings=settings, **moved_data(name))
    assert not trained.config.training.packing
    last = trained.run.read_history()[-1]
    assert {key: last[key] for key in expected} == pytest.approx(expected, rel=2e-3)
