"""A plain PyTorch training loop with our optimiser settings, on the batches that our side planned.

As in the usual toolkits, the text is turned into ids beforehand, a batch is padded to its longest
sentence, and the loss ignores the padding's logits.
"""

import json
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from msvdtr_tf.token_ids import BOS, PAD

from ..operations import Operations
from ..worker import Watch, Work
from .cgru import CGRU
from .muon import Muon
from .transformer import Transformer


class Training:
    """Unless `grouped`, a clip is read and encoded once for each of its captions."""

    def __init__(self, folder: str, grouped: bool, batches_a_round: int) -> None:
        self._folder, self._grouped, self._batches_a_round = Path(folder), grouped, batches_a_round
        job = json.loads((self._folder / "job.json").read_text())
        model, self._settings = job["config"]["model"], job["config"]["training"]
        with np.load(self._folder / "weights.npz") as arrays:
            self._operations = Operations.of(arrays)
            weights = {name.replace("/", "."): torch.from_numpy(arrays[name]) for name in arrays}
        self._model = (CGRU if model["architecture"] == "cgru" else Transformer)(model, weights)
        self._optimizers = _optimizers(self._model, self._settings, job["rate"])
        self._averages = []
        if self._settings["average_decay"]:
            self._averages = [each.detach().clone() for each in self._model.parameters()]
        self._loader = DataLoader(job["batches"], batch_size=None, collate_fn=self._collate)
        self._stream = iter(self._loader)

    def _collate(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        inputs, groups = batch["inputs"], batch["labels"]
        if self._grouped:
            size = max(map(len, groups))
            groups = [group + [[PAD]] * (size - len(group)) for group in groups]
        else:
            inputs = [own for own, group in zip(inputs, groups, strict=True) for _ in group]
        labels = _pad([row for group in groups for row in group])
        if not isinstance(inputs[0], str):
            return _pad(inputs), labels
        clips = [np.load(self._folder / "features" / f"{clip}.npy") for clip in inputs]
        return torch.from_numpy(np.stack(clips)), labels

    def _loss(self, inputs: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        logits = self._model(inputs, nn.functional.pad(labels[:, :-1], (1, 0), value=BOS))
        return nn.functional.cross_entropy(
            logits.flatten(0, 1), labels.flatten(), ignore_index=PAD, label_smoothing=smoothing
        )

    def loss(self) -> float:
        """That of the first batch, for each token, with no dropout or smoothing."""
        self._model.eval()
        with torch.no_grad():
            loss = self._loss(*next(iter(self._loader)), smoothing=0.0).item()
        self._model.train()
        return loss

    def run(self, watch: Watch) -> Work:
        positions = tokens = 0
        for inputs, labels in islice(self._stream, self._batches_a_round):
            watch.warm_up(partial(self._step, inputs, labels))
            self._step(inputs, labels)
            frames = inputs.is_floating_point()
            positions += inputs[..., 0].numel() if frames else int((inputs != PAD).sum())
            tokens += int((labels != PAD).sum())
        return Work(tokens, self._operations.training(positions, tokens))

    def _step(self, inputs: Tensor, labels: Tensor) -> float:
        self._model.zero_grad()
        loss = self._loss(inputs, labels, self._settings["label_smoothing"])
        loss.backward()
        if self._settings["clip_norm"]:
            nn.utils.clip_grad_norm_(self._model.parameters(), self._settings["clip_norm"])
        for optimizer in self._optimizers:
            optimizer.step()
        for average, weight in zip(self._averages, self._model.parameters(), strict=False):
            average.lerp_(weight.detach(), 1 - self._settings["average_decay"])
        return loss.item()


def _optimizers(
    model: nn.Module, settings: dict[str, Any], rate: float
) -> list[torch.optim.Optimizer]:
    """Return fused Adam, and Muon for the hidden matrices if the preset uses it."""
    hidden, matrices, vectors = [], [], []
    for name, weight in model.named_parameters():
        by_muon = settings["optimizer"] == "muon" and "embeddings" not in name
        (vectors if weight.ndim == 1 else hidden if by_muon else matrices).append(weight)
    decay = settings["weight_decay"]
    groups = [{"params": matrices, "weight_decay": decay or settings["l2"]}, {"params": vectors}]
    betas = (0.9, settings["adam_beta_2"])
    adam = torch.optim.Adam(groups, rate, betas, fused=True, decoupled_weight_decay=bool(decay))
    return [adam, Muon(hidden, rate, decay)] if hidden else [adam]


def _pad(rows: list[list[int]]) -> Tensor:
    longest = max(map(len, rows))
    return torch.tensor([row + [PAD] * (longest - len(row)) for row in rows])
