"""Make a Hessian fit to be solved: of one scale in all parameters, and positive definite."""

import numpy as np

from hepfit.arrays import Floats
from hepfit.model.kernel import LEAST_CURVATURE, RIDGE, Hessian

# The multiples of the constraints' curvature that are added in turn: from one that hardly changes
# the step, to one that outweighs any bin that a double can describe.
SHIFTS = 4.0 ** np.arange(-3, 25)


def equilibrated(hessian: Hessian, added: Floats, ridge: float = RIDGE) -> tuple[Hessian, Floats]:
    """Add to the diagonal, and rescale the parameters so that it is ±1. Return the scale too.

    Adding ∞ holds a parameter: it gets the scale 0, and a 1 alone in its row and column.
    """
    held = np.isinf(added)
    scale = (abs(hessian.diagonal()) + added + LEAST_CURVATURE) ** -0.5
    scaled = hessian.scaled(scale)
    addition = np.ones_like(scale)
    addition[~held] = (added[~held] + LEAST_CURVATURE) * scale[~held] ** 2
    scaled.add_to_diagonal(addition + ridge)
    return scaled, scale


def made_positive(hessian: Hessian, constraint_share: Floats) -> Hessian | None:
    """Add to an equilibrated Hessian's diagonal until it is positive definite, if it can be.

    Adding in proportion to the constraints' share of the diagonal leaves alone the directions that
    the data determine. A free parameter is treated like the best determined of the others.
    """
    share = np.minimum(constraint_share, 1.0)
    share[share == 0] = share.min(where=share > 0, initial=1.0)
    candidate = hessian
    for shift in SHIFTS:
        if candidate.positive_definite:
            return candidate
        candidate = hessian.scaled(np.ones_like(share))  # a copy
        candidate.add_to_diagonal(shift * share)
    return None
