"""Global impacts: how far the POI moves with each auxiliary measurement (arXiv:2307.04007)."""

from functools import partial

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, slices
from hepfit.inference.best_fit import BestFit
from hepfit.inference.uncertainties import AGREEMENT
from hepfit.minimize import REFIT
from hepfit.model.auxiliary import centres, constrained, prior_widths
from hepfit.model.likelihood import Data
from hepfit.parallel import Pool
from hepfit.studies.uncertainty.ranking import linear_impacts

# Two parts of an uncertainty agree if they differ by less than this share of the whole.
SMALL_SHARE = 0.01


def agrees(local: Floats | float, finite: Floats | float, total: float) -> Bools:
    """Say whether a part of the `total` that a derivative gives may stand for the finite one."""
    tolerance = np.maximum(AGREEMENT * np.abs(finite), SMALL_SHARE * total)
    return np.asarray(np.abs(np.abs(local) - np.abs(finite)) <= tolerance)


def global_impacts(best: BestFit, total: float, postfit: Floats, pool: Pool) -> Floats:
    """Return cov(μ, θ)/σ₀ of each constrained parameter, and NaN for the others.

    The measurement of a formula g has cov(μ, g)/σ₀, in the place of its datum.

    `postfit` has the sizes of the post-fit impacts, or NaN. Where they cast doubt on the
    covariance, the fit is repeated with the auxiliary measurement at ±σ₀. If the mean size of those
    two moves disagrees, it is given instead.
    """
    poi = best.fitter.index
    precision = np.sqrt(abs(best.curvature.point.penalty_curvature[:, 0]))
    exists = constrained(best.model) & best.determined[poi]
    shifts = np.where(exists, best.covariances([poi])[:, 0] * precision, np.nan)
    if (joint := best.model.likelihood.joint) and best.determined[poi]:
        at_best = joint.at(best.minimum.theta, best.minimum.auxiliary)
        of_formulas = at_best.push_forward(best.covariances([poi])) / joint.width
        shifts[joint.data] = of_formulas[joint.measured, 0]
    # A parameter that the fit has widened would move by more than the post-fit refits have tried.
    widened = best.sigma * precision > 1 + AGREEMENT
    unproven = widened | ~agrees(linear_impacts(best), postfit, total)
    if not len(doubtful := np.flatnonzero(exists & np.isfinite(postfit) & unproven)):
        return shifts
    blocks = [doubtful[part] for part in slices(len(doubtful), best.fitter.batch_rows // 2)]
    up, down = np.hstack(pool.map(partial(_moves, best), blocks, "Global impacts"))
    finite = np.copysign((abs(up) + abs(down)) / 2, np.where(abs(up) >= abs(down), up, -down))
    stands = np.isnan(finite) | agrees(shifts[doubtful], finite, total)
    shifts[doubtful] = np.where(stands, shifts[doubtful], finite)
    return shifts


def _moves(best: BestFit, block: Ints) -> Floats:
    """Return how the POI moves as each auxiliary measurement goes up and down, as (2, block)."""
    model, fitter = best.model, best.nearby()
    places = np.tile(block, 2), np.arange(2 * len(block))
    steps = np.concatenate([sign * prior_widths(model)[block] for sign in (1, -1)])
    shifted = centres(model)[:, None].repeat(len(steps), axis=1)
    shifted[places] += steps
    auxiliary = model.data.auxiliary.repeat(len(steps), axis=1)
    auxiliary[places] = model.likelihood.asimov(shifted.clip(*fitter.bounds)).auxiliary[places]
    data = Data(model.data.counts.repeat(len(steps), axis=1), auxiliary)
    minima = fitter.nearest(fitter.fits(data, best.minimum.theta), REFIT)
    moves = np.where(minima.converged, minima.theta[fitter.index], np.nan)
    result: Floats = moves.reshape(2, -1) - best.theta[fitter.index]
    return result
