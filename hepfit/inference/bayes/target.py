"""The posterior as the sampler sees it: a potential and its gradient, over a batch of chains."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.bayes.coordinates import FARTHEST_SCORE, Cushions, Frame, Scores
from hepfit.inference.bayes.laplace import Laplace
from hepfit.model.likelihood import Data, Point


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
    scores: Scores
    cushions: Cushions
    frame: Frame

    def __call__(self, position: Floats) -> State:
        frame, nuisances = self.frame, self.laplace.nuisances
        u = frame.middle + frame.spread * position[0]
        values, slopes = self.scores(u)
        own, stretch, log_stretch, bend = self.cushions(frame.place(position, values[2:]))
        point, potential = self._at(values, own, log_stretch)
        pull = point.gradient[nuisances]
        pull[self.cushions.rows] = pull[self.cushions.rows] * stretch - bend
        along = point.gradient[self.laplace.fitter.index] * slopes[0] + slopes[1]
        along += (frame.trend.T @ pull * slopes[2:]).sum(axis=0)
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
        rest = self.frame.place(position, np.zeros((2, 1)))
        potentials = []
        for values in self.scores(grid)[0].T[..., None]:
            own, _, log_stretch, _ = self.cushions(rest + self.frame.trend @ values[2:])
            potentials.append(self._at(values, own, log_stretch)[1])
        table = np.array(potentials).clip(max=1e300)
        weights = np.exp(table.min(axis=0) - table) * (table < 1e300)
        result: Floats = weights / (weights.sum(axis=0) + 1e-300)
        return result

    def reframed(self, frame: Frame, position: Floats) -> Floats:
        """Return the same points in the coordinates of another frame."""
        u = self.frame.middle + self.frame.spread * position[0]
        trends = self.scores(u)[0, 2:]
        offset = self.frame.place(position, trends) - frame.place(0 * position, trends)
        return np.vstack([(u - frame.middle) / frame.spread, np.linalg.solve(frame.root, offset)])
