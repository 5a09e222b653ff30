"""Starts on the other side of an α. A one-sided systematic has a minimum on each side."""

from dataclasses import dataclass

import numpy as np

from hepfit.arrays import Batch, Floats, Ints
from hepfit.minimize.problems import Minima
from hepfit.minimize.starts import Starts
from hepfit.minimize.starts.lagrangian import GRID, best_of_each_row, constraint_changes
from hepfit.model.likelihood import Likelihood

# A move is worth a restart if it lowers the Lagrangian by more than a fit's imprecision can.
LEAST_GAIN = 1e-3
# A shorter move than this stays in the same minimum.
SHORTEST_MOVE = 0.1
# The Lagrangian ignores how the data resist, and overshoots. So a start across 0 goes only to the
# mirror image, or to LEAST_FLIP to be clear of the kink. One further out goes OUTWARD_MOVE beyond.
LEAST_FLIP, OUTWARD_MOVE = 0.7, 1.0
# Pulls whose squares sum to less than this (2σ) leave little to gain by mirroring them all.
LARGE_PULLS = 4.0


@dataclass
class Flips(Batch):
    """Moves of one α each, in rows of a batch."""

    row: Ints
    parameter: Ints
    target: Floats
    gain: Floats  # in the Lagrangian

    def starts(self, minima: Minima) -> Starts:
        now = minima.theta[self.parameter, self.row]
        outward = np.where(self.target * now > 0, OUTWARD_MOVE, 0.0)
        farthest = np.maximum(abs(now), LEAST_FLIP) + outward
        theta = minima.theta[:, self.row]
        theta[self.parameter, np.arange(len(self))] = self.target.clip(-farthest, farthest)
        return Starts(self.row, theta)

    def kinds(self, minima: Minima) -> Ints:
        """Return numbers that are equal for the moves of one α in one direction."""
        return np.asarray(
            2 * self.parameter + (self.target > minima.theta[self.parameter, self.row])
        )


def flipped_starts(likelihood: Likelihood, minima: Minima, rows: Ints, most: int) -> Starts:
    """Return up to `most` starts for each of `rows`, in which one α lowers the Lagrangian."""
    return promising_flips(likelihood, minima, rows, most).starts(minima)


def promising_flips(likelihood: Likelihood, minima: Minima, rows: Ints, most: int) -> Flips:
    """Return the `most` moves in each of `rows` that lower the Lagrangian furthest."""
    alphas, minima = likelihood.kernel.alphas, minima.take(rows)
    point = minima.point(likelihood)
    change = point.rates.finite_changes(1 - point.ratio, GRID) + constraint_changes(point)
    alpha, row = (change.min(axis=1, initial=0.0) < -LEAST_GAIN).nonzero()
    if not len(row):
        return Flips(row, row, GRID[:0], GRID[:0])
    parameter = alphas.start + alpha
    now, lower, upper = (
        array[parameter, row, None] for array in (minima.theta, minima.lower, minima.upper)
    )
    gains = np.where((lower <= GRID) & (upper >= GRID), -change[alpha, :, row], 0.0)

    # Each α offers its best point to the left, and its best to the right.
    sides = now - SHORTEST_MOVE > GRID, now + SHORTEST_MOVE < GRID
    gains = np.concatenate([np.where(side, gains, 0.0) for side in sides])
    parameter, row, gain = np.tile(parameter, 2), np.tile(row, 2), gains.max(axis=1)
    best = best_of_each_row(row, gain, most)
    best = best[gain[best] > LEAST_GAIN]
    return Flips(rows[row[best]], parameter[best], GRID[gains[best].argmax(axis=1)], gain[best])


def mirrored_starts(likelihood: Likelihood, minima: Minima, rows: Ints) -> Starts:
    """Return the mirror image of large pulls, which may change sides only all together."""
    alphas = likelihood.kernel.alphas
    rows = rows[(minima.theta[alphas, rows] ** 2).sum(axis=0) > LARGE_PULLS]
    theta = minima.theta[:, rows]
    theta[alphas] *= -1
    return Starts(rows, theta)
