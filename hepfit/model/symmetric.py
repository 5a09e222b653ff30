"""Solve dense symmetric matrices, which are usually positive definite."""

from functools import cache, cached_property
from typing import Any

import numpy as np

from hepfit.arrays import Floats
from hepfit.threads import one_blas_thread

# From this size on, SciPy's use of a Cholesky factor saves more time than its import takes.
LARGE = 1000


@cache
def _scipy() -> Any:
    import scipy.linalg

    one_blas_thread.renew()
    return scipy.linalg


class Symmetric:
    """One matrix, which keeps what it has worked out. A singular one raises `LinAlgError`.

    `whole` is the size of the problem that it is a part of.
    """

    def __init__(self, matrix: Floats, whole: int = 0) -> None:
        self.matrix, self.is_small = matrix, max(len(matrix), whole) < LARGE or not len(matrix)

    @cached_property
    def _factor(self) -> Floats | None:
        """The Cholesky factor, if there is one."""
        try:
            if self.is_small:
                factor: Floats = np.linalg.cholesky(self.matrix)
            else:
                factor = _scipy().cholesky(self.matrix.T, lower=True, check_finite=False)
        except np.linalg.LinAlgError:
            return None
        # A NaN anywhere reaches the diagonal.
        return factor if np.isfinite(factor.diagonal()).all() else None

    @property
    def positive_definite(self) -> bool:
        return self._factor is not None

    def solve(self, vectors: Floats) -> Floats:
        if self.is_small or self._factor is None:
            return np.linalg.solve(self.matrix, vectors).astype(float, copy=False)
        return np.asarray(_scipy().cho_solve((self._factor, True), vectors, check_finite=False))

    @cached_property
    def inverse(self) -> Floats:
        if self.is_small or self._factor is None:
            return np.linalg.inv(self.matrix)
        triangle: Floats = _scipy().lapack.dpotri(self._factor, lower=True)[0].T
        triangle += np.triu(triangle, 1).T
        return triangle

    def whitening(self) -> Floats:
        """Return a matrix U for which UᵀU is the inverse."""
        if self._factor is None:
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        if self.is_small:
            return np.linalg.inv(self._factor)
        return np.asarray(_scipy().lapack.dtrtri(self._factor, lower=True)[0])

    def lowest_direction(self) -> Floats:
        """Return the eigenvector of the lowest eigenvalue."""
        return np.linalg.eigh(self.matrix)[1][:, 0]


def solve_each(matrices: Floats, vectors: Floats) -> Floats:
    """Solve a stack of systems. A singular one gives NaN, and does not fail the others."""
    if matrices.shape[-1] == 1:
        return vectors / matrices
    try:
        if matrices.shape[-1] < LARGE:
            return np.linalg.solve(matrices, vectors).astype(float, copy=False)
        if len(matrices) == 1:
            return Symmetric(matrices[0]).solve(vectors[0])[None]
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.full_like(vectors, np.nan)
    pairs = zip(matrices, vectors, strict=True)
    return np.concatenate([solve_each(matrix[None], vector[None]) for matrix, vector in pairs])
