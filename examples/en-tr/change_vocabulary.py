"""Gives a trained translator new vocabularies, so that training can go on from its weights.

    python change_vocabulary.py RUN CORPUS OUT

The vocabularies are learned from CORPUS. A new piece starts with the mean of the embeddings of the
old pieces that spell it. OUT, a new folder, is a run for `fit --init-from`.
"""

import argparse
import random
import re
import shutil
from pathlib import Path

import numpy as np
from sources import read_pairs

from msvdtr_tf import load
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.models import build_model
from msvdtr_tf.text import Tokenizer, build_tokenizer
from msvdtr_tf.text.protection.marks import PLACEHOLDERS
from msvdtr_tf.training.warm_start import warm_start

SIZES = {"source": 7000, "target": 6500}
SAMPLE = 120_000  # sentences


def spellings(new: Tokenizer, old: Tokenizer) -> dict[int, list[int]]:
    """Return the old ids that spell each new piece, taking the longest old piece at each place."""
    ids = {piece: id_ for id_, piece in enumerate(old.pieces)}
    any_piece = re.compile("|".join(map(re.escape, sorted(ids, key=len, reverse=True))))
    like_old = str.maketrans(PLACEHOLDERS[4:], PLACEHOLDERS[:4])
    found = {
        id_: [ids[part] for part in any_piece.findall(piece.translate(like_old))]
        for id_, piece in enumerate(new.pieces)
        if piece not in ids
    }
    return {id_: parts for id_, parts in found.items() if parts}


def change(run: Path, corpus: Path, out: Path) -> None:
    old = load(run).generator
    sample = random.Random(1).sample(read_pairs(corpus / "train.tsv"), SAMPLE)
    tokenizers = {}
    for column, (side, size) in enumerate(SIZES.items()):
        settings = getattr(old.config, side).model_copy(update={"max_subwords": size})
        tokenizers[side] = build_tokenizer(settings, [pair[column] for pair in sample])
        tokenizers[side].save(out / f"{side}_tokenizer")
    source, target = tokenizers["source"], tokenizers["target"]
    model = build_model(old.config, target.vocabulary_size, source.vocabulary_size)
    warm_start(old, TextGenerator(model, old.config, target, source))
    noise = np.random.default_rng(1)
    for side, tokenizer in tokenizers.items():
        name = model.embedding_names[side]
        before, weight = (
            getattr(old.model, name).embeddings.numpy(),
            getattr(model, name).embeddings,
        )
        after = weight.numpy()
        for id_, parts in spellings(tokenizer, old.tokenizers[side]).items():
            after[id_] = before[parts].mean(axis=0) + noise.normal(
                0, before.std() / 4, after.shape[1]
            )
        weight.assign(after)
    model.save(out / "best.keras")
    for name in "config.toml", "manifest.json":
        shutil.copy(run / name, out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path, help="The trained run.")
    parser.add_argument("corpus", type=Path, help="A corpus that build_corpus.py wrote.")
    parser.add_argument("out", type=Path, help="The new folder.")
    change(**vars(parser.parse_args()))
