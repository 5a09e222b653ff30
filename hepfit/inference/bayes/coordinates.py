"""Coordinates without bounds, in which the posterior is close to a unit Gaussian.

The first, u, is the normal score of μ under an approximate posterior, the *guide*. That takes care
of μ's bounds, of its prior and of its tails. The others are the nuisance parameters, bent away from
any bound that is near, less their trend with u, and whitened.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from hepfit.arrays import Floats, Ints
from hepfit.inference.bayes.density import Density

FARTHEST_SCORE = 8.0
SCORES = np.linspace(-FARTHEST_SCORE, FARTHEST_SCORE, 3201)
# A bound further than this many standard deviations is so seldom met that it stays a wall.
NEAR = 4.5


def from_scores(guide: Density, u: Floats) -> Floats:
    """Return the μ that has each normal score."""
    below, above = guide.below.clip(0, 1), guide.above.clip(0, 1)
    scores = np.where(below < above, ndtri(below), -ndtri(above))
    return np.interp(u, scores.clip(-10, 10), guide.edges)


class Table:
    """Functions of u, from their values at SCORES."""

    def __init__(self, values: Floats) -> None:
        self.table = np.array([values, np.gradient(values, SCORES, axis=1)])

    def __call__(self, u: Floats) -> Floats:
        """Return the functions and their derivatives, as (2, functions, *u.shape)."""
        place = np.interp(np.nan_to_num(u), SCORES, np.arange(len(SCORES)))
        left = np.minimum(place.astype(int), len(SCORES) - 2)
        start, end = self.table[..., left], self.table[..., left + 1]
        result: Floats = start + (place - left) * (end - start)
        return result


@dataclass(frozen=True)
class Cushions:
    """A map from x to θ that is the identity far from the bounds, and exponential near them."""

    rows: Ints  # the parameters that have a bound near
    sides: Floats  # (2, rows, 1); a far bound is at infinity
    scale: Floats  # (rows, 1)

    @classmethod
    def along(cls, path: Floats, widths: Floats, bounds: Floats) -> Self:
        """Cushion the bounds that some points (parameters, n) with these widths come near."""
        near = np.asarray((abs(bounds - path) < NEAR * widths).any(axis=2, keepdims=True))
        rows = np.flatnonzero(near[0] | near[1])
        sides = np.where(near, bounds, np.array([-np.inf, np.inf])[:, None, None])
        return cls(rows, sides[:, rows], 1.5 * np.median(widths, axis=1, keepdims=True)[rows])

    def __call__(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return θ and, for the cushioned rows, dθ/dx, Σ ln dθ/dx and the derivative of that."""
        own, theta = x[self.rows], x.copy()
        beyond = np.array([self.sides[0] - own, own - self.sides[1]]) / self.scale
        rounding = np.log1p(np.exp(-abs(beyond)))
        theta[self.rows] = own.clip(*self.sides) + self.scale * (rounding[0] - rounding[1])
        logs = -np.maximum(beyond, 0.0) - rounding
        lower, upper = np.exp(logs)
        slope = lower * upper * -np.expm1((self.sides[0] - self.sides[1]) / self.scale)
        return theta, slope, logs.sum(axis=(0, 1)), (upper - lower) / self.scale

    def inverse(self, theta: Floats, widths: Floats) -> Floats:
        """Return the x of points, each first moved half its width inside the bounds."""
        x, (lower, upper) = theta.copy(), self.sides
        own = theta[self.rows].clip(lower + widths[self.rows] / 2, upper - widths[self.rows] / 2)
        logs = np.log(-np.expm1(np.minimum([lower - own, own - upper], -1e-300) / self.scale))
        x[self.rows] = own + self.scale * (logs[0] - logs[1])
        return x
