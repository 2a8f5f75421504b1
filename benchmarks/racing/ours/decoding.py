"""The search as `decode` runs it, from text to text, with each output's length given."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from msvdtr_tf.decoding import Hypothesis, Predictor, TextGenerator
from msvdtr_tf.serving.ctranslate2 import write_folder
from msvdtr_tf.text.tokenizer import segment_all
from msvdtr_tf.token_ids import EOS

from ..operations import Operations
from ..worker import Watch, Work
from .subject import Subject
from .weights import peer_weights


@dataclass(frozen=True)
class _Limited(TextGenerator):
    length: tf.Variable = field(default_factory=lambda: tf.Variable(1))

    def _limits(self, prepared: Any) -> tf.Tensor:
        return tf.fill(tf.shape(prepared["source"])[:1], self.length)


@dataclass(frozen=True)
class _Batch:
    """References of one length, since CTranslate2 takes one length for a whole call."""

    length: int
    sentences: list[str]
    pieces: list[list[str]]


class Decoding:
    """Every round decodes the same batches of test sentences."""

    def __init__(self, folder: str, subject: Mapping[str, Any], batches_a_round: int) -> None:
        self._folder, chosen = Path(folder), Subject(**subject)
        plain = chosen.generator(chosen.examples("train"))
        # With a logit of 0, EOS is never among the best, and a sentence ends only at its limit.
        table = plain.model.embedding.embeddings
        table.assign(table.numpy() * (np.arange(table.shape[0]) != EOS)[:, None])
        if plain.model.output_layer.use_bias:  # nor is it ever sampled
            bias = plain.model.output_layer.bias
            bias.assign(np.where(np.arange(bias.shape[0]) == EOS, -100, bias.numpy()))
        self._generator = _Limited(
            plain.model, plain.config, plain.target_tokenizer, plain.source_tokenizer
        )
        self._predictor = Predictor(self._generator)
        self._batches = self._choose_batches(chosen, batches_a_round)
        counts = Operations.of(peer_weights(plain.model, plain.config.model.architecture))
        beam = plain.config.search.width
        self._work = Work(
            sum(len(batch.sentences) for batch in self._batches),
            sum(
                counts.search(len(row) + 1, batch.length, beam)
                for batch in self._batches
                for row in batch.pieces
            ),
        )

    def _choose_batches(self, subject: Subject, count: int) -> list[_Batch]:
        """Sort the whole split into batches, and take some at equal steps from short to long."""
        generator, test = self._generator, subject.examples("test")
        pieces = list(segment_all(generator.source_tokenizer, test.sources))
        by_length = defaultdict(list)
        for row, reference in enumerate(segment_all(generator.target_tokenizer, test.targets)):
            by_length[len(reference)].append(row)
        batches, size = [], generator.config.search.batch_size
        for length, rows in sorted(by_length.items()):
            rows.sort(key=lambda row: len(pieces[row]))
            for start in range(0, len(rows) - size + 1, size):
                own = rows[start : start + size]
                sentences = [test.sources[row] for row in own]
                batches.append(_Batch(length, sentences, [pieces[row] for row in own]))
        return [batches[int((step + 0.5) * len(batches) / count)] for step in range(count)]

    def hand_over(self) -> dict[str, Any]:
        """Write the model and the batches for CTranslate2. Returns the sizes."""
        (self._folder / "model").mkdir()
        write_folder(self._folder / "model", self._generator)
        job = {"batches": [asdict(batch) for batch in self._batches], "work": self._work}
        (self._folder / "job.json").write_text(json.dumps(job))
        tokenizers = self._generator.tokenizers
        return {
            "vocabularies": {side: each.vocabulary_size for side, each in tokenizers.items()},
            "sentences": self._work.units,
            "lengths": [batch.length for batch in self._batches],
        }

    def score(self) -> float:
        """The mean log probability of the first batch's outputs, which it writes for the peer."""
        found = self._decode(self._batches[0])
        (self._folder / "outputs.json").write_text(json.dumps([each.pieces[:-1] for each in found]))
        search = self._generator.config.search
        return float(
            np.mean([each.score * len(each.pieces) ** (search.alpha - 1) for each in found])
        )

    def run(self, watch: Watch) -> Work:
        watch.warm_up(lambda: self._decode(self._batches[0]))
        for batch in self._batches:
            self._decode(batch)
        return self._work

    def _decode(self, batch: _Batch) -> list[Hypothesis]:
        self._generator.length.assign(batch.length)
        found = [best[0] for best in self._predictor.decode(batch.sentences, None)]
        if any(len(each.pieces) != batch.length + 1 for each in found):
            raise RuntimeError("An output does not have its reference's length.")
        return found
