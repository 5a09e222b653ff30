"""Polynomials up to second order, as of an effective field theory, as matrix products."""

from collections.abc import Sequence

import numpy as np

from hepfit.arrays import Floats, Ints, diagonal
from hepfit.model.formulas.forms import Terms


class Quadratics:
    """U functions c + bᵀθ + θᵀHθ/2 of P parameters, of which Q have terms of second order."""

    def __init__(self, polynomials: Sequence[Terms], columns: Ints) -> None:
        """A polynomial whose coefficients differ by bin gives a function for each bin."""
        sizes = [count(terms) for terms in polynomials]
        self.rows = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])  # of each polynomial
        curved = curved_columns(polynomials)
        self.curved = columns.searchsorted(curved)
        self.constant = np.zeros((sum(sizes), 1))
        self.linear = np.zeros((sum(sizes), len(columns)))
        self.hessians = np.zeros((sum(sizes), len(curved), len(curved)))
        places = {column: index for index, column in enumerate(columns.tolist())}
        among_curved = {column: index for index, column in enumerate(curved)}
        for own, terms in zip(self.rows, polynomials, strict=True):
            rows = slice(own[0], own[-1] + 1)
            for key, value in terms.items():
                if len(key) == 2:
                    self.hessians[rows, among_curved[key[0]], among_curved[key[1]]] = value
                elif key:
                    self.linear[rows, places[key[0]]] = value
                else:
                    self.constant[rows, 0] = value
        self.pairs = first, second = np.nonzero(self.hessians.any(axis=0))
        self.pair_coefficients = self.hessians[:, first, second]
        self.hessians = self.hessians + self.hessians.transpose(0, 2, 1)
        self.curvatures = np.zeros(self.linear.shape)  # (U, P)
        self.curvatures[:, self.curved] = diagonal(self.hessians)

    def value(self, theta: Floats) -> Floats:
        """Return the functions (U, R), given their parameters (P, R)."""
        first, second = (theta[self.curved[side]] for side in self.pairs)
        return self.constant + self.linear @ theta + self.pair_coefficients @ (first * second)

    def slopes(self, theta: Floats) -> Floats:
        """Return the derivatives, as (R, U, P)."""
        (functions, size), rows = self.linear.shape, theta.shape[1]
        if not len(self.curved):
            return np.broadcast_to(self.linear, (rows, functions, size))
        moved = theta[self.curved].T @ self.hessians.reshape(-1, len(self.curved)).T
        moved = moved.reshape(rows, functions, -1)
        if len(self.curved) == size:
            return moved + self.linear
        slopes = np.repeat(self.linear[None], rows, axis=0)
        slopes[..., self.curved] += moved
        return slopes

    def add_hessians(self, total: Floats, rows: Ints, weight: Floats) -> None:
        """Add the Hessians of some of the functions, each with its weight."""
        weights = np.bincount(rows, weight, len(self.hessians))
        total[np.ix_(self.curved, self.curved)] += np.tensordot(weights, self.hessians, 1)


def count(terms: Terms) -> int:
    """Return the number of functions that a polynomial stands for."""
    return max(np.size(value) for value in terms.values())


def curved_columns(polynomials: Sequence[Terms]) -> list[int]:
    return sorted({item for terms in polynomials for key in terms if len(key) == 2 for item in key})
