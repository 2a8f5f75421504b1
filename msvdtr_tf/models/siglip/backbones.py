"""The backbones `siglip` and `siglip2`: the pooled output of each model's picture tower."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from msvdtr_tf.models.siglip import files
from msvdtr_tf.models.siglip.towers import PictureTower
from msvdtr_tf.storage.tensors import open_tensors
from msvdtr_tf.video.backbones.spec import BackboneSpec, on_the_hub

SIZES = files.VisionConfig()


def _build(frames: Any, weights: Path) -> Any:
    with open_tensors(weights) as read:
        return PictureTower(SIZES, read)(frames)


SIGLIP = BackboneSpec(
    name="siglip",
    size=files.SIZE,
    preprocessing="scaled to [-1, 1]",
    build=_build,
    width=SIZES.hidden_size,
    weights=on_the_hub(files.SIGLIP),
    frames=8,
)
SIGLIP2 = replace(SIGLIP, name="siglip2", weights=on_the_hub(files.SIGLIP2))
