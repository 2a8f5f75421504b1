import importlib
import subprocess
import sys
from pathlib import Path

import pytest

HELP_FOR_EVERY_COMMAND = """
import sys
from msvdtr_cli.main import COMMANDS, main
for words in [["--help"], *([name, "--help"] for name in COMMANDS), ["presets"]]:
    assert not main(words, standalone_mode=False)
    assert not {"tensorflow", "keras", "numpy"} & set(sys.modules), words
"""
TRANSLATE_ONE_LINE = """
import sys
from msvdtr_cli.main import main
assert not main(["decode", "en-tr"], standalone_mode=False)
print(sorted(sys.modules.keys() & {"av", "keras_hub", "mwparserfromhell", "sacrebleu"}))
"""


def test_help_and_the_list_of_presets_import_nothing_heavy():
    command = [sys.executable, "-c", HELP_FOR_EVERY_COMMAND]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "caption-small" in result.stdout


@pytest.mark.slow
def test_a_translator_imports_nothing_for_video_scores_or_wikipedia():
    command = [sys.executable, "-c", TRANSLATE_ONE_LINE]
    result = subprocess.run(command, input="Hello.", capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[1:] == ["[]"]


def test_a_tensorflow_that_cannot_be_imported_is_one_sentence_with_the_mend(tmp_path, monkeypatch):
    (tmp_path / "tensorflow.py").write_text("raise AttributeError('no _tf_api_names')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    program = "from msvdtr_cli.main import main; main(['decode', 'en-tr'])"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert "(AttributeError: no _tf_api_names)" in line
    assert line.endswith("pip install -c constraints.txt .")


def test_a_setting_without_a_value_is_refused(cli):
    result = cli("fit", "--task", "caption", "--set", "training.epochs")
    assert result.exit_code == 2
    assert "KEY=VALUE" in result.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_to_a_full_disk_is_a_clear_error(monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    command = [sys.executable, "-c", "from msvdtr_cli.main import main; main(['presets'])"]
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert result.stderr == "Error: Cannot use the output: No space left on device.\n"


@pytest.mark.parametrize("library", ["numpy", "tensorflow"])
@pytest.mark.slow
def test_running_out_of_memory_names_what_to_lower(cli, monkeypatch, library):
    ones = importlib.import_module(library).ones
    monkeypatch.setattr("msvdtr_tf.presets.list_presets", lambda: ones([2**25, 2**25]))
    result = cli("presets")
    assert result.exit_code == 2
    assert "training.accumulation" in result.stderr


@pytest.mark.parametrize(("visible", "warns"), [("0", True), ("-1", False)])
def test_a_job_names_its_devices_and_a_gpu_that_did_not_load(cli, monkeypatch, visible, warns):
    monkeypatch.setattr("tensorflow.config.list_physical_devices", lambda kind: [])
    monkeypatch.setattr("shutil.which", lambda name: f"/usr/bin/{name}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    messages = cli("evaluate", "no-such-run").stderr
    assert "Devices: CPU." in messages
    assert ("could not load a GPU" in messages) == warns
