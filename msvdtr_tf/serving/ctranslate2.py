"""Exports a Transformer translator for the CTranslate2 inference engine.

A matrix is `[outputs, inputs]`, and projections of the same input are stacked into one.
"""

import importlib
import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import keras
import numpy as np

from msvdtr_tf.config import Config, DegradationSettings
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.models.transformer import Transformer
from msvdtr_tf.storage.atomic import write_text
from msvdtr_tf.storage.locks import new_folder
from msvdtr_tf.token_ids import BOS, EOS, PAD, SPECIAL_PIECES, UNK

logger = logging.getLogger(__name__)

_LOG_PROBABILITY_TOLERANCE = 0.02  # a GPU multiplies float32 with fewer bits
SEARCH_FILE = "search.json"
# CTranslate2 stops at beam x patience finished sentences, even if an unfinished one is better.
# Our search continues until none is better, and a patience of 2 nearly always matches that.
_PATIENCE = 2.0
_LEAST_POSITIONS = 1024  # the longest input that CTranslate2 takes by default
Arrays = dict[str, np.ndarray]
Layer: TypeAlias = keras.layers.Layer


@dataclass(frozen=True)
class CTranslate2Format:
    """One folder that CTranslate2 loads. The attribute is an argument of `export`."""

    folder_ending: ClassVar[str] = "-ctranslate2"
    quantization: str | None = None

    def write(self, trained: TrainedModel, out: Path) -> Path:
        """Write the new folder `out`, and return it."""
        _require_convertible(trained)
        quantization = self.quantization
        if quantization not in (None, "int8"):
            raise UserError(f"There is no quantization called {quantization!r}. Choose int8.")
        if os.path.lexists(out):
            raise UserError(f"{out} exists already. Remove it, or give another `out`.")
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
    if trained.config.task != "translate" or not isinstance(trained.model, Transformer):
        raise UserError(
            "CTranslate2 runs only Transformers that translate text, and "
            f"{trained.run.path} has {architecture}. Leave out `format` to get a SavedModel."
        )
    if not trained.model.settings.encoder_layers:
        raise UserError(
            f"CTranslate2 needs at least one encoder layer, and {trained.run.path} has none. "
            "Leave out `format` to get a SavedModel."
        )


def _warn_of_what_is_lost(config: Config) -> None:
    if config.search.length_penalty == "gnmt":
        logger.warning(
            "CTranslate2 has no gnmt length penalty. It will divide by length ** %g, so some "
            "sentences will differ from those of `decode`.",
            config.search.alpha,
        )
    if config.search.consensus != "none":
        logger.warning(
            "CTranslate2 has no MBR decoding, so it will give the plain beam's best sentence. "
            "To get the same from `decode`, set search.consensus to none."
        )
    if config.search.protect:
        logger.warning(
            "CTranslate2 will not split lines into sentences, nor carry numbers and names over. "
            "To get the same from `decode`, set search.protect to false."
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


def special_names(generator: TextGenerator) -> list[str]:
    """Name the special ids. CTranslate2 looks ids up by name, so these must be unique.

    If an ordinary piece has the same name, a space is appended, which no piece contains.
    """
    tokenizers = generator.tokenizers.values()
    taken = {piece for tokenizer in tokenizers for piece in tokenizer.vocabulary.pieces}
    return [f"{name} " if name in taken else name for name in SPECIAL_PIECES]


def search_options(generator: TextGenerator) -> dict[str, Any]:
    """Return the arguments of `translate_batch` that come closest to the generator's search."""
    config, names = generator.config, special_names(generator)
    return {
        "beam_size": config.search.beam,
        "patience": _PATIENCE,
        "length_penalty": config.search.alpha,
        "disable_unk": not config.search.allow_unknown,
        "no_repeat_ngram_size": config.search.no_repeat_ngram,
        "suppress_sequences": [[names[PAD]], [names[BOS]]],
        "max_input_length": config.source.max_length + 1,  # it counts EOS
        "min_decoding_length": 1,
        "max_decoding_length": config.target.max_length,
    }


def write_folder(folder: Path, generator: TextGenerator, quantization: str | None = None) -> None:
    """Fill an existing, empty folder."""
    from ctranslate2.specs import Activation, TransformerSpec, model_spec

    model, config = generator.model, generator.config
    settings, names = model.settings, special_names(generator)
    spec = TransformerSpec.from_config(
        (settings.encoder_layers, settings.decoder_layers),
        settings.heads,
        pre_norm=settings.norm_first,
        activation=Activation[model.decoder_blocks[0].activation.upper()],
    )
    positions = max(_LEAST_POSITIONS, config.source.max_length + 1, config.target.max_length + 1)
    for name, array in translator_weights(model, positions).items():
        scope, _, attribute = name.rpartition("/")
        setattr(model_spec.index_spec(spec, scope), attribute, array)
    spec.config.layer_norm_epsilon = model.decoder_blocks[0].self_norm.epsilon
    spec.config.add_source_eos = True
    spec.config.unk_token, spec.config.eos_token = names[UNK], names[EOS]
    spec.config.bos_token = spec.config.decoder_start_token = names[BOS]
    tokenizers = generator.tokenizers
    spec.register_source_vocabulary([*names, *tokenizers["source"].vocabulary.pieces])
    spec.register_target_vocabulary([*names, *tokenizers["target"].vocabulary.pieces])
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(folder))

    for side, tokenizer in tokenizers.items():
        tokenizer.save(folder / f"{side}_tokenizer")
    write_text(folder / SEARCH_FILE, json.dumps(search_options(generator), indent=2) + "\n")


def translator_weights(model: Transformer, positions: int) -> Arrays:
    """Return all that a translator needs for sentences of up to `positions` tokens."""
    # CTranslate2 computes other position encodings than ours, so it gets ours as a table.
    zeros = np.zeros((1, positions, model.settings.width), np.float32)
    encodings, output = _array(model.positions(zeros))[0], model.output_layer
    return {
        "encoder/embeddings_0/weight": _array(model.source_embedding.embeddings),
        "encoder/position_encodings/encodings": encodings,
        "decoder/embeddings/weight": _array(model.embedding.embeddings),
        "decoder/position_encodings/encodings": encodings,
        "decoder/projection/weight": _array(model.embedding.embeddings),
        **({"decoder/projection/bias": _array(output.bias)} if output.use_bias else {}),
        **block_weights(model),
    }


def block_weights(model: Transformer) -> Arrays:
    """Return the blocks of both stacks, and the norm after each stack if it has one."""
    arrays: Arrays = {}
    for side, blocks, last_norm in (
        ("encoder", model.encoder_blocks, model.encoder_norm),
        ("decoder", model.decoder_blocks, model.decoder_norm),
    ):
        for index, block in enumerate(blocks):
            scope, own = f"{side}/layer_{index}", block.self_attention
            arrays |= _sublayer(
                f"{scope}/self_attention",
                block.self_norm,
                [[own.query, own.key, own.value], [own.merge]],
            )
            if side == "decoder":
                cross = block.cross_attention
                arrays |= _sublayer(
                    f"{scope}/attention",
                    block.cross_norm,
                    [[cross.query], [cross.key, cross.value], [cross.merge]],
                )
            arrays |= _sublayer(
                f"{scope}/ffn", block.feed_forward_norm, [[block.expand], [block.contract]]
            )
        if model.settings.norm_first:
            arrays |= _norm(side, last_norm)
    return arrays


def _sublayer(scope: str, norm: Layer, products: list[list[Layer]]) -> Arrays:
    arrays = _norm(scope, norm)
    for index, stacked in enumerate(products):
        name = f"{scope}/linear_{index}"
        arrays[f"{name}/weight"] = np.concatenate([_array(each.kernel).T for each in stacked])
        if stacked[0].use_bias:
            arrays[f"{name}/bias"] = np.concatenate([_array(each.bias) for each in stacked])
    return arrays


def _norm(scope: str, norm: Layer) -> Arrays:
    return {
        f"{scope}/layer_norm/gamma": _array(norm.gamma),
        f"{scope}/layer_norm/beta": _array(norm.beta),
    }


def _array(tensor: keras.Variable) -> np.ndarray:
    """A copy, since CTranslate2 quantises in place."""
    return np.array(keras.ops.convert_to_numpy(tensor), np.float32)
