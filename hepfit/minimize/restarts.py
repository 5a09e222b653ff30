"""When to stop the restart of a fit early, because it will not beat the known minimum.

Nearly all restarts end like that, so this is most of what keeps a search cheap.
"""

import numpy as np

from hepfit.arrays import Bools
from hepfit.minimize.problems import Minima
from hepfit.minimize.state import State
from hepfit.model.likelihood import Likelihood

# A fit is taken to gain at most this many times what its next step promises.
SAFETY_FACTOR = 30
# More than a barrier adds to −ln L.
BARRIER_ALLOWANCE = 1.0

# A restart is back in the known minimum's basin if −ln L is within RETURNED, and every α is within
# half its own size, so on the same side of a kink at 0, but within this range of distances.
RETURNED = 0.1
RETURNED_ALPHA = 0.03, 0.15


def settling_higher(state: State, known: Minima) -> Bools:
    """Return the restarts that have as good as converged, to a higher minimum."""
    excess = state.value - known.value
    excess[state.walled.any(axis=0)] -= BARRIER_ALLOWANCE
    return known.converged & (abs(state.decrement) < excess / SAFETY_FACTOR) & (excess < np.inf)


def returning(likelihood: Likelihood, trials: Minima, known: Minima) -> Bools:
    """Return the restarts that are on their way back to the known minimum."""
    kernel = likelihood.kernel
    if likelihood.turns:  # minima of about the same depth may differ in no α at all
        return np.zeros(len(trials), dtype=bool)
    excess = trials.value - known.value
    near = known.converged & (excess > 0) & (excess < RETURNED)
    if near.any():
        alpha = known.theta[kernel.alphas]
        distance = abs(trials.theta[kernel.alphas] - alpha)
        near &= (distance < (abs(alpha) / 2).clip(*RETURNED_ALPHA)).all(axis=0)
    return near
