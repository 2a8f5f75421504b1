"""SigLIP's base image encoder: the pooled output, which was trained to match a picture's text."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from msvdtr_tf.storage.pretrained import HubModel
from msvdtr_tf.storage.tensors import open_tensors
from msvdtr_tf.video.backbones.spec import WEIGHTS_FILE, BackboneSpec, on_the_hub

SIZE = 224
SHAPE = {
    "patch_size": 16,
    "hidden_dim": 768,
    "num_layers": 12,
    "num_heads": 12,
    "intermediate_dim": 3072,
}

Read = Callable[[str], np.ndarray]


def build(frames: Any, weights: Path) -> Any:
    import keras
    import keras_hub

    with open_tensors(weights) as read:
        network = keras_hub.models.SigLIPVisionEncoder(**SHAPE, image_shape=(SIZE, SIZE, 3))
        _fill(network, lambda name: read(f"vision_model.{name}"))
    return network({"images": keras.layers.Rescaling(2 / 255, -1.0)(frames)})


def _fill(network: Any, read: Read) -> None:
    """Give every layer its published weights, for which keras-hub has no converter."""
    kernel, bias = _pair(read, "embeddings.patch_embedding")
    network.embedding.patch_embedding.set_weights([kernel.transpose(2, 3, 1, 0), bias])
    network.embedding.position_embedding.set_weights([read("embeddings.position_embedding.weight")])

    for number, block in enumerate(network.encoder_layers):
        name = f"encoder.layers.{number}"
        projections = [
            _pair(read, f"{name}.self_attn.{part}_proj") for part in ("q", "k", "v", "out")
        ]
        block.layer_norm1.set_weights(_pair(read, f"{name}.layer_norm1"))
        _fill_attention(block.self_attn, projections)
        block.layer_norm2.set_weights(_pair(read, f"{name}.layer_norm2"))
        _fill_mlp(block.mlp, read, f"{name}.mlp")
    network.post_layer_norm.set_weights(_pair(read, "post_layernorm"))

    head = network.head
    head.probe.assign(read("head.probe"))
    kernels = np.split(read("head.attention.in_proj_weight"), 3)  # queries, keys and values
    biases = np.split(read("head.attention.in_proj_bias"), 3)
    output = _pair(read, "head.attention.out_proj")
    _fill_attention(head.attention, [*zip(kernels, biases, strict=True), output])
    head.layer_norm.set_weights(_pair(read, "head.layernorm"))
    _fill_mlp(head.mlp, read, "head.mlp")


def _pair(read: Read, name: str) -> tuple[np.ndarray, np.ndarray]:
    return read(f"{name}.weight"), read(f"{name}.bias")


def _fill_attention(layer: Any, projections: list[tuple[np.ndarray, np.ndarray]]) -> None:
    denses = layer.query_dense, layer.key_dense, layer.value_dense, layer.output_dense
    for dense, (kernel, bias) in zip(denses, projections, strict=True):
        _fill_dense(dense, kernel, bias)


def _fill_mlp(layer: Any, read: Read, name: str) -> None:
    _fill_dense(layer.fc1, *_pair(read, f"{name}.fc1"))
    _fill_dense(layer.fc2, *_pair(read, f"{name}.fc2"))


def _fill_dense(layer: Any, kernel: np.ndarray, bias: np.ndarray) -> None:
    """PyTorch keeps a kernel as [out, in], with no axis for the heads."""
    layer.set_weights([kernel.T.reshape(layer.kernel.shape), bias.reshape(layer.bias.shape)])


SPEC = BackboneSpec(
    name="siglip",
    size=SIZE,
    preprocessing="scaled to [-1, 1]",
    build=build,
    width=768,
    weights=on_the_hub(
        HubModel(
            "google/siglip-base-patch16-224",
            "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
            {WEIGHTS_FILE: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"},
        )
    ),
    frames=8,
)
