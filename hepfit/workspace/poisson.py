"""The Poisson term of a count, as half a deviance."""

from __future__ import annotations  # naming np.random would import it

import math

import numpy as np

from hepfit.arrays import NEGLIGIBLE, Floats, column_dot

# A rate is raised to this before a division, so that 0/0 in an empty bin is 0.
SMALLEST_RATE = 1e-130
# From this count on, Stirling's series avoids the cancellation in ln n! + n − n ln n.
STIRLING_COUNT = 1e4
# NumPy's sampler ends near 1e19, and from this rate on a Gaussian is as good.
GAUSSIAN_RATE = 1e15


def poisson_deviance(counts: Floats, rates: Floats) -> Floats:
    """Return Σ ν − n − n ln(ν/n) for each row, or ∞ where a rate is outside the domain.

    It is summed as n (r − 1 − ln r) with r = ν/n, which loses no precision at large n.
    """
    filled = counts > 0
    scale = counts + ~filled
    ratio = rates / scale
    terms = np.log(np.maximum(ratio, SMALLEST_RATE))
    terms *= filled
    ratio -= filled
    ratio -= terms
    total = column_dot(scale, ratio)
    total[~(rates.min(axis=0, initial=0.0) > -NEGLIGIBLE)] = np.inf
    return total


def poisson_constant(counts: Floats) -> float:
    """Return −ln Poisson(n | n), summed: what the deviance leaves out."""
    return sum(
        math.lgamma(n + 1) + n - n * math.log(n)
        if n < STIRLING_COUNT
        else math.log(2 * math.pi * n) / 2 + 1 / (12 * n)
        for n in counts.tolist()
        if n > 0
    )


def poisson_counts(rates: Floats, generator: np.random.Generator) -> Floats:
    """Draw a count for each rate."""
    huge = rates > GAUSSIAN_RATE
    counts = generator.poisson(np.where(huge, 0.0, rates)).astype(float)
    counts[huge] = generator.normal(rates[huge], np.sqrt(rates[huge]))
    return counts
