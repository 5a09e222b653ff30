"""Expected Bayesian limits: quantiles over toys.

A posterior for every toy would take minutes. But a quantile needs only the toys' order, which their
profile likelihoods give cheaply, and the true limits of the few toys that lie at the quantile.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

from hepfit.arrays import Floats, Ints
from hepfit.inference.bayes.convergence import FOR_BANDS
from hepfit.inference.bayes.density import TINY, Density
from hepfit.inference.bayes.integration import TOYS_STREAM, Integrator, Sketch
from hepfit.inference.bayes.laplace import Laplace
from hepfit.inference.toys.engine import Drawn, Engine, Measurement
from hepfit.inference.toys.sampler import distinct
from hepfit.minimize import TOY
from hepfit.model.likelihood import Data
from hepfit.results.hypotheses import BANDS

# The range of the default number of toys.
FEWEST_BY_DEFAULT, MOST_BY_DEFAULT = 500, 20_000
# Where each fit scans a parameter for other minima, a toy costs some fifty times as much.
MOST_SCANNED_TOYS = 1000
# The toys about each quantile that get a true posterior: from chains, and from quadrature.
NEIGHBOURS, QUADRATURE_NEIGHBOURS = 8, 4
# The number of toys limits a band's precision anyway, so their posteriors are this much coarser.
COARSER = 2
# Each toy is fitted at these quantiles of the Asimov data's posterior, in standard deviations.
NODES = np.array([-6.0, -2.5, -1.0, 0.3, 1.5, 2.7, 4.0, 5.5])
# Cells between two points that are enough to rank the toys, and the toys that share one array.
RANKING_CELLS, CHUNK = 8, 2000


class Band(NamedTuple):
    """An expected limit, and the posterior of a toy that has about that limit."""

    limit: float
    error: float
    density: Density
    cut: list[str]  # the parameters whose bounds cut into it


def default_toys(engine: Engine) -> int:
    """Throw more toys where they are cheap: with few events, a quantile is a step."""
    sampler, most = engine.sampler, MOST_BY_DEFAULT
    scanned = any(
        turn.unless_positive is None and not turn.quadratic
        for turn in sampler.likelihood.turns.values()
    )
    if scanned and not sampler.discrete:
        most = MOST_SCANNED_TOYS
    return min(max(2 * sampler.block_size, FEWEST_BY_DEFAULT), most)


def expected_limits(
    integrator: Integrator, truth: Floats, count: int, cl: float, engine: Engine, name: str
) -> tuple[list[Band], int]:
    """Return the five bands for toys drawn at `truth`, and the number of toys that failed.

    A store keeps the toys and their rough limits under `name`.
    """
    fitter = integrator.fitter
    asimov = integrator.sketch(fitter.model.asimov(truth), cl)
    # The toys share the Asimov data's range, so that the rare toy with a long tail has a limit.
    prior = replace(integrator.prior, upper=asimov.marginal.mu[-1], proper=True)
    integrator = replace(integrator, prior=prior, integration=None if asimov.quadrature else "mcmc")
    job = Measurement(
        name, engine.sampler, truth, partial(_measure, integrator, asimov, cl), (TOYS_STREAM,)
    )
    table = engine.measure([job], count, "leave out the expected limits with --no-bands")[0]
    toys, copies = distinct(Data(*np.split(table[1:], [len(fitter.model.masked)])))
    toys, rough = integrator.gamma_priors.proper(toys), np.zeros(len(toys))
    rough[copies], failed = table[0], int(np.isnan(table[0]).sum())
    order = copies[rough[copies].argsort()][: count - failed]
    coarser = replace(integrator, precision=COARSER * integrator.precision)
    ranked = RankedToys(coarser, toys, rough, order, cl)
    bands = engine.workers.map(ranked.band, range(len(BANDS)), "Bands")
    return sorted(bands, key=lambda band: band.limit), failed


def _measure(integrator: Integrator, asimov: Sketch, cl: float, drawn: Drawn) -> Floats:
    """Return each toy's rough limit, counts and auxiliary data."""
    rough = _rough_limits(integrator, asimov, integrator.gamma_priors.proper(drawn.data), cl)
    return np.vstack([rough, drawn.data.counts, drawn.data.auxiliary])


def _rough_limits(integrator: Integrator, asimov: Sketch, toys: Data, cl: float) -> Floats:
    """Return each toy's limit, from the lower bound, with its profile for its marginal likelihood.

    The Asimov data tell how the two differ.
    """
    fitter, density = integrator.fitter, asimov.marginal.posterior(integrator.prior, RANKING_CELLS)
    nodes = np.unique(density.quantile(ndtr(NODES)))
    if len(nodes) < 2:
        return np.full(len(toys), nodes[0] - fitter.lowest)
    reference = asimov.laplace.fits(nodes)
    moves = np.diff(reference.theta, axis=1, prepend=reference.theta[:, :1])
    changes = np.zeros((len(nodes), len(toys)))  # of −ln L, from the Asimov data's
    start = reference.theta[:, :1]
    for row, mu in enumerate(nodes):
        fits = fitter.nearest(fitter.fits(toys, start + moves[:, [row]], mu), TOY)
        changes[row] = np.where(fits.converged, fits.value - reference.value[row], np.nan)
        start = fits.theta
    limits: Floats = np.full(len(toys), np.nan)
    good, centres = np.flatnonzero(np.isfinite(changes.sum(axis=0))), density.centres
    for first in range(0, len(good), CHUNK):
        rows = good[first : first + CHUNK]
        curves = PchipInterpolator(nodes, changes[:, rows])(centres.clip(nodes[0], nodes[-1]))
        logs = np.log(density.shares + TINY) - curves.T
        limits[rows] = [Density.of(density.edges, own).quantile(cl) for own in logs]
    limits -= fitter.lowest
    return limits


@dataclass(frozen=True)
class RankedToys:
    """Distinct toys with their rough limits, which a few true posteriors calibrate."""

    integrator: Integrator
    toys: Data
    rough: Floats  # measured from the lower bound of μ
    order: Ints  # the row of each toy that was thrown, by rising rough limit
    cl: float

    def band(self, number: int) -> Band:
        rough, order, level = self.rough, self.order, float(ndtr(BANDS[number]))
        # A quantile's rank is binomial.
        rank, spread = len(order) * level, math.sqrt(len(order) * level * (1 - level))
        ranks = np.array([rank - spread, rank, rank + spread]).astype(int).clip(0, len(order) - 1)
        low, middle, high = rough[order[ranks]]
        near = order[abs(rough[order] - middle).argsort(kind="stable")[:NEIGHBOURS]]
        sketch = self.integrator.sketch(self.toys.take(near[:1]))
        ratio, true = self._by_quadrature(sketch, near) or self._by_chains(sketch, near, 1 + number)
        limit = self.integrator.fitter.lowest + ratio * middle
        return true._replace(limit=limit, error=math.hypot(true.error, ratio * (high - low) / 2))

    def _by_quadrature(self, first: Sketch, near: Ints) -> tuple[float, Band] | None:
        """Return the ratio of true limits to rough ones and the first toy's, if all integrate."""
        integrator, near = self.integrator, near[:QUADRATURE_NEIGHBOURS]
        sketches = {near[0]: first}
        for row in near:
            if row not in sketches:
                sketches[row] = integrator.sketch(self.toys.take([row]))
            if sketches[row].quadrature is None:
                return None
        goal = integrator.limit_goal(self.cl)
        limits = np.array([goal(sketches[row].marginal)[0][0] for row in near])
        ratios = (limits - integrator.fitter.lowest) / self.rough[near]
        error = ratios.std() / math.sqrt(len(ratios)) * self.rough[near[0]]
        density = first.marginal.posterior(integrator.prior)
        cut = integrator.estimate(first, goal).cut
        return float(ratios.mean()), Band(limits[0], error, density, cut)

    def _by_chains(self, first: Sketch, near: Ints, stream: int) -> tuple[float, Band]:
        """Return that ratio and the mean limit. Each toy gets its share of one batch of chains."""
        integrator, fitter, toys = self.integrator, self.integrator.fitter, self.toys.take(near)
        fits = fitter.nearest(fitter.fits(toys, first.laplace.best.theta), TOY)
        sets = [
            Laplace(fitter, integrator.gamma_priors, toys.take([row]), fits.take([row]))
            for row in range(len(toys))
        ]
        goal = integrator.limit_goal(self.cl)
        estimate = integrator.sample(sets, first.marginal, goal, None, FOR_BANDS, stream)
        limit, density = float(estimate.values[0]), estimate.marginal.posterior(integrator.prior)
        ratio = float((limit - fitter.lowest) / self.rough[near].mean())
        return ratio, Band(limit, float(estimate.errors[0]), density, estimate.cut)
