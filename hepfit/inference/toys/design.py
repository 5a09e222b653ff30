"""The parts from which a mixture is made: its truths, its ordering, and its deficit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.expectation import Experiment
from hepfit.inference.profile import Profile, attempt, verify
from hepfit.inference.toys.engine import Engine
from hepfit.inference.toys.profiles import DISCRETE, FEW_EVENTS, MANY_EVENTS, Care
from hepfit.inference.toys.sampler import Hypothesis, Sampler
from hepfit.minimize import LOOSE, TIGHT
from hepfit.model.model import Model

# Toys are also drawn with a deficit this many σ deep, which is what the −2σ band rests on.
DEFICIT = 1.7
# A deficit in some bins goes with an excess in others, which may at most double their rates.
MOST_SCALE = 2.0
# No truth may lie more standard deviations than this from a hypothesis, unless it takes more
# additions than that.
FARTHEST_TRUTH, MOST_ADDED = 1.1, 8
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


@dataclass(frozen=True)
class Deficit:
    """Moves a hypothesis as a negative signal would, to fill its lower tail.

    It continues an `ordering`, whose points lie `separation` σ apart, backwards. That is done as a
    power of the rates, so that none becomes negative.
    """

    model: Model
    ordering: Floats
    separation: float

    def of_background(self, share: float) -> Hypothesis:
        """Return the background with the usual deficit, or with the data's if that is deeper."""
        usual = self.of(self.ordering[:, :1], DEFICIT, share)
        if self.model.options.blind:
            return usual
        background, log_ratio = self._direction
        scales = self._scales(DEFICIT * np.geomspace(1, 100, 100))
        scores = (log_ratio * background) @ scales
        wanted = min(log_ratio @ self.model.data.counts[:, 0], scores[0])
        return usual._replace(scale=scales[:, [abs(scores - wanted).argmin()]])

    def of(self, theta: Floats, sigmas: float, share: float) -> Hypothesis:
        """Return a truth with a deficit of so many standard deviations."""
        gaussian = np.array([[item.constraint == "gaussian"] for item in self.model.parameters])
        step = -np.diff(self.ordering, axis=1) / max(self.separation, 1.0)
        shift = np.where(gaussian, sigmas * step, 0.0)
        return Hypothesis(theta, share, self._scales(np.array([sigmas])), shift)

    @cached_property
    def _direction(self) -> tuple[Floats, Floats]:
        """The rates at the first point, and the logarithm of their ratio at the second."""
        background, signal = self.model.likelihood.asimov(self.ordering).counts.T
        filled = (background > 0) & (signal > 0)
        ratio = np.divide(signal, background, out=np.ones(len(signal)), where=filled)
        return background, np.log(ratio)

    def _scales(self, sigmas: Floats) -> Floats:
        logs = -np.outer(self._direction[1], sigmas / max(self.separation, 1.0))
        return np.asarray(np.exp(np.minimum(logs, np.log(MOST_SCALE))))


def filling(
    sampler: Sampler,
    hypotheses: Sequence[Hypothesis],
    truths: Floats,
    share: float = 1.0,
    distance: float = FARTHEST_TRUTH,
) -> list[Hypothesis]:
    """Return more hypotheses, for the `truths` whose toys would be rare in the mixture.

    That happens in a wide gap, and where the fits to the data jump from one branch to another.
    """
    typical = sampler.likelihood.asimov(truths)
    candidates = [Hypothesis(theta[:, None], share) for theta in truths.T]
    logs = sampler.log_probabilities(typical, [*candidates, *hypotheses])
    # Twice the Kullback-Leibler divergence is the square of a distance in standard deviations.
    squares = 2 * (logs.diagonal() - logs)
    nearest = squares[len(candidates) :].min(axis=0)
    added: list[Hypothesis] = []
    while nearest.max() > distance**2 and len(added) < MOST_ADDED:
        added.append(candidates[farthest := int(nearest.argmax())])
        nearest = np.minimum(nearest, squares[farthest])
    return added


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
