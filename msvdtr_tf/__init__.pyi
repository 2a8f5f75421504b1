from .archive.catalog import Catalog, search
from .archive.job import caption
from .corpus import ReadOptions
from .errors import UserError
from .inference.captioner import Captioner
from .inference.evaluate import evaluate
from .inference.loading import load
from .inference.trained import TrainedModel
from .scoring import compare, score
from .serving.export import export
from .serving.packing import pack
from .training.fit import fit

__version__: str

__all__ = [
    "Captioner",
    "Catalog",
    "ReadOptions",
    "TrainedModel",
    "UserError",
    "caption",
    "compare",
    "evaluate",
    "export",
    "fit",
    "load",
    "pack",
    "score",
    "search",
]
