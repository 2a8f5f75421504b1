"""SmolVLM2's image encoder: the tokens that its language model reads for a frame, in one row."""

from pathlib import Path
from typing import Any

from msvdtr_tf.storage.smolvlm2 import BACKBONES, PUBLISHED, WEIGHTS, BaseFiles
from msvdtr_tf.video.backbones.spec import BackboneSpec, PublishedWeights

SIZE = 512  # the model describes smaller frames very badly


def build(frames: Any, weights: Path) -> Any:
    """Build the encoder from a model's folder, or from the weights file inside one."""
    from msvdtr_tf.video.backbones.smolvlm2_tower import Tower

    folder, file = (weights, weights / WEIGHTS) if weights.is_dir() else (weights.parent, weights)
    return Tower(BaseFiles.read(folder).config, file)(frames)


def _spec(model: str, width: int) -> BackboneSpec:
    published = PUBLISHED[model]

    def download() -> str:
        return str(published.fetch("name that folder in the setting video.weights") / WEIGHTS)

    return BackboneSpec(
        name=BACKBONES[model],
        size=SIZE,
        preprocessing="Lanczos, scaled to [-1, 1]",
        build=build,
        weights=PublishedWeights(published.address, f"sha256:{published.files[WEIGHTS]}", download),
        frames=1,
        width=width,
        lanczos=True,
        batch_size=1,
    )


SPECS = (_spec("smolvlm2-256m", 64 * 576), _spec("smolvlm2-500m", 64 * 960))
