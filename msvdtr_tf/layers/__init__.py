"""Keras layers for encoder-decoder models. They use only `keras.ops`, so they run on any back end.

A memory is the encoder's output that a decoder attends to. The attention layers accept K times as
many query rows as memory rows: rows `K*i` to `K*i + K - 1` read memory `i`. The captions of a clip,
or the hypotheses of a beam, can therefore share one memory without copying it.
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
