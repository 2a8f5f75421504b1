"""Training steps as `fit` takes them, from raw text and feature files."""

import json
from collections.abc import Mapping
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from msvdtr_tf.token_ids import EOS, PAD
from msvdtr_tf.training.batches import FILLER, Batches
from msvdtr_tf.training.steps import Steps, count_tokens

from ..operations import Operations
from ..worker import Watch, Work
from .subject import Subject, with_features
from .weights import peer_weights

RATE = 1e-4
HANDED_ROUNDS = 20  # more than any race takes
EPOCHS = range(100)  # a small corpus must not run out


class Training:
    clip_shape = (30, 4096)

    def __init__(self, folder: str, subject: Mapping[str, Any], batches_a_round: int) -> None:
        self._folder, self._batches_a_round = Path(folder), batches_a_round
        chosen = Subject(**subject)
        shape = (self.clip_shape[0], 64) if chosen.shrunken else self.clip_shape
        self._examples = with_features(chosen.examples("train"), self._folder / "features", shape)
        self._generator = chosen.generator(self._examples, shape[1])
        self._batches = Batches(self._examples, self._generator, training=True)
        self._steps = Steps(self._generator.model, self._generator.config.training)
        self._stream, self._numbers = iter(self._batches.dataset(EPOCHS)), count(1)
        self._operations = Operations(0, 0, 0)

    def hand_over(self) -> dict[str, Any]:
        """Write the weights, the settings and the first batches for a peer. Returns the sizes."""
        generator, examples, config = self._generator, self._examples, self._generator.config
        weights = peer_weights(generator.model, config.model.architecture)
        np.savez(self._folder / "weights.npz", **weights)
        self._operations = Operations.of(weights)

        def ids(side: str, texts: list[str], rows: np.ndarray) -> list[list[int]]:
            found = generator.tokenizers[side]([texts[row] for row in rows]).to_list()
            return [[*row[: getattr(config, side).max_length], EOS] for row in found]

        batches = []
        planned = (groups for epoch in EPOCHS for groups in self._batches.sampler.batches(epoch))
        for groups in islice(planned, HANDED_ROUNDS * self._batches_a_round):
            groups = groups[groups[:, 0] != FILLER]
            labels = iter(ids("target", examples.targets, groups[groups != FILLER]))
            batch = {"labels": [list(islice(labels, n)) for n in (groups != FILLER).sum(axis=1)]}
            if config.reads_text:
                batch["inputs"] = ids("source", examples.sources, groups[:, 0])
            else:
                batch["inputs"] = [examples.clips[row] for row in groups[:, 0]]
            batches.append(batch)
        job = {"config": config.model_dump(), "rate": RATE, "batches": batches}
        (self._folder / "job.json").write_text(json.dumps(job))
        return {
            "parameters": generator.model.count_trainable(),
            "vocabularies": {side: t.vocabulary_size for side, t in generator.tokenizers.items()},
            "captions_per_clip": self._batches.sampler.group_size,
            "xla": config.training.xla,
        }

    def loss(self) -> float:
        """That of the first batch, for each token, with no dropout or smoothing."""
        loss, tokens = self._steps.validate(next(iter(self._batches.dataset())))
        return loss / tokens

    def run(self, watch: Watch) -> Work:
        inputs = targets = 0
        for batch in islice(self._stream, self._batches_a_round):
            xla = self._generator.config.training.xla
            watch.warm_up(partial(self._step, batch), _shapes(batch) if xla else None)
            targets += self._step(batch)
            if "source" in batch:
                inputs += np.count_nonzero(batch["source"].numpy() != PAD)
            else:
                inputs += batch["frames"].shape[0] * batch["frames"].shape[1]
        return Work(targets, self._operations.training(int(inputs), targets))

    def _step(self, batch: Any) -> int:
        return self._steps.train(batch, RATE, next(self._numbers))[1]


class SameBatches(Training):
    """For XLA against the graph: every round repeats the first batches of the shuffled epoch.

    Fresh batches would each bring a new shape to compile. Short clips leave time for every
    architecture.
    """

    clip_shape = (8, 2048)

    def __init__(self, folder: str, subject: Mapping[str, Any], batches_a_round: int) -> None:
        super().__init__(folder, subject, batches_a_round)
        self._stream = cycle(list(islice(self._stream, batches_a_round)))

    def epoch(self) -> dict[str, int]:
        """Count what a whole epoch holds, to weigh the time of compiling against the gain."""
        shapes, tokens = set(), 0
        for batch in self._batches.dataset():
            shapes.add(_shapes(batch))
            tokens += int(count_tokens(batch))
        return {"shapes": len(shapes), "tokens": tokens}


def _shapes(batch: Any) -> str:
    return str([tensor.shape for tensor in batch.values()])
