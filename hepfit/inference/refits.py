"""Batches of fits near the best one, in which each row holds parameters of its own."""

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.inference.best_fit import BestFit
from hepfit.minimize import LOOSE, REFIT, SURVEY, Fits, Minima

# The search for the ends of intervals gives up after this many batches.
ROUNDS = 12


def refits(best: BestFit, indices: Ints, values: Floats) -> Minima:
    """Fit with the parameters `indices` held at `values`, both (held, rows). Check `converged`."""
    fallbacks = best.minimum.theta, best.model.start
    return best.fitter.minimizer.minimize(_held(best, indices, values), REFIT, fallbacks)


def batch_rows(best: BestFit) -> int:
    """Return how many refits to make at once. No result may depend on the number of workers."""
    return int(np.clip(2**19 // (len(best.theta) + len(best.model.masked)), 16, 512))


def lower_start(best: BestFit, minima: Minima) -> Floats | None:
    """Return the parameters of a refit that lies below the best fit, if there is one."""
    values = np.where(minima.converged, minima.value, np.inf)
    if values.min(initial=np.inf) < best.minimum.value[0] - LOOSE.tolerance:
        return minima.theta[:, [values.argmin()]]
    return None


def poi_uncertainty(best: BestFit) -> float:
    """Return the POI's standard deviation.

    Where a rate is 0, the curvature holds only along that edge and knows nothing of the empty bin.
    If that matters, the longer side of the profile's interval takes its place.
    """
    index = best.fitter.index
    if best.emptied is None:
        return float(best.sigma[index])
    sides = abs(interval_ends(best, [index], 1.0)[:, 0] - best.theta[index])
    longer = float(np.fmax.reduce(sides))
    return longer if longer > 1.2 * best.sigma[index] else float(best.sigma[index])


def interval_ends(best: BestFit, parameters: list[int], sigmas: float) -> Floats:
    """Return where the profile of each parameter reaches `sigmas`, or a bound, as (2, parameters).

    An end is NaN if the parameter is undetermined, or if the rates turn negative before it.
    """
    indices, signs = np.tile(parameters, 2), np.repeat([-1.0, 1.0], len(parameters))
    room = abs(best.fitter.bounds[:, parameters, 0].ravel() - best.theta[indices])
    distance = np.minimum(sigmas * best.sigma[indices], room)
    found = np.full(len(indices), np.nan)
    for _ in range(ROUNDS):
        if not len(rows := (np.isnan(found) & np.isfinite(distance)).nonzero()[0]):
            break
        steps = signs[rows] * distance[rows]
        factor = _stretch(best, indices[rows], steps, sigmas)
        done = (abs(factor - 1) < 0.005) | ((factor > 1) & (distance[rows] == room[rows]))
        distance[rows] = np.minimum(distance[rows] * factor, room[rows])
        found[rows[done]] = (best.theta[indices] + signs * distance)[rows[done]]
    return found.reshape(2, -1)


def _stretch(best: BestFit, indices: Ints, steps: Floats, sigmas: float) -> Floats:
    """Return the factor that takes each step to `sigmas`, if −2 ln λ is a power of the step."""
    fits = _held(best, indices[None], (best.theta[indices] + steps)[None])
    minima = best.fitter.minimizer.minimize(fits, SURVEY)
    rise = np.where(minima.converged, minima.value - best.minimum.value, 1.0).clip(1e-9)
    power = (minima.gradient[indices, np.arange(len(steps))] * steps / rise).clip(0.3, 10)
    factor = (sigmas**2 / 2 / rise) ** (1 / power)
    return np.where(minima.converged, factor.clip(0.03, 30), 0.6)


def _held(best: BestFit, indices: Ints, values: Floats) -> Fits:
    """Return the fits, each to start where the covariance predicts its minimum."""
    rows = np.arange(values.shape[1])
    distinct, places = np.unique(indices, return_inverse=True)
    columns = best.covariances(distinct)[:, places.reshape(indices.shape)]  # (P, held, R)
    blocks = columns[indices, :, rows].transpose(1, 0, 2)
    # The pseudo-inverse passes over a parameter on a bound, which has no covariance.
    forces = np.linalg.pinv(blocks) @ (values - best.theta[indices]).T[..., None]
    start = best.minimum.theta + np.einsum("phr,rh->pr", columns, forces[..., 0])
    fits = best.fitter.fits(best.model.data, start)
    for array in (fits.theta, fits.lower, fits.upper):
        array[indices, rows] = values
    return fits
