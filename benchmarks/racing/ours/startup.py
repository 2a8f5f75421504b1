"""Whole processes, from their start: one that translates a line, and one that only imports."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.presets import changed
from msvdtr_tf.storage.run import RunFolder

from ..worker import Watch, Work
from .subject import Subject

LINE = "I want to go home before it gets dark."
OUTPUT_TOKENS = 8  # seeded weights would never end the sentence


class Import:
    def __init__(self, folder: str) -> None:
        self._arguments = ["-c", "import tensorflow"]

    def run(self, watch: Watch) -> Work:
        command = [sys.executable, *self._arguments]
        subprocess.run(command, input=LINE, text=True, capture_output=True, check=True)
        return Work(1)


class Decode(Import):
    def __init__(self, folder: str, subject: Mapping[str, Any]) -> None:
        chosen, self._run = Subject(**subject), RunFolder(Path(folder))
        generator = chosen.generator(chosen.examples("train"))
        self._run.write_manifest({"features": None, "sources": Sources().to_dict()})
        self._run.write_config(changed(generator.config, {"target": {"max_length": OUTPUT_TOKENS}}))
        generator.model.save(self._run.best_model)
        for side, tokenizer in generator.tokenizers.items():
            tokenizer.save(self._run.tokenizer(side))
        self._arguments = ["-c", "from msvdtr_cli.main import main; main()", "decode", folder]

    def sizes(self) -> dict[str, float]:
        return {"model_mb": self._run.best_model.stat().st_size / 1e6}
