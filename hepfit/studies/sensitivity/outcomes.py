"""The outcomes of an experiment, with their probabilities under background and under signal."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from hepfit.arrays import Floats
from hepfit.inference.fitter import Fitter
from hepfit.inference.toys.engine import Drawn, Engine, Measurement
from hepfit.inference.toys.fits import minima
from hepfit.inference.toys.tails import SMALLEST
from hepfit.results.power import Cut
from hepfit.workspace.poisson import poisson_deviance

# Outcomes are listed one by one if that takes at most this many numbers.
MOST_LISTED = 3_000_000
# The list leaves out this much of each bin's probability on either side.
LEFT_OUT = 1e-14
# Toys are also thrown between the hypotheses, about this many standard deviations apart.
STEP, MOST_STEPS = 4.0, 10
# Statistics that differ by less than this share are equal but for rounding.
ROUNDING = 1e-10


@dataclass(frozen=True)
class Outcomes:
    """A statistic that is large for signal, and the weights (2, n) of its values."""

    statistic: Floats
    weights: Floats  # under background, then under signal
    exact: bool
    lost: tuple[float, float] = (0.0, 0.0)  # the probability of toys whose fits failed

    @cached_property
    def curve(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Each possible cut, from the highest, with its size, its power and 1 − its power."""
        order = (-self.statistic).argsort(kind="stable")
        values, weights = self.statistic[order], self.weights[:, order]
        # Equal values stay on one side of a cut, whatever their rounding.
        apart = -np.diff(values) > ROUNDING * (abs(values[1:]) + np.median(abs(values)))
        ends = np.concatenate([[0], apart.nonzero()[0] + 1, [len(values)]])
        above = np.hstack([np.zeros((2, 1)), weights.cumsum(axis=1)]).clip(0, 1)[:, ends]
        missed = np.append(weights[1, ::-1].cumsum()[::-1], 0.0).clip(0, 1)[ends]
        return np.append(np.inf, values)[ends], above[0], above[1], missed

    def cut(self, index: int) -> Cut:
        """Describe the test that chooses signal at or above one of the cuts."""
        cut, size, power, missed = (float(array[index]) for array in self.curve)
        chosen = np.where(self.statistic >= cut, 1.0, 0.0)
        spread = self.weights * (chosen - np.array([[size], [power]]))
        errors = np.zeros(2) if self.exact else np.hypot(np.linalg.norm(spread, axis=1), self.lost)
        return Cut(
            threshold=cut if index else None,
            size=size,
            power=power,
            missed=missed,
            size_error=float(errors[0]),
            power_error=float(errors[1]),
        )


def log_ratio(counts: Floats, rates: Floats) -> Floats:
    """Return ln L(signal)/L(background), where `rates` is (bins, 2)."""
    background, signal = (_half_deviance(counts, column) for column in rates.T)
    return background - signal


def _half_deviance(counts: Floats, rates: Floats) -> Floats:
    return poisson_deviance(counts, np.broadcast_to(rates[:, None], counts.shape))


def enumerated(rates: Floats) -> Outcomes | None:
    """Return every outcome with its exact probability, unless there are too many."""
    rates = rates[rates[:, 0] != rates[:, 1]]
    low = stats.poisson.ppf(LEFT_OUT, rates.min(axis=1) + SMALLEST)
    high = stats.poisson.isf(LEFT_OUT, rates.max(axis=1))
    if not np.log(high - low + 1).sum() <= math.log(MOST_LISTED / len(rates)):
        return None
    axes = [np.arange(first, last + 1) for first, last in zip(low, high, strict=True)]
    counts = np.array(np.meshgrid(*axes)).reshape(len(axes), -1)
    weights = np.exp([stats.poisson.logpmf(counts, own[:, None]).sum(axis=0) for own in rates.T])
    return Outcomes(log_ratio(counts, rates), weights / weights.sum(axis=1)[:, None], exact=True)


def thrown(
    engine: Engine, truth: Floats, mu: float, separation: float, toys: int
) -> tuple[Floats, Floats, Floats]:
    """Return the log ratio of toys, their profiled one, and their weights under both hypotheses.

    They come from a ladder of μ, and each counts for both of its ends by its likelihood ratio. That
    reaches sizes far below 1/toys. The profiled ratio is NaN where a fit failed.
    """
    fitter, steps = engine.fitter, min(1 + int(separation / STEP), MOST_STEPS)
    points = [fitter.with_mu(truth, value) for value in np.linspace(0, mu, steps + 1)]
    rates = fitter.model.likelihood.asimov(np.hstack(points)).counts
    measure = partial(
        _measure, fitter if engine.sampler.active.sum() > 1 else None, truth, mu, rates
    )
    jobs = [
        Measurement(f"{mu!r}-{step}-of-{steps}", engine.sampler, theta, measure, (step,))
        for step, theta in enumerate(points)
    ]
    table = np.hstack(engine.measure(jobs, toys))
    profiled, logs = table[0], table[1:]
    weights = np.exp(logs[[0, -1]] - logsumexp(logs, axis=0))
    return logs[-1] - logs[0], profiled, weights / weights.sum(axis=1)[:, None]


def _measure(
    fitter: Fitter | None, truth: Floats, mu: float, rates: Floats, drawn: Drawn
) -> Floats:
    """Return ln L(μ, θ̂̂)/L(0, θ̂̂) of each toy, then its ln L for each column of `rates`.

    There is no `fitter` if there is no nuisance parameter.
    """
    logs = np.array([-_half_deviance(drawn.data.counts, column) for column in rates.T])
    profiled = logs[-1] - logs[0]
    if fitter:
        background, signal = (minima(fitter, drawn.data, truth, value) for value in (0.0, mu))
        profiled[:] = np.nan
        converged = background.converged & signal.converged
        np.subtract(background.value, signal.value, out=profiled, where=converged)
    return np.vstack([profiled, logs])
