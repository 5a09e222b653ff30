"""The shape of a binned likelihood's Hessian, and linear algebra that keeps to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepfit.arrays import Floats, Ints, diagonal, padded
from hepfit.model.symmetric import Symmetric


@dataclass(frozen=True)
class Arrow:
    """A `Hessian` that is dense in the shared parameters and block-diagonal in the rest.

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

    def plus(self, columns: Ints, matrix: Floats) -> "Arrow":
        shared = self.shared.copy()
        shared[np.ix_(columns, columns)] += matrix
        return Arrow(shared, self.mixed, self.local, self.slots)

    @cached_property
    def eliminated(self) -> tuple[Floats, Floats]:
        """The inverse of the blocks, and that times `mixed`."""
        inverse = np.linalg.inv(self.local)
        response = inverse @ self.mixed
        # A rate pressed against 0 makes its block so stiff that an inverse alone loses ten digits.
        if self.local.shape[1] > 1 and (stiff := abs(inverse).max(axis=(1, 2)) > 1e4).any():
            response[stiff] = np.linalg.solve(self.local[stiff], self.mixed[stiff])
        return inverse, response

    def schur(self) -> Floats:
        """Return what remains over the shared parameters once the local ones are eliminated."""
        return self.shared - _contract(self.mixed, self.eliminated[1])

    @cached_property
    def _schur(self) -> Symmetric:
        return Symmetric(self.schur())

    @cached_property
    def local_positive_definite(self) -> bool:
        try:
            np.linalg.cholesky(self.local)
        except np.linalg.LinAlgError:
            return False
        return True

    @property
    def positive_definite(self) -> bool:
        return self.local_positive_definite and self._schur.positive_definite

    def passed_on(self, forces: Floats) -> Floats:
        """Return what the forces on the local parameters take from those on the shared ones."""
        return _contract(self.eliminated[1], self.split(forces)[1])

    def completed(self, shared: Floats, forces: Floats) -> Floats:
        """Return the whole solution for some forces, given its shared part."""
        inverse, response = self.eliminated
        followed = np.tensordot(response, shared, axes=1)
        return self.merge(shared, inverse @ self.split(forces)[1] - followed)

    def solve(self, vectors: Floats) -> Floats:
        try:
            shared = self._schur.solve(vectors[: len(self.shared)] - self.passed_on(vectors))
        except np.linalg.LinAlgError:
            return np.full(vectors.shape, np.nan)
        return self.completed(shared, vectors)

    def shared_inverse(self) -> Floats:
        """Return the inverse over the shared parameters."""
        return self._schur.inverse

    def variances(self, shared_inverse: Floats) -> Floats:
        """Return the diagonal of the inverse, given its part over the shared parameters."""
        inverse, response = self.eliminated
        followed = (np.tensordot(response, shared_inverse, axes=1) * response).sum(axis=-1)
        return self.merge(diagonal(shared_inverse), diagonal(inverse) + followed)

    def inverse_diagonal(self) -> Floats:
        return self.variances(self.shared_inverse())

    def lowest_direction(self) -> Floats:
        values, vectors = np.linalg.eigh(self.local)
        worst = values[:, 0].argmin()
        if values[worst, 0] <= 0:
            local = np.zeros(self.slots.shape)
            local[worst] = vectors[worst, :, 0]
            return self.merge(np.zeros(len(self.shared)), local)
        shared = self._schur.lowest_direction()
        return self.merge(shared, -self.eliminated[1] @ shared)


def _contract(left: Floats, right: Floats) -> Floats:
    """Return leftᵀ right, for arrays whose first two axes run over the local parameters."""
    size = left.shape[0] * left.shape[1]
    return left.reshape(size, left.shape[2]).T @ right.reshape(size, right.shape[2])
