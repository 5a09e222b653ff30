"""Find the bounds that cut into a posterior."""

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.laplace import Laplace
from hepfit.workspace.parameters import UNIFORM_KINDS

# A bound cuts if the last STRIP standard deviations before it hold more than SHARE of the
# probability. A Gaussian's bound then lies within 2.5σ, and takes more than 0.6% away.
STRIP, SHARE = 0.2, 0.0045
# A bound within this many standard deviations of 0 stands for it, as that of a gmN does.
NEAR_ZERO = 1e-3


def cut_nuisances(laplace: Laplace, points: Floats, weights: Floats) -> list[str]:
    """Name the parameters that a bound cuts, given weighted points (nuisances, n) of the posterior.

    A factor cannot be negative, and a uniform prior is meant to end, so neither counts.
    """
    weights = weights / weights.sum()
    deviations = np.sqrt((points - points @ weights[:, None]) ** 2 @ weights)[:, None]
    lower, upper = [(abs(points - side) < STRIP * deviations) @ weights for side in laplace.bounds]
    natural = abs(laplace.bounds[0, :, 0]) <= NEAR_ZERO * deviations[:, 0]
    natural[laplace.gammas] = (laplace.bounds[0, laplace.gammas] == laplace.priors.zero)[:, 0]
    parameters = [laplace.fitter.model.parameters[index] for index in laplace.nuisances]
    uniform = np.array([item.kind in UNIFORM_KINDS for item in parameters], bool)
    for row, item in enumerate(parameters):
        # ROOT's gamma constraint on an α starts where its factor is 0.
        if item.constraint == "gamma":
            natural[row] |= np.isclose(laplace.bounds[0, row, 0], -np.sqrt(item.width))
    return laplace.labels((((lower > SHARE) & ~natural) | (upper > SHARE)) & ~uniform)


def cuts_poi(density: Density, lowest: float, highest: float) -> bool:
    """Say whether the range of μ cuts its posterior, other than at 0."""
    strip = STRIP * density.deviation
    inside_lowest, inside_highest = density.tail(np.array([lowest + strip, highest - strip]))
    return bool(inside_highest > SHARE or (lowest != 0 and 1 - inside_lowest > SHARE))
