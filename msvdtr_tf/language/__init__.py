"""Text normalisation and language codes, shared by Python code and TensorFlow graphs."""

from msvdtr_tf.language.normalizing import (
    NORMALIZATIONS,
    Normalization,
    Rules,
    normalize,
    rules_for,
)

__all__ = ["NORMALIZATIONS", "Normalization", "Rules", "normalize", "rules_for"]
