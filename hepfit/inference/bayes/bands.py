"""Expected Bayesian limits: quantiles over toys.

A posterior for every toy would take minutes. But a quantile needs only the toys' order, which their
profile likelihoods give cheaply, and the true limits of the few toys that lie at the quantile.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

from hepfit.arrays import Floats, Ints
from hepfit.inference.bayes.convergence import TOYS
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.integration import Integration, Integrator, Sketch
from hepfit.inference.bayes.laplace import Laplace
from hepfit.inference.toys.blocks import block_size, generator
from hepfit.inference.toys.ensembles import distinct_rows
from hepfit.inference.toys.fits import check_failures, minima
from hepfit.model.likelihood import Data
from hepfit.parallel import Pool
from hepfit.results.hypotheses import BANDS

# The toys about each quantile that get a true posterior.
NEIGHBOURS = 8
# Each toy is fitted at these quantiles of the Asimov data's posterior, in standard deviations.
NODES = np.array([-6.0, -2.5, -1.0, 0.3, 1.5, 2.7, 4.0, 5.5])
MOST_FAILED = 0.02
CHUNK = 2000


class Band(NamedTuple):
    """An expected limit, and the posterior of a toy that has about that limit."""

    limit: float
    error: float
    density: Density


def default_toys(integrator: Integrator) -> int:
    """Throw more toys where they are cheap: with few events, a quantile is a step."""
    return int(np.clip(2 * block_size(integrator.fitter.model.likelihood), 500, 20_000))


def expected_limits(
    integrator: Integrator, truth: Floats, toys: int, cl: float, workers: int | None
) -> tuple[list[Band], int]:
    """Return the five bands for toys drawn at `truth`, and the number of toys that failed."""
    fitter = integrator.fitter
    asimov = integrator.sketch(fitter.model.asimov(truth), cl)
    # The toys share the Asimov data's range, so that the rare toy with a long tail has a limit.
    prior = replace(integrator.prior, upper=asimov.marginal.mu[-1], proper=True)
    integration: Integration | None = "mcmc" if asimov.error is None else None
    integrator = replace(integrator, prior=prior, integration=integration)
    drawn = fitter.model.likelihood.sample(truth, toys, generator(integrator.seed, 1))
    data, copies = distinct_rows(fitter, drawn)
    rough = _rough_limits(integrator, asimov, data, cl)
    failed = int(np.isnan(rough[copies]).sum())
    check_failures(failed, toys, MOST_FAILED, "leave out the expected limits with --no-bands")
    order = copies[rough[copies].argsort()][: toys - failed]
    with Pool(workers) as pool:
        band = partial(_band, integrator, data, rough, order, cl)
        bands = pool.map(band, range(len(BANDS)), "Bands")
    return sorted(bands, key=lambda band: band.limit), failed


def _band(
    integrator: Integrator, data: Data, rough: Floats, order: Ints, cl: float, number: int
) -> Band:
    """Return one band, given the toys' rows of `data` in the order of their rough limits."""
    level = float(ndtr(BANDS[number]))
    # A quantile's rank is binomial.
    ranks = len(order) * level + np.array([0, -1, 1]) * math.sqrt(len(order) * level * (1 - level))
    middle, low, high = rough[order[ranks.astype(int).clip(0, len(order) - 1)]]
    near = order[abs(rough[order] - middle).argsort(kind="stable")[:NEIGHBOURS]]
    ratio, error, density = _calibrated(integrator, data.take(near), rough[near], cl, number)
    limit = integrator.fitter.lowest + ratio * middle
    return Band(limit, math.hypot(error, ratio * (high - low) / 2), density)


def _rough_limits(integrator: Integrator, asimov: Sketch, data: Data, cl: float) -> Floats:
    """Return each toy's limit, from the lower bound, with its profile for its marginal likelihood.

    The Asimov data tell how the two differ.
    """
    fitter, density = integrator.fitter, asimov.marginal.posterior(integrator.prior, cells=8)
    nodes = np.unique(density.quantile(ndtr(NODES)))
    if len(nodes) < 2:
        return np.full(len(data), nodes[0] - fitter.lowest)
    peaks = asimov.laplace.peaks(nodes)
    changes = np.zeros((len(nodes), len(data)))
    start = peaks[0].theta
    for row, (mu, peak) in enumerate(zip(nodes, peaks, strict=True)):
        fits = minima(fitter, data, start + peak.theta - peaks[max(row - 1, 0)].theta, mu)
        changes[row] = np.where(fits.converged, fits.value - peak.value, np.nan)
        start = fits.theta
    limits: Floats = np.full(len(data), np.nan)
    good, centres = np.flatnonzero(np.isfinite(changes.sum(axis=0))), density.centres
    for first in range(0, len(good), CHUNK):
        rows = good[first : first + CHUNK]
        curves = PchipInterpolator(nodes, changes[:, rows])(centres.clip(nodes[0], nodes[-1]))
        logs = np.log(density.shares + 1e-300) - curves.T
        limits[rows] = [Density.of(density.edges, own).quantile(cl) for own in logs]
    limits -= fitter.lowest
    return limits


def _calibrated(
    integrator: Integrator, toys: Data, rough: Floats, cl: float, stream: int
) -> tuple[float, float, Density]:
    """Return the ratio of some toys' true limits to their rough ones, an error, and a posterior."""
    integrator = replace(integrator, precision=2 * integrator.precision)
    goal, lowest = integrator.limit_goal(cl), integrator.fitter.lowest
    sketch = integrator.sketch(toys.take([0]))
    if sketch.error is not None:
        data, copies = distinct_rows(integrator.fitter, toys.take(range(NEIGHBOURS // 2)))
        found = [
            sketch if row == copies[0] else integrator.sketch(data.take([row]))
            for row in range(len(data))
        ]
        if all(item.error is not None for item in found):
            limits = np.array([goal(item.marginal)[0][0] for item in found])
            ratios = (limits[copies] - lowest) / rough[: len(copies)]
            error = ratios.std() / math.sqrt(len(ratios)) * rough[0]
            return float(ratios.mean()), error, sketch.marginal.posterior(integrator.prior)
    # Each toy gets its share of the chains of one batch.
    fits = minima(integrator.fitter, toys, sketch.laplace.best.theta)
    sets = [
        Laplace(integrator.fitter, toys.take([row]), fits.take([row])) for row in range(len(toys))
    ]
    estimate = integrator.sample(sets, sketch.marginal, goal, None, TOYS, 1 + stream)
    ratio = (estimate.values[0] - lowest) / rough.mean()
    return float(ratio), float(estimate.errors[0]), estimate.marginal.posterior(integrator.prior)
