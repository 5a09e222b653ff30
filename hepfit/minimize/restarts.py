"""Find starting points from which a fit may reach a lower minimum.

The Poisson terms are convex in the rates. So if a minimum also minimises the Lagrangian
Σ (1 − n/ν̂) ν(θ) + constraints(θ), it is the global one. That is cheap to test one parameter at
a time, and a parameter that fails the test is worth a restart.
"""

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.minimize.problems import Minima
from hepfit.model.likelihood import Likelihood, Point
from hepfit.model.modifiers import SWEEP


def other_starts(likelihood: Likelihood, minima: Minima, most: int) -> tuple[Ints, Floats]:
    """Return rows of `minima`, up to `most` times each, and a new start for each entry."""
    kernel = likelihood.kernel
    rows, starts = [np.zeros(0, dtype=np.intp)], [minima.theta[:, :0]]
    for first in range(0, len(minima) * kernel.is_curved, kernel.batch_size):
        part = minima.take(np.arange(first, min(first + kernel.batch_size, len(minima))))
        with np.errstate(all="ignore"):
            row, start = _other_starts(likelihood, part, most)
        rows.append(first + row)
        starts.append(start)
    return np.concatenate(rows), np.concatenate(starts, axis=1)


def _other_starts(likelihood: Likelihood, minima: Minima, most: int) -> tuple[Ints, Floats]:
    curved = likelihood.kernel.curved
    point = Point(likelihood, minima.theta, minima.barrier, minima.auxiliary)
    alpha, lower, upper, slope, bend = (
        array[curved, None]
        for array in (
            point.theta,
            minima.lower,
            minima.upper,
            point.penalty_slope,
            point.penalty_bend,
        )
    )
    grid = SWEEP[:, None]
    move = grid - alpha
    change = point.rates.sweep(1 - point.ratio) + move * (slope + move * bend / 2)
    change = np.where((lower <= grid) & (grid <= upper) & (abs(move) > 0.1), change, 0.0)
    gain = -change.min(axis=1)
    parameter = (-gain).argsort(axis=0)[:most]
    rank, row = (np.take_along_axis(gain, parameter, axis=0) > 1e-3).nonzero()
    parameter = parameter[rank, row]
    target, now = SWEEP[change[parameter, :, row].argmin(axis=1)], alpha[parameter, 0, row]
    # The Lagrangian ignores how the data resist, and overshoots: the mirror image starts better.
    reach = np.maximum(abs(now), 0.7)
    start = minima.theta[:, row]
    start[curved][parameter, np.arange(len(row))] = np.where(
        target * now <= 0, target.clip(-reach, reach), target
    )
    return row, start
