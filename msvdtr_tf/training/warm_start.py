"""Starts a model from a trained one, whose vocabularies may differ."""

import logging

import numpy as np

from msvdtr_tf.decoding import TextGenerator

logger = logging.getLogger(__name__)


def warm_start(trained: TextGenerator, new: TextGenerator) -> None:
    """Copy every weight. Tokens that are new to the vocabulary keep their random embeddings."""
    model = new.model
    if not model.embedding_names:  # its vocabulary never changes
        model.copy_weights_from(trained.model)
        return
    side_of = {id(weight): "target" for weight in model.output_layer.weights}
    for side in new.tokenizers:
        embedding = getattr(model, model.embedding_names[side])
        side_of |= {id(weight): side for weight in embedding.weights}
    rows = {}
    for side, tokenizer in new.tokenizers.items():
        earlier = trained.tokenizers[side]
        old_ids = {piece: id_ for id_, piece in enumerate(earlier.pieces)}
        pairs = {id_: old_ids[p] for id_, p in enumerate(tokenizer.pieces) if p in old_ids}
        # A model of one language starts from BOS, and a model of several from a language token.
        for language in tokenizer.start_tokens.keys() & earlier.start_tokens.keys():
            pairs[tokenizer.start_tokens[language]] = earlier.start_tokens[language]
        rows[side] = np.transpose(list(pairs.items()))
        if added := tokenizer.vocabulary_size - len(pairs):
            logger.info("%d of %d %s pieces are new.", added, tokenizer.vocabulary_size, side)

    for old, weight in zip(trained.model.weights, model.weights, strict=True):
        value = old.numpy()
        if side := side_of.get(id(weight), ""):
            axis, (places, old_places) = 0 if weight.name == "embeddings" else -1, rows[side]
            kept, value = np.moveaxis(value, axis, 0)[old_places], weight.numpy()
            np.moveaxis(value, axis, 0)[places] = kept
        weight.assign(value)
