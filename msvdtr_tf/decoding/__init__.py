"""Generates sentences from a trained model, by beam search, sampling or MBR decoding."""

from msvdtr_tf.decoding.beam_search import Beams, beam_search
from msvdtr_tf.decoding.ensemble import Ensemble
from msvdtr_tf.decoding.generator import TextGenerator, force
from msvdtr_tf.decoding.predictor import Hypothesis, Predictor
from msvdtr_tf.decoding.processors import LogitProcessor, block_repeats, forbid
from msvdtr_tf.decoding.sampling import Samples, sample

__all__ = [
    "Beams",
    "Ensemble",
    "Hypothesis",
    "LogitProcessor",
    "Predictor",
    "Samples",
    "TextGenerator",
    "beam_search",
    "block_repeats",
    "forbid",
    "force",
    "sample",
]
