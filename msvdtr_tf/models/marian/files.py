"""Finds and reads the published files of an OPUS-MT model, on the Hub or in a local folder."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import tag_language
from msvdtr_tf.storage.pretrained import MissingFile, download
from msvdtr_tf.storage.tensors import open_tensors
from msvdtr_tf.text import Tokenizer
from msvdtr_tf.text.sentence_piece import describe_model
from msvdtr_tf.text.tokenizer import Vocabulary

TEXT_FILES = ("config.json", "tokenizer_config.json", "vocab.json", "source.spm", "target.spm")
# In order of preference. An old tf_model.h5 lacks a weight, so it comes last.
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin", "tf_model.h5")

# The published tokens for our PAD, UNK, BOS and EOS. Marian's decoder starts from padding.
_SPECIAL_TOKENS = ("<pad>", "<unk>", "<pad>", "</s>")


def fetch(name: str) -> Path:
    """Download a model from the Hub, unless its cache holds it, and return its folder there.

    `NAME@REVISION` pins a revision. Without one, the revision that is in the cache stays in use.
    """
    repository, _, revision = name.partition("@")
    mend = (
        f"To use a local copy, save {', '.join(TEXT_FILES)} and {' or '.join(WEIGHT_FILES)} in one "
        "folder, and give that folder as the model."
    )
    folder = download(repository, revision or None, TEXT_FILES[0], mend).parent
    read_config(folder)
    for file in TEXT_FILES[1:]:
        download(repository, folder.name, file, mend)
    tokenizing = read_json(folder / "tokenizer_config.json")
    if tokenizing.get("separate_vocabs"):
        download(repository, folder.name, "target_vocab.json", mend)
    for side in ("source", "target"):  # refuse what cannot be used before the long download
        read_tokenizer(folder, side, tokenizing)
    for file in WEIGHT_FILES:
        if not any((folder / each).is_file() for each in WEIGHT_FILES):
            with suppress(MissingFile):
                download(repository, folder.name, file, mend)
    return folder


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise UserError(f"{path} is missing or damaged: {error}") from error


def read_config(folder: Path) -> dict[str, Any]:
    """Read config.json, refusing a model that our Transformer would compute differently."""
    config = read_json(folder / "config.json")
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


def read_tokenizer(
    folder: Path, side: str, settings: Mapping[str, Any]
) -> tuple[Tokenizer, list[int]]:
    """Return a side's tokenizer, and the published id of each of its tokens."""
    if not (language := settings.get(f"{side}_lang")):
        raise UserError(
            f"{folder / 'tokenizer_config.json'} does not name the {side} language. Add it there, "
            f'such as "{side}_lang": "en".'
        )
    language = tag_language(str(language)) or str(language)  # the files often have eng and tur
    separate = side == "target" and settings.get("separate_vocabs")
    ids = read_json(folder / ("target_vocab.json" if separate else "vocab.json"))
    if len(tags := [piece for piece in ids if re.fullmatch(">>.+<<", piece)]) > 1:
        raise UserError(
            f"{folder} writes several languages, chosen by a tag such as {tags[0]}, which is not "
            "supported. Use an OPUS-MT model with one target language."
        )
    pieces = tuple(sorted(ids.keys() - set(_SPECIAL_TOKENS), key=ids.__getitem__))
    path = folder / f"{side}.spm"
    model = path.read_bytes()
    segmentation, _ = describe_model(model, str(path))
    tokenizer = Tokenizer(Vocabulary(segmentation, pieces, model), language, "cased")
    return tokenizer, [ids[piece] for piece in (*_SPECIAL_TOKENS, *pieces)]


def weights_file(folder: Path) -> Path:
    for name in WEIGHT_FILES:
        if (folder / name).is_file():
            return folder / name
    raise UserError(f"{folder} has no weights: none of {', '.join(WEIGHT_FILES)} is there.")


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """Return the weights in float32, with the names and shapes of `MarianMTModel`."""
    if path.suffix == ".h5":
        weights = _read_h5(path)
    else:
        with open_tensors(path) as read:
            weights = {name: read(name) for name in read.names}
    if "final_logits_bias" not in weights:
        others = " or ".join(name for name in WEIGHT_FILES if name != path.name)
        raise UserError(
            f"{path} lacks the output bias, final_logits_bias, and would translate wrongly "
            f"without it. Use the model's {others} instead."
        )
    return {name: array.astype(np.float32, copy=False) for name, array in weights.items()}


def _read_h5(path: Path) -> dict[str, np.ndarray]:
    """Read the file of Transformers' `TFMarianMTModel`, where a name is a path of Keras layers."""
    weights = {}

    def take(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset):
            return
        if item.external or item.is_virtual:
            raise ValueError(f"{name} refers to another file")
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
