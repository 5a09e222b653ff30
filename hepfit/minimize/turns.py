"""Parameters with which a formula makes the rates rise and fall, and so gives several minima."""

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.minimize.problems import Minima
from hepfit.model.likelihood import Likelihood, Point

_SIZES = np.logspace(-8, 8, 81)
_NEAR = np.logspace(-3, 0, 13)[:-1]
_SHARES = np.linspace(0, 1, 33)
MOST_STARTS = 3


def trial_values(now: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return rising values for each row: of every size, near `now`, and across the bounds."""
    sizes = np.outer(np.concatenate([-_SIZES, [0.0], _SIZES]), np.ones(len(now)))
    near = np.outer(1 + np.concatenate([-_NEAR, [0.0], _NEAR]), now)
    first, last = lower.clip(-_SIZES[-1], now), upper.clip(now, _SIZES[-1])
    across = first + np.outer(_SHARES, last - first)
    return np.sort(np.concatenate([sizes, near, across]).clip(lower, upper), axis=0)


def turning_starts(likelihood: Likelihood, minima: Minima) -> tuple[Ints, Floats]:
    """Return rows, and starts in the other dips that each such parameter meets when moved alone."""
    rows, starts = [np.zeros(0, dtype=np.intp)], [minima.theta[:, :0]]
    for index in likelihood.kernel.turning:
        now = minima.theta[index]
        trials = trial_values(now, minima.lower[index], minima.upper[index])
        values = np.full((len(trials) + 2, len(now)), np.inf)
        moving = np.broadcast_to(minima.lower[index] < minima.upper[index], trials.shape)
        places = np.argwhere(moving)
        for first in range(0, len(places), likelihood.kernel.batch_size):
            step, row = places[first : first + likelihood.kernel.batch_size].T
            theta = minima.theta[:, row]
            theta[index] = trials[step, row]
            point = Point(likelihood, theta, minima.barrier[:, row], minima.auxiliary[:, row])
            values[step + 1, row] = np.nan_to_num(point.value, nan=np.inf, posinf=np.inf)
        own = values[1:-1]
        dips = (own < values[:-2] - 1e-9) & (own <= values[2:] + 1e-9)
        depth = np.where(dips & ~np.isclose(trials, now, rtol=1e-4, atol=1e-7), own, np.inf)
        best = depth.argsort(axis=0)[:MOST_STARTS]
        rank, row = np.isfinite(np.take_along_axis(depth, best, axis=0)).nonzero()
        rows.append(row)
        starts.append(minima.theta[:, row])
        starts[-1][index] = trials[best[rank, row], row]
    return np.concatenate(rows), np.concatenate(starts, axis=1)
