"""The correlation matrix of a fit, within a size that can be held and read."""

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.best_fit import BestFit
from hepfit.model.auxiliary import constrained

# With more per-bin parameters than this, the correlation matrix leaves them out.
MOST_LOCAL = 500
# If it would still have more than this many and MOST_LOCAL together, it keeps this many: the free
# parameters, and those most correlated with the POI. Its size grows with their square.
MOST_CORRELATED = 1000


def correlation_matrix(best: BestFit) -> tuple[list[str], Floats]:
    """Return the labels of the determined parameters, and their correlations."""
    model, sigma, shared = best.model, best.sigma, best.model.likelihood.kernel.shared
    listing = np.array(model.listing)
    wanted = best.determined.copy()
    if len(sigma) - shared > MOST_LOCAL:
        wanted[shared:] = False
    kept = listing[wanted[listing]]
    if len(kept) > MOST_CORRELATED + MOST_LOCAL:
        with_poi = abs(best.covariances([best.fitter.index])[kept, 0]) / sigma[kept]
        merit = np.where(constrained(model)[kept], with_poi, np.inf)
        kept = kept[np.sort((-merit).argsort(kind="stable")[:MOST_CORRELATED])]
    matrix = np.zeros((0, 0))
    if len(kept):
        covariance = best.covariances(kept)[kept]
        matrix = (covariance + covariance.T) / 2 / sigma[kept] / sigma[kept, None]
        np.fill_diagonal(matrix, 1.0)
    return [model.labels[index] for index in kept], matrix
