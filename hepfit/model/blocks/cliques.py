"""A sparse matrix that is a sum of dense ones, each over a *clique* of the variables.

The variables that belong to one clique alone are eliminated inside it. The others form the
*border*, and only their matrix is ever held whole.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.symmetric import Symmetric


class Clique(NamedTuple):
    order: Ints  # puts its own variables before those on the border
    own: Ints  # those variables
    places: Ints  # of the others, within the border


class Pattern:
    """Which of `count` variables meet. Each is in at least one of the `cliques`."""

    def __init__(self, cliques: Sequence[Ints], count: int) -> None:
        self.memberships = np.bincount(np.concatenate(cliques), minlength=count)
        self.border = np.flatnonzero(self.memberships > 1)
        self.cliques = []
        for variables in cliques:
            shared = self.memberships[variables] > 1
            places = self.border.searchsorted(variables[shared])
            self.cliques.append(Clique(shared.argsort(kind="stable"), variables[~shared], places))

    def add_to_border(self, matrix: Floats, clique: Clique, addition: Floats) -> None:
        if len(clique.places) == len(self.border):
            matrix += addition
        else:
            matrix[np.ix_(clique.places, clique.places)] += addition


class CliqueSum:
    """The sum of `matrices`, each in its clique's `order`. It overwrites them."""

    def __init__(self, pattern: Pattern, matrices: Iterable[Floats]) -> None:
        self.pattern = pattern
        self.own: list[Symmetric] = []
        self.responses: list[Floats] = []  # of a clique's own variables to a force on the others
        border = np.zeros((len(pattern.border), len(pattern.border)))
        for clique, matrix in zip(pattern.cliques, matrices, strict=True):
            count = len(clique.own)
            own = Symmetric(matrix[:count, :count].copy(), len(pattern.memberships))
            response = own.solve(matrix[:count, count:])
            rest = matrix[count:, count:]
            rest -= matrix[count:, :count] @ response
            pattern.add_to_border(border, clique, rest)
            self.own.append(own)
            self.responses.append(response)
        self.border = Symmetric(border, len(pattern.memberships))

    @property
    def positive_definite(self) -> bool:
        return all(item.positive_definite for item in (*self.own, self.border))

    def solve(self, vectors: Floats) -> Floats:
        """Return the inverse times each column of `vectors`."""
        cliques, forces = self.pattern.cliques, vectors[self.pattern.border]
        for clique, response in zip(cliques, self.responses, strict=True):
            forces[clique.places] -= response.T @ vectors[clique.own]
        result = self._following(self.border.solve(forces))
        for clique, own in zip(cliques, self.own, strict=True):
            result[clique.own] += own.solve(vectors[clique.own])
        return result

    def _following(self, border: Floats) -> Floats:
        """Return all the variables, with those off the border at their conditional minimum."""
        result = np.empty((len(self.pattern.memberships), *border.shape[1:]))
        result[self.pattern.border] = border
        for clique, response in zip(self.pattern.cliques, self.responses, strict=True):
            result[clique.own] = -response @ border[clique.places]
        return result

    def inverse_on(self, index: int) -> Floats:
        """Return the part of the inverse that lies on one clique, in its variables' first order."""
        clique, response = self.pattern.cliques[index], self.responses[index]
        rest = self.border.inverse[np.ix_(clique.places, clique.places)]
        mixed = -response @ rest
        own = self.own[index].inverse - mixed @ response.T
        back = clique.order.argsort()
        return np.block([[own, mixed], [mixed.T, rest]]).take(back, axis=0).take(back, axis=1)

    def lowest_direction(self) -> Floats:
        """Return a direction of negative curvature, if there is one."""
        for clique, own in zip(self.pattern.cliques, self.own, strict=True):
            if not own.positive_definite:
                direction = np.zeros(len(self.pattern.memberships))
                direction[clique.own] = own.lowest_direction()
                return direction
        return self._following(self.border.lowest_direction())
