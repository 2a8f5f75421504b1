"""Finds the published files of SigLIP, on the Hub or in a local folder, and reads its sizes."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError

from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.storage.pretrained import HubModel

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.model", "model.safetensors"
SIZE = 224

SIGLIP = HubModel(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    {WEIGHTS: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"},
)
SIGLIP2 = HubModel(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    {
        CONFIG: "fe8b5fe6d5734360678fd71c11c21e1ea3364bd8598d34295d9206335973ffd7",
        TOKENIZER: "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2",
        WEIGHTS: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    },
)


class TowerConfig(BaseModel):
    """The sizes of a tower. Published files leave out those that have these defaults."""

    hidden_size: PositiveInt = 768
    intermediate_size: PositiveInt = 3072
    num_hidden_layers: PositiveInt = 12
    num_attention_heads: PositiveInt = 12
    layer_norm_eps: PositiveFloat = 1e-6
    hidden_act: Literal["gelu_pytorch_tanh"] = "gelu_pytorch_tanh"


class VisionConfig(TowerConfig):
    image_size: PositiveInt = SIZE
    patch_size: PositiveInt = 16


class TextConfig(TowerConfig):
    vocab_size: PositiveInt = 32000
    max_position_embeddings: PositiveInt = 64


class PublishedConfig(BaseModel):
    """The part of `config.json` that the towers are built from."""

    model_type: Literal["siglip"]
    vision_config: VisionConfig = VisionConfig()
    text_config: TextConfig = TextConfig()


def find_folder(model: str) -> Path:
    """Return the folder of `siglip2`, downloading its files if need be, or a local copy."""
    if model == "siglip2":
        return SIGLIP2.fetch("name that folder in the setting check.model")
    if not (folder := Path(model).expanduser()).is_dir():
        raise UserError(
            f"{model} is neither a folder nor a published model that matches pictures with text. "
            f"{suggest(model, ['siglip2'])}"
        )
    return folder


def read_config(folder: Path) -> PublishedConfig:
    path = folder / CONFIG
    try:
        return PublishedConfig.model_validate_json(path.read_bytes())
    except OSError as error:
        raise damaged(path, error.strerror) from error
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise damaged(path, f"{key} {problem['msg']}".strip()) from error


def damaged(path: Path, cause: object) -> UserError:
    """Return the error for a file of a local copy that cannot be used."""
    return UserError(
        f"{path} is missing, damaged or not SigLIP 2's: {cause}. A local copy is a folder with "
        f"the published {CONFIG}, {TOKENIZER} and {WEIGHTS}. Copy the file again."
    )
