"""SentencePiece models, unigram and BPE, applied in the graph."""

import hashlib
from collections.abc import Sequence

import tensorflow as tf
from sentencepiece import SentencePieceNormalizer, SentencePieceProcessor, set_min_log_level
from sentencepiece.sentencepiece_model_pb2 import (  # type: ignore[attr-defined]
    ModelProto,
    NormalizerSpec,
    TrainerSpec,
)
from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer as ops

from msvdtr_tf.errors import UserError
from msvdtr_tf.text.segmenter import BLANKS, Segmenter

SPACE_MARK = "▁"
_Piece = ModelProto.SentencePiece
_SEGMENTATIONS = {TrainerSpec.UNIGRAM: "spm-unigram", TrainerSpec.BPE: "spm-bpe"}


def describe_model(model: bytes, name: str) -> tuple[str, list[str]]:
    """Return a model's segmentation and its pieces, without the special ones."""
    try:
        SentencePieceProcessor().load_from_serialized_proto(model)
    except (RuntimeError, ValueError) as error:
        raise UserError(
            f"{name} is damaged, or is not a SentencePiece model. Copy or learn it again."
        ) from error
    proto = ModelProto.FromString(model)
    if proto.trainer_spec.model_type not in _SEGMENTATIONS:
        raise UserError(f"{name} is a word or character model. Give a unigram or BPE model.")
    special = (_Piece.CONTROL, _Piece.UNKNOWN, _Piece.UNUSED)
    pieces = [piece.piece for piece in proto.pieces if piece.type not in special]
    return _SEGMENTATIONS[proto.trainer_spec.model_type], pieces


class SentencePieceSegmenter(Segmenter):
    model_file = "sentencepiece.model"
    unknown_text = b"<unk>"

    def __init__(self, model: bytes, known: Sequence[str]) -> None:
        super().__init__(model, known)
        proto, allowed = ModelProto.FromString(model), set(known)
        for piece in proto.pieces:
            # SentencePiece itself avoids an unused piece, or splits it into smaller ones.
            if piece.type == _Piece.NORMAL and piece.piece not in allowed:
                piece.type = _Piece.UNUSED
        if not proto.normalizer_spec.precompiled_charsmap:
            proto.normalizer_spec.precompiled_charsmap = _idle_character_map()
        self._byte_pieces = frozenset(p.piece for p in proto.pieces if p.type == _Piece.BYTE)
        self._processor = _Processor(proto.SerializeToString())

    def split(self, text: tf.Tensor, sampling: float) -> tf.RaggedTensor:
        pieces, row_splits = ops.sentencepiece_tokenize_op(
            self._processor.resource_handle,
            tf.strings.regex_replace(text, f"[{BLANKS}]", " "),
            nbest_size=-1 if sampling else 0,  # -1 samples from all segmentations
            alpha=sampling,
            add_bos=False,
            add_eos=False,
            reverse=False,
            out_type=tf.string,
        )
        return tf.RaggedTensor.from_row_splits(pieces, row_splits, validate=False)

    def text_of(self, piece: str) -> bytes:
        if piece in self._byte_pieces:
            return bytes.fromhex(piece.removeprefix("<0x").removesuffix(">"))
        return piece.replace(SPACE_MARK, " ").encode()


class SentencePieceIds(tf.Module):
    """Turns strings `[B]` into a published model's own ids `[B, None]`. `path` is for messages."""

    def __init__(self, model: bytes, path: str) -> None:
        super().__init__()
        describe_model(model, path)
        proto = ModelProto.FromString(model)
        if not proto.normalizer_spec.precompiled_charsmap:
            proto.normalizer_spec.precompiled_charsmap = _idle_character_map()
        self._processor = _Processor(proto.SerializeToString())

    def __call__(self, text: tf.Tensor) -> tf.RaggedTensor:
        ids, row_splits = ops.sentencepiece_tokenize_op(
            self._processor.resource_handle, text, 0, 0.0, False, False, False
        )
        return tf.RaggedTensor.from_row_splits(ids, row_splits, validate=False)


def _idle_character_map() -> bytes:
    """Return a character map with no effect. Without one, tensorflow-text logs at every load."""
    set_min_log_level(2)  # or SentencePiece reports on building it
    tabs_to_spaces = SentencePieceNormalizer(norm_map=[("\t", " ")])
    spec = NormalizerSpec.FromString(tabs_to_spaces.serialized_normalizer_spec())
    return spec.precompiled_charsmap


class _Processor(tf.saved_model.experimental.TrackableResource):
    """The resource behind tensorflow-text's `SentencepieceTokenizer`, given a shared name.

    An unnamed resource belongs to its kernel, and is lost when `tf.random.set_seed` clears the
    kernel cache.
    """

    def __init__(self, model: bytes) -> None:
        super().__init__(device="CPU")
        self._model = model
        _ = self.resource_handle  # created now, not inside the first function that is traced

    def _create_resource(self) -> tf.Tensor:
        name = f"sentencepiece_{hashlib.sha256(self._model).hexdigest()}"
        return ops.sentencepiece_op(model=self._model, shared_name=name)
