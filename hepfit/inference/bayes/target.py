"""The posterior as the chains see it: a potential and its gradient, over a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline

from hepfit.arrays import Floats, column_dot
from hepfit.inference.bayes.coordinates import (
    FARTHEST_SCORE,
    SCORES,
    Mapped,
    SoftBounds,
    Table,
    Transform,
    from_scores,
)
from hepfit.inference.bayes.density import TINY, Density
from hepfit.inference.bayes.frames import Frame, Root
from hepfit.inference.bayes.hamiltonian import State
from hepfit.inference.bayes.laplace import Laplace, covariance_root
from hepfit.inference.bayes.marginal import LOG_OF_ZERO, Marginal
from hepfit.inference.bayes.shear import Shear
from hepfit.model.likelihood import Data, Point

# The scores at which fits trace the posterior's ridge, and their weights in fitting its trends.
RIDGE = np.linspace(-4.9, 4.9, 15)
RIDGE_WEIGHTS = np.exp(-(RIDGE**2) / 4) / np.linalg.norm(np.exp(-(RIDGE**2) / 4))
MIDDLE = len(RIDGE) // 2
# The curvature is dear, so it is taken only in the middle and at the ends.
CURVATURE_AT = [0, MIDDLE, len(RIDGE) - 1]
# A trend that moves the nuisance parameters by fewer standard deviations than this is left out.
SMALLEST_TREND = 0.2
# Up to this many nuisance parameters the metric is dense. A warm-up could not measure a larger one.
MOST_DENSE = 150
# A draw is carried back over at most this many hops.
MOST_FOLDS = 4
# The rows of the table of functions of u.
MU, POTENTIAL, TRENDS = 0, 1, slice(2, None)


@dataclass(frozen=True)
class Target:
    """−ln of the posterior in the coordinates of a frame. Each chain may have its own data."""

    laplace: Laplace
    data: Data
    table: Table  # μ, the potential of its prior in u, and the trends
    transform: Transform
    shear: Shear
    frame: Frame
    jumps: Floats  # (nuisances, n): from the highest peak to each rival, in x

    @classmethod
    def of(cls, sets: Sequence[Laplace], sketch: Marginal, guide: Density, chains: int) -> Self:
        """Guess the coordinates from fits to the first data set, and centre them on each set."""
        first, mu = sets[0], from_scores(guide, RIDGE)
        nuisances, owners = first.nuisances, np.arange(chains) * len(sets) // chains
        ridge = first.descend(first.fits(mu[[MIDDLE]]).theta, mu)
        low, peak, high = (first.peak_of(ridge.take([row])) for row in CURVATURE_AT)
        tails, data = first.gamma_tails(peak, Data.join([own.data for own in sets]).take(owners))
        widths = np.hstack([own.widths for own in (low, peak, high)])
        shear = Shear.about(first, peak)
        points = shear.products(ridge.theta[nuisances])
        soft = SoftBounds.along(points[:, CURVATURE_AT], widths, first.bounds, tails.rows)
        transform = Transform((soft, tails))
        first_transform = Transform((soft, replace(tails, shape=tails.shape[:, :1])))

        path = first_transform.inverse(points)
        middle = path[:, [MIDDLE]]
        precision = shear.precision(peak.precision, peak.theta[nuisances])
        triangular = covariance_root(first_transform.precision(precision, middle))
        root = Root.of(triangular, _dense_columns(first))
        path -= middle
        trends = _trends(np.vstack([root.solve(path), (mu - mu[MIDDLE]) / guide.deviation]))
        slopes = np.linalg.lstsq((trends * RIDGE_WEIGHTS).T, (path * RIDGE_WEIGHTS).T)[0].T
        fits = np.hstack([own.descend(peak.theta, mu[[MIDDLE]]).theta for own in sets])
        centre = transform.inverse(shear.products(fits[nuisances])[:, owners])
        jumps = first_transform.inverse(shear.products(first.rivals(peak)[nuisances])) - middle
        frame = Frame(centre, slopes, root, np.zeros(chains), 1.0)
        return cls(first, data, _table(sketch, guide, trends), transform, shear, frame, jumps)

    def __call__(self, position: Floats) -> State:
        frame, u = self.frame, self.frame.score(position)
        values, derivatives = self.table(u)
        mapped = self.transform(frame.detrended(position) + frame.slopes @ values[TRENDS])
        point, potential = self._evaluate(values, mapped)
        potential[~(abs(u) < FARTHEST_SCORE)] = np.inf
        nuisances, by_theta = self.laplace.nuisances, point.gradient_alone()
        by_product = self.shear.pull_back(point.theta[nuisances], by_theta[nuisances])
        by_x = by_product * mapped.slope - mapped.log_weight_slope
        by_u = by_theta[self.laplace.fitter.index] * derivatives[MU] + derivatives[POTENTIAL]
        by_u += column_dot(frame.slopes.T @ by_x, derivatives[TRENDS])
        gradient = np.vstack([frame.spread * by_u, frame.root.transposed_times(by_x)])
        return State(position, potential, gradient, point.theta)

    def _evaluate(self, values: Floats, mapped: Mapped) -> tuple[Point, Floats]:
        """Return the likelihood's point and the potential, given the table's values at u."""
        laplace, (lower, upper) = self.laplace, self.laplace.bounds
        theta = laplace.best.theta.repeat(mapped.theta.shape[1], axis=1)
        own, log_determinant = self.shear.factored(mapped.theta)
        theta[laplace.fitter.index], theta[laplace.nuisances] = values[MU], own
        point = laplace.fitter.model.likelihood.at(theta, self.data)
        potential = point.value + values[POTENTIAL] - mapped.log_weight - log_determinant
        inside = ((lower <= own) & (own <= upper)).all(axis=0)
        return point, np.where(inside & np.isfinite(potential), potential, np.inf)

    def conditional(self, position: Floats, grid: Floats) -> Floats:
        """Return the density of u on a grid (points, chains), given each chain's other coordinates.

        Its mean over the draws is the posterior of u (Rao and Blackwell), with far less noise than
        their histogram, above all in the tails.
        """
        detrended, potentials = self.frame.detrended(position), []
        for values in self.table(grid)[0].T[..., None]:
            mapped = self.transform(detrended + self.frame.slopes @ values[TRENDS])
            potentials.append(self._evaluate(values, mapped)[1])
        possible = np.isfinite(potentials)
        lowest = np.min(potentials, axis=0, where=possible, initial=1 / TINY)
        weights = np.exp(lowest - potentials)
        result: Floats = weights / (weights.sum(axis=0) + TINY)
        return result

    def trends(self, position: Floats) -> Floats:
        return self.table(self.frame.score(position))[0, TRENDS]

    @cached_property
    def hops(self) -> Floats:
        """The jumps, in the frame's coordinates."""
        whitened = self.frame.root.solve(self.jumps)
        return np.vstack([np.zeros(whitened.shape[1]), whitened])

    def folded(self, positions: Floats) -> Floats:
        """Carry draws (coordinates, steps, chains) from rival peaks back to the highest one."""
        flat = positions.reshape(len(positions), -1)
        moves = np.hstack([np.zeros((len(flat), 1)), self.hops, -self.hops])
        for _ in range(min(self.hops.shape[1], MOST_FOLDS)):
            # Half of what each move takes off the squared distance from the origin
            gains = moves.T @ flat - column_dot(moves, moves)[:, None] / 2
            flat = flat - moves[:, gains.argmax(axis=0)]
        return flat.reshape(positions.shape)

    def reframed(self, frame: Frame, position: Floats) -> Floats:
        """Return the same points in the coordinates of another frame."""
        old = self.frame
        offset = old.detrended(position) - frame.centre
        offset += (old.slopes - frame.slopes) @ self.trends(position)
        v = (old.score(position) - frame.middle) / frame.spread
        return np.vstack([v, frame.root.solve(offset)])


def _dense_columns(laplace: Laplace) -> int:
    """Return how many nuisance parameters, from the first, get a dense metric."""
    if len(laplace.nuisances) <= MOST_DENSE:
        return len(laplace.nuisances)
    parameters = laplace.fitter.model.parameters
    return sum(parameters[index].channel is None for index in laplace.nuisances)


def _trends(paths: Floats) -> Floats:
    """Return the few functions of u, each of unit size, that make up paths (n, len(RIDGE))."""
    vectors, sizes, _ = np.linalg.svd(paths * RIDGE_WEIGHTS, full_matrices=False)
    kept = (sizes > SMALLEST_TREND) | (sizes == sizes[0])
    result: Floats = (vectors[:, kept] / (sizes[kept] + TINY)).T @ paths
    return result


def _table(sketch: Marginal, guide: Density, trends: Floats) -> Table:
    mu = from_scores(guide, SCORES)
    # The guide is the prior times the sketch, and is a unit Gaussian in u.
    potential = SCORES**2 / 2 + sketch(mu).clip(LOG_OF_ZERO)
    potential -= potential[len(mu) // 2]
    splined = CubicSpline(RIDGE, trends, axis=1)(SCORES.clip(RIDGE[0], RIDGE[-1]))
    return Table(np.vstack([mu, potential, splined]))
