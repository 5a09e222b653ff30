"""Whether the limit or the interval of each of many data sets holds a given μ.

A method that inverts a test covers μ exactly where that test accepts it, so no search is needed.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.errors import ComputationError
from hepfit.inference import api
from hepfit.inference.asymptotics import deficit, log_cls, quantile
from hepfit.inference.fitter import Fitter
from hepfit.inference.toys.ensembles import Test, exclusion, two_sided
from hepfit.inference.toys.fits import minima
from hepfit.inference.toys.run import running
from hepfit.model.likelihood import Data
from hepfit.results.posteriors import CredibleInterval

# A verdict from toys is refined until it is certain, or has had this many toys for each copy.
MOST_INNER = 4000


@dataclass(frozen=True)
class Repeats:
    """Repetitions of an experiment, and their fits at the true μ."""

    fitter: Fitter
    mu: float
    data: Data
    theta: Floats
    roots: Floats  # signed like μ − μ̂; NaN where a fit failed
    copies: Ints  # how often each data set came up
    seeds: Ints


def verdicts(repeats: Repeats, of: str, method: str, cl: float, options: dict[str, Any]) -> Floats:
    """Return 1 where μ is covered, 0 where it is not, and NaN where the method failed."""
    roots = repeats.roots
    # Only a prior that reaches below 0 can put a limit there.
    if of == "limit" and repeats.mu == 0 and method != "bayes":
        margins: Floats = np.ones(len(roots))
    elif method == "wilks":
        margins = quantile(cl) - roots if of == "limit" else quantile((1 + cl) / 2) - abs(roots)
    elif method == "asymptotic":
        margins = _log_cls(repeats) - math.log1p(-cl)
    elif method in ("toys", "feldman-cousins"):
        margins = _by_toys(repeats, of, 1 - cl, options)
    else:
        margins = np.array(
            [_by_inversion(repeats, row, of, method, cl, options) for row in range(len(roots))]
        )
    return np.where(np.isnan(margins + roots), np.nan, margins >= 0)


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


def _by_toys(repeats: Repeats, of: str, alpha: float, options: dict[str, Any]) -> Floats:
    """Return how far above `alpha` each p-value is, from toys at that data set's own fits."""
    mu, limit = repeats.mu, of == "limit"
    background = _background(repeats) if limit else repeats.theta
    statistics = (np.maximum(repeats.roots, 0.0) if limit else repeats.roots) ** 2
    margins = np.where(statistics == 0, 1.0, np.nan)
    for row in ((statistics > 0) & np.isfinite(background[0])).nonzero()[0]:
        truths = {0.0: background[:, [row]], mu: repeats.theta[:, [row]]}
        test = exclusion(mu) if limit else two_sided(mu)
        margins[row] = _p_value(repeats, row, test, truths, statistics[row], alpha, options) - alpha
    return margins


def _p_value(
    repeats: Repeats,
    row: int,
    test: Test,
    truths: dict[float, Floats],
    statistic: float,
    alpha: float,
    options: dict[str, Any],
) -> float:
    fitter = repeats.fitter.with_data(repeats.data.take([row]))
    ratio = len(test.hypotheses) > 1 and options.get("criterion") != "clsb"
    settings = {"seed": int(repeats.seeds[row]), "workers": 1}
    settings["ensemble"], toys = options.get("ensemble", "frequentist"), 250
    with running(fitter, truths.__getitem__, "postfit", settings) as run:
        while True:
            run.settings.toys = toys
            run.throw({test: 1.0})
            p = (run.tails[test].cls if ratio else run.tails[test].p_value)(statistic)
            certain = abs(p.value - alpha) > 3 * max(p.error, p.error * math.sqrt(alpha / p.value))
            if certain or toys >= MOST_INNER * repeats.copies[row]:
                return p.value
            toys *= 4


def _by_inversion(
    repeats: Repeats, row: int, of: str, method: str, cl: float, options: dict[str, Any]
) -> float:
    """Return how far inside the limit or interval μ lies, for a method that tests nothing."""
    model = repeats.fitter.model.derive(data=repeats.data.take([row]))
    options = options | {"method": method, "seed": int(repeats.seeds[row]), "workers": 1}
    try:
        if of == "limit":
            return (api.limit(model, cl, bands=False, **options).observed or 0.0) - repeats.mu
        found = api.interval(model, cl, **options)
    except ComputationError:
        return math.nan
    assert isinstance(found, CredibleInterval)
    return max(min(repeats.mu - lower, upper - repeats.mu) for lower, upper in found.pieces)
