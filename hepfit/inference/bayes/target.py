"""The posterior as the sampler sees it: a potential and its gradient, over a batch of chains."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.interpolate import CubicSpline

from hepfit.arrays import Floats, column_dot
from hepfit.inference.bayes.coordinates import FARTHEST_SCORE, SCORES, Cushions, Table, from_scores
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.frames import Frame
from hepfit.inference.bayes.laplace import Laplace
from hepfit.inference.bayes.marginal import Marginal
from hepfit.model.likelihood import Data, Point

# The scores at which fits trace the posterior's ridge.
RIDGE = np.linspace(-4.9, 4.9, 15)
# A trend that moves the nuisance parameters by fewer standard deviations than this is left out.
SMALLEST_TREND = 0.2
_WEIGHTS = np.exp(-(RIDGE**2) / 4) / np.linalg.norm(np.exp(-(RIDGE**2) / 4))


class State(NamedTuple):
    """Where the chains are. The last axis of each array runs over them."""

    position: Floats
    potential: Floats  # ∞ outside the domain
    gradient: Floats
    theta: Floats


@dataclass(frozen=True)
class Target:
    """−ln of the posterior in the coordinates of a frame. Each chain may have its own data."""

    laplace: Laplace
    data: Data
    table: Table  # μ, the potential of its prior, and the trends
    cushions: Cushions
    frame: Frame
    jumps: Floats  # (nuisances, n): from the highest peak to each rival, in x

    @classmethod
    def of(cls, sets: Sequence[Laplace], sketch: Marginal, guide: Density, chains: int) -> Self:
        """Guess the coordinates from fits to the first data set, and centre them on each set."""
        first, mu, middle = sets[0], from_scores(guide, RIDGE), len(RIDGE) // 2
        peaks = first.branch(first.peaks(mu[[middle]])[0], mu)
        path = np.hstack([peak.theta[first.nuisances] for peak in peaks])
        widths = np.array([np.linalg.norm(peak.root(), axis=1) for peak in peaks]).T
        cushions = Cushions.along(path, widths, first.bounds)
        path, root = cushions.inverse(path, widths), peaks[middle].root()
        rivals = first.rivals(peaks[middle])[first.nuisances]
        jumps = cushions.inverse(rivals, widths[:, [middle]]) - path[:, [middle]]
        path -= path[:, [middle]]
        shapes = _shapes(
            np.vstack([np.linalg.solve(root, path), (mu - mu[middle]) / guide.deviation])
        )
        slopes = np.linalg.lstsq((shapes * _WEIGHTS).T, (path * _WEIGHTS).T)[0].T
        fits = np.hstack([own.branch(peaks[middle], mu[[middle]])[0].theta for own in sets])
        owners = np.arange(chains) * len(sets) // chains
        centre = cushions.inverse(fits[first.nuisances], widths[:, [middle]])[:, owners]
        mu = from_scores(guide, SCORES)
        # The guide is the prior times the sketch, and is a unit Gaussian in u.
        potential = SCORES**2 / 2 + sketch(mu).clip(-1e30)
        trends = CubicSpline(RIDGE, shapes, axis=1)(SCORES.clip(RIDGE[0], RIDGE[-1]))
        table = Table(np.vstack([mu, potential - potential[len(mu) // 2], trends]))
        data = Data.join([own.data for own in sets]).take(owners)
        frame = Frame(centre, slopes, root, np.zeros(chains), 1.0)
        return cls(first, data, table, cushions, frame, jumps)

    def __call__(self, position: Floats) -> State:
        frame, nuisances = self.frame, self.laplace.nuisances
        u = frame.score(position)
        values, slopes = self.table(u)
        own, stretch, log_stretch, bend = self.cushions(frame.place(position, values[2:]))
        point, potential = self._at(values, own, log_stretch)
        pull = point.gradient[nuisances]
        pull[self.cushions.rows] = pull[self.cushions.rows] * stretch - bend
        along = point.gradient[self.laplace.fitter.index] * slopes[0] + slopes[1]
        along += (frame.slopes.T @ pull * slopes[2:]).sum(axis=0)
        gradient = np.vstack([frame.spread * along, frame.root.T @ pull])
        potential[~(abs(u) < FARTHEST_SCORE)] = np.inf
        return State(position, potential, gradient, point.theta)

    def _at(self, values: Floats, own: Floats, log_stretch: Floats) -> tuple[Point, Floats]:
        laplace = self.laplace
        theta = laplace.best.theta.repeat(own.shape[1], axis=1)
        theta[laplace.fitter.index], theta[laplace.nuisances] = values[0], own
        point = laplace.fitter.model.likelihood.at(theta, self.data)
        potential = point.value + values[1] - log_stretch
        inside = ((laplace.bounds[0] <= own) & (own <= laplace.bounds[1])).all(axis=0)
        return point, np.where(inside & np.isfinite(potential), potential, np.inf)

    def conditional(self, position: Floats, grid: Floats) -> Floats:
        """Return the density of u on a grid (points, chains), given each chain's other coordinates.

        Its mean over the draws is the posterior of u (Rao and Blackwell), with far less noise than
        their histogram, above all in the tails.
        """
        rest = self.frame.place(position, np.zeros((self.frame.slopes.shape[1], 1)))
        potentials = []
        for values in self.table(grid)[0].T[..., None]:
            own, _, log_stretch, _ = self.cushions(rest + self.frame.slopes @ values[2:])
            potentials.append(self._at(values, own, log_stretch)[1])
        table = np.array(potentials).clip(max=1e300)
        weights = np.exp(table.min(axis=0) - table) * (table < 1e300)
        result: Floats = weights / (weights.sum(axis=0) + 1e-300)
        return result

    @cached_property
    def hops(self) -> Floats:
        """The jumps, in the sampler's coordinates."""
        whitened = np.linalg.solve(self.frame.root, self.jumps)
        return np.vstack([np.zeros(whitened.shape[1]), whitened])

    def folded(self, positions: Floats) -> Floats:
        """Carry draws (coordinates, steps, chains) from rival peaks back to the highest one."""
        flat = positions.reshape(len(positions), -1)
        moves = np.hstack([np.zeros((len(flat), 1)), self.hops, -self.hops])
        for _ in range(min(self.hops.shape[1], 4)):
            gains = moves.T @ flat - column_dot(moves, moves)[:, None] / 2
            flat = flat - moves[:, gains.argmax(axis=0)]
        return flat.reshape(positions.shape)

    def reframed(self, frame: Frame, position: Floats) -> Floats:
        """Return the same points in the coordinates of another frame."""
        u = self.frame.score(position)
        trends = self.table(u)[0, 2:]
        offset = self.frame.place(position, trends) - frame.place(0 * position, trends)
        return np.vstack([(u - frame.middle) / frame.spread, np.linalg.solve(frame.root, offset)])


def _shapes(paths: Floats) -> Floats:
    """Return the few functions of u, each of unit size, that make up paths (n, len(RIDGE))."""
    vectors, sizes, _ = np.linalg.svd(paths * _WEIGHTS, full_matrices=False)
    kept = (sizes > SMALLEST_TREND) | (sizes == sizes[0])
    result: Floats = (vectors[:, kept] / (sizes[kept] + 1e-100)).T @ paths
    return result
