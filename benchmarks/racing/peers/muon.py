"""Muon in float32. PyTorch's own works in bfloat16, which most CPUs compute very slowly."""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.95


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {})
        self._rate, self._weight_decay = rate, weight_decay

    @torch.no_grad()
    def step(self) -> None:
        for matrix in self.param_groups[0]["params"]:
            if not self.state[matrix]:
                self.state[matrix]["velocity"] = torch.zeros_like(matrix)
            velocity = self.state[matrix]["velocity"].mul_(MOMENTUM).add_(matrix.grad)
            direction = _orthogonalize(matrix.grad.add(velocity, alpha=MOMENTUM))
            matrix.mul_(1 - self._rate * self._weight_decay)
            matrix.sub_(direction, alpha=self._rate * 0.2 * max(matrix.shape) ** 0.5)


def _orthogonalize(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        matrix = torch.addmm(matrix, factor, matrix, beta=3.4445)
    return matrix
