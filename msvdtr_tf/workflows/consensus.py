"""A run's utility for consensus decoding, and the table of n-grams that CIDEr's needs."""

import json
import logging
from typing import Any

from msvdtr_tf.config import Config
from msvdtr_tf.decoding.consensus import Utility, chrf_utility, cider_utility
from msvdtr_tf.errors import UserError
from msvdtr_tf.language import normalize
from msvdtr_tf.scoring.fast_cider import DocumentFrequencies
from msvdtr_tf.storage.atomic import write_text
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.training.examples import Examples

logger = logging.getLogger(__name__)

NGRAM_TABLE = "ngrams.json"
_EQUAL_WEIGHTS = DocumentFrequencies(2, {})


def write_ngram_table(run: RunFolder, config: Config, train: Examples) -> None:
    """Store in how many training clips, or a translator's sentences, each n-gram occurs.

    A translator's table is large and seldom wanted, so it is written only if its search needs it.
    Each further language of a captioner has a table of its own, under `also`.
    """
    if config.reads_text and config.search.consensus != "cider":
        return
    table = _count_ngrams(train, _language(config))
    if train.also:
        table["also"] = {name: _count_ngrams(further, name) for name, further in train.also.items()}
    text = json.dumps(table, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    write_text(run.path / NGRAM_TABLE, text + "\n")


def _count_ngrams(train: Examples, language: str) -> dict[str, Any]:
    documents: dict[str | int, list[str]] = {}
    for place, text in enumerate(train.targets):
        key = train.clips[place] if train.clips else place
        documents.setdefault(key, []).append(normalize(text, "caption", language))
    counted = DocumentFrequencies.count(documents.values())
    return {"documents": counted.documents, "counts": counted.counts}


def load_utility(run: RunFolder, config: Config) -> Utility | None:
    """Return what `search.consensus` names."""
    if config.search.consensus == "cider":
        return cider_utility(_read_ngram_table(run, config), _language(config))
    return chrf_utility if config.search.consensus == "chrf" else None


def _read_ngram_table(run: RunFolder, config: Config) -> DocumentFrequencies:
    path = run.path / NGRAM_TABLE
    if not path.exists():
        logger.info("%s has no %s, so CIDEr weighs all n-grams alike.", run.path, NGRAM_TABLE)
        return _EQUAL_WEIGHTS
    try:
        table = json.loads(path.read_bytes())
        if config.target.also and config.target.language != run.read_config().target.language:
            table = table["also"][config.target.language]
        documents, counts = int(table["documents"]), dict(table["counts"])
        if not all(1 <= count <= documents for count in [1, *counts.values()]):
            raise ValueError("a count is not from 1 to the number of documents")
    except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise UserError(
            f"{path} is damaged: {error!r}. Restore it, or delete it to weigh all n-grams alike."
        ) from error
    return DocumentFrequencies(documents, counts)


def _language(config: Config) -> str:
    return config.target.language or ""
