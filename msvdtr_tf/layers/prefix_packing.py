"""Packs sentences for a decoder, so that it computes no padding and nothing twice.

The K sentences of one input often start alike, as with "a man is". Packed, they form a tree in
which that start is kept once, and each token attends to its ancestors.
"""

from typing import NamedTuple

from keras import ops

from msvdtr_tf.layers.core import Tensor


class Packed(NamedTuple):
    """The sentences of each prefix, as one row of N tokens.

    Attributes:
        ids: The tokens, `[batch, N]`.
        depths: Each token's position in its sentence, `[batch, N]`.
        visible: Booleans `[batch, N, N]`: whether token j is token i or comes before it.
        places: Where each position of the given sentences is in the row, `[batch, K * length]`.
    """

    ids: Tensor
    depths: Tensor
    visible: Tensor
    places: Tensor


def pack_sentences(sentences: Tensor, wanted: Tensor | None = None) -> Packed:
    """Pack ids `[batch, K, length]`.

    Args:
        sentences: K sentences for each prefix.
        wanted: Booleans of the same shape, true from each sentence's start to the last position
            whose output is needed. If given, the other positions are left out and equal starts
            are kept once, so that N depends on the ids. Otherwise N is `K * length`.
    """
    batch, count, length = ops.shape(sentences)
    slots = ops.arange(count * length, dtype="int32")
    ids = ops.reshape(sentences, (batch, -1))
    own_slots = ops.broadcast_to(slots, ops.shape(ids))
    # `first` gives each position the slot that is computed for it, and `kept` lists those slots.
    first = kept = places = own_slots
    if wanted is not None:
        differences = ops.cast(ops.not_equal(sentences[:, :, None], sentences[:, None]), "int32")
        same_start = ops.equal(ops.cumsum(differences, axis=-1), 0)  # [batch, K, K, length]
        others = ops.arange(count, dtype="int32")[:, None]
        first_sentence = ops.min(ops.where(same_start & wanted[:, None], others, count - 1), 2)
        first = ops.reshape(first_sentence, (batch, -1)) * length + slots % length
        keep = ops.cast(ops.equal(first, slots) & ops.reshape(wanted, (batch, -1)), "int32")
        size = ops.max(ops.sum(keep, axis=1))
        kept = ops.argsort(slots - keep * count * length, axis=1)[:, :size]
        places = take_rows(ops.maximum(ops.cumsum(keep, axis=1) - 1, 0), first)

    depths = kept % length
    # For tokens i and j: the slot at j's depth in i's sentence. If that is j, it is i's ancestor.
    on_path = ops.reshape((kept - depths)[:, :, None] + depths[:, None], (batch, -1))
    size = ops.shape(kept)[1]
    ancestors = ops.reshape(take_rows(first, on_path), (batch, size, size))
    visible = ops.equal(ancestors, kept[:, None]) & (depths[:, None] <= depths[:, :, None])
    return Packed(take_rows(ids, kept), depths, visible, places)


class Packing(NamedTuple):
    """Converts between a padded batch of sentences and one row that holds its N distinct tokens.

    Layers that treat each token alone work on that row. Attention needs the padded sentences.

    Attributes:
        kept: Where each token of the row is in the flattened batch, `[1, N]`.
        places: Where each position of the batch is in the row, `[sentences, length]`.
    """

    kept: Tensor
    places: Tensor

    def pack(self, padded: Tensor) -> Tensor:
        """Turn `[sentences, length, width]` into `[1, N, width]`."""
        return ops.take(ops.reshape(padded, (-1, padded.shape[-1])), self.kept, axis=0)

    def unpack(self, packed: Tensor) -> Tensor:
        """Turn `[1, N, width]` into `[sentences, length, width]`. Padding gets some real token."""
        return ops.take(ops.reshape(packed, (-1, packed.shape[-1])), self.places, axis=0)


def take_rows(rows: Tensor, places: Tensor) -> Tensor:
    """Return `rows[b, places[b, n]]` for rows `[batch, N, ...]` and places `[batch, any]`."""
    batch, size = ops.shape(rows)[:2]
    flat = ops.reshape(rows, (-1, *rows.shape[2:]))
    return ops.take(flat, places + size * ops.arange(batch, dtype="int32")[:, None], axis=0)
