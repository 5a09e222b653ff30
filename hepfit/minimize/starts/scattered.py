"""Random starts, for the minima that no cheap test foresees."""

from __future__ import annotations  # naming np.random would import it

from typing import NamedTuple

import numpy as np

from hepfit.arrays import NEGLIGIBLE, Bools, Floats
from hepfit.minimize.problems import Minima
from hepfit.minimize.starts.vanished import vanished
from hepfit.model.likelihood import Likelihood, Point


class Spread(NamedTuple):
    """The standard deviations with which one start is drawn."""

    alpha: float
    log_factor: float  # 0 leaves the factors alone


# The starts take these in turn. Those that leave the factors alone stay near the minimum: each α is
# kept, zeroed or mirrored before it is shaken. The others forget the minimum.
SPREADS = (
    *(Spread(alpha, 0.0) for alpha in (0.7, 0.3, 1.0, 0.5)),
    *(Spread(0.3, 2.0), Spread(1.0, 1.0), Spread(2.5, 1.0), Spread(0.7, 2.0)),
)
# The variance of a free factor's logarithm at a spread of 1. The widest starts then span two
# decades either way.
FREE_LOG_VARIANCE = 2.0
# A density's parameter is no factor, and 1 means nothing to it. It strays from its own value, by
# this much in its logarithm at a spread of 1.
SHAPE_WIDTH = 0.2
# A vanished factor comes back with an effect of exp(1 ± 1) standard deviations on the rates.
LOG_EFFECT = 1.0, 1.0
# Vanished factors may multiply each other, so each goes half of the way there, so many times.
RESIZINGS = 5


def scattered_starts(
    likelihood: Likelihood, minima: Minima, count: int, poi: int, seed: int = 0
) -> Floats:
    """Return `count` random starts for each row in turn, as (parameters, R × count)."""
    kernel, generator = likelihood.kernel, np.random.default_rng(seed)  # the same on every run
    copies = minima.take(np.arange(len(minima)).repeat(count))
    spreads = np.array(SPREADS)[np.arange(count) % len(SPREADS)]
    alpha_spread, factor_spread = np.tile(spreads.T, len(minima))
    near, noise = factor_spread == 0, generator.normal(size=copies.theta.shape)

    theta = copies.theta.copy()
    signs = generator.integers(-1, 2, theta[kernel.alphas].shape)
    theta[kernel.alphas] *= np.where(near, signs, 0)
    theta[kernel.alphas] += noise[kernel.alphas] * alpha_spread

    is_factor = copies.lower >= 0
    is_factor[kernel.scales], is_factor[kernel.alphas] = True, False
    # The factors begin again around 1, but for the POI, which may have any scale.
    centres = np.ones_like(theta)
    centres[poi] = theta[poi]
    widths = _log_widths(likelihood, minima).repeat(count, axis=1)
    shapes = list(likelihood.shapes)
    centres[shapes], widths[shapes] = theta[shapes], SHAPE_WIDTH
    theta = np.where(is_factor & ~near, centres * np.exp(noise * factor_spread * widths), theta)

    if (lost := vanished(likelihood, copies)).any():
        theta = theta.clip(copies.lower, copies.upper)
        _bring_back(likelihood, theta, lost, copies.counts, generator)
    return theta


def _log_widths(likelihood: Likelihood, minima: Minima) -> Floats:
    """Return how far each factor may stray: no constraint can cost more than this whole minimum."""
    precision = Point(likelihood, minima.theta, minima.counts, minima.auxiliary).penalty_curvature
    variance = 2 * abs(minima.value) / (precision + NEGLIGIBLE)
    widths: Floats = np.sqrt(np.minimum(variance, FREE_LOG_VARIANCE))
    return widths


def _bring_back(
    likelihood: Likelihood,
    theta: Floats,
    lost: Bools,
    counts: Floats,
    generator: np.random.Generator,
) -> None:
    """Set each lost factor so that its samples move the rates by a few standard deviations."""
    scales = likelihood.kernel.scales
    factors, lost = theta[scales], lost[scales]
    wanted = generator.lognormal(*LOG_EFFECT, lost.shape)
    factors[lost] = 1.0
    for _ in range(RESIZINGS):
        information = likelihood.rates(theta).jacobian.information_diagonal(1 / (counts + 1))
        effect = abs(factors) * np.sqrt(information[scales])
        acting = lost & (effect > NEGLIGIBLE)
        factors[acting] *= np.sqrt(wanted[acting] / effect[acting])
