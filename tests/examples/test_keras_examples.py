import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning")]


def test_the_foreign_model_learns_and_reloads(tmp_path):
    example = runpy.run_path(str(EXAMPLES / "foreign_model.py"))
    assert example["main"](tmp_path / "model.keras") > 0.9


def test_plain_training_learns_its_sentences(tmp_path):
    example = runpy.run_path(str(EXAMPLES / "plain_keras_training.py"))
    assert example["main"](tmp_path / "model.keras") == example["TURKISH"]
