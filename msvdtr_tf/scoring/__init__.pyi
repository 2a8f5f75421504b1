from .comparison import Comparison, Estimate, compare
from .inputs import Inputs, read_inputs
from .metrics import METRICS, check_metrics
from .scores import Scores, score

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
