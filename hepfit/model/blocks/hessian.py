"""The Hessian of a kernel in blocks: the sum of one `Arrow` for each."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.arrow import Arrow
from hepfit.model.blocks.cliques import CliqueSum, Pattern


class Part(NamedTuple):
    arrow: Arrow
    columns: Ints  # its parameters among all: the shared ones, then the local ones

    @property
    def shared(self) -> Ints:
        return self.columns[: len(self.arrow.shared)]


class BlockHessian:
    """`Hessian` explains its interface. Every parameter is in some part."""

    def __init__(self, parts: Sequence[Part], size: int, shared: int) -> None:
        self.parts, self.size, self.shared = parts, size, shared

    def diagonal(self) -> Floats:
        result = np.zeros(self.size)
        for arrow, columns in self.parts:
            result[columns] += arrow.diagonal()
        return result

    def add_to_diagonal(self, values: Floats) -> None:
        remaining = values.copy()
        for arrow, columns in self.parts:
            arrow.add_to_diagonal(remaining[columns])
            remaining[columns] = 0.0

    def plus(self, columns: Ints, matrix: Floats) -> "BlockHessian":
        no_bins = np.zeros((0, 1, len(matrix))), np.zeros((0, 1, 1)), np.zeros((0, 1), np.intp)
        order = columns.argsort()
        part = Part(Arrow(matrix[np.ix_(order, order)], *no_bins), columns[order])
        return BlockHessian([*self.parts, part], self.size, self.shared)

    def scaled(self, scale: Floats) -> "BlockHessian":
        parts = [Part(arrow.scaled(scale[columns]), columns) for arrow, columns in self.parts]
        return BlockHessian(parts, self.size, self.shared)

    def columns(self, indices: Ints) -> Floats:
        result = np.zeros((self.size, len(indices)))
        for arrow, columns in self.parts:
            own, wanted = np.nonzero(columns[:, None] == indices)
            result[np.ix_(columns, wanted)] += arrow.columns(own)
        return result

    @cached_property
    def _schur(self) -> CliqueSum:
        """What remains over the shared parameters once the local ones are eliminated."""
        pattern = Pattern([part.shared for part in self.parts], self.shared)
        matrices = (
            part.arrow.schur().take(clique.order, axis=0).take(clique.order, axis=1)
            for part, clique in zip(self.parts, pattern.cliques, strict=True)
        )
        return CliqueSum(pattern, matrices)

    @cached_property
    def positive_definite(self) -> bool:
        try:
            locals_are = all(part.arrow.local_positive_definite for part in self.parts)
            return locals_are and self._schur.positive_definite
        except np.linalg.LinAlgError:
            return False

    def solve(self, vectors: Floats) -> Floats:
        forces, result = vectors[: self.shared].copy(), np.empty(vectors.shape)
        try:
            for part in self.parts:
                forces[part.shared] -= part.arrow.passed_on(vectors[part.columns])
            shared = self._schur.solve(forces)
        except np.linalg.LinAlgError:
            return np.full(vectors.shape, np.nan)
        for part in self.parts:
            result[part.columns] = part.arrow.completed(shared[part.shared], vectors[part.columns])
        return result

    def shared_inverse(self, index: int) -> Floats:
        """Return the inverse over the shared parameters of one part."""
        return self._schur.inverse_on(index)

    def inverse_diagonal(self) -> Floats:
        return self._inverse_diagonal.copy()

    @cached_property
    def _inverse_diagonal(self) -> Floats:
        result = np.empty(self.size)
        for index, (arrow, columns) in enumerate(self.parts):
            result[columns] = arrow.variances(self.shared_inverse(index))
        return result

    def lowest_direction(self) -> Floats:
        direction = np.zeros(self.size)
        for arrow, columns in self.parts:
            if not arrow.local_positive_definite:
                direction[columns] = arrow.lowest_direction()
                return direction
        shared = self._schur.lowest_direction()[:, None]
        for part in self.parts:
            no_force = np.zeros((len(part.columns), 1))
            direction[part.columns] = part.arrow.completed(shared[part.shared], no_force)[:, 0]
        return direction
