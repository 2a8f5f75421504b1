"""The OPUS-MT translators, which were trained with the toolkit Marian."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msvdtr_tf.config import Config, validate
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.errors import UserError
from msvdtr_tf.models.marian import files
from msvdtr_tf.models.marian.model import MarianTranslator
from msvdtr_tf.models.marian.self_check import check_once
from msvdtr_tf.models.published import Adjust, Family, Published
from msvdtr_tf.models.registry import build_model, complete_model_settings
from msvdtr_tf.text import Tokenizer

_MAX_LENGTH = 512
_FEWEST_PIECES_TO_CHECK = 10_000  # a local model with fewer is someone's experiment
_FINE_TUNING = {
    "epochs": 3,
    "batch_size": 1024,
    "batch_unit": "tokens",
    "learning_rate": 5e-5,
    "schedule": "cosine",
    "warmup_steps": 20,
    "adam_beta_2": 0.98,
    "clip_norm": 1.0,
    "label_smoothing": 0.1,
}


def _open(name: str, adjust: Adjust) -> Published:
    """Load a name on the Hub, or a folder as Transformers' `save_pretrained` writes it."""
    is_local = Path(name).exists()
    folder = Path(name) if is_local else files.fetch(name)
    try:
        published = files.read_config(folder)
        tokenizing = files.read_json(folder / "tokenizer_config.json")
        source, source_ids = files.read_tokenizer(folder, "source", tokenizing)
        target, target_ids = files.read_tokenizer(folder, "target", tokenizing)
        own = _our_config(published, source, target)
        config, weights = adjust(own), files.weights_file(folder)
        model = build_model(config, target.vocabulary_size, source.vocabulary_size)
        assert isinstance(model, MarianTranslator)
        model.load_published(files.read_weights(weights), source_ids, target_ids)
    except KeyError as error:
        raise UserError(f"The Marian model in {folder} is incomplete: it lacks {error}.") from error
    except (OSError, ValueError, TypeError, IndexError) as error:
        raise UserError(
            f"The Marian model in {folder} is damaged or incomplete: {error}"
        ) from error
    is_full_size = not is_local or target.vocabulary_size >= _FEWEST_PIECES_TO_CHECK
    if is_full_size and (source.language, target.language) == ("en", "tr"):
        check_once(name, TextGenerator(model, own, target, source), weights)
    return Published(TextGenerator(model, config, target, source))


def _our_config(published: Mapping[str, Any], source: Tokenizer, target: Tokenizer) -> Config:
    model = {
        "architecture": "marian",
        "width": published["d_model"],
        "heads": published["encoder_attention_heads"],
        "feed_forward": published["encoder_ffn_dim"],
        "encoder_layers": published["encoder_layers"],
        "decoder_layers": published["decoder_layers"],
        "dropout": published.get("dropout", 0.1),
        "activation": published["activation_function"].replace("silu", "swish"),
        "shared_embeddings": published.get("share_encoder_decoder_embeddings", True),
    }
    sides = {
        side: {
            "language": tokenizer.language,
            "normalize": tokenizer.normalization,
            "segmentation": tokenizer.segmentation,
            "max_length": _MAX_LENGTH,
        }
        for side, tokenizer in (("source", source), ("target", target))
    }
    values = {"task": "translate", "model": model, "training": _FINE_TUNING, **sides}
    values["search"] = {"protect": True}
    return complete_model_settings(validate(Config, values))


FAMILY = Family(_open)
