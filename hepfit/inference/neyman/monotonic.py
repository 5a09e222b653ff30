"""The rule in Feldman and Cousins's tables that an upper limit never rises with the background."""

import math

import numpy as np
from scipy import special

from hepfit.arrays import Bools, Floats
from hepfit.inference.neyman.family import last

# Counts are tried this far beyond the observation or the background: so many, and so many σ more.
COUNTS, SIGMAS = 200, 20


def highest_island(n: float, background: float, alpha: float) -> float:
    """Return the highest signal, in events, to which a larger background makes the limit jump.

    The limit falls with b, except where an island of accepted signals is born above it. Each
    island ends at the mean at which some count k overtakes n in rank.
    """
    start = max(n, background)
    k = math.floor(start) + np.arange(1.0, COUNTS + SIGMAS * math.sqrt(start))

    def overtaking(b: Floats | float) -> Floats:
        """Solve R(k) = R(n) for the Poisson mean, where n ≤ b ≤ k."""
        return np.asarray(k * np.exp((special.xlogy(n, k / b) + b - k) / (k - n)))

    def accepted(b: Floats | float) -> Bools:
        return np.asarray(
            special.pdtr(n, overtaking(b)) + special.pdtrc(k - 1, overtaking(b)) > alpha
        )

    births = last(accepted, k, start)
    return float((overtaking(births) - births).max(where=~accepted(start) & accepted(k), initial=0))
