"""Refuse a posterior that a nuisance parameter's endless flat prior makes improper."""

import math

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.errors import ComputationError, listed
from hepfit.inference.bayes.laplace import Laplace, Peak
from hepfit.inference.bayes.priors import Prior
from hepfit.inference.scale import rough_uncertainty
from hepfit.minimize import SURVEY
from hepfit.model.likelihood import Data

# A free parameter is suspect if its error exceeds this share of its value. So many are tested.
SUSPECT_ERROR, MOST_SUSPECTS = 0.2, 50
# A suspect is held this many times its value and error further out. The posterior is improper if
# it has more than this share of its probability in one e-fold there.
FAR, FAR_SHARE = 1e4, 1e-3
# No volume makes up for this much in ln L.
HOPELESS = 40.0
# The power with which a prior starts is measured between these shares of μ's width.
NEAR_ZERO = np.array([1e-9, 1e-8])
# 1/μ is not integrable, and a power of μ below this keeps weight where no grid reaches.
LOWEST_POWER = -0.6
# A slope that is this share of another is 0 but for the kernel's guard against dividing by 0.
NO_EFFECT = 1e-20
# A factor that a fit has put at 0 would hide the effect of another, so each moves by this much.
OFF_ZERO = 0.5
# The absorber of a signal is sought between these shares of the largest μ that was fitted.
SMALL_AND_LARGE = (1e-5, 1.0)


def endless(laplace: Laplace) -> Bools:
    """Pick the nuisance parameters whose flat prior has no end, and so no normalisation."""
    result: Bools = laplace.flat & np.isinf(laplace.bounds[..., 0]).any(axis=0)
    return result


def check_determined(laplace: Laplace, mu: float) -> None:
    """Refuse a parameter that the data let run to infinity, as one of two factors on a sample."""
    if not (unbounded := endless(laplace)).any():
        return
    peak = laplace.peak(mu)
    if not math.isfinite(peak.value):
        return
    size = abs(peak.theta[laplace.nuisances, 0]) + peak.precision.diagonal() ** -0.5
    errors = np.where(unbounded, peak.widths[:, 0] / size, 0.0)
    count = min((errors > SUSPECT_ERROR).sum(), MOST_SUSPECTS)
    suspects = (-errors).argsort(kind="stable")[:count]
    # Where the fit puts another factor of its sample at 0, a parameter has no effect at all.
    loose = unbounded & (size > 1 / NO_EFFECT)
    for side, direction in enumerate((-1, 1)):
        rows = suspects[np.isinf(laplace.bounds[side, suspects, 0]) & ~loose[suspects]]
        if len(rows):
            loose[rows] = _reaches(laplace, peak, rows, direction * FAR * size[rows])
    if names := listed(laplace.labels(loose)):
        raise ComputationError(
            f"the posterior is improper: the data do not determine {names}, whose prior is flat "
            "without end; give it a range with --bounds, or hold it with --fix"
        )


def _reaches(laplace: Laplace, peak: Peak, rows: Ints, values: Floats) -> Bools:
    """Say for some nuisance parameters whether the posterior still has weight at a far value."""
    fitter, columns = laplace.fitter, np.arange(len(rows))
    fits = fitter.fits(laplace.data, peak.theta.repeat(len(rows), axis=1), peak.theta[fitter.index])
    for array in (fits.theta, fits.lower, fits.upper):
        array[laplace.nuisances[rows], columns] = values
    minima = fitter.minimizer.minimize(fits, SURVEY)
    whole = peak.log_integral
    near = fitter.model.likelihood.at(peak.theta, laplace.data).value
    reached = np.zeros(len(rows), bool)
    for column in np.flatnonzero(minima.value < near + HOPELESS):
        far = laplace.peak_of(minima.take([column]))
        others = np.arange(len(far.precision)) != rows[column]
        part = Peak(far.theta, far.value, far.precision[others][:, others]).log_integral
        log_share = part - whole + math.log(abs(values[column]) / math.sqrt(2 * math.pi))
        reached[column] = log_share > math.log(FAR_SHARE)
    return reached


def signal_factors(laplace: Laplace) -> list[str]:
    """Name the endless parameters that do nothing at μ = 0. Each gives m(μ) a factor 1/μ there."""
    fitter = laplace.fitter
    if not (endless(laplace).any() and fitter.lowest <= 0 <= fitter.highest):
        return []
    theta = laplace.best.theta.repeat(2, axis=1)
    theta[laplace.nuisances] = (theta[laplace.nuisances] + OFF_ZERO).clip(*laplace.bounds)
    theta[fitter.index] = 0.0, rough_uncertainty(fitter, laplace.best.theta[:, 0], laplace.data)
    rates = fitter.model.likelihood.at(theta, Data.join([laplace.data] * 2)).rates
    # Uneven weights, so that effects in different bins do not cancel.
    weights = np.linspace([1, 1], [2, 2], len(rates.total))
    without, with_signal = abs(rates.jacobian.pull_back(weights)[laplace.nuisances]).T
    return laplace.labels(endless(laplace) & (without < NO_EFFECT * with_signal))


def check_near_zero(laplace: Laplace, prior: Prior, width: float) -> None:
    """Refuse a prior that does not vanish at μ = 0 fast enough for the free factors on a signal."""
    if not (prior.lower <= 0 < prior.upper and (names := signal_factors(laplace))):
        return
    logs = prior.log_density(width * NEAR_ZERO)
    if not np.isfinite(logs).all():
        return
    power = np.diff(logs)[0] / np.diff(np.log(NEAR_ZERO))[0] - len(names)
    if power < LOWEST_POWER:
        raise ComputationError(
            f"the posterior is improper under the {prior.name} prior: {listed(names)} can cancel "
            f"any signal, or make up for any small {laplace.fitter.name}, since its own prior is "
            "flat without end; give it a range with --bounds, or hold it with --fix"
        )


def absorber(laplace: Laplace) -> str | None:
    """Name the nuisance parameter that the largest μ squeezes most, since it cancels the signal."""
    if not len(laplace.nuisances):
        return None
    largest = laplace.known[laplace.fitter.index].max()
    small, large = (laplace.peak(share * largest).precision.diagonal() for share in SMALL_AND_LARGE)
    return laplace.labels(np.array([(large / small).argmax()]))[0]
