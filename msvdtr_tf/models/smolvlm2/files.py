"""Finds and reads the published files of SmolVLM2, on the Hub or in a local folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.models.siglip import files as siglip
from msvdtr_tf.storage.pretrained import HubModel, sha256_of

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
_TOKENIZER_SHA256 = "5ece781dc8d2b2f3e2f289ca0ae50b17cfc27dd27bfe7971bb8241e0b964331a"

PUBLISHED = {
    "smolvlm2-256m": HubModel(
        "HuggingFaceTB/SmolVLM2-256M-Video-Instruct",
        "9cda5c165b28c68a52e9bb542d2b89f0f6963709",
        {
            CONFIG: "756cb7d37d7659c9d5a71c563f9d2530f9dd674ab7e909d8d0dd5b1a2d3e8317",
            TOKENIZER: _TOKENIZER_SHA256,
            WEIGHTS: "dcc8f4c00d30d70bb3028a1bfc373e1b1972e25919f8788183cae4ae72431ce2",
        },
    ),
    "smolvlm2-500m": HubModel(
        "HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
        "4cde9d208e19519c36917aa170fffc7e381aa0ad",
        {
            CONFIG: "ea6bc1237e96247f6258de3e202e2e62b93d6f386dc47e7b36b5588bf3a15e17",
            TOKENIZER: _TOKENIZER_SHA256,
            WEIGHTS: "b9bfd456c9472c0acd5719d6e514c4b859891af205ee1a736552fd3497b8b0c3",
        },
    ),
}

# The backbone that makes each model's features.
BACKBONES = {"smolvlm2-256m": "smolvlm2", "smolvlm2-500m": "smolvlm2-500m"}


class VisionConfig(siglip.VisionConfig):
    """The sizes of the image encoder, which is a SigLIP tower."""

    image_size: Literal[512]


class TextConfig(BaseModel):
    """The sizes of the Llama decoder."""

    model_type: Literal["llama"]
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    head_dim: PositiveInt
    max_position_embeddings: PositiveInt
    rms_norm_eps: PositiveFloat
    # Transformers 5 saves this value under another key than the published files have.
    rope_theta: PositiveFloat = Field(
        validation_alias=AliasChoices("rope_theta", AliasPath("rope_parameters", "rope_theta"))
    )


class PublishedConfig(BaseModel):
    """The part of `config.json` that the networks are built from."""

    model_type: Literal["smolvlm"]
    scale_factor: PositiveInt
    vision_config: VisionConfig
    text_config: TextConfig

    @property
    def tokens_per_frame(self) -> int:
        """How many tokens the decoder reads for one frame."""
        vision = self.vision_config
        return (vision.image_size // vision.patch_size // self.scale_factor) ** 2

    @property
    def feature_width(self) -> int:
        """The width of a frame's features, which are its tokens flattened into one row."""
        return self.tokens_per_frame * self.text_config.hidden_size


@dataclass(frozen=True)
class BaseFiles:
    """A folder with a SmolVLM2 model in the layout of Hugging Face Transformers."""

    folder: Path
    config: PublishedConfig

    @classmethod
    def find(cls, base: str) -> Self:
        """Open a name in `PUBLISHED`, downloading its files if need be, or a folder.

        Raises:
            UserError: There is no such name or folder, or its files cannot be had or read.
        """
        if base in PUBLISHED:
            return cls.read(PUBLISHED[base].fetch("name that folder in the setting model.base"))
        folder = Path(base).expanduser()
        if not folder.is_dir():
            raise UserError(
                f"model.base is {base}, which is neither a folder nor a published model. "
                f"{suggest(base, PUBLISHED)}"
            )
        return cls.read(folder)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Open a folder by reading its `config.json`."""
        path = folder / CONFIG
        try:
            return cls(folder, PublishedConfig.model_validate_json(path.read_bytes()))
        except OSError as error:
            raise damaged(path, error.strerror) from error
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            raise damaged(path, f"{key} {problem['msg']}".strip()) from error

    @property
    def checksum(self) -> str:
        """The SHA-256 of the weights."""
        path = self.folder / WEIGHTS
        if not path.is_file():
            raise damaged(path, "there is no such file")
        return sha256_of(path)

    @property
    def backbone(self) -> str:
        """The name of the backbone that makes this model's features."""
        by_checksum = {model.files[WEIGHTS]: BACKBONES[name] for name, model in PUBLISHED.items()}
        return by_checksum.get(self.checksum, "smolvlm2")


def damaged(path: Path, cause: Any) -> UserError:
    """Return the error for a file of a local copy that cannot be used."""
    return UserError(
        f"{path} is missing, damaged or not SmolVLM2's: {cause}. A local copy is a folder with "
        f"the published {CONFIG}, {TOKENIZER} and {WEIGHTS}. Copy the file again."
    )
