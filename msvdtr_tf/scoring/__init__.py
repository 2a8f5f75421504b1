"""Metrics for captions and translations, and significance tests between systems."""

from msvdtr_tf.scoring.comparison import Comparison, Estimate, compare
from msvdtr_tf.scoring.inputs import Inputs, read_inputs
from msvdtr_tf.scoring.metrics import METRICS, check_metrics
from msvdtr_tf.scoring.scores import Scores, score

__all__ = [
    "METRICS",
    "Comparison",
    "Estimate",
    "Inputs",
    "Scores",
    "check_metrics",
    "compare",
    "read_inputs",
    "score",
]
