"""Jeffreys's prior: √I(μ), where I is the information that the nuisance parameters leave about μ.

It is that of pre-fit Asimov data, so the prior does not depend on the observation.
"""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import Akima1DInterpolator

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.fitter import Fitter
from hepfit.minimize.steps import FLOOR, solve_normal

# A gap of the table is halved while its middle is this far from a straight line.
TOLERANCE = 3e-3
NARROWEST, MOST_POINTS = 1e-11, 3000


def jeffreys(fitter: Fitter) -> Callable[[Floats], Floats]:
    """Return ln √I(μ). Past a value at which a pre-fit rate turns negative, it stays level."""
    model, lowest = fitter.model, fitter.lowest
    start = fitter.with_mu(model.nominal, max(lowest, 0.0))
    width = fitter.width(start[:, 0], model.likelihood.asimov(start))
    distance = (width + abs(lowest)) * np.geomspace(1e-10, 1e8, 145)
    # From a distant lower bound, those steps would pass over all that happens near 0.
    distance = np.append(distance, [-lowest] * (lowest < 0))
    t = np.unique(np.log(distance.clip(max=fitter.highest - lowest)))
    values = _log_root(fitter, lowest + np.exp(t))
    left, right = np.arange(len(t) - 1), np.arange(1, len(t))
    while len(left) and len(t) < MOST_POINTS:
        middle, new = len(t) + np.arange(len(left)), (t[left] + t[right]) / 2
        t, values = np.append(t, new), np.append(values, _log_root(fitter, lowest + np.exp(new)))
        three = values[[left, middle, right]]
        rough = ~(abs([0.5, -1, 0.5] @ three) < TOLERANCE) & ~np.isnan(three).all(axis=0)
        rough &= t[right] - t[left] > NARROWEST
        left, right = np.r_[left[rough], middle[rough]], np.r_[middle[rough], right[rough]]
    known = t.argsort()
    if len(known := known[~np.isnan(values[known])]) < 2:
        raise ComputationError(
            f"there is no Jeffreys prior, because a pre-fit rate is negative at every {fitter.name}"
        )
    table = Akima1DInterpolator(t[known], values[known], method="makima")
    return lambda mu: table(np.log(mu - lowest).clip(*t[known[[0, -1]]]))


def _log_root(fitter: Fitter, mu: Floats) -> Floats:
    """Return ln √I, or NaN where there are no Asimov data."""
    likelihood, theta = fitter.model.likelihood, fitter.model.nominal.repeat(len(mu), axis=1)
    theta[fitter.index] = mu
    values = np.full(len(mu), np.nan)
    with np.errstate(all="ignore"):
        counts = likelihood.asimov(theta).counts
        valid = (counts >= 0).all(axis=0) & (counts < 1e100).all(axis=0)
        if valid.any():
            point = likelihood.at(theta := theta[:, valid], likelihood.asimov(theta))
            held = fitter.bounds[0] == fitter.bounds[1]
            curvature = np.where(held, np.inf, point.penalty_bend + FLOOR)
            weight = (point.rates.total > 0) / point.positive_rates
            unit = fitter.with_mu(np.zeros_like(theta), 1.0)
            variance = solve_normal(point.rates.jacobian, weight, curvature, unit)[fitter.index]
            values[valid] = -np.log(np.where(variance > 0, variance, np.nan)) / 2
    return values
