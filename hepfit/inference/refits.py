"""Batches of fits near the best one, in which each row holds parameters of its own."""

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.inference.best_fit import BestFit
from hepfit.minimize import LOOSE, REFIT, Minima


def refits(best: BestFit, indices: Ints, values: Floats, start: Floats | None = None) -> Minima:
    """Fit with the parameters `indices` held at `values`, both (held, rows). Check `converged`.

    By default each fit starts where the covariance predicts its minimum.
    """
    fitter = best.nearby().within(best.bounds_holding(indices))
    start = _predicted(best, indices, values) if start is None else start
    fits = fitter.holding(best.model.data, start, indices, values)
    return fitter.minimizer.minimize(fits, REFIT, [best.minimum.theta, best.model.start])


def lower_start(best: BestFit, minima: Minima) -> Floats | None:
    """Return the parameters of a refit that lies below the best fit, if there is one."""
    values = minima.converged_value
    if values.min(initial=np.inf) < best.minimum.value[0] - LOOSE.tolerance:
        return minima.theta[:, [values.argmin()]]
    return None


def extremes(best: BestFit, minima: Minima) -> Floats:
    """Return each parameter's least and greatest value in some refits, for the notes on bounds."""
    theta = np.hstack([best.minimum.theta, minima.theta[:, minima.converged]])
    return np.column_stack([theta.min(axis=1), theta.max(axis=1)])


def _predicted(best: BestFit, indices: Ints, values: Floats) -> Floats:
    rows = np.arange(values.shape[1])
    distinct, places = np.unique(indices, return_inverse=True)
    columns = best.covariances(distinct)[:, places.reshape(indices.shape)]  # (P, held, R)
    blocks = columns[indices, :, rows].transpose(1, 0, 2)
    # The pseudo-inverse passes over a parameter on a bound, which has no covariance.
    forces = np.linalg.pinv(blocks) @ (values - best.theta[indices]).T[..., None]
    start: Floats = best.minimum.theta + np.einsum("phr,rh->pr", columns, forces[..., 0])
    return start
