"""Exports a Transformer translator for CTranslate2, and checks the folder before it appears."""

import importlib
import logging
import os
from pathlib import Path

import keras
import numpy as np

from msvdtr_tf.config import Config, DegradationSettings
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.errors import UserError
from msvdtr_tf.serving.ctranslate2_folder import special_names, write_folder
from msvdtr_tf.storage.locks import new_folder
from msvdtr_tf.token_ids import BOS, EOS, SPECIAL_PIECES
from msvdtr_tf.workflows.trained import TrainedModel

logger = logging.getLogger(__name__)

_LOG_PROBABILITY_TOLERANCE = 0.02  # a GPU multiplies float32 with fewer bits


def export_ctranslate2(trained: TrainedModel, out: Path, quantization: str | None = None) -> Path:
    """Write the new folder `out`, and return it."""
    _require_convertible(trained)
    if quantization not in (None, "int8"):
        raise UserError(f"There is no quantization called {quantization!r}. Choose int8, or none.")
    if os.path.lexists(out):
        raise UserError(f"{out} exists already. Remove it, or give another --out.")
    try:
        importlib.import_module("ctranslate2")
    except ImportError as error:
        raise UserError(
            f"This export needs the package ctranslate2 ({error}). In the project's folder: "
            'pip install ".[ctranslate2]"'
        ) from error
    _warn_of_what_is_lost(trained.config)
    with new_folder(out) as draft:
        write_folder(draft, trained.generator, quantization)
        exact = quantization is None and trained.model.compute_dtype == "float32"
        _compare(draft, trained.generator, _LOG_PROBABILITY_TOLERANCE if exact else np.inf)
    return out


def _require_convertible(trained: TrainedModel) -> None:
    architecture = trained.config.model.architecture
    if architecture != "transformer":
        raise UserError(
            f"CTranslate2 runs only the architecture transformer, and {trained.run.path} has "
            f"{architecture}. Leave out --format to get a SavedModel."
        )
    if not trained.model.settings.encoder_layers:
        raise UserError(
            f"CTranslate2 needs at least one encoder layer, and {trained.run.path} has none. "
            "Leave out --format to get a SavedModel."
        )


def _warn_of_what_is_lost(config: Config) -> None:
    if config.search.length_penalty == "gnmt":
        logger.warning(
            "CTranslate2 has no gnmt length penalty. It will divide by length ** %g, so some "
            "sentences will differ from those of `decode`.",
            config.search.alpha,
        )
    if config.degradation != DegradationSettings():
        logger.warning(
            "The run was trained on degraded sources, and CTranslate2 will not degrade them. "
            "Pass them through msvdtr_tf.text.degrade first."
        )


def _compare(draft: Path, generator: TextGenerator, tolerance: float) -> None:
    """Have CTranslate2 and the model score the same made-up pair, token by token."""
    import ctranslate2

    ids, pieces, names = {}, {}, special_names(generator)
    for side, tokenizer in generator.tokenizers.items():
        vocabulary = [*names, *tokenizer.vocabulary.pieces]
        ids[side] = np.linspace(len(SPECIAL_PIECES), len(vocabulary) - 1, 6, dtype=int).tolist()
        pieces[side] = [vocabulary[token] for token in ids[side]]
    inputs = {"source": [*ids["source"], EOS], "targets": [BOS, *ids["target"]]}
    logits = generator.model({name: np.array([row], np.int32) for name, row in inputs.items()})
    log_probs = keras.ops.log_softmax(keras.ops.cast(logits[0], "float32")).numpy()
    labels = [*ids["target"], EOS]
    wanted = log_probs[np.arange(len(labels)), labels]
    translator = ctranslate2.Translator(str(draft))
    found = translator.score_batch([pieces["source"]], [pieces["target"]])[0].log_probs
    if not np.abs(found - wanted).max() < tolerance:
        raise UserError(
            f"Nothing was exported, because CTranslate2 {ctranslate2.__version__} gives the log "
            f"probabilities {found} where the run gives {wanted.tolist()}. Please report this."
        )
