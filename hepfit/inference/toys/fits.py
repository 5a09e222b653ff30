"""The fits of a batch of toys."""

import math

import numpy as np

from hepfit.arrays import Floats, slices
from hepfit.inference.fitter import Fitter
from hepfit.minimize import TOY, Minima
from hepfit.model.kernel import LEAST_CURVATURE
from hepfit.model.likelihood import Data

# Statistics this close are equal but for the minimiser's noise.
TIE = 5 * TOY.tolerance
# A start follows this share of the noise, since the other parameters take up the rest.
FOLLOWED = 0.8
# A bin is weighted as if it had this many more events, so that an empty one stays finite.
LEAST_RATE = 1e-3
# A start swamps a bin if it multiplies the rate by the first of these, and adds the second.
SWAMPING_FACTOR, SWAMPING_EVENTS = 3, 10


def minima(fitter: Fitter, data: Data, start: Floats, mu: Floats | float = math.nan) -> Minima:
    """Fit each toy, with μ held unless it is NaN."""
    return fitter.for_toys(start[:, :1]).nearest(fitter.fits(data, start, mu), TOY)


def signed_roots(
    fitter: Fitter, data: Data, start: Floats, mu: Floats | float, side: int = 0
) -> Floats:
    """Return √(−2 ln λ(μ)) of each toy with the sign of μ − μ̂, or NaN where a fit failed.

    With a `side` of ±1, roots of the other sign are 0, which spares their free fits.
    """
    return profiled(fitter, data, minima(fitter, data, start, mu), side)[0]


def profiled(fitter: Fitter, data: Data, held: Minima, side: int = 0) -> tuple[Floats, Floats]:
    """Return `signed_roots` given the fits with μ held, and μ̂ wherever it had to be found."""
    roots, best = np.where(held.converged, 0.0, np.nan), np.full(len(held), np.nan)
    slope = held.gradient[fitter.index]
    # Whatever the slope, another alternative of an envelope may have its minimum on the other side.
    needed = (side * slope >= 0) | (fitter.model.likelihood.choices is not None)
    if len(rows := (held.converged & needed).nonzero()[0]):
        held = held.take(rows)
        # From there the free fit can only go down, so the ratio is never negative.
        free = minima(fitter, data.take(rows), held.theta)
        size = np.sqrt(2 * np.maximum(held.value - free.value, 0.0))
        sign = np.sign(held.theta[fitter.index] - free.theta[fitter.index])
        signed = np.where(side * sign >= 0, size * sign, 0.0)
        roots[rows] = np.where(free.converged, signed, np.nan)
        best[rows] = free.theta[fitter.index]
    return roots, best


def following(fitter: Fitter, start: Floats, noise: Floats) -> Floats:
    """Move a start most of the way with the `noise` of each toy's auxiliary data.

    Each α goes as far as the counts let it, which puts it on the likelier side of a kink.
    """
    likelihood = fitter.model.likelihood
    point, alphas = likelihood.at(start, likelihood.asimov(start)), likelihood.kernel.alphas
    weight = 1 / (point.positive_rates + LEAST_RATE)
    information = point.rates.jacobian.information_diagonal(weight)[alphas]
    precision = point.penalty_curvature[alphas]
    starts = start.repeat(noise.shape[1], axis=1)
    total = precision + information + LEAST_CURVATURE
    starts[alphas] += FOLLOWED * precision / total * noise[alphas]
    # Huge variations of a tiny sample have no slope here, yet together they can swamp a bin.
    for rows in slices(starts.shape[1], likelihood.kernel.batch_size):
        part = starts[:, rows]
        rates = likelihood.rates(part).total
        swamped = rates > SWAMPING_FACTOR * point.positive_rates + SWAMPING_EVENTS
        part[:, swamped.any(axis=0)] = start
    return starts
