"""Text normalisation and language codes, shared by Python code and TensorFlow graphs."""

from msvdtr_tf.language.inflection import Stem
from msvdtr_tf.language.lexicon import Entry
from msvdtr_tf.language.normalizing import (
    NORMALIZATIONS,
    Normalization,
    Rules,
    normalize,
    rules_for,
)

__all__ = ["NORMALIZATIONS", "Entry", "Normalization", "Rules", "Stem", "normalize", "rules_for"]
