"""Coordinates without bounds, in which the posterior is close to a unit Gaussian.

The first, u, is the normal score of μ under an approximate posterior, the *guide*. That takes care
of μ's bounds, of its prior and of its tails. The others are the nuisance parameters, less their
trend with μ, whitened, and bent away from any bound that is near.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from hepfit.arrays import Floats, Ints
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.laplace import Gaussian
from hepfit.inference.bayes.marginal import Marginal

FARTHEST_SCORE = 8.0
# A bound further than this many standard deviations is so seldom met that it stays a wall.
NEAR = 4.5


class Scores:
    """μ, the prior's potential and two functions of μ for the trends, as tables in u."""

    def __init__(self, sketch: Marginal, guide: Density) -> None:
        below, above = guide.below, guide.above
        scores = np.where(below < above, ndtri(below.clip(0, 1)), -ndtri(above.clip(0, 1)))
        self.u = np.linspace(-FARTHEST_SCORE, FARTHEST_SCORE, 3201)
        mu = np.interp(self.u, scores.clip(-10, 10), guide.edges)
        low, middle, high = guide.quantile([0.16, 0.5, 0.84])
        # Backgrounds give way in proportion to μ, and efficiencies to its logarithm.
        trends = [(mu - middle) / (high - low), np.log1p((mu - middle) / (high - sketch.origin))]
        # The guide is the prior times the sketch, and is a unit Gaussian in u.
        values = np.array([mu, self.u**2 / 2 + sketch(mu).clip(-1e30), *trends])
        values[1] -= values[1, len(mu) // 2]
        self.table = np.vstack([values, np.gradient(values, self.u, axis=1)])

    def __call__(self, u: Floats) -> Floats:
        """Return the four functions and their derivatives, as (2, 4, R)."""
        place = np.interp(np.nan_to_num(u), self.u, np.arange(len(self.u)))
        left = np.minimum(place.astype(int), len(self.u) - 2)
        start, end = self.table[:, left], self.table[:, left + 1]
        result: Floats = (start + (place - left) * (end - start)).reshape(2, 4, -1)
        return result


@dataclass(frozen=True)
class Cushions:
    """A map from x to θ that is the identity far from the bounds, and exponential near them."""

    rows: Ints  # the parameters that have a bound near
    sides: Floats  # (2, rows, 1); a far bound is at infinity
    scale: Floats  # (rows, 1)

    @classmethod
    def around(cls, theta: Floats, width: Floats, bounds: Floats) -> Self:
        near = abs(bounds - theta) < NEAR * width
        rows = np.flatnonzero(near[0] | near[1])
        sides = np.where(near, bounds, np.array([-np.inf, np.inf])[:, None, None])
        return cls(rows, sides[:, rows], 1.5 * width[rows])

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


@dataclass(frozen=True)
class Frame:
    """x = centre + trend · f(u) + root · z, and u = middle + spread × the first coordinate."""

    centre: Floats  # (nuisances, chains)
    trend: Floats  # (nuisances, 2)
    root: Floats
    middle: Floats  # (chains,)
    spread: float

    @classmethod
    def first(cls, peaks: list[list[Gaussian]], nuisances: Ints, chains: int) -> Self:
        """Begin with each data set's fits at the guide's 16%, 50% and 84% quantiles."""
        fits = np.array([[peak.theta[nuisances, 0] for peak in own] for own in peaks])
        low, centre, high = fits.transpose(1, 2, 0)
        trend = np.outer((high - low).mean(axis=1), [1.0, 0.0])
        each = chains // len(peaks)
        return cls(centre.repeat(each, axis=1), trend, peaks[0][1].root(), np.zeros(chains), 1.0)

    def place(self, position: Floats, trends: Floats) -> Floats:
        return self.centre + self.trend @ trends + self.root @ position[1:]

    def adapted(self, positions: Floats, gradients: Floats, scores: Scores, sets: int) -> Self:
        """Return the frame that suits some draws (coordinates, steps, chains) better.

        The covariance of the positions and the inverse of that of the gradients both estimate the
        best metric. Their geometric mean needs far fewer draws than either.
        """
        size, steps, chains = positions[1:].shape
        u = self.middle + self.spread * positions[0]
        trends = scores(u.ravel())[0, 2:].reshape(2, steps, chains)
        (u_mean, u), (f_mean, f), (z_mean, z), (_, g) = (
            centred(array, sets) for array in (u[None], trends, positions[1:], gradients[1:])
        )
        z_free = z - _regression(z, f) @ f
        # A few draws' worth of the old frame keeps both matrices invertible.
        old = (10 + size / 4) * np.eye(size)
        factor = np.linalg.cholesky(z_free @ z_free.T + old)
        values, vectors = np.linalg.eigh(factor.T @ (g @ g.T + old) @ factor)
        root = factor @ (vectors * values**-0.25)
        # A Newton step from each draw has the same mean as the draw, and far less scatter.
        slope = _regression(z - root @ (root.T @ g), f)
        return replace(
            self,
            centre=self.centre + self.root @ (z_mean - slope @ f_mean),
            trend=self.trend + self.root @ slope,
            root=self.root @ root,
            middle=u_mean[0],
            spread=float(u.std()) + 1e-3,
        )


def _regression(values: Floats, trends: Floats) -> Floats:
    """Return least-squares slopes, with a ridge: the trends are nearly one if μ is well known."""
    gram = trends @ trends.T
    return np.linalg.solve(gram + np.diag(0.01 * gram.diagonal() + 1e-100), trends @ values.T).T


def centred(draws: Floats, sets: int) -> tuple[Floats, Floats]:
    """Return each chain's data set's mean (n, chains), and the draws about it (n, all draws)."""
    size, steps, chains = draws.shape
    mean = draws.reshape(size, steps, sets, chains // sets).mean(axis=(1, 3))
    mean = mean.repeat(chains // sets, axis=1)
    return mean, (draws - mean[:, None]).reshape(size, steps * chains)
