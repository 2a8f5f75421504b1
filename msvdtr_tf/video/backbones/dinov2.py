"""DINOv2-small: the class token beside the mean of the patches, as its classifier reads them."""

from pathlib import Path
from typing import Any

from msvdtr_tf.storage.pretrained import HubModel
from msvdtr_tf.video.backbones.spec import (
    WEIGHTS_FILE,
    BackboneSpec,
    convert,
    on_the_hub,
    standardize,
)

SIZE = 224
CONFIG = {
    "model_type": "dinov2",
    "image_size": 518,
    "patch_size": 14,
    "hidden_size": 384,
    "num_hidden_layers": 12,
    "num_attention_heads": 6,
    "mlp_ratio": 4,
    "use_swiglu_ffn": False,
    "layerscale_value": 1.0,
    "hidden_dropout_prob": 0.0,
    "drop_path_rate": 0.0,
}


def build(frames: Any, weights: Path) -> Any:
    from keras import ops

    tokens = convert(weights, CONFIG, SIZE)({"images": standardize(frames)})
    return ops.concatenate([tokens[:, 0], ops.mean(tokens[:, 1:], axis=1)], axis=-1)


SPEC = BackboneSpec(
    name="dinov2",
    size=SIZE,
    preprocessing="ImageNet mean and deviation",
    build=build,
    width=768,
    weights=on_the_hub(
        HubModel(
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            {WEIGHTS_FILE: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
        )
    ),
    frames=8,
)
