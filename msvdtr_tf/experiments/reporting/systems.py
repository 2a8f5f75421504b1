"""Decodes and scores one run for the report."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from msvdtr_tf.corpus import ReadOptions
from msvdtr_tf.datasets.sources import PathLike, Sources
from msvdtr_tf.decoding import Hypothesis
from msvdtr_tf.experiments.reporting.pictures import Album
from msvdtr_tf.inference.evaluate import decode_examples, in_asked_language, read_split, sources_of
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.language import normalize
from msvdtr_tf.progress import progress_bar

logger = logging.getLogger(__name__)

# The page sorts items by the first metric, which is the most reliable on a single sentence.
_CAPTION_METRICS = ("cider", "bleu", "rouge_l")
_TRANSLATION_METRICS = ("chrf", "bleu")
_MOST_FRAME_COLUMNS = 60


class Item(NamedTuple):
    """A clip or a sentence. A sentence is identified by its target, since runs may mask sources."""

    clip: str | None
    target: str | None = None
    repeat: int = 0


class System:
    """A run together with its split. `places` maps each item to the index of its output."""

    def __init__(
        self,
        name: str,
        trained: TrainedModel,
        split: str,
        data: PathLike | None,
        videos: PathLike | None,
        features: PathLike | None,
        read_options: ReadOptions,
    ) -> None:
        trained = in_asked_language(trained, read_options)
        self._name, self._trained = name, trained
        self.max_pixels = trained.config.video.max_pixels
        self.translates = trained.config.reads_text
        own = Sources.from_dict(trained.run.read_manifest()["sources"])
        if not trained.config.reads_video:
            videos = features = None
        elif features or own.features:
            videos = None  # they supply only the pictures
        given = Sources(data, videos, features, read_options)
        self.sources = sources_of(trained, given)
        self._examples = examples = read_split(trained, split, given)

        self._targets: dict[Item, list[str]] = {}
        seen = Counter[tuple[str | None, str]]()
        for row, target in enumerate(examples.targets):
            clip = examples.clips[row] if examples.clips else None
            item = Item(clip, target, seen[clip, target]) if self.translates else Item(clip)
            seen[clip, target] += 1
            self._targets.setdefault(item, []).append(target)
        self.places = {item: place for place, item in enumerate(self._targets)}

    def has(self, item: Item) -> bool:
        return self._own(item) in self.places

    def source(self, item: Item) -> str | None:
        return self._examples.sources[self.places[item]] if self._examples.sources else None

    def references(self, item: Item) -> list[str]:
        return self._targets[self._own(item)]

    def describe(
        self,
        items: Sequence[Item],
        metrics: Sequence[str] | None,
        beam: int | None,
        album: Album | None,
    ) -> dict[str, Any]:
        """Score the whole split, and give the outputs for `items`."""
        logger.info("Decoding with %s.", self._name)
        trained = self._trained
        outputs = decode_examples(trained.predictor(beam), self._examples)
        usual = _TRANSLATION_METRICS if self.translates else _CAPTION_METRICS
        scores = outputs.score(metrics or usual)
        places = [self.places[self._own(item)] for item in items]
        attention = self._attention(items, beam, album)
        return {
            "name": self._name,
            "task": trained.config.task,
            "architecture": trained.config.model.architecture,
            "language": outputs.language,
            "parameters": int(trained.model.count_trainable()),
            "history": trained.run.read_history(),
            **scores.to_dict(),
            "metrics": list(scores.scores),
            "outputs": [
                {
                    "words": _marked_words(
                        outputs.hypotheses[place], outputs.references[place], outputs.language
                    ),
                    "scores": {key: round(s[place], 2) for key, s in scores.item_scores.items()},
                    **maps,
                }
                for place, maps in zip(places, attention, strict=True)
            ],
        }

    def _own(self, item: Item) -> Item:
        return item if self.translates else Item(item.clip)

    def _attention(
        self, items: Sequence[Item], beam: int | None, album: Album | None
    ) -> list[dict[str, Any]]:
        """Decode the shown items again with attention, which might not fit in memory for all."""
        sources = [self.source(item) or "" for item in items] if self.translates else None
        clips = self._examples.arrays([item.clip or "" for item in items])
        found = self._trained.predictor(beam).decode(sources, clips, attention=True)
        return [
            self._maps(best[0], item, album) if best else {"maps": []}
            for best, item in zip(found, progress_bar(items, "Maps", "item"), strict=True)
        ]

    def _maps(self, hypothesis: Hypothesis, item: Item, album: Album | None) -> dict[str, Any]:
        maps = []
        for over, rows in hypothesis.attention.items():
            weights = np.array(rows, ndmin=2)
            if (count := weights.shape[1]) < 2:  # an image gets all the weight
                continue
            columns, film = list(hypothesis.source_pieces), None
            if over == "frames":
                step = -(-count // _MOST_FRAME_COLUMNS)
                starts = range(0, count, step)
                weights = np.add.reduceat(weights, starts, axis=1)
                columns = [_frame_numbers(start + 1, min(start + step, count)) for start in starts]
                if album and item.clip and self._knows_frames(count):
                    film = album.film(item.clip, count, step)
            per_mille = np.rint(1000 * weights).astype(int).tolist()
            maps.append({"over": over, "columns": columns, "weights": per_mille, "film": film})
        return {"maps": maps, "pieces": hypothesis.pieces if maps else ()}

    def _knows_frames(self, count: int) -> bool:
        """Say whether `count` rows of features are one for each frame that we took ourselves.

        Another tool may have taken its frames at other times, so they cannot be taken again.
        """
        features = self._examples.features
        origin = None if features is None else features.origin
        return origin is not None and origin.frames == count


def _marked_words(text: str, references: Sequence[str], language: str) -> list[tuple[str, bool]]:
    """Pair each word with whether some reference has it."""
    known = set(normalize(" ".join(references), "caption", language).split())
    return [
        (word, known.issuperset(normalize(word, "caption", language).split()))
        for word in text.split()
    ]


def _frame_numbers(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"
