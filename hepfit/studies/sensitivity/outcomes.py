"""The outcomes of an experiment, with their probabilities under background and under signal."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from hepfit.arrays import Floats
from hepfit.inference.fitter import Fitter
from hepfit.inference.toys.blocks import generator
from hepfit.inference.toys.fits import minima
from hepfit.inference.toys.sampler import Sampler, distinct
from hepfit.model.constraints import poisson_deviance
from hepfit.model.likelihood import Data
from hepfit.parallel import Pool
from hepfit.results.power import Cut

# Outcomes are listed one by one if that takes at most this many numbers.
MOST_LISTED = 3_000_000
# The list leaves out this much of each bin's probability on either side.
LEFT_OUT = 1e-14
# Toys are also thrown between the hypotheses, about this many standard deviations apart.
STEP, MOST_STEPS = 4.0, 10


@dataclass(frozen=True)
class Outcomes:
    """A statistic that is large for signal, and the weights (2, n) of its values."""

    statistic: Floats
    weights: Floats  # under background, then under signal
    exact: bool

    @cached_property
    def curve(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Each possible cut, from the highest, with its size, its power and 1 − its power."""
        order = (-self.statistic).argsort(kind="stable")
        values, weights = self.statistic[order], self.weights[:, order]
        # Equal values stay on one side of a cut, whatever their rounding.
        apart = -np.diff(values) > 1e-10 * (abs(values[1:]) + np.median(abs(values)))
        ends = np.concatenate([[0], apart.nonzero()[0] + 1, [len(values)]])
        above = np.hstack([np.zeros((2, 1)), weights.cumsum(axis=1)]).clip(0, 1)[:, ends]
        missed = np.append(weights[1, ::-1].cumsum()[::-1], 0.0).clip(0, 1)[ends]
        return np.append(np.inf, values)[ends], above[0], above[1], missed

    def cut(self, index: int) -> Cut:
        """Describe the test that chooses signal at or above one of the cuts."""
        cut, size, power, missed = (float(array[index]) for array in self.curve)
        spread = self.weights * ((self.statistic >= cut) - np.array([[size], [power]]))
        errors = np.linalg.norm(spread, axis=1) * (not self.exact)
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
    low = stats.poisson.ppf(LEFT_OUT, rates.min(axis=1) + 1e-300)
    high = stats.poisson.isf(LEFT_OUT, rates.max(axis=1))
    if not np.log(high - low + 1).sum() <= math.log(MOST_LISTED / len(rates)):
        return None
    axes = [np.arange(first, last + 1) for first, last in zip(low, high, strict=True)]
    counts = np.array(np.meshgrid(*axes)).reshape(len(axes), -1)
    weights = np.exp([stats.poisson.logpmf(counts, own[:, None]).sum(axis=0) for own in rates.T])
    return Outcomes(log_ratio(counts, rates), weights / weights.sum(axis=1)[:, None], exact=True)


def thrown(
    fitter: Fitter, truth: Floats, mu: float, separation: float, toys: int, seed: int
) -> tuple[Data, Floats]:
    """Return toys from a ladder of μ, and their weights under the two hypotheses at its ends.

    Every toy counts for both, by its likelihood ratio. That reaches sizes far below 1/toys.
    """
    likelihood, sampler = fitter.model.likelihood, Sampler.of(fitter)
    steps = min(1 + int(separation / STEP), MOST_STEPS)
    points = [fitter.with_mu(truth, value) for value in np.linspace(0, mu, steps + 1)]
    data = Data.join(
        [sampler.draw(theta, toys, generator(seed, n)) for n, theta in enumerate(points)]
    )
    logs = np.array(
        [-_half_deviance(data.counts, likelihood.asimov(p).counts[:, 0]) for p in points]
    )
    weights = np.exp(logs[[0, -1]] - logsumexp(logs, axis=0))
    return data, weights / weights.sum(axis=1)[:, None]


def profiled_ratio(fitter: Fitter, truth: Floats, mu: float, data: Data, pool: Pool) -> Floats:
    """Return ln L(μ, θ̂̂)/L(0, θ̂̂) of each toy, or NaN where a fit failed."""
    toys, copies = distinct(data)
    count = math.ceil(len(toys) / Sampler.of(fitter).block_size)
    blocks = [toys.take(rows) for rows in np.array_split(np.arange(len(toys)), count)]
    return np.concatenate(pool.map(partial(_fitted, fitter, truth, mu), blocks, "Toys"))[copies]


def _fitted(fitter: Fitter, truth: Floats, mu: float, data: Data) -> Floats:
    background, signal = (minima(fitter, data, truth, value) for value in (0.0, mu))
    converged = background.converged & signal.converged
    ratio: Floats = np.subtract(
        background.value, signal.value, out=np.full(len(data), np.nan), where=converged
    )
    return ratio
