"""Installs the example plug-in into a temporary folder, and uses it as its author would."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from msvdtr_tf.corpus.sample import RATE, SIZE, write_video
from msvdtr_tf.models import registry
from msvdtr_tf.models.testing import check_contract
from msvdtr_tf.video import load_backbone
from tests.tiny_runs import as_flags, write_corpus

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
SMALL = {"model.units": 16, "training.batch_size": 8, "training.learning_rate": 0.03}


def forget_the_plugin():
    """Leave this process as if it had never imported the plug-in."""
    registry.ARCHITECTURES.pop("gru-captioner", None)
    for module in ("gru_captioner", "gru_captioner.pretrained"):
        sys.modules.pop(module, None)


@pytest.fixture(scope="module", autouse=True)
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLE, folder / "source")  # a build writes into its source
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site"]
    subprocess.run([*install, source], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder / "site")
        yield folder / "site"
    forget_the_plugin()


@pytest.fixture
def command(cli):
    def run(*words):
        forget_the_plugin()
        result = cli(*words)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return run


@pytest.mark.slow
def test_its_preset_is_listed_without_importing_it(command):
    assert "gru-small" in command("presets")
    assert "gru_captioner" not in sys.modules


def test_it_keeps_the_contract():
    check_contract("gru-captioner", {"units": 5})


def test_its_backbone_is_found_by_name():
    rows = load_backbone("colour-grid").model(np.full((2, 32, 32, 3), (255, 0, 51), np.float32))
    np.testing.assert_allclose(rows, np.tile([1, 0, 0.2], (2, 16)), atol=1e-5)


@pytest.mark.slow
def test_its_model_is_found_by_name_and_reads_video(command, tmp_path):
    frames = np.full((RATE, SIZE, SIZE, 3), 30, np.uint8)
    frames[:, 22:42, 22:42] = (220, 40, 40)
    write_video(video := tmp_path / "clip.mp4", frames)
    by_name = json.loads(command("decode", "gru-shapes", video, "--json"))
    folder = EXAMPLE / "gru_captioner/weights/gru-shapes"
    assert by_name == json.loads(command("decode", folder, video, "--json"))


@pytest.mark.slow
def test_it_trains_evaluates_exports_and_joins_a_grid(cli, command, tmp_path, monkeypatch, site):
    data, features = write_corpus(tmp_path / "data")
    given, run = ["--data", data, "--features", features], tmp_path / "run"
    command("fit", "--preset", "gru-small", *given, "--epochs", 5, *as_flags(SMALL), "--out", run)
    scores = json.loads(command("evaluate", run, "--metrics", "rouge_l", "--json"))["scores"]
    assert scores["rouge_l"] > 90
    command("export", run, "--out", tmp_path / "served")
    assert list((tmp_path / "served").rglob("saved_model.pb"))

    (grid := tmp_path / "grid.toml").write_text('cells.mine.preset = "gru-small"')
    assert "gru-small" in command("reproduce", grid, *given, "--dry-run", "--out", tmp_path)

    forget_the_plugin()
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder != str(site)])
    assert "If it comes from a plug-in, install" in cli("evaluate", run).stderr
