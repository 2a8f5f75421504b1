"""The layers' tests once more, under JAX, in a process that cannot import TensorFlow."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from msvdtr_tf import layers

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PROGRAM = """
import sys
sys.modules["tensorflow"] = sys.modules["tensorflow_text"] = None
import keras, pytest
import msvdtr_tf.layers
assert keras.config.backend() == "jax"
sys.exit(pytest.main(sys.argv[1:]))
"""


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="JAX is not installed")
def test_the_layers_work_under_jax_without_tensorflow():
    settings = {
        "KERAS_BACKEND": "jax",
        "JAX_PLATFORMS": "cpu",
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",  # compiling takes far longer than running
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "",
    }
    arguments = ["tests/layers/test_every_layer.py", "-q", "--tb=short", "-p", "no:cacheprovider"]
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM, *arguments],
        cwd=ROOT,
        env={**os.environ, **settings},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) > len(layers.__all__)
