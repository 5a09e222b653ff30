"""The range of the POI in which no rate has to be negative."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.fitter import Fitter
from hepfit.minimize import LOOSE
from hepfit.model.rates import Rates

Found = TypeVar("Found")

# An edge is sought up to this many widths of the likelihood from the best fit, in so many halvings.
FARTHEST, HALVINGS = 100.0, 30


def within_domain(fitter: Fitter, work: Callable[[Fitter], Found]) -> Found:
    """Do work that tests values of μ, with the edges of the domain for bounds if it meets one.

    A fit outside the domain is slow to give up, so the edges are sought only then.
    """
    try:
        return work(fitter)
    except ComputationError:
        best = fitter.free(fitter.model.data).theta
        span = [_edge(fitter, best, bound) for bound in (fitter.lowest, fitter.highest)]
        if span == [fitter.lowest, fitter.highest]:
            raise
    return work(Fitter(fitter.model, fitter.minimizer.name, fitter.index, span))


def _edge(fitter: Fitter, theta: Floats, bound: float) -> float:
    """Return the last μ, on the way from a fit to a bound, at which some rates are valid."""
    data, inside = fitter.model.data, float(theta[fitter.index, 0])
    reach = FARTHEST * fitter.width(theta[:, 0], data)
    outside = min(max(bound, inside - reach), inside + reach)

    def valid(mu: float) -> bool:
        if Rates(fitter.model.likelihood.kernel, fitter.with_mu(theta, mu)).total.min() >= 0:
            return True
        return bool(np.isfinite(fitter.nearest(fitter.fits(data, theta, mu), LOOSE).value[0]))

    if fitter.turning or valid(outside):
        return bound
    for _ in range(HALVINGS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if valid(middle) else (inside, middle)
    return inside
