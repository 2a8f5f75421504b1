"""Has a model write for a batch of inputs, of which some may be unreadable."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from msvdtr_tf.corpus import Clip
from msvdtr_tf.datasets.examples import ClipArrays
from msvdtr_tf.decoding import Hypothesis
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.inference.views import View, clip_arrays
from msvdtr_tf.storage.features import Features
from msvdtr_tf.video.inputs import Damage

_OVERFLOW = "the model gave no finite score; check the clip's features for huge values"


@dataclass
class Item:
    """One input. A bad input or a blank line gets no sentence, but keeps its place.

    Attributes:
        id: The id of its clip, if it has one.
        clip: The clip's file and time span. None if its features were given instead.
        source: Its sentence, for a translator.
        cause: Why it cannot be decoded, if it cannot.
        damage: The stretches that its clip lacks. The rest of the clip still gets a sentence.
        view: What its clip shows, once a captioner has looked at it.
        earlier: The distinct pictures that its video has shown. All its parts share this list.
    """

    id: str | None = None
    clip: Clip | None = None
    source: str | None = None
    cause: str | None = None
    damage: tuple[Damage, ...] = ()
    view: View | None = None
    earlier: list[View] = field(default_factory=list, repr=False)

    @property
    def problem(self) -> str | None:
        """The cause of failure or the damage, after the name of the file if there is one."""
        if self.damage and self.clip and not self.cause:
            return f"{self.clip.path}: {'; '.join(map(str, self.damage))}"
        if not (self.cause and self.clip):
            return self.cause
        time = "" if self.clip.start is None else f" at {self.clip.start} s"
        return f"{self.clip.path}{time}: {self.cause}"

    @property
    def is_decodable(self) -> bool:
        return self.cause is None and (self.id, self.source) != (None, None)


@dataclass(frozen=True)
class Batch:
    """Inputs in order, with the features of their clips. An item that fails gains a `cause`.

    Attributes:
        items: The inputs.
        features: The features of the clips, for a model that sees them.
        keys: The id in `features` of each item.
        views: What each of those clips shows, if a captioner has looked at them.
    """

    items: Sequence[Item]
    features: Features | None = None
    keys: Sequence[str] = ()
    views: Mapping[str, View] | None = None

    @classmethod
    def from_clips(cls, trained: TrainedModel, items: Sequence[Item], cache: bool = True) -> Self:
        """Read the frames of each item's clip, and compute the features that the model needs."""
        # Numbers serve as ids, because two files may have the same name.
        numbered: dict[Clip, Clip] = {}
        for item in items:
            if item.clip and not item.cause:
                numbered.setdefault(item.clip, replace(item.clip, id=str(len(numbered))))
        earlier = {numbered[item.clip]: item.earlier for item in items if item.clip in numbered}
        extraction, views = trained.view(list(numbered.values()), earlier, cache)
        for item in items:
            if item.clip in numbered:
                item.view = views.get(numbered[item.clip].id) if views else None
                item.cause = extraction.failures.get(numbered[item.clip])
                item.damage = extraction.damage.get(numbered[item.clip], ())
        keys = [numbered[item.clip].id if item.clip in numbered else "" for item in items]
        return cls(items, extraction.features, keys, views)

    def decode(
        self,
        trained: TrainedModel,
        beam: int | None = None,
        n_best: int = 1,
        attention: bool = False,
    ) -> list[list[Hypothesis]]:
        """Return each item's sentences, as `TrainedModel.decode` does."""
        source, clips = self._inputs(trained)
        found = trained.decode(
            source, features=clips, beam=beam, n_best=n_best, attention=attention
        )
        return self._in_place(found)

    def force(
        self, trained: TrainedModel, targets: Sequence[str], attention: bool = False
    ) -> list[list[Hypothesis]]:
        """Score one given sentence for each item."""
        if len(targets) != len(self.items):
            raise UserError(
                f"There are {len(self.items)} inputs and {len(targets)} sentences to score."
            )
        source, clips = self._inputs(trained)
        kept = [text for item, text in zip(self.items, targets, strict=True) if item.is_decodable]
        scored = trained.force(kept, source, features=clips, attention=attention)
        return self._in_place([[] if math.isnan(each.score) else [each] for each in scored])

    def _inputs(self, trained: TrainedModel) -> tuple[list[str] | None, ClipArrays | None]:
        places = [n for n, item in enumerate(self.items) if item.is_decodable]
        source = [self.items[n].source or "" for n in places] if trained.config.reads_text else None
        if self.features is None:
            return source, None
        keys = [self.keys[n] for n in places]
        return source, clip_arrays(self.features, keys, self.views)

    def _in_place(self, results: list[list[Hypothesis]]) -> list[list[Hypothesis]]:
        """Give each item its result, and record a cause for a clip that got no sentence."""
        remaining = iter(results)
        placed = [next(remaining) if item.is_decodable else [] for item in self.items]
        for item, found in zip(self.items, placed, strict=True):
            if item.id and item.is_decodable and not found:
                item.cause = _OVERFLOW if item.clip else f"{item.id}: {_OVERFLOW}"
        return placed


def best_texts(results: Sequence[Sequence[Hypothesis]]) -> list[str]:
    """Return the first sentence of each result, or "" where there is none."""
    return [best[0].text if best else "" for best in results]
