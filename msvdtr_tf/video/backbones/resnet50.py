"""ResNet-50 with timm's ImageNet weights `a1_in1k`, averaged over the last feature map."""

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


def build(frames: Any, weights: Path) -> Any:
    from keras import layers

    network = convert(weights, {"architecture": "resnet50", "pretrained_cfg": {}})
    return layers.GlobalAveragePooling2D()(network(standardize(frames)))


SPEC = BackboneSpec(
    name="resnet50",
    size=224,
    preprocessing="ImageNet mean and deviation",
    build=build,
    width=2048,
    weights=on_the_hub(
        HubModel(
            "timm/resnet50.a1_in1k",
            "767268603ca0cb0bfe326fa87277f19c419566ef",
            {WEIGHTS_FILE: "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb"},
        )
    ),
)
