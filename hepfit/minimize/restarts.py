"""Find starting points from which a fit may reach a lower minimum.

The Poisson terms are convex in the rates. So if a minimum also minimises the Lagrangian
Σ (1 − n/ν̂) ν(θ) + constraints(θ), it is the global one. That is cheap to test one parameter at
a time, and a parameter that fails the test is worth a restart.
"""

from __future__ import annotations  # naming np.random would import it

from collections.abc import Callable
from functools import partial

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.minimize.problems import Minima
from hepfit.model.likelihood import Likelihood, Point
from hepfit.model.modifiers import NEGLIGIBLE, SWEEP
from hepfit.model.rates import Rates

# A parameter is restarted if it can lower the Lagrangian by this much.
GAIN = 1e-3
# Random starts take these forms in turn: how far each α is shaken, and each factor's logarithm.
# A start that leaves the factors alone stays near the minimum, and the others forget it.
SHAKES = np.array(
    [(0.7, 0), (0.3, 0), (1.0, 0), (0.5, 0), (0.3, 2), (1.0, 1), (2.5, 1), (0.7, 2)]
).T


def other_starts(likelihood: Likelihood, minima: Minima, most: int) -> tuple[Ints, Floats]:
    """Return rows of `minima`, up to `most` times each, and a new start for each entry."""
    kernel = likelihood.kernel
    finders: list[Callable[[Likelihood, Minima], tuple[Ints, Floats]]] = [
        partial(_other_starts, most=most)
    ]
    if kernel.turning:
        from hepfit.minimize.turns import turning_starts

        finders.append(turning_starts)
    rows, starts = [np.zeros(0, dtype=np.intp)], [minima.theta[:, :0]]
    for first in range(0, len(minima) * kernel.is_curved, kernel.batch_size):
        part = minima.take(np.arange(first, min(first + kernel.batch_size, len(minima))))
        for find in finders:
            with np.errstate(all="ignore"):
                row, start = find(likelihood, part)
            rows.append(first + row)
            starts.append(start)
    return np.concatenate(rows), np.concatenate(starts, axis=1)


def _other_starts(likelihood: Likelihood, minima: Minima, most: int) -> tuple[Ints, Floats]:
    curved = likelihood.kernel.curved
    point = Point(likelihood, minima.theta, minima.barrier, minima.auxiliary)
    alpha, slope, bend = (
        item[curved] for item in (point.theta, point.penalty_slope, point.penalty_bend)
    )
    # The constraint's change is a parabola in the point of the sweep.
    parabola = [alpha * (alpha * bend / 2 - slope), slope - alpha * bend, bend / 2]
    change = point.rates.sweep(1 - point.ratio)
    change += np.vander(SWEEP, 3, increasing=True) @ np.stack(parabola, axis=1)
    parameter, row = (change.min(axis=1, initial=0.0) < -GAIN).nonzero()
    if not len(row):
        return row, minima.theta[:, :0]
    now, lower, upper = (
        item[curved][parameter, row, None] for item in (point.theta, minima.lower, minima.upper)
    )
    change = change[parameter, :, row] * ((lower <= SWEEP) & (upper >= SWEEP))
    # Each parameter offers its best point to the left, and its best to the right.
    sides = np.concatenate([change * (now - 0.1 > SWEEP), change * (now + 0.1 < SWEEP)])
    parameter, row, now = np.tile(parameter, 2), np.tile(row, 2), np.tile(now[:, 0], 2)
    gain = -sides.min(axis=1)
    order = np.lexsort((-gain, row))
    rank = np.arange(len(order)) - row[order].searchsorted(row[order])
    best = order[(rank < most) & (gain[order] > GAIN)]
    target, now = SWEEP[sides[best].argmin(axis=1)], now[best]
    # The Lagrangian ignores how the data resist, and overshoots: the mirror image starts better.
    reach = np.maximum(abs(now), 0.7) + (target * now > 0)
    start = minima.theta[:, row[best]]
    start[curved][parameter[best], np.arange(len(best))] = target.clip(-reach, reach)
    return row[best], start


def distant_starts(
    likelihood: Likelihood, minima: Minima, cold: Floats | None
) -> tuple[Ints, Floats]:
    """Return rows, with a start at `cold` and, where the pulls are large, at their mirror image.

    Many one-sided systematics can change sides together where none does alone.
    """
    curved = likelihood.kernel.curved
    rows = ((minima.theta[curved] ** 2).sum(axis=0) > 4).nonzero()[0]
    starts = minima.theta[:, rows]
    starts[curved] *= -1
    if cold is None:
        return rows, starts
    return np.r_[rows, : len(minima)], np.hstack([starts, cold.repeat(len(minima), axis=1)])


def vanished(likelihood: Likelihood, minima: Minima) -> Bools:
    """Return the factors that fits have driven to 0, as (factors, R).

    Such a factor hides its sample, so the sample's other parameters have no slope to follow.
    """
    own = likelihood.kernel.scales
    return (abs(minima.theta[own]) < 1e-9) & (minima.lower[own] < minima.upper[own])


def scattered_starts(
    likelihood: Likelihood, minima: Minima, count: int, signal: int, seed: int = 0
) -> Floats:
    """Return `count` random starts for each row, with the factors that vanished brought back."""
    kernel, starts = likelihood.kernel, minima.theta.repeat(count, axis=1)
    generator = np.random.default_rng(seed)  # a fit must give the same result every time
    shake, spread = np.tile(SHAKES[:, np.arange(count) % SHAKES.shape[1]], len(minima))
    noise = generator.normal(size=starts.shape)
    alpha = starts[kernel.curved]
    alpha *= generator.integers(-1, 2, alpha.shape) * (spread == 0)
    alpha += noise[kernel.curved] * shake
    # In a lower minimum, no constraint can cost more than all of this one's value.
    bend = Point(likelihood, minima.theta, minima.counts, minima.auxiliary).penalty_bend
    reach = np.sqrt(np.minimum(2 * abs(minima.value) / (bend + NEGLIGIBLE), 2.0))
    anew = minima.lower >= 0
    anew[kernel.scales], anew[kernel.curved] = True, False
    # The factors begin again around 1, but for the signal's, which may have any scale.
    centres = np.where((np.arange(len(starts)) == signal)[:, None], starts, 1.0)
    drawn = centres * np.exp(noise * spread * reach.repeat(count, axis=1))
    starts = np.where(anew.repeat(count, axis=1) & (spread > 0), drawn, starts)
    if (lost := vanished(likelihood, minima).repeat(count, axis=1)).any():
        starts = starts.clip(minima.lower.repeat(count, axis=1), minima.upper.repeat(count, axis=1))
        _revive(likelihood, starts, lost, minima.counts.repeat(count, axis=1), generator)
    return starts


def _revive(
    likelihood: Likelihood,
    starts: Floats,
    lost: Bools,
    counts: Floats,
    generator: np.random.Generator,
) -> None:
    """Set each lost factor so that its samples move the rates by a few standard deviations."""
    columns = likelihood.kernel.scales
    factors, wanted = starts[columns], generator.lognormal(1.0, 1.0, lost.shape)
    factors[lost] = 1.0
    # Lost factors may multiply each other, so each goes only part of the way at a time.
    for _ in range(5):
        jacobian = Rates(likelihood.kernel, starts).jacobian
        effect = abs(factors) * jacobian.information_diagonal(1 / (counts + 1))[columns] ** 0.5
        factors *= np.where(lost & (effect > NEGLIGIBLE), wanted / (effect + NEGLIGIBLE), 1) ** 0.5
