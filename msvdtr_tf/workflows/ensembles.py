"""Which runs can decode together."""

from dataclasses import replace

from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.language.codes import canonical
from msvdtr_tf.workflows.sources import FeatureNeeds


def model_mismatch(first: TextGenerator, other: TextGenerator) -> str | None:
    """Say why two models cannot write one sentence together, if they cannot."""
    ours, theirs = first.config, other.config
    if ours.task != theirs.task:
        return f"their tasks are {ours.task} and {theirs.task}"
    for side in first.tokenizers:
        one, two = (getattr(config, side).language or "" for config in (ours, theirs))
        if canonical(one) != canonical(two):
            return f"their {side} languages are {one} and {two}"
    pieces, other_pieces = first.target_tokenizer.pieces, other.target_tokenizer.pieces
    if pieces != other_pieces:
        return (
            f"their target vocabularies differ ({len(pieces):,} and {len(other_pieces):,} pieces). "
            "Train both on the same text with the same target settings, or with one "
            "--target-tokenizer"
        )
    if ours.degradation != theirs.degradation:
        return "they degrade the source in different ways. Give both the same with --set"
    return None


def feature_mismatch(first: FeatureNeeds | None, other: FeatureNeeds | None) -> str | None:
    """Say why one set of features cannot serve both, if it cannot."""
    if first is None or other is None:
        return None
    difference = ""
    if first.origin and other.origin:
        # A model reads any number of frames.
        difference = first.origin.difference(replace(other.origin, frames=first.origin.frames))
    elif first.origin or other.origin:
        difference = "one's are of unknown origin"
    if not difference and first.width != other.width:
        difference = f"width {first.width}, not {other.width}"
    return f"they need different features ({difference})" if difference else None
