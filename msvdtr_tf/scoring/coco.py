"""BLEU, ROUGE-L and CIDEr as coco-caption computes them, through pycocoevalcap."""

import logging
import math
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from msvdtr_tf.scoring.metrics import Items, Measurement

logger = logging.getLogger(__name__)


def bleu(items: Items, orders: Sequence[int]) -> dict[int, Measurement]:
    """Compute BLEU for each maximum n-gram order in `orders`, counting the n-grams only once."""
    cooked = [cook_refs(set(texts)) for texts in items.references]

    def count(hypothesis: str, references: tuple) -> list[int]:
        counts = cook_test(hypothesis, references, eff="closest")
        return [counts["testlen"], counts["reflen"], *counts["correct"], *counts["guess"]]

    statistics = np.array([list(map(count, system, cooked)) for system in items.systems], float)
    formulas = {order: partial(_bleu_from_counts, order) for order in orders}
    return {
        order: Measurement(statistics, formula, formula, _sign(items, f"order:{order}|len:closest"))
        for order, formula in formulas.items()
    }


def rouge_l(items: Items) -> Measurement:
    rouge = Rouge()
    values = [
        [
            # pycocoevalcap would give an empty output full marks against an empty reference.
            rouge.calc_score([hypothesis], set(texts)) if hypothesis else 0.0
            for hypothesis, texts in zip(system, items.references, strict=True)
        ]
        for system in items.systems
    ]
    return _averaged(values, _sign(items, f"beta:{rouge.beta}"))


def cider(items: Items) -> Measurement:
    if len(items.ids) == 1:
        logger.warning(
            "CIDEr over one item is 0 by construction: it weighs a word by how many other items' "
            "references lack it. Score the whole test set at once."
        )
    references = dict(enumerate(items.references))
    values = [
        Cider().compute_score(references, {row: [text] for row, text in enumerate(system)})[1]
        for system in items.systems
    ]
    return _averaged(values, _sign(items, "variant:D|idf:refs"))


def _bleu_from_counts(order: int, counts: Sequence[float]) -> float:
    length, reference_length = counts[:2]
    matched, proposed = counts[2 : 2 + order], counts[6 : 6 + order]
    if not matched[0]:
        return 0.0
    # coco-caption adds these two small terms, which affect the scores of short sentences.
    precisions = [(m + 1e-15) / (p + 1e-9) for m, p in zip(matched, proposed, strict=True)]
    brevity = math.exp(min(0.0, 1 - reference_length / length))
    return 100 * brevity * math.prod(precisions) ** (1 / order)


def _averaged(values: Sequence[Sequence[float]], signature: str) -> Measurement:
    """Build a measurement that averages item scores: each item has its score and a count of 1."""

    def mean(counts: Sequence[float]) -> float:
        return 100 * counts[0] / counts[1]

    scores = np.array(values, float)
    return Measurement(np.stack([scores, np.ones_like(scores)], axis=-1), mean, mean, signature)


def _sign(items: Items, settings: str) -> str:
    return f"nrefs:{items.reference_count}|{settings}|pycocoevalcap:{version('pycocoevalcap')}"
