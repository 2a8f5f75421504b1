import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.serving.saved_model import new_version
from tests.read_only import read_only_folders


def publish(base, content="whole"):
    with new_version(base) as (draft, version):
        (draft / "saved_model.pb").write_text(content)
        assert not version.exists()
    return version


def visible(base):
    return sorted(path.name for path in base.glob("[!.]*"))


def test_a_version_follows_the_highest_and_replaces_none(tmp_path):
    assert publish(tmp_path, "first") == tmp_path / "1"
    for name in ("009", "10", "notes"):
        (tmp_path / name).mkdir()
    assert publish(tmp_path) == tmp_path / "11"
    assert (tmp_path / "1/saved_model.pb").read_text() == "first"


def test_exports_at_the_same_time_get_a_version_each(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        versions = list(pool.map(lambda content: publish(tmp_path, content), "abcd"))
    assert visible(tmp_path) == ["1", "2", "3", "4"]
    assert [(version / "saved_model.pb").read_text() for version in versions] == list("abcd")


def test_ctrl_c_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), new_version(tmp_path) as (draft, _):
        (draft / "saved_model.pb").write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.rglob("*.pb"))


KILLED = """
import os, pathlib, signal, sys
from msvdtr_tf.serving.saved_model import new_version
with new_version(pathlib.Path(sys.argv[1])) as (draft, _):
    (draft / "half").touch()
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.slow
def test_a_killed_export_is_no_version_and_the_next_one_clears_it(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path]).returncode == -signal.SIGKILL
    assert list(tmp_path.rglob("half"))
    assert visible(tmp_path) == []
    assert publish(tmp_path) == tmp_path / "1"
    assert not list(tmp_path.rglob("half"))


def test_a_version_is_refused_as_the_folder_of_versions(tmp_path):
    version = publish(tmp_path)
    with pytest.raises(UserError, match="is one version of a model"):
        publish(version)
    assert visible(version) == ["saved_model.pb"]


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=r"Cannot write to .*file.model: Not a directory"):
        publish(tmp_path / "file" / "model")


def test_a_read_only_folder_is_named_and_keeps_its_versions(tmp_path):
    publish(tmp_path)
    with pytest.raises(UserError, match=r"Cannot write to .*Read-only"), read_only_folders():
        publish(tmp_path)
    assert visible(tmp_path) == ["1"]
