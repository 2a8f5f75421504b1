"""Opens an OPUS-MT (Marian) translator, from the Hugging Face Hub or from a folder of its files."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import safetensors.numpy

from msvdtr_tf.config import Config, validate
from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.errors import UserError
from msvdtr_tf.models import MarianTranslator, build_model
from msvdtr_tf.models.registry import complete_model_settings
from msvdtr_tf.storage.run import PretrainedRun, RunFolder
from msvdtr_tf.text import Tokenizer
from msvdtr_tf.text.sentence_piece import describe_model
from msvdtr_tf.text.tokenizer import Vocabulary

TEXT_FILES = ("config.json", "tokenizer_config.json", "vocab.json", "source.spm", "target.spm")
# In order of preference. pytorch_model.bin is a pickle, which could run code when it is read.
WEIGHT_FILES = ("model.safetensors", "tf_model.h5")

# Other names are not looked up, so that a mistyped path such as runs/translat-1 is never sent out.
_HUB_NAME = re.compile(
    r"(Helsinki-NLP/|\w[\w.-]*/[\w.-]*opus-?mt)[\w.-]*(@[\w./-]+)?", re.IGNORECASE
)
# The published tokens for our PAD, UNK, BOS and EOS. Marian's decoder starts from padding.
_SPECIAL_TOKENS = ("<pad>", "<unk>", "<pad>", "</s>")
_MAX_LENGTH = 512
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


def is_marian_name(model: str) -> bool:
    """Say whether `model` is the name of a Marian model on the Hub, and not a path here."""
    return bool(_HUB_NAME.fullmatch(model)) and not Path(model).exists()


def open_marian(name: str, adjust: Callable[[Config], Config]) -> tuple[RunFolder, TextGenerator]:
    """Load a published Marian model into our Transformer.

    Args:
        name: A name on the Hub, or a folder as Transformers' `save_pretrained` writes it.
        adjust: Lays the user's settings over those for decoding and fine-tuning the model.

    Returns:
        What stands in for a run folder, and the model with its tokenizers.

    Raises:
        UserError: A file is missing or damaged, or the model is of a kind that is not supported.
    """
    folder = _download(name) if is_marian_name(name) else Path(name)
    try:
        published = _read_config(folder)
        tokenizing = _read_json(folder / "tokenizer_config.json")
        source, source_ids = _read_tokenizer(folder, "source", tokenizing)
        target, target_ids = _read_tokenizer(folder, "target", tokenizing)
        config = adjust(_our_config(published, source, target))
        weights = _read_weights(folder)
        model = build_model(config, target.vocabulary_size, source.vocabulary_size)
        assert isinstance(model, MarianTranslator)
        model.load_published(weights, source_ids, target_ids)
    except KeyError as error:
        raise UserError(f"The Marian model in {folder} is incomplete: it lacks {error}.") from error
    except (OSError, ValueError, TypeError, IndexError, safetensors.SafetensorError) as error:
        raise UserError(
            f"The Marian model in {folder} is damaged or incomplete: {error}"
        ) from error
    manifest = {"sources": Sources().to_dict(), "features": None}
    return PretrainedRun(Path(name), manifest, config), TextGenerator(model, config, target, source)


def _download(name: str) -> Path:
    """Download a model from the Hub, unless its cache holds it, and return its folder there.

    `NAME@REVISION` pins a revision. Without one, the revision that is in the cache stays in use.
    """
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    repository, _, revision = name.partition("@")
    try:
        cached = try_to_load_from_cache(repository, "config.json", revision=revision or None)
        if isinstance(cached, str) and _is_complete(Path(cached).parent):
            return Path(cached).parent
        wanted = [*TEXT_FILES, "target_vocab.json"]
        folder = snapshot_download(repository, revision=revision or None, allow_patterns=wanted)
        _read_config(Path(folder))  # before the long download
        for weights in WEIGHT_FILES:
            if not _is_complete(Path(folder)):
                snapshot_download(repository, revision=Path(folder).name, allow_patterns=[weights])
    except UserError:
        raise
    except Exception as error:  # the Hub's client and its HTTP library share no base class
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UserError(
            f"Cannot download {name}: {cause}\nTo use a local copy, save "
            f"{', '.join(TEXT_FILES)} and {' or '.join(WEIGHT_FILES)} in one folder, and give that "
            "folder as the model."
        ) from error
    return Path(folder)


def _is_complete(folder: Path) -> bool:
    has_weights = any((folder / name).is_file() for name in WEIGHT_FILES)
    return has_weights and all((folder / name).is_file() for name in TEXT_FILES)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise UserError(f"{path} is missing or damaged: {error}") from error


def _read_config(folder: Path) -> dict[str, Any]:
    """Read config.json, refusing a model that our Transformer would compute differently."""
    config = _read_json(folder / "config.json")
    required = {
        "model_type": "marian",
        "scale_embedding": True,
        "decoder_attention_heads": config.get("encoder_attention_heads"),
        "decoder_ffn_dim": config.get("encoder_ffn_dim"),
        "decoder_start_token_id": config.get("pad_token_id"),
    }
    found = {key: config.get(key) for key in required}
    required["tie_word_embeddings"] = True
    found["tie_word_embeddings"] = config.get("tie_word_embeddings", True)
    for key, value in required.items():
        if found[key] != value:
            raise UserError(
                f"{folder} is not an OPUS-MT translator that can be loaded: {key} in its "
                f"config.json is {found[key]!r}, and must be {value!r}."
            )
    return config


def _read_tokenizer(
    folder: Path, side: str, settings: Mapping[str, Any]
) -> tuple[Tokenizer, list[int]]:
    """Return a side's tokenizer, and the published id of each of its tokens."""
    if not (language := settings.get(f"{side}_lang")):
        raise UserError(
            f"{folder / 'tokenizer_config.json'} does not name the {side} language. Add it there, "
            f'such as "{side}_lang": "en".'
        )
    separate = side == "target" and settings.get("separate_vocabs")
    ids = _read_json(folder / ("target_vocab.json" if separate else "vocab.json"))
    if len(tags := [piece for piece in ids if re.fullmatch(">>.+<<", piece)]) > 1:
        raise UserError(
            f"{folder} writes several languages, chosen by a tag such as {tags[0]}, which is not "
            "supported. Use an OPUS-MT model with one target language."
        )
    pieces = tuple(sorted(ids.keys() - set(_SPECIAL_TOKENS), key=ids.__getitem__))
    path = folder / f"{side}.spm"
    model = path.read_bytes()
    segmentation, _ = describe_model(model, str(path))
    tokenizer = Tokenizer(Vocabulary(segmentation, pieces, model), str(language), "cased")
    return tokenizer, [ids[piece] for piece in (*_SPECIAL_TOKENS, *pieces)]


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
    return complete_model_settings(validate(Config, values))


def _read_weights(folder: Path) -> dict[str, np.ndarray]:
    """Return the weights in float32, with the names and shapes of `MarianMTModel`."""
    preferred, tensorflow = (folder / name for name in WEIGHT_FILES)
    if preferred.is_file():
        weights = safetensors.numpy.load_file(preferred)
    elif tensorflow.is_file():
        weights = _read_h5(tensorflow)
    else:
        raise UserError(
            f"{folder} has neither {' nor '.join(WEIGHT_FILES)}. A pytorch_model.bin is not read, "
            "because such a file can run code. Convert it with Transformers: "
            "MarianMTModel.from_pretrained(FOLDER).save_pretrained(FOLDER)"
        )
    return {name: array.astype(np.float32, copy=False) for name, array in weights.items()}


def _read_h5(path: Path) -> dict[str, np.ndarray]:
    """Read the file of Transformers' `TFMarianMTModel`, where a name is a path of Keras layers."""
    weights = {}

    def take(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset):
            return
        if found := re.search(r"((?:en|de)coder/layers\.\d+/.+)/(kernel|gamma|bias|beta):0$", name):
            part = "weight" if found[2] in ("kernel", "gamma") else "bias"
            weights[f"model.{found[1].replace('/', '.')}.{part}"] = item[()].T
        elif re.search(r"shared/(weight|embeddings):0$", name):
            weights["model.shared.weight"] = item[()]
        elif name.endswith("final_logits_bias:0"):
            weights["final_logits_bias"] = item[()]

    with h5py.File(path, "r") as file:
        file.visititems(take)
    return weights
