"""The architectures. Importing this package lets `keras.saving.load_model` open their files."""

from msvdtr_tf.models.cgru import AttentiveCGRU, CGRUTranslator, InitializedCGRU
from msvdtr_tf.models.encoder_decoder import EncoderDecoder, FrameSettings
from msvdtr_tf.models.lstm import S2VT, LSTMCaptioner
from msvdtr_tf.models.marian import MarianTranslator
from msvdtr_tf.models.packaged import packaged_runs
from msvdtr_tf.models.published import Family, Published
from msvdtr_tf.models.registry import build_model, register
from msvdtr_tf.models.siglip import SiglipScorer
from msvdtr_tf.models.smolvlm2 import SmolVLM2
from msvdtr_tf.models.transformer import (
    GatedTransformer,
    TransformerCaptioner,
    TransformerTranslator,
)

__all__ = [
    "S2VT",
    "AttentiveCGRU",
    "CGRUTranslator",
    "EncoderDecoder",
    "Family",
    "FrameSettings",
    "GatedTransformer",
    "InitializedCGRU",
    "LSTMCaptioner",
    "MarianTranslator",
    "Published",
    "SiglipScorer",
    "SmolVLM2",
    "TransformerCaptioner",
    "TransformerTranslator",
    "build_model",
    "packaged_runs",
    "register",
]
