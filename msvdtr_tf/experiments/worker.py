"""The process that trains and scores one run of a grid. `reproducing.launch` starts it.

It reads its job as one line of JSON, and writes each log record as a line of JSON.
"""

import json
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from msvdtr_tf.datasets.sources import Sources, with_languages
from msvdtr_tf.errors import UserError
from msvdtr_tf.experiments.planning import Digests, configure
from msvdtr_tf.experiments.results import Result
from msvdtr_tf.inference.evaluate import evaluate, save_outputs
from msvdtr_tf.presets import user_settings
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.training.fit import fit_request
from msvdtr_tf.training.settings import INPUT_LIMITS

# Ctrl-C reaches both processes, and a second signal would cut short the checkpoint.
_SECONDS_TO_SAVE = 10


class _Relay(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._parent = os.dup(1)
        os.dup2(2, 1)  # whatever else is printed goes to the log file

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # on a full disk, the parent must still hear the cause
            os.write(2, f"{record.getMessage()}\n".encode(errors="replace"))
        with suppress(BrokenPipeError):
            line = json.dumps([record.levelno, record.getMessage()])
            os.write(self._parent, f"{line}\n".encode())


def _stop_when_abandoned() -> None:
    os.read(0, 1)  # returns when the parent closes the pipe, or dies
    time.sleep(_SECONDS_TO_SAVE)
    signal.raise_signal(signal.SIGTERM)


def _as_planned(job: dict[str, Any], given: Sources, segmenters: dict[str, Path]) -> Sources:
    """Return the sources with the split rule under which the run's folder got its name."""
    for sources in (given, replace(given, legacy_splits=True)):
        corpus, config = sources.read_corpus(), configure(job["preset"], job["settings"])
        config = with_languages(config, corpus, sources.read_options)
        key = Digests(sources, corpus).cell(config, segmenters)
        if Path(job["folder"]).parent.name.endswith(key):
            return replace(sources, shared_splits=True)
    raise UserError("The data or the preset changed while the grid ran. Run it again.")


def train_and_test(job: dict[str, Any]) -> None:
    folder, sources = Path(job["folder"]), Sources.from_dict(job["sources"])
    segmenters = {side: Path(path) for side, path in job["segmenters"].items()}
    sources = _as_planned(job, sources, segmenters)
    settings = {**job["settings"], "training.seed": job["seed"]}
    settings |= {f"{side}.tokenizer": path for side, path in segmenters.items()}
    # A started run has these settings already, perhaps with another machine's paths.
    started = RunFolder(folder).is_set_up
    limits = {key: value for key, value in settings.items() if key in INPUT_LIMITS}
    own = user_settings(None, limits if started else settings)
    preset = None if started else job["preset"]
    trained = fit_request(lambda: (sources, own), preset, folder, resume=True)
    outputs = evaluate(trained, job["split"])
    save_outputs(outputs, folder / job["split"])
    vocabulary = trained.generator.target_tokenizer.vocabulary_size
    Result(outputs, int(trained.model.count_trainable()), vocabulary).write(folder, job["split"])


def _main() -> int:
    logger = logging.getLogger("msvdtr_tf")
    logger.addHandler(_Relay())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logging.getLogger("msvdtr_tf.corpus").setLevel(logging.WARNING)  # the parent has logged these
    job = json.loads(sys.stdin.readline())
    threading.Thread(target=_stop_when_abandoned, daemon=True).start()
    try:
        train_and_test(job)
    except UserError as error:
        logger.error("%s", error)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(_main())
