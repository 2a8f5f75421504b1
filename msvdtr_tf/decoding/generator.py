"""Turns text and features into text inside the TensorFlow graph, for `decode` and for exports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Any, Self

import keras
import tensorflow as tf

from msvdtr_tf.config import Config, SearchSettings, validate
from msvdtr_tf.decoding.beam_search import Beams, beam_search, length_penalty
from msvdtr_tf.decoding.contract import Decoder, Tensors
from msvdtr_tf.decoding.processors import (
    LogitProcessor,
    begin_with,
    block_repeats,
    end_after_one_sentence,
    forbid,
    loose_shape,
)
from msvdtr_tf.decoding.protected import inputs_of_parts, translate_protected
from msvdtr_tf.decoding.sampling import sample
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.language.glossary import Glossary
from msvdtr_tf.text import Tokenizer
from msvdtr_tf.text.protection import Protector
from msvdtr_tf.token_ids import BOS, EOS, PAD, UNK


def end_and_pad(ids: tf.RaggedTensor, max_length: int | None = None) -> tf.Tensor:
    """Cut each sentence to `max_length` tokens, end it with EOS and pad the batch."""
    ends = tf.fill([ids.nrows(), 1], EOS)
    return tf.concat([ids[:, :max_length], ends], axis=1).to_tensor(PAD)


@dataclass(frozen=True)
class TextGenerator:
    """A model with its tokenizers and settings. Its methods run in the TensorFlow graph.

    Their `inputs` is a dictionary with `source` (strings of shape `[batch]`), `features` (float32
    of shape `[batch, frames, width]`), or both.

    Attributes:
        model: The captioner or translator.
        config: The run's settings.
        target_tokenizer: The tokenizer of the output.
        source_tokenizer: The tokenizer of the source, or None for a captioner.
        glossary: The translations that the user has fixed. They need `search.protect`.
    """

    model: keras.Model
    config: Config
    target_tokenizer: Tokenizer
    source_tokenizer: Tokenizer | None = None
    glossary: Glossary = field(default_factory=Glossary, kw_only=True)

    def with_search(self, changes: Mapping[str, Any]) -> Self:
        """Change some search settings.

        Args:
            changes: New values by key, such as `{"beam": 12}`. For a generator that samples,
                setting `beam` switches to beam search and turns MBR off.

        Returns:
            A generator that shares this one's weights.

        Raises:
            UserError: If a key is unknown or a value is invalid.
        """
        if "beam" in changes and "method" not in changes and self.config.search.method == "sample":
            changes = {"method": "beam", "consensus": "none", **changes}
        search = validate(SearchSettings, {**dict(self.config.search), **changes}, "search.")
        return replace(self, config=self.config.model_copy(update={"search": search}))

    @property
    def tokenizers(self) -> dict[str, Tokenizer]:
        """The tokenizers by side: `target`, and for a translator also `source`."""
        sides = {"source": self.source_tokenizer, "target": self.target_tokenizer}
        return {side: tokenizer for side, tokenizer in sides.items() if tokenizer is not None}

    @cached_property
    def protector(self) -> Protector | None:
        """What carries numbers, names and terms through a translator, with `search.protect`."""
        source, target = self.config.source, self.config.target
        if self.source_tokenizer is None or not self.config.search.protect:
            return None
        languages = base_language(source.language or ""), base_language(target.language or "")
        with tf.init_scope(), tf.device("CPU"):
            return Protector(self.source_tokenizer, languages, source.max_length, self.glossary)

    @property
    def input_specs(self) -> dict[str, tf.TensorSpec]:
        specs = {}
        if self.config.reads_text:
            specs["source"] = tf.TensorSpec([None], tf.string, name="source")
        if self.config.reads_video:
            shape = [None, None, self.model.feature_width]
            specs["features"] = tf.TensorSpec(shape, tf.float32, name="features")
        return specs

    def model_inputs(self, inputs: Tensors) -> Tensors:
        """Tokenize the source and prepare the inputs for `model.encode`.

        Args:
            inputs: `source`, `features` or both.

        Returns:
            Padded `source` ids, `frames` or both.
        """
        prepared = {}
        if self.source_tokenizer is not None:
            ids = self.source_tokenizer(inputs["source"])
            prepared["source"] = end_and_pad(ids, self.config.source.max_length)
        if self.config.reads_video:
            prepared["frames"] = inputs["features"]
        return prepared

    def are_cut(self, sources: Sequence[str]) -> list[bool]:
        """Say which sentences are too long to be translated whole.

        Args:
            sources: The sentences.

        Returns:
            A flag for each. With `search.protect` none is set, since long sentences are divided.
        """
        if self.source_tokenizer is None or self.protector is not None:
            return [False] * len(sources)
        lengths = self.source_tokenizer(tf.constant(sources, tf.string)).row_lengths()
        return (lengths.numpy() > self.config.source.max_length).tolist()

    def as_read(self, inputs: Tensors) -> tuple[Tensors, tf.Tensor]:
        """Return a batch as search reads it: in sentences, and with placeholders, if it uses them.

        Args:
            inputs: A batch, as `generate` takes it.

        Returns:
            The new batch, and the number of the input that each of its rows comes from.
        """
        lines = tf.range(tf.shape(next(iter(inputs.values())))[0])
        if self.protector is not None:
            parts = self.protector.hide(inputs["source"])
            inputs, lines = inputs_of_parts(inputs, parts), parts.line
        return self._hide_unknown_words(inputs)[0], lines

    def generate(self, inputs: Tensors) -> Tensors:
        """Run beam search or sampling. MBR reranking is left to `Predictor`.

        Args:
            inputs: `source`, `features` or both.

        Returns:
            `text` and `score`, each of shape `[batch, candidates]`, and the token `ids`. Beam
            search lists the best first, and sampling lists sentences in the order drawn. With
            `search.protect`, there is also `doubtful`.
        """
        if self.protector is None:
            return self._search(inputs)[0]
        return translate_protected(self._search, self.protector, self.config, inputs)

    def follow(self, inputs: Tensors, ids: tf.Tensor) -> tuple[tf.Tensor, Tensors]:
        """Score given sentences in the same way as the search scores its own.

        Args:
            inputs: `source`, `features` or both.
            ids: One sentence for each input, of shape `[batch, length]`, with EOS and padding.

        Returns:
            The scores, of shape `[batch]`, and the attention weights as `force` returns them.
        """
        memory = self.model.encode(self.model_inputs(inputs))
        log_probs, attention = force(self.model, memory, ids, self.target_tokenizer.start_token)
        penalty = length_penalty(tf.math.count_nonzero(ids, axis=1), self.config.search)
        return tf.reduce_sum(log_probs, axis=1) / penalty, attention

    def _search(self, inputs: Tensors) -> tuple[Tensors, tf.Tensor]:
        inputs, copied = self._hide_unknown_words(inputs)
        search, prepared = self.config.search, self.model_inputs(inputs)
        memory, limits = self.model.encode(prepared), self._limits(prepared)
        if search.method == "sample":
            ids, scores = self._sample(memory, limits, self._seeds(inputs))
        else:
            start = self.target_tokenizer.start_token
            ids, scores = beam_search(self.model, memory, limits, search, start, self._processors())
        ids = tf.where(scores[:, :, None] > -inf, ids, PAD)
        text = self.target_tokenizer.detokenize(tf.reshape(ids, [tf.size(scores), -1]))
        text = tf.reshape(text, tf.shape(scores))
        if self.source_tokenizer is not None and self.source_tokenizer.copier is not None:
            text = self.source_tokenizer.copier.restore(text, copied)
        return {"text": text, "score": scores, "ids": ids}, limits

    def _hide_unknown_words(self, inputs: Tensors) -> tuple[Tensors, tf.Tensor | None]:
        tokenizer = self.source_tokenizer
        if tokenizer is None or tokenizer.copier is None:
            return inputs, None
        source, words = tokenizer.copier.hide(tokenizer.normalize(inputs["source"]))
        return {**inputs, "source": source}, words

    def _processors(self) -> list[LogitProcessor]:
        search = self.config.search
        processors = [] if search.allow_unknown else [forbid(UNK)]
        if languages := self.target_tokenizer.language_ids:
            processors.append(forbid(*languages))
        if search.no_repeat_ngram:
            processors.append(block_repeats(search.no_repeat_ngram))
        if search.begin_with:
            with tf.init_scope():
                beginning = self.target_tokenizer([search.begin_with]).to_list()[0]
            if beginning:
                processors.append(begin_with(beginning))
        if search.one_sentence:
            processors.append(end_after_one_sentence(self.target_tokenizer.detokenize))
        return processors

    def _sample(self, memory: Tensors, limits: tf.Tensor, seeds: tf.Tensor) -> Beams:
        search = self.config.search
        ids, log_probs = sample(
            self.model,
            memory,
            limits,
            search.samples,
            seeds,
            temperature=search.temperature,
            top_k=search.top_k,
            top_p=search.top_p,
            start_token=self.target_tokenizer.start_token,
            processors=self._processors(),
        )
        penalty = length_penalty(tf.math.count_nonzero(ids, axis=2), search)
        return Beams(ids, tf.reduce_sum(log_probs, axis=2) / penalty)

    def _seeds(self, inputs: Tensors) -> tf.Tensor:
        """Derive each input's seed from its content, so that batching and padding do not matter."""
        keys = []
        if "source" in inputs:
            keys.append(tf.strings.to_hash_bucket_fast(inputs["source"], 2**62))
        if "features" in inputs:
            bits = tf.cast(tf.bitcast(inputs["features"], tf.int32), tf.int64)
            keys.append(tf.reduce_sum(bits, axis=[1, 2]))
        seed = tf.constant(self.config.search.seed, tf.int64)
        return tf.pad(tf.add_n(keys)[:, None], [[0, 0], [1, 0]], constant_values=seed)

    def _limits(self, prepared: Tensors) -> tf.Tensor:
        """The most tokens that each output may have. An empty source gives an empty output."""
        longest = self.config.target.max_length
        if "source" not in prepared:
            return tf.fill(tf.shape(prepared["frames"])[:1], longest)
        lengths = tf.math.count_nonzero(prepared["source"], axis=1, dtype=tf.int32) - 1
        if self.config.degradation.keep_first is None:
            # Stops a model that repeats itself, with room for a word to become several subwords.
            longest = tf.minimum(4 * lengths + 16, longest)
        return tf.where(lengths == 0, 0, longest)


def force(
    model: Decoder, memory: Tensors, ids: tf.Tensor, start_token: int = BOS
) -> tuple[tf.Tensor, Tensors]:
    """Compute the log probability of each token of given sentences (forced decoding).

    Args:
        model: The model. Only its `initial_state` and `step` are used.
        memory: The result of `model.encode` for the batch.
        ids: One sentence for each input, of shape `[batch, length]`, with EOS and then padding.
        start_token: The first token that the decoder reads.

    Returns:
        Each token's log probability (0 for padding), and a dictionary with attention weights of
        shape `[batch, length, positions]` for each input that the model attends to.
    """

    def read(step: tf.Tensor, previous: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        logits, state, attention = model.step(previous, state, memory)
        log_probs = tf.nn.log_softmax(tf.cast(logits, tf.float32))
        found = {"log_probs": tf.gather(log_probs, ids[:, step], batch_dims=1), **attention}
        return state, {name: tensor[:, None] for name, tensor in found.items()}

    def advance(
        step: tf.Tensor, state: Tensors, seen: Tensors
    ) -> tuple[tf.Tensor, Tensors, Tensors]:
        state, found = read(step, ids[:, step - 1], state)
        return step + 1, state, {name: tf.concat([seen[name], found[name]], 1) for name in seen}

    state, seen = read(0, tf.fill(tf.shape(ids)[:1], start_token), model.initial_state(memory))
    _, _, seen = tf.while_loop(
        lambda step, *_: step < tf.shape(ids)[1],
        advance,
        (tf.constant(1), state, seen),
        shape_invariants=(
            tf.TensorShape([]),
            tf.nest.map_structure(loose_shape, state),
            {name: tf.TensorShape([None] * tensor.shape.rank) for name, tensor in seen.items()},
        ),
    )
    return tf.where(ids == PAD, 0.0, seen.pop("log_probs")), seen
