"""The same operations on a GPU. The arrays stay NumPy's, so an agent's state is alike on every device."""

import numpy as np
import torch
from torch import Tensor

from kenyon.baselines.analytic.algebra import Algebra


class TorchAlgebra(Algebra):
    def __init__(self, device: str) -> None:
        self.device = device

    def product(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        dtype = np.result_type(left, right)
        first, second = (self._tensor(array.astype(dtype, copy=False)) for array in (left, right))
        return (first @ second).numpy(force=True)

    def add_to_gram(self, gram: np.ndarray, hidden: np.ndarray, weight: float = 1) -> None:
        responses = self._tensor(hidden)
        torch.from_numpy(gram).copy_(self._tensor(gram).add(_packed(responses.T @ responses), alpha=weight))

    def solve(self, matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
        return self._solved(self._tensor(matrix), right)

    def solve_packed(self, packed: np.ndarray, right: np.ndarray) -> np.ndarray:
        return self._solved(_unpacked(self._tensor(packed), len(right)), right)

    def eigh(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, vectors = torch.linalg.eigh(self._tensor(matrix).double())
        return values.numpy(force=True), vectors.numpy(force=True)

    def _solved(self, matrix: Tensor, right: np.ndarray) -> np.ndarray:
        factor, failed = torch.linalg.cholesky_ex(matrix)
        if failed:
            raise np.linalg.LinAlgError("not positive definite")
        return torch.cholesky_solve(self._tensor(right), factor).numpy(force=True)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)


# The packed rectangle holds the lower triangle's later rows, and in the corner that they leave, the rest.


def _packed(matrix: Tensor) -> Tensor:
    side, half = len(matrix), len(matrix) // 2
    rectangle = matrix.new_zeros(side - half, 2 * half + 1)
    rectangle[:, :side] = matrix[half:].tril(half)
    rectangle[:half, half + 1 :] += matrix[:half, :half].triu()
    return rectangle.ravel()


def _unpacked(packed: Tensor, side: int) -> Tensor:
    half = side // 2
    rectangle, lower = packed.view(side - half, 2 * half + 1), packed.new_zeros(side, side)
    lower[half:] = rectangle[:, :side].tril(half)
    lower[:half, :half] = rectangle[:half, half + 1 :].triu().T
    return lower + lower.tril(-1).T
