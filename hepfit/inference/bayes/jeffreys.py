"""Jeffreys's prior: √I(μ), where I is the information that the nuisance parameters leave about μ.

It is that of pre-fit Asimov data, so the prior does not depend on the observation.
"""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import Akima1DInterpolator

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.fitter import Fitter
from hepfit.inference.scale import rough_uncertainty
from hepfit.model.kernel import LEAST_CURVATURE

# The table begins with eight points a decade, in widths of the likelihood from μ's lower bound.
FIRST_DISTANCES = np.geomspace(1e-10, 1e8, 145)
# A gap is halved while its middle is this far from a straight line, down to this width in ln μ.
TOLERANCE, NARROWEST = 3e-3, 1e-11
MOST_POINTS = 3000
# The square of a larger rate's slope could overflow.
LARGEST_RATE = 1e100


def jeffreys(fitter: Fitter) -> Callable[[Floats], Floats]:
    """Return ln √I(μ). Past a value at which a pre-fit rate turns negative, it stays level."""
    model, lowest = fitter.model, fitter.lowest
    start = fitter.with_mu(model.nominal, max(lowest, 0.0))
    width = rough_uncertainty(fitter, start[:, 0], model.likelihood.asimov(start))
    distance = (width + abs(lowest)) * FIRST_DISTANCES
    if lowest < 0:  # from a distant bound, those steps would pass over all that happens near 0
        distance = np.append(distance, -lowest)
    t = np.unique(np.log(distance.clip(max=fitter.highest - lowest)))
    t, values = _refined(lambda t: _log_root_information(fitter, lowest + np.exp(t)), t)
    t, values = t[~np.isnan(values)], values[~np.isnan(values)]
    if len(t) < 2:
        raise ComputationError(
            f"there is no Jeffreys prior, because a pre-fit rate is negative at every {fitter.name}"
        )
    table = Akima1DInterpolator(t, values, method="makima")
    return lambda mu: table(np.log(mu - lowest).clip(t[0], t[-1]))


def _refined(function: Callable[[Floats], Floats], t: Floats) -> tuple[Floats, Floats]:
    """Return rising points and their values, closer wherever the function bends or ends."""
    values = function(t)
    left, right = np.arange(len(t) - 1), np.arange(1, len(t))
    while len(left) and len(t) < MOST_POINTS:
        middle, new = len(t) + np.arange(len(left)), (t[left] + t[right]) / 2
        t, values = np.append(t, new), np.append(values, function(new))
        straight = abs((values[left] + values[right]) / 2 - values[middle]) < TOLERANCE
        undefined = np.isnan(values[[left, middle, right]]).all(axis=0)
        rough = ~straight & ~undefined & (t[right] - t[left] > NARROWEST)
        left, right = np.r_[left[rough], middle[rough]], np.r_[middle[rough], right[rough]]
    order = t.argsort()
    return t[order], values[order]


def _log_root_information(fitter: Fitter, mu: Floats) -> Floats:
    """Return ln √I, or NaN where there are no Asimov data."""
    likelihood, theta = fitter.model.likelihood, fitter.model.nominal.repeat(len(mu), axis=1)
    theta[fitter.index] = mu
    values = np.full(len(mu), np.nan)
    with np.errstate(all="ignore"):
        counts = likelihood.asimov(theta).counts
        valid = ((counts >= 0) & (counts < LARGEST_RATE)).all(axis=0)
        if not valid.any():
            return values
        theta = theta[:, valid]
        point = likelihood.at(theta, likelihood.asimov(theta))
        held = fitter.bounds[0] == fitter.bounds[1]
        curvature = np.where(held, np.inf, point.penalty_curvature + LEAST_CURVATURE)
        weight = np.where(point.rates.total > 0, 1 / point.positive_rates, 0.0)
        unit = fitter.with_mu(np.zeros_like(theta), 1.0)
        variance = point.solve_normal(weight, curvature, unit)[fitter.index]
        values[valid] = -np.log(np.where(variance > 0, variance, np.nan)) / 2
    return values
