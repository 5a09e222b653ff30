"""The shape of a binned likelihood's Hessian, and linear algebra that keeps to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepfit.arrays import Floats, Ints, diagonal, padded


@dataclass(frozen=True)
class Arrow:
    """A symmetric matrix that is dense in the shared parameters and block-diagonal in the rest.

    Local parameters of different bins never meet, so each bin has one small block.
    """

    shared: Floats  # (P, P)
    mixed: Floats  # (B, G, P)
    local: Floats  # (B, G, G)
    slots: Ints  # (B, G): the local parameter in each place of each block, or −1

    @cached_property
    def size(self) -> int:
        return len(self.shared) + int((self.slots >= 0).sum())

    def split(self, vector: Floats, padding: float = 0.0) -> tuple[Floats, Floats]:
        """Return a vector's shared part, and its local part in blocks."""
        count = len(self.shared)
        return vector[:count], padded(vector[count:], padding)[self.slots]

    def merge(self, shared: Floats, local: Floats) -> Floats:
        """Undo `split`."""
        vector = np.empty((self.size + 1, *shared.shape[1:]))
        vector[: len(shared)] = shared
        vector[len(shared) :][self.slots] = local
        return vector[:-1]

    def diagonal(self) -> Floats:
        return self.merge(diagonal(self.shared), diagonal(self.local))

    def add_to_diagonal(self, values: Floats) -> None:
        shared, local = self.split(values, 1.0)  # padding stays invertible
        diagonal(self.shared)[:] += shared
        diagonal(self.local)[:] += local

    def scaled(self, scale: Floats) -> "Arrow":
        """Return the matrix in coordinates θ/scale."""
        shared, local = self.split(scale)
        return Arrow(
            self.shared * shared * shared[:, None],
            self.mixed * shared * local[..., None],
            self.local * local[:, None] * local[..., None],
            self.slots,
        )

    def columns(self, indices: Ints) -> Floats:
        """Return some columns of the matrix."""
        units = np.zeros((self.size, len(indices)))
        units[indices, np.arange(len(indices))] = 1.0
        shared, local = self.split(units)
        return self.merge(
            self.shared @ shared + _contract(self.mixed, local),
            self.mixed @ shared + self.local @ local,
        )

    @cached_property
    def _eliminated(self) -> tuple[Floats, Floats, Floats]:
        """The inverse of the blocks, that times `mixed`, and the Schur complement."""
        inverse = np.linalg.inv(self.local)
        response = inverse @ self.mixed
        # A rate pressed against 0 makes its block so stiff that an inverse alone loses ten digits.
        if self.local.shape[1] > 1 and (stiff := abs(inverse).max(axis=(1, 2)) > 1e4).any():
            response[stiff] = np.linalg.solve(self.local[stiff], self.mixed[stiff])
        return inverse, response, self.shared - _contract(self.mixed, response)

    @cached_property
    def positive_definite(self) -> bool:
        try:
            np.linalg.cholesky(self.local)
            factor = np.linalg.cholesky(self._eliminated[2])
        except np.linalg.LinAlgError:
            return False
        return bool(np.isfinite(factor).all())

    def solve(self, vectors: Floats) -> Floats:
        """Return the inverse times each column of `vectors`, or NaN if there is no inverse."""
        shared, local = self.split(vectors)
        try:
            inverse, response, schur = self._eliminated
            shared = np.linalg.solve(schur, shared - _contract(response, local))
        except np.linalg.LinAlgError:
            return np.full(vectors.shape, np.nan)
        return self.merge(shared, inverse @ local - response @ shared)

    def inverse_diagonal(self) -> Floats:
        """Return the diagonal of the inverse, without forming the rest."""
        inverse, response, _ = self._eliminated
        spread = self._inverse_schur
        return self.merge(
            diagonal(spread), diagonal(inverse) + (response @ spread * response).sum(axis=-1)
        )

    def inverse(self, local: bool) -> Floats:
        """Return the inverse: all of it, or its block over the shared parameters."""
        spread = self._inverse_schur
        if not local:
            return spread
        inverse, response, _ = self._eliminated
        count = len(spread)
        lift = self.merge(np.eye(count), -response)
        matrix = np.zeros((self.size + 1, self.size + 1))
        np.matmul(lift @ spread, lift.T, out=matrix[:-1, :-1])
        slots = np.where(self.slots < 0, -1, self.slots + count)
        matrix[slots[..., None], slots[:, None]] += inverse
        return matrix[:-1, :-1]

    @cached_property
    def _inverse_schur(self) -> Floats:
        return np.linalg.inv(self._eliminated[2])

    def lowest_direction(self) -> Floats:
        """Return a direction of negative curvature, if there is one."""
        values, vectors = np.linalg.eigh(self.local)
        worst = values[:, 0].argmin()
        if values[worst, 0] <= 0:
            local = np.zeros(self.slots.shape)
            local[worst] = vectors[worst, :, 0]
            return self.merge(np.zeros(len(self.shared)), local)
        _, response, schur = self._eliminated
        shared = np.linalg.eigh(schur)[1][:, 0]
        return self.merge(shared, -response @ shared)


def _contract(left: Floats, right: Floats) -> Floats:
    """Return leftᵀ right, for arrays whose first two axes run over the local parameters."""
    size = left.shape[0] * left.shape[1]
    return left.reshape(size, left.shape[2]).T @ right.reshape(size, right.shape[2])
