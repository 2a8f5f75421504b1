"""The Transformer of Marian, the toolkit that trained the OPUS-MT translators."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import keras
import numpy as np

from msvdtr_tf.models.registry import register
from msvdtr_tf.models.transformer import TransformerTranslator, TranslatorSettings
from msvdtr_tf.token_ids import PAD

# Marian has one token for padding and for the start. Ours for padding must get no probability.
_PADDING_LOGIT = -100.0


class MarianSettings(TranslatorSettings):
    norm_first: bool = False
    shared_embeddings: bool = True
    activation: Literal["relu", "swish", "gelu"] = "swish"


@register("marian")
class MarianTranslator(TransformerTranslator):
    """The Transformer with Marian's position signals and activation, and an output bias."""

    Settings = MarianSettings
    xla_devices = ("GPU",)  # fine-tuning is too short to repay compiling on a CPU
    frequency_endpoint = False
    output_bias = True

    def load_published(
        self, weights: Mapping[str, np.ndarray], source_ids: list[int], target_ids: list[int]
    ) -> None:
        """Take over weights that have the names and shapes of Transformers' `MarianMTModel`.

        Args:
            weights: The arrays, by name.
            source_ids: The published id of each of our source tokens.
            target_ids: The same for the target tokens.

        Raises:
            KeyError: A weight is missing.
            ValueError: A weight has another shape than the settings give.
        """
        self.source_embedding.embeddings.assign(_embedding(weights, "encoder")[source_ids])
        self.embedding.embeddings.assign(_embedding(weights, "decoder")[target_ids])
        bias = weights["final_logits_bias"].ravel()[target_ids]
        bias[PAD] = _PADDING_LOGIT
        self.output_layer.bias.assign(bias)
        for name, layer in self._published_layers():
            scale, shift = layer.weights
            scale.assign(weights[f"{name}.weight"].T)
            shift.assign(weights[f"{name}.bias"])

    def _published_layers(self) -> Iterator[tuple[str, keras.layers.Layer]]:
        """Yield each projection and each norm of the blocks, under its published name."""
        for side, blocks in ("encoder", self.encoder_blocks), ("decoder", self.decoder_blocks):
            for index, block in enumerate(blocks):
                layers = _attention_layers("self_attn", block.self_attention, block.self_norm)
                if side == "decoder":
                    cross = block.cross_attention, block.cross_norm
                    layers |= _attention_layers("encoder_attn", *cross)
                layers |= {"fc1": block.expand, "fc2": block.contract}
                layers["final_layer_norm"] = block.feed_forward_norm
                for name, layer in layers.items():
                    yield f"model.{side}.layers.{index}.{name}", layer


def _attention_layers(name: str, attention: Any, norm: Any) -> dict[str, keras.layers.Layer]:
    return {
        f"{name}.q_proj": attention.query,
        f"{name}.k_proj": attention.key,
        f"{name}.v_proj": attention.value,
        f"{name}.out_proj": attention.merge,
        f"{name}_layer_norm": norm,
    }


def _embedding(weights: Mapping[str, np.ndarray], side: str) -> np.ndarray:
    """Find a side's embedding. Of several tied weights, a file may keep any one."""
    names = (f"model.{side}.embed_tokens.weight", "model.shared.weight", "lm_head.weight")
    return weights[next((name for name in names if name in weights), names[0])]
