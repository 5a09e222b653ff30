"""The range of μ in which no rate has to be negative."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.fitter import Fitter
from hepfit.inference.scale import rough_uncertainty
from hepfit.minimize import LOOSE
from hepfit.model.likelihood import Data

Found = TypeVar("Found")

# An edge further than this many standard deviations from the best fit matters to nothing.
FARTHEST = 100.0
# These find an edge to a part in 10⁹.
HALVINGS = 30


def edge(fitter: Fitter, data: Data, theta: Floats, outside: float) -> float:
    """Return the last μ, on the way from a fit to `outside`, at which some rates are valid."""

    def valid(mu: float) -> bool:
        with np.errstate(all="ignore"):
            if fitter.model.likelihood.rates(fitter.with_mu(theta, mu)).total.min() >= 0:
                return True
        return bool(np.isfinite(fitter.nearest(fitter.fits(data, theta, mu), LOOSE).value[0]))

    if valid(outside):
        return outside
    inside = float(theta[fitter.index, 0])
    for _ in range(HALVINGS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if valid(middle) else (inside, middle)
    return inside


def within_domain(fitter: Fitter, work: Callable[[Fitter], Found]) -> Found:
    """Do work that chooses values of μ freely, with the edges for bounds if it meets one.

    A fit outside the domain is slow to give up, so the edges are sought only then.
    """
    try:
        return work(fitter)
    except ComputationError:
        if fitter.in_formula:
            raise
        data = fitter.model.data
        best = fitter.free(data).theta
        far = FARTHEST * rough_uncertainty(fitter, best[:, 0], data) * np.array([-1.0, 1.0])
        ends = (best[fitter.index] + far).clip(fitter.lowest, fitter.highest).tolist()
        edges = [edge(fitter, data, best, end) for end in ends]
        if edges == ends:
            raise
    span = np.where(np.equal(edges, ends), [fitter.lowest, fitter.highest], edges).tolist()
    return work(Fitter(fitter.model, fitter.minimizer.name, fitter.index, span))
