"""Keras layers for encoder-decoder models. They use `keras.ops` alone, so any back end runs them.

Layers that attend accept K times as many query rows as memory rows: rows `K*i` to `K*i + K - 1`
read memory `i`. A clip's captions or a search's beam thus share one encoding, never copied.
"""

from msvdtr_tf.layers.attention import AdditiveAttention, DotProductAttention, MultimodalAttention
from msvdtr_tf.layers.core import Projection, RepeatRows, TiedOutput
from msvdtr_tf.layers.recurrent import ConditionalGRUCell
from msvdtr_tf.layers.transformer import (
    SinusoidalPositions,
    TransformerDecoderBlock,
    TransformerEncoderBlock,
)
from msvdtr_tf.layers.visual import FeatureScaling, FrameMask, GatedFusion, VisualInitialization

__all__ = [
    "AdditiveAttention",
    "ConditionalGRUCell",
    "DotProductAttention",
    "FeatureScaling",
    "FrameMask",
    "GatedFusion",
    "MultimodalAttention",
    "Projection",
    "RepeatRows",
    "SinusoidalPositions",
    "TiedOutput",
    "TransformerDecoderBlock",
    "TransformerEncoderBlock",
    "VisualInitialization",
]
