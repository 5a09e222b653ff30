"""Whether the limit or the interval of each of many data sets holds a given μ.

A method that inverts a test covers μ exactly where that test accepts it, so no search is needed.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.errors import ComputationError
from hepfit.inference.asymptotics import deficit, log_cls, quantile
from hepfit.inference.fitter import Fitter
from hepfit.inference.methods import INTERVALS, LIMITS, Method
from hepfit.inference.settings import Settings
from hepfit.inference.toys.design import Deficit
from hepfit.inference.toys.fits import minima
from hepfit.inference.toys.hypotheses import single_test
from hepfit.inference.toys.pool import ToyPool, engine_for_tests
from hepfit.inference.toys.sampler import Hypothesis
from hepfit.model.likelihood import Data

# A verdict from toys starts with so many, and multiplies them until it is this many σ certain or
# has had the most that each copy of its experiment is worth.
FIRST_TOYS, GROWTH, CERTAIN, MOST_TOYS = 128, 4, 3.0, 2000


@dataclass(frozen=True)
class Repeats:
    """Repetitions of an experiment, and their fits at the true μ."""

    fitter: Fitter
    mu: float
    data: Data
    theta: Floats
    roots: Floats  # signed like μ − μ̂; NaN where a fit failed
    best: Floats  # μ̂
    copies: Ints  # how often each data set came up
    seeds: Ints


@dataclass(frozen=True)
class Judge:
    """A method of `limit` or of `interval`, with its settings."""

    of: str
    method: Method[Any]
    cl: float
    settings: Settings

    def verdicts(self, repeats: Repeats) -> Floats:
        """Return 1 where μ is covered, 0 where it is not, and NaN where the method failed."""
        margins = self._margins(repeats)
        return np.where(np.isnan(margins + repeats.roots), np.nan, margins >= 0)

    def _margins(self, repeats: Repeats) -> Floats:
        """Return numbers that are negative where μ is not covered."""
        roots, cl, limit = repeats.roots, self.cl, self.of == "limit"
        name = self.method.name
        if name == "bayes" or self.method != (LIMITS if limit else INTERVALS).get(name):
            return np.array([self._by_inversion(repeats, row) for row in range(len(roots))])
        if limit and repeats.mu == 0:
            return np.ones(len(roots))
        if name == "wilks":
            return quantile(cl) - roots if limit else quantile((1 + cl) / 2) - abs(roots)
        if name == "asymptotic":
            return _log_cls(repeats) - math.log1p(-cl)
        return self._by_toys(repeats)

    def _by_toys(self, repeats: Repeats) -> Floats:
        """Return how far above 1 − CL each p-value is, from toys at that data set's own fits."""
        limit = self.of == "limit"
        statistics = (np.maximum(repeats.roots, 0.0) if limit else repeats.roots) ** 2
        # The other hypothesis of an interval only orders the toys.
        others = _background(repeats) if limit else repeats.theta.copy()
        others[repeats.fitter.index] = 0.0 if limit else repeats.best
        margins = np.where(statistics == 0, 1.0, np.nan)
        for row in ((statistics > 0) & np.isfinite(others).all(axis=0)).nonzero()[0].tolist():
            margins[row] = self._p_value(repeats, row, others[:, [row]], statistics[row])
        return margins - (1 - self.cl)

    def _p_value(self, repeats: Repeats, row: int, other: Floats, statistic: float) -> float:
        fitter, truth = repeats.fitter.with_data(repeats.data.take([row])), repeats.theta[:, [row]]
        hypotheses, ordering, side = [Hypothesis(truth)], np.hstack([other, truth]), 0
        if self.of == "limit":
            short = Deficit(fitter.model, ordering, math.sqrt(statistic)).of_background(share=0.5)
            hypotheses, side = [*hypotheses, Hypothesis(other), short], 1
        ratio = self.of == "limit" and self.settings.criterion == "cls"
        alpha, toys = 1 - self.cl, FIRST_TOYS
        settings = replace(self.settings, seed=int(repeats.seeds[row]))
        with engine_for_tests(fitter, settings, "postfit") as engine:
            mixture = single_test(engine, side, hypotheses, ordering[:, ::-1], ordering)
            pool = ToyPool(engine, mixture, None)
            while True:
                tails = pool.exactly(toys).tails(repeats.mu)
                p = tails.cls(statistic) if ratio else tails.p_value(statistic)
                # The error of a p-value that came out too low is too low as well.
                error = max(p.error * max(math.sqrt(alpha / p.value), 1.0), 1 / toys)
                is_certain = abs(p.value - alpha) > CERTAIN * error
                if is_certain or toys >= MOST_TOYS * repeats.copies[row]:
                    return p.value
                toys *= GROWTH

    def _by_inversion(self, repeats: Repeats, row: int) -> float:
        """Return how far inside the limit or interval μ lies, by running the method in full."""
        model = repeats.fitter.model.derive(data=repeats.data.take([row]))
        settings = replace(self.settings, seed=int(repeats.seeds[row]), bands=False)
        try:
            found = self.method.result(model, self.cl, settings)
        except ComputationError:
            return math.nan
        if self.of == "limit":
            return math.inf if found.observed is None else float(found.observed - repeats.mu)
        pieces = getattr(found, "pieces", None) or found.ranges or [(found.lower, found.upper)]
        return float(max(min(repeats.mu - lower, upper - repeats.mu) for lower, upper in pieces))


def _background(repeats: Repeats) -> Floats:
    """Return each data set's fit at μ = 0, or NaN where that failed."""
    fitted = minima(repeats.fitter, repeats.data, repeats.theta, 0.0)
    return np.where(fitted.converged, fitted.theta, np.nan)


def _log_cls(repeats: Repeats) -> Floats:
    fitter, background = repeats.fitter, _background(repeats)
    logs = np.full(len(repeats.roots), np.nan)
    if len(rows := np.isfinite(background[0] + repeats.roots).nonzero()[0]):
        asimov = fitter.model.likelihood.asimov(background[:, rows])
        held = minima(fitter, asimov, background[:, rows], repeats.mu)
        for row, value, converged in zip(rows, held.value, held.converged, strict=True):
            if converged:
                separation = math.sqrt(2 * max(value, 0.0))
                logs[row] = log_cls(deficit(max(repeats.roots[row], 0.0), separation), separation)
    return logs
