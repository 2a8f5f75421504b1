"""The plug-in's backbone, and the name of a model that was trained on its features."""

from pathlib import Path

import keras

from msvdtr_tf import models, video


def average_colours(frames: keras.KerasTensor, weights: None) -> keras.KerasTensor:
    """Describe each frame by the mean colours of a grid of 4 x 4 cells."""
    return keras.layers.Flatten()(keras.layers.AveragePooling2D(8)(frames / 255.0))


COLOUR_GRID = video.BackboneSpec(
    name="colour-grid", size=32, preprocessing="4 x 4 mean colours", build=average_colours, frames=4
)

# The one run there, gru-shapes, is a toy that captions the generated sample of moving shapes.
# `msvdtr-tf pack` wrote its folder, whose README.md has its settings.
RUNS = models.packaged_runs(Path(__file__).with_name("weights"))
