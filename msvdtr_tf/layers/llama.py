"""A Llama decoder with frozen weights and trainable LoRA adapters (Hu et al., 2021).

The decoder reads `[batch, positions, width]` under any attention mask and at any rotary positions.
That lets its user put many sentences behind one prefix, in a single row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import keras
import numpy as np
from keras import ops

from msvdtr_tf.layers.core import Tensor
from msvdtr_tf.layers.frozen import FrozenWeights

# One layer's rotated keys and its values, each `[batch, key heads, positions, depth]`.
KeysAndValues = tuple[Tensor, Tensor]
# Takes queries `[batch, tokens, key heads, group, depth]`, keys and values with a group of 1, and a
# layer's cache. Returns what the queries read, in their order, and what to keep of this layer.
Attend = Callable[[Tensor, Tensor, Tensor, Any], tuple[Tensor, Any]]
# A decorator for the function that applies one layer, such as a back end's compiler.
Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]

HIDDEN = -1e9  # added to the attention score of a position that must not be read


def _as_is(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


@dataclass(frozen=True)
class LlamaShape:
    """The sizes of a Llama decoder. `depth` is the width of one attention head."""

    layers: int
    width: int
    feed_forward: int
    heads: int
    key_heads: int
    depth: int
    norm_epsilon: float
    rotary_base: float

    @property
    def projections(self) -> dict[str, tuple[int, int]]:
        """The shape `(outputs, inputs)` of a layer's projections, by name in Transformers."""
        queries, keys = self.heads * self.depth, self.key_heads * self.depth
        return {
            "self_attn.q_proj": (queries, self.width),
            "self_attn.k_proj": (keys, self.width),
            "self_attn.v_proj": (keys, self.width),
            "self_attn.o_proj": (self.width, queries),
            "mlp.gate_proj": (self.feed_forward, self.width),
            "mlp.up_proj": (self.feed_forward, self.width),
            "mlp.down_proj": (self.width, self.feed_forward),
        }

    @property
    def of_one_layer(self) -> dict[str, tuple[int, ...]]:
        """The shapes of a layer's projections and RMS normalisations."""
        norms = dict.fromkeys(("input_layernorm", "post_attention_layernorm"), (self.width,))
        return {**self.projections, **norms}


class LlamaDecoder(keras.layers.Layer):
    """The stack of Llama layers, from embedded tokens to the input of the output layer.

    Args:
        shape: The sizes.
        frozen: The stacked weights of `shape.of_one_layer`, and the last scale, `norm`.
        lora_rank: The rank of the adapter on every projection. With 0 there are no adapters.
        lora_scale: What an adapter's output is multiplied by.
    """

    def __init__(
        self,
        shape: LlamaShape,
        frozen: FrozenWeights,
        lora_rank: int = 0,
        lora_scale: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.shape, self.frozen, self.lora_scale = shape, frozen, lora_scale
        self.lora_a: dict[str, keras.Variable] = {}
        self.lora_b: dict[str, keras.Variable] = {}
        for layer, part in product(range(shape.layers if lora_rank else 0), shape.projections):
            name, (outputs, inputs) = f"layers.{layer}.{part}", shape.projections[part]
            # As in PEFT. B starts at zero, so that training starts from the published model.
            uniform = keras.initializers.RandomUniform(-(inputs**-0.5), inputs**-0.5)
            self.lora_a[name] = self.add_weight((inputs, lora_rank), uniform, name=f"{name}.a")
            self.lora_b[name] = self.add_weight((lora_rank, outputs), "zeros", name=f"{name}.b")
        self.built = True

    def read(
        self, embedded: Tensor, positions: Tensor, visible: Tensor, wrap: Wrap = _as_is
    ) -> tuple[Tensor, list[KeysAndValues]]:
        """Read whole rows.

        Args:
            embedded: Tokens `[batch, length, width]`.
            positions: Each token's rotary position, `[batch, length]`.
            visible: Booleans `[batch, length, length]`: whether token i may attend to token j.
            wrap: Applied to the function that all layers share.

        Returns:
            The last states `[batch, length, width]`, and each layer's keys and values.
        """
        shape, batch = self.shape, ops.shape(embedded)[0]
        group = shape.heads // shape.key_heads
        bias = ops.cast(ops.where(visible, 0.0, HIDDEN), "float32")
        bias = ops.expand_dims(_repeat_rows(bias, group), 1)

        def by_head(tensor: Tensor) -> Tensor:
            return ops.reshape(
                ops.swapaxes(tensor, 1, 2), (batch, shape.key_heads, -1, shape.depth)
            )

        def attend(queries: Tensor, keys: Tensor, values: Tensor, _: None) -> tuple[Tensor, Any]:
            queries, keys, values = map(by_head, (queries, keys, values))
            context = ops.matmul(_attention_weights(_scores(queries, keys), bias), values)
            context = ops.reshape(context, (batch, shape.key_heads, -1, group * shape.depth))
            return ops.swapaxes(context, 1, 2), (keys, values)

        return self._run(embedded, positions, attend, [None] * self.shape.layers, wrap)

    def step(
        self,
        embedded: Tensor,
        positions: Tensor,
        cache: list[KeysAndValues],
        prefix: list[KeysAndValues],
        prefix_mask: Tensor,
        wrap: Wrap = _as_is,
    ) -> tuple[Tensor, list[KeysAndValues], Tensor]:
        """Read one more token of K sentences for each prefix, without copying the prefix.

        Args:
            embedded: Tokens `[batch * K, width]`.
            positions: The rotary position of each prefix's tokens, `[batch]`.
            cache: Each layer's keys and values of the sentences so far, with `batch * K` rows.
            prefix: Each layer's keys and values of the prefixes, with `batch` rows.
            prefix_mask: Which positions of a prefix are real, `[batch, prefix length]`.
            wrap: Applied to the function that all layers share.

        Returns:
            The last states `[batch * K, width]`, the longer cache, and the last layer's attention
            to the prefix as a mean over heads, `[batch * K, prefix length]`.
        """
        shape, rows = self.shape, ops.shape(embedded)[0]
        batch, length = ops.shape(prefix_mask)
        hidden = ops.cast(ops.where(prefix_mask, 0.0, HIDDEN), "float32")
        written = ops.shape(cache[0][0])[2] + 1
        bias = ops.reshape(ops.pad(hidden, [[0, 0], [0, written]]), (batch, 1, 1, 1, -1))
        by_sentence = rows, shape.key_heads, -1, shape.depth
        by_prefix = batch, -1, shape.key_heads, written, shape.depth

        # A prefix is broadcast over its sentences, so that nothing needs to be transposed.
        def attend(queries: Tensor, keys: Tensor, values: Tensor, given: Any) -> tuple[Tensor, Any]:
            earlier, of_prefix = given
            longer = tuple(
                ops.concatenate([old, ops.reshape(new, by_sentence)], 2)
                for old, new in zip(earlier, (keys, values), strict=True)
            )
            keys, values = (ops.reshape(each, by_prefix) for each in longer)
            prefix_keys, prefix_values = (ops.expand_dims(each, 1) for each in of_prefix)
            scores = ops.concatenate([_scores(queries, prefix_keys), _scores(queries, keys)], -1)
            weights = _attention_weights(scores, bias)
            to_prefix, to_own = weights[..., :length], weights[..., length:]
            context = ops.matmul(to_prefix, prefix_values) + ops.matmul(to_own, values)
            return context, (longer, to_prefix)

        tokens = ops.reshape(embedded, (batch, -1, shape.width))
        given = list(zip(cache, prefix, strict=True))
        states, kept = self._run(tokens, positions[:, None], attend, given, wrap)
        attention = ops.reshape(ops.mean(kept[-1][1], axis=(2, 3)), (rows, length))
        return ops.reshape(states, (-1, shape.width)), [pair for pair, _ in kept], attention

    def _run(
        self, embedded: Tensor, positions: Tensor, attend: Attend, given: list[Any], wrap: Wrap
    ) -> tuple[Tensor, list[Any]]:
        """Apply all layers. `attend` gets each layer's item of `given`; what it keeps is returned.

        States stay 2-D, because products of matrices are the fastest.
        """
        shape, batch = self.shape, ops.shape(embedded)[0]
        group = shape.heads // shape.key_heads
        cosine, sine = self._rotation(positions)
        query_rotation = cosine * shape.depth**-0.5, sine * shape.depth**-0.5

        def by_head(rows: Tensor, count: int, rotation: tuple[Tensor, Tensor] | None) -> Tensor:
            split = ops.reshape(rows, (batch, -1, shape.key_heads, count, shape.depth))
            return _rotate(split, *rotation) if rotation else split

        @wrap
        def apply_layer(states: Tensor, weights: dict[str, Tensor], own: Any) -> tuple[Tensor, Any]:
            project = partial(self._project, weights)
            normed = self._normalize(states, weights["input_layernorm"])
            context, kept = attend(
                by_head(project("self_attn.q_proj", normed), group, query_rotation),
                by_head(project("self_attn.k_proj", normed), 1, (cosine, sine)),
                by_head(project("self_attn.v_proj", normed), 1, None),
                own,
            )
            context = ops.reshape(context, (-1, shape.heads * shape.depth))
            states += project("self_attn.o_proj", context)

            normed = self._normalize(states, weights["post_attention_layernorm"])
            gate = project("mlp.gate_proj", normed)
            inner = gate * ops.sigmoid(gate) * project("mlp.up_proj", normed)
            return states + project("mlp.down_proj", inner), kept

        states = ops.cast(ops.reshape(embedded, (-1, shape.width)), self.compute_dtype)
        kept_by_layer = []
        for layer, (frozen, own) in enumerate(zip(self.frozen.by_layer(), given, strict=True)):
            states, kept = apply_layer(states, self._with_adapters(frozen, layer), own)
            kept_by_layer.append(kept)
        states = self._normalize(states, ops.cast(self.frozen["norm"].value, self.compute_dtype))
        return ops.reshape(states, (batch, -1, shape.width)), kept_by_layer

    def _with_adapters(self, frozen: dict[str, Tensor], layer: int) -> dict[str, Tensor]:
        """Add a layer's adapters, named without its number, to its frozen weights."""
        at = f"layers.{layer}."
        adapters = [*self.lora_a.values(), *self.lora_b.values()]
        weights = {w.name.removeprefix(at): w.value for w in adapters if w.name.startswith(at)}
        weights |= frozen
        return {name: ops.cast(weight, self.compute_dtype) for name, weight in weights.items()}

    def _project(self, weights: dict[str, Tensor], name: str, rows: Tensor) -> Tensor:
        projected = ops.matmul(rows, ops.transpose(weights[name]))
        if not self.lora_a:
            return projected
        narrow = ops.matmul(rows, weights[f"{name}.a"]) * self.lora_scale
        return projected + ops.matmul(narrow, weights[f"{name}.b"])

    def _normalize(self, rows: Tensor, scale: Tensor) -> Tensor:
        wide = ops.cast(rows, "float32")  # the squares overflow in half precision
        factor = ops.rsqrt(ops.mean(ops.square(wide), -1, keepdims=True) + self.shape.norm_epsilon)
        return ops.cast(wide * factor, self.compute_dtype) * scale

    def _rotation(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Return the factors of `_rotate`, each `[batch, length, 1, 1, depth]`."""
        depth = self.shape.depth
        rates = (self.shape.rotary_base ** (-np.arange(0, depth, 2) / depth)).astype("float32")
        angles = ops.cast(positions, "float32")[:, :, None, None, None] * rates
        cosine, sine = (ops.cast(wave(angles), self.compute_dtype) for wave in (ops.cos, ops.sin))
        return ops.concatenate([cosine, cosine], -1), ops.concatenate([-sine, sine], -1)


def _rotate(heads: Tensor, cosine: Tensor, sine: Tensor) -> Tensor:
    """Apply rotary positions, which pair each value with the one half a head away."""
    first, second = ops.split(heads, 2, axis=-1)
    return heads * cosine + ops.concatenate([second, first], -1) * sine


def _repeat_rows(matrices: Tensor, count: int) -> Tensor:
    batch, rows, columns = ops.shape(matrices)
    return ops.reshape(ops.tile(matrices, (1, 1, count)), (batch, rows * count, columns))


def _scores(queries: Tensor, keys: Tensor) -> Tensor:
    return ops.matmul(queries, ops.swapaxes(keys, -1, -2))


def _attention_weights(scores: Tensor, bias: Tensor) -> Tensor:
    return ops.cast(ops.softmax(ops.cast(scores, "float32") + bias), scores.dtype)
