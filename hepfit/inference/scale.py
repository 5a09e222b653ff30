"""How far μ must move to matter, which tells every search where to begin."""

import math

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.fitter import Fitter
from hepfit.minimize import trial_values
from hepfit.model.kernel import LEAST_CURVATURE
from hepfit.model.likelihood import Data

# A variance beyond this is that of the least curvature, which stands for no information at all.
NO_INFORMATION = 0.01 / LEAST_CURVATURE
# Rates that come back by this many Poisson widths as μ goes on can allow a second range.
RETURN = 0.5
# A profile has no structure within this many Poisson widths. But another parameter may give μ an
# effect that it now lacks, so one in so many trial values is kept: about one in two decades.
RESOLVED, SPARSEST = 0.25, 10
# A free factor counts as if a constraint gave it this many times its own size for a width.
FREE_WIDTH = 2.0


def rough_uncertainty(fitter: Fitter, theta: Floats, data: Data) -> float:
    """Estimate μ's uncertainty at a point, from the Fisher information."""
    if fitter.in_formula:
        return _finite_step(fitter, theta)
    point = fitter.model.likelihood.at(theta[:, None], data)
    unit = fitter.with_mu(np.zeros_like(point.theta), 1.0)
    # A free factor that the data cannot tell from μ makes up for it only until it reaches 0.
    free = (point.penalty_curvature == 0) & (unit == 0)
    curvature = np.where(free, FREE_WIDTH**-2 / (point.theta**2 + 1), point.penalty_curvature)
    held = fitter.bounds[0] == fitter.bounds[1]
    curvature = np.where(held, np.inf, curvature + LEAST_CURVATURE)
    # One more event, shared between the bins, gives a model with no background a scale too.
    weight = 1 / (point.positive_rates + 1 / len(point.positive_rates))
    jacobian, weight = point.jacobian, point.row_weights(weight)
    variance = jacobian.solve_normal(weight, curvature, unit)[fitter.index, 0]
    if not 0 < variance < NO_INFORMATION:  # rounding may be to blame, so hold the others
        variance = 1 / ((weight * jacobian.push_forward(unit) ** 2).sum() + LEAST_CURVATURE)
    if not variance < NO_INFORMATION:
        raise ComputationError(
            f"no rate depends on {fitter.name}, so the data say nothing about it; "
            "check the signal's yields, or choose another parameter with --poi"
        )
    return math.sqrt(variance)


def check_rising(fitter: Fitter, theta: Floats) -> None:
    """Refuse a method that finds one limit or range, if rates come back as μ goes further."""
    if not fitter.in_formula:
        return
    values, rates = moved_alone(fitter, theta)
    distances, here = _distances(fitter, theta, rates), theta[fitter.index]
    for side in (distances[values >= here], distances[values <= here][::-1]):
        if (np.fmax.accumulate(side) - side > RETURN).any():
            raise ComputationError(
                f"the yields rise and fall with {fitter.name}, so one limit or range cannot "
                "describe what is allowed; `hepfit interval --method wilks` gives every range, "
                "at any --cl"
            )


def moved_alone(fitter: Fitter, theta: Floats) -> tuple[Floats, Floats]:
    """Return values of μ of every size, and the rates there with the other parameters held."""
    values = np.unique(trial_values(theta[[fitter.index]], *fitter.bounds[:, fitter.index]))
    points = theta[:, None].repeat(len(values), axis=1)
    points[fitter.index] = values
    with np.errstate(all="ignore"):
        return values, fitter.model.likelihood.rates(points).total


def telling_values(fitter: Fitter, theta: Floats) -> tuple[Floats, Floats]:
    """Return those of `moved_alone` whose rates differ, and enough others to have every size."""
    values, rates = moved_alone(fitter, theta)
    if fitter.model.likelihood.joint:  # a constraint may tell what the rates do not
        return values, rates
    with np.errstate(all="ignore"):
        strides = np.linalg.norm(np.diff(_in_widths(rates)), axis=0)
    way = np.r_[0.0, np.fmin(strides, RESOLVED).cumsum()] / RESOLVED
    kept = np.diff(way.astype(int), prepend=-1) > 0
    kept[:-1] |= ~(strides < RESOLVED)  # both ends of a long stride
    kept[::SPARSEST] = kept[-1] = True
    kept |= values == theta[fitter.index]
    return values[kept], rates[:, kept]


def _finite_step(fitter: Fitter, theta: Floats) -> float:
    """Return how far μ must go to move the rates by a Poisson width. Its slope may be 0 or ∞."""
    values, rates = moved_alone(fitter, theta)
    distances = _distances(fitter, theta, rates)
    needed = min(1.0, float(np.nanmax(distances)) / 2)
    if not needed > 0:
        raise ComputationError(f"no rate depends on {fitter.name}; check its formulas")
    return float(abs(values - theta[fitter.index])[distances >= needed].min())


def _distances(fitter: Fitter, theta: Floats, rates: Floats) -> Floats:
    """Return how far rates lie from those at `theta`, in Poisson widths."""
    with np.errstate(all="ignore"):
        here = fitter.model.likelihood.rates(theta[:, None]).total
        return np.asarray(np.linalg.norm(_in_widths(rates) - _in_widths(here), axis=0))


def _in_widths(rates: Floats) -> Floats:
    """Return 2√ν, whose Poisson width is 1."""
    return np.asarray(2 * np.sign(rates) * np.sqrt(abs(rates)))
