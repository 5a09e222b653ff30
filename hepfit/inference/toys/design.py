"""The parts from which a mixture is made: its truths, its ordering, and its deficit."""

from collections.abc import Sequence

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.expectation import Experiment
from hepfit.inference.profile import Profile, attempt, verify
from hepfit.inference.toys.engine import Engine
from hepfit.inference.toys.profiles import DISCRETE, FEW_EVENTS, MANY_EVENTS, Care
from hepfit.inference.toys.sampler import Hypothesis
from hepfit.minimize import LOOSE, TIGHT
from hepfit.model.model import Model

# Toys are also drawn with a deficit this many σ deep, which is what the −2σ band rests on.
DEFICIT = 1.7
# A deficit in some bins goes with an excess in others, which may at most double their rates.
MOST_SCALE = 2.0
# A bin carries the signal if it has this share of the best bin's sensitivity.
SENSITIVE = 0.01
# Events are few if one set of counts in those bins is this likely.
LIKELY = 1e-3


def fit_along(profile: Profile, mus: Sequence[float], searched: Sequence[float]) -> set[float]:
    """Fit the data at each μ, and return those at which that failed.

    The fits at the `searched` ones look for lower minima, and pass any on to the others.
    """
    requests = [(profile, mu) for mu in dict.fromkeys([*mus, *searched])]
    failed = {mu for _, mu in attempt(requests, TIGHT)}
    careful = [(profile, mu) for mu in dict.fromkeys(searched) if mu not in failed]
    if careful and verify(careful):
        failed = {mu for _, mu in attempt(requests, TIGHT)}
    return failed


def fitted(profile: Profile, mus: Sequence[float]) -> Floats:
    """Return the fits that `fit_along` made, as (parameters, μ)."""
    return np.column_stack([profile.knots[mu].theta for mu in mus])


def truths(experiment: Experiment, mus: Sequence[float]) -> Floats:
    """Return the true parameters at each μ: the fits of `fit_along`, or the pre-fit values."""
    if experiment.observed and experiment.kind == "postfit":
        return fitted(experiment.observed, mus)
    return np.hstack([experiment.truth(mu) for mu in mus])


def ordering_of(asimov: Profile, mu: float) -> Floats:
    """Return the truth of some Asimov data, and their fit at `mu`.

    For data near them, the likelihood ratio of these two points is the profiled one to first order.
    """
    if mu not in asimov.knots:
        attempt([(asimov, mu)], LOOSE)
    start = asimov.best.theta[:, None]
    other = fitted(asimov, [mu]) if mu in asimov.knots else asimov.fitter.with_mu(start, mu)
    return np.hstack([start, other])


def with_deficit(
    model: Model, ordering: Floats, separation: float, share: float = 1.0
) -> Hypothesis:
    """Return the background with a deficit, as a negative signal would give.

    It continues the `ordering`, whose points lie `separation` σ apart, backwards: as a power of the
    rates, so that none becomes negative. It is as deep as the data's, if that is deeper.
    """
    truth = ordering[:, :1]
    background, signal = model.likelihood.asimov(ordering).counts.T
    filled = (background > 0) & (signal > 0)
    log_ratio = np.log(np.divide(signal, background, out=np.ones(len(signal)), where=filled))
    power = DEFICIT / max(separation, 1.0)
    powers = power * np.geomspace(1, 100, 100)
    scales = np.exp(np.minimum(-np.outer(log_ratio, powers), np.log(MOST_SCALE)))
    wanted = np.inf if model.options.blind else log_ratio @ model.data.counts[:, 0]
    scores = (log_ratio * background) @ scales
    chosen = abs(scores - min(wanted, scores[0])).argmin()
    gaussian = np.array([[parameter.constraint == "gaussian"] for parameter in model.parameters])
    shift = np.where(gaussian, power * (truth - ordering[:, 1:]), 0.0)
    return Hypothesis(truth, share, scales[:, [chosen]], shift)


def care_for(engine: Engine, ordering: Floats) -> Care:
    """Return how exactly the toys about the first point of an `ordering` must be profiled."""
    if engine.sampler.discrete:
        return DISCRETE
    fitter, truth = engine.fitter, ordering[:, :1]
    thetas = np.hstack([truth, fitter.with_mu(truth, float(ordering[fitter.index, 1]))])
    rates, moved = abs(fitter.model.likelihood.asimov(thetas).counts.T)
    sensitivity = (np.sqrt(moved) - np.sqrt(rates)) ** 2
    # The likeliest count has a probability of about 1/√(2πν + 1).
    sensitive = rates[sensitivity >= SENSITIVE * sensitivity.max()]
    log_chance = -np.log1p(2 * np.pi * sensitive).sum() / 2
    return FEW_EVENTS if log_chance > np.log(LIKELY) else MANY_EVENTS
