"""Casing and punctuation rules, stated once as data for both Python and the graph."""

from msvdtr_tf.language.normalizing import (
    NORMALIZATIONS,
    Normalization,
    Rules,
    normalize,
    rules_for,
)

__all__ = ["NORMALIZATIONS", "Normalization", "Rules", "normalize", "rules_for"]
