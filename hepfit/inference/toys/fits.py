"""The fits of a batch of toys."""

import math

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.fitter import Fitter
from hepfit.minimize.problems import Minima
from hepfit.model.likelihood import Data

# The precision of a toy's −2 ln L.
TOLERANCE = 1e-5


def minima(fitter: Fitter, data: Data, start: Floats, mu: Floats | float = math.nan) -> Minima:
    """Fit each toy, with μ held unless it is NaN. A fit that fails begins again from cold."""
    found = fitter.minimizer.minimize(fitter.fits(data, start, mu), TOLERANCE)
    failed = (~found.converged).nonzero()[0]
    fitter.minimizer.retry(found, failed, fitter.model.start.repeat(len(failed), 1), TOLERANCE)
    return found


def signed_roots(
    fitter: Fitter, data: Data, start: Floats, mu: Floats | float, side: int = 0
) -> Floats:
    """Return √(−2 ln λ(μ)) of each toy with the sign of μ − μ̂, or NaN where a fit failed.

    With a `side` of ±1, roots of the other sign are 0, which spares their free fits.
    """
    held = minima(fitter, data, start, mu)
    roots = np.where(held.converged, 0.0, np.nan)
    slope = held.gradient[fitter.index]
    if len(rows := (held.converged & (side * slope >= 0)).nonzero()[0]):
        held = held.take(rows)
        # From there the free fit can only go down, so the ratio is never negative.
        free = minima(fitter, data.take(rows), held.theta)
        size = np.sqrt(2 * np.maximum(held.value - free.value, 0.0))
        sign = np.sign(held.theta[fitter.index] - free.theta[fitter.index])
        roots[rows] = np.where(free.converged, size * sign * (side * sign >= 0), np.nan)
    return roots
