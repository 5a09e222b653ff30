"""Toys from a mixture of hypotheses, weighted so that they serve every μ.

A toy x has a known probability under any hypothesis, so it counts for μ with the weight
P(x | μ) / P(x | mixture). This is multiple importance sampling (Veach and Guibas, 1995).

Drawing a toy costs far less than fitting it. So several are drawn for each one that is fitted, and
put in the order of a likelihood ratio that needs no fit and is close to the test statistic. To fit
them at even steps of that order is stratified sampling: it leaves out most of their noise.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.inference.toys.blocks import Block, generator
from hepfit.inference.toys.fits import following
from hepfit.inference.toys.profiles import Profiler
from hepfit.inference.toys.sampler import Hypothesis, Sampler, distinct
from hepfit.model.likelihood import Data

# So many toys are drawn for each that is fitted.
OVERSAMPLING = 16
# Sets the random numbers of a mixture apart from those of other jobs.
STREAM = 3
# Roots and the logarithms of weights are kept to this many decimals, which halves a store.
DECIMALS = 6
STATISTICS = {1: "q_mu_tilde", -1: "q_0", 0: "t_mu_tilde"}


@dataclass(frozen=True)
class Mixture:
    """The job behind every test by toys.

    Its table has a column for each run of equal toys. The rows are the length of the run, the
    signed root at each node, and the logarithm of the weight for each of the `targets`.
    """

    sampler: Sampler
    profiler: Profiler
    hypotheses: Sequence[Hypothesis]
    targets: Floats  # (parameters, targets): the truth at each node, then any others
    ordering: Floats  # (parameters, 2): the two points whose likelihood ratio orders the toys
    label: str = ""  # keeps its blocks apart in a store

    @cached_property
    def name(self) -> str:
        """Name the statistic, and every μ to a thousandth of their range."""
        index = self.profiler.fitter.index
        thetas = np.hstack([self.targets, self.ordering, *(item.theta for item in self.hypotheses)])
        span = float(np.ptp(thetas[index])) or 1.0
        places = (thetas[index] / span).round(3).tolist()
        design = f"{span:.3g} {places} {self.shares.round(3).tolist()} {self.sampler.revision}"
        digest = hashlib.sha256(design.encode()).hexdigest()[:16]
        return f"{STATISTICS[self.profiler.side]}-{digest}{self.label}"

    @cached_property
    def shares(self) -> Floats:
        shares = np.array([hypothesis.share for hypothesis in self.hypotheses])
        return np.asarray(shares / shares.sum())

    def __call__(self, block: Block) -> Floats:
        random = generator(block.seed, STREAM, block.number)
        most = max(self.sampler.most_at_once // OVERSAMPLING, 1)
        sizes = [min(most, block.size - first) for first in range(0, block.size, most)]
        return _runs(np.hstack([self._table(size, random) for size in sizes]).round(DECIMALS))

    def _table(self, size: int, random: np.random.Generator) -> Floats:
        count = OVERSAMPLING * size
        sources = np.arange(len(self.shares)).repeat(random.multinomial(count, self.shares))
        nuisances = self.sampler.nuisances(self.targets[:, [0, -1]], count, random)
        toys = self._draw(sources, nuisances, random)
        low, high = self.sampler.log_probabilities(toys, _plain(self.ordering))
        steps = np.arange(random.integers(OVERSAMPLING), count, OVERSAMPLING)
        chosen = (high - low).argsort(kind="stable")[steps]
        toys, sources = toys.take(chosen), sources[chosen]
        nuisances = None if nuisances is None else nuisances[:, chosen]
        return np.vstack([self._roots(toys, sources), self._log_weights(toys, nuisances)])

    def _draw(self, sources: Ints, nuisances: Floats | None, random: np.random.Generator) -> Data:
        parts = []
        for number, hypothesis in enumerate(self.hypotheses):
            if count := int((rows := sources == number).sum()):
                own = None if nuisances is None else nuisances[:, rows]
                parts.append(self.sampler.draw_from(hypothesis, count, own, random))
        return Data.join(parts)

    def _log_weights(self, toys: Data, nuisances: Floats | None) -> Floats:
        parts = self.sampler.log_probabilities(toys, self.hypotheses, nuisances)
        mixture = np.logaddexp.reduce(parts + np.log(self.shares)[:, None], axis=0)
        targets = self.sampler.log_probabilities(toys, _plain(self.targets), nuisances)
        return np.asarray(targets - mixture)

    def _roots(self, toys: Data, sources: Ints) -> Floats:
        different, positions = distinct(toys)
        own_sources = np.zeros(len(different), dtype=np.intp)
        own_sources[positions] = sources
        fitter, thetas = self.profiler.fitter, [item.theta for item in self.hypotheses]
        mus = np.array([theta[fitter.index, 0] for theta in thetas])
        start, other_start = np.zeros((2, *different.auxiliary.shape))
        for number, theta in enumerate(thetas):
            if len(rows := (own_sources == number).nonzero()[0]):
                start[:, rows] = following(
                    fitter, theta, self.sampler.noise(theta, different.take(rows))
                )
                # Toys of any signal try the least one, and those of the least try the greatest.
                other = thetas[mus.argmin() if mus[number] > mus.min() else mus.argmax()]
                other_start[:, rows] = start[:, rows] + other - theta
        profiler = replace(self.profiler, fitter=fitter.for_toys(thetas[0]))
        return profiler.roots(different, start, other_start)[:, positions]


def _plain(thetas: Floats) -> list[Hypothesis]:
    return [Hypothesis(theta[:, None]) for theta in thetas.T]


def _runs(table: Floats) -> Floats:
    """Keep one of each run of equal columns, under a first row that has the run's length."""
    changes = (table[:, 1:] != table[:, :-1]).any(axis=0)
    firsts = np.concatenate([[0], changes.nonzero()[0] + 1])
    return np.vstack([np.diff(firsts, append=table.shape[1]), table[:, firsts]])
