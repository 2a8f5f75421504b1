import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.browser import Browser

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")  # compiles sooner


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data that MSVDTR_DATA names."""
    if not os.environ.get("MSVDTR_DATA"):
        pytest.skip("MSVDTR_DATA names no folder of real data")
    return Path(os.environ["MSVDTR_DATA"])


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's cache of features and samples."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSVDTR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def cli():
    """Run `msvdtr-tf` in this process; the result has `exit_code`, `stdout` and `stderr`."""
    from msvdtr_cli.main import main

    def run(*arguments, stdin=None):
        words = [str(argument) for argument in arguments]
        return CliRunner().invoke(main, words, input=stdin, catch_exceptions=False)

    return run


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    """A mock Hub, with an empty cache."""
    from tests.mock_hub import running_hub

    with running_hub(tmp_path_factory.mktemp("hub"), monkeypatch) as running:
        yield running


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not on the PATH")
    started = Browser(program, tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()
