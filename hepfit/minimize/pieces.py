"""Minima on a kink, such as a node of a piecewise linear morph, where no gradient vanishes.

Between two kinks the likelihood is smooth, so they are made the bounds of the fit. A parameter that
ends on one is tried on its other side, until that lowers nothing.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from hepfit.arrays import Floats
from hepfit.minimize.problems import Fits, Minima

# A piece ends this share of the kinks' size short of each, so that rounding cannot cross one.
MARGIN = 1e-12
# A fit that presses on a bound ends within this share of that size from it.
PRESSED = 1e-7


def piece_by_piece(
    kinks: Mapping[int, Floats], fits: Fits, minimize: Callable[[Fits], Minima], tolerance: float
) -> Minima:
    """Return each row's nearest minimum, given how to `minimize` where there is no kink."""
    minima = minimize(_within_pieces(kinks, fits))
    rows = np.arange(len(fits))
    for _ in range(sum(map(len, kinks.values())) + 1):
        across = _across(kinks, fits.take(rows), minima.theta[:, rows])
        moved = (across != minima.theta[:, rows]).any(axis=0)
        if not len(rows := rows[moved]):
            break
        trial = minimize(_within_pieces(kinks, replace(fits.take(rows), theta=across[:, moved])))
        lower = np.flatnonzero(trial.value < minima.value[rows] - tolerance)
        minima.put(rows := rows[lower], trial.take(lower))
    return replace(minima, lower=fits.lower, upper=fits.upper)


def _size(values: Floats) -> float:
    return float(abs(values).max()) or 1.0


def _within_pieces(kinks: Mapping[int, Floats], fits: Fits) -> Fits:
    """Narrow each parameter's bounds to the kinks on either side of it."""
    lower, upper = fits.lower.copy(), fits.upper.copy()
    for column, values in kinks.items():
        margin, theta = MARGIN * _size(values), fits.theta[column]
        ends = np.concatenate([[-np.inf], values, [np.inf]])
        # On a kink that is its upper bound too, a parameter belongs to the piece below.
        inside = np.minimum(theta, fits.upper[column] - 2 * margin)
        own = fits.lower[column], fits.upper[column]
        piece = values.searchsorted(inside + margin / 2, "right")
        lower[column] = (ends[piece] + margin).clip(*own)
        upper[column] = (ends[piece + 1] - margin).clip(*own)
    return Fits(fits.theta.clip(lower, upper), lower, upper, fits.counts, fits.auxiliary)


def _across(kinks: Mapping[int, Floats], fits: Fits, theta: Floats) -> Floats:
    """Move each parameter that rests on a kink to its other side."""
    theta = theta.copy()
    for column, values in kinks.items():
        step = PRESSED * _size(values)
        kink = values[abs(theta[column] - values[:, None]).argmin(axis=0)]
        inner = (fits.lower[column] < kink - step) & (kink + step < fits.upper[column])
        rests = inner & (abs(theta[column] - kink) < step)
        theta[column, rests] = (kink - np.copysign(step, theta[column] - kink))[rests]
    return theta
