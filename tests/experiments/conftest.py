from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pytest

COLOURS = {"red": "kırmızı", "blue": "mavi", "green": "yeşil", "black": "siyah"}
ANIMALS = {"cat": "kedi", "dog": "köpek", "bird": "kuş"}


@dataclass
class Toy:
    data: Path
    features: Path


@pytest.fixture(scope="session")
def make_toy():
    """Write a corpus of twelve clips a split, with two captions and five frames each."""

    def make(folder):
        toy, arrays = Toy(folder / "data", folder / "features.npz"), {}
        toy.data.mkdir(parents=True)
        for split in ("train", "val", "test"):
            lines = ["video_id\ten\ttr"]
            for number, (colour, animal) in enumerate(product(COLOURS, ANIMALS)):
                clip, turkish = f"{split}{number}", f"{COLOURS[colour]} {ANIMALS[animal]}"
                lines.append(f"{clip}\ta {colour} {animal} runs\tbir {turkish} koşuyor")
                lines.append(f"{clip}\tthe {colour} {animal} <script>\t{turkish} <script>")
                arrays[clip] = np.tile(np.eye(12, dtype="float32")[number], (5, 1))
            (toy.data / f"{split}.tsv").write_text("\n".join(lines) + "\n", "utf-8")
        np.savez(toy.features, **arrays)
        return toy

    return make


@pytest.fixture
def toy(make_toy, tmp_path):
    return make_toy(tmp_path / "toy")
