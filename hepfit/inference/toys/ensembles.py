"""How toys are drawn, and what is kept of each."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from hepfit.arrays import Batch, Floats, Ints
from hepfit.errors import ComputationError
from hepfit.inference.fitter import Fitter
from hepfit.inference.toys.blocks import digits, generator
from hepfit.inference.toys.fits import following, signed_roots
from hepfit.inference.toys.sampler import Sampler, distinct
from hepfit.model.constraints import poisson_deviance
from hepfit.model.likelihood import Data
from hepfit.model.modifiers import NEGLIGIBLE
from hepfit.model.rates import Rates

EnsembleKind = Literal["frequentist", "hybrid"]
Statistic = Literal["q_mu_tilde", "q_0", "t_mu_tilde"]

# The sign of μ − μ̂ that counts as disagreement; 0 for both.
SIDES: dict[Statistic, int] = {"q_mu_tilde": 1, "q_0": -1, "t_mu_tilde": 0}
# Stands for −ln 0, which a store could not hold.
IMPOSSIBLE = 1e4


class Test(NamedTuple):
    """A statistic, and the μ of each hypothesis: first the tested one, then any alternative."""

    statistic: Statistic
    hypotheses: tuple[float, ...]

    @property
    def mu(self) -> float:
        return self.hypotheses[0]


def exclusion(mu: float) -> Test:
    return Test("q_mu_tilde", (mu, 0.0))


def two_sided(mu: float) -> Test:
    return Test("t_mu_tilde", (mu,))


class Block(NamedTuple):
    """The first `size` toys of a block."""

    test: Test
    truths: list[Floats]  # the parameters of each hypothesis
    hypothesis: int
    seed: int
    number: int
    size: int


@dataclass
class Outcomes(Batch):
    """What is kept of toys."""

    statistic: Floats  # NaN where a fit failed
    log_ratio: Floats  # of the toy's probabilities under the first and the last hypothesis


@dataclass(frozen=True)
class Ensemble:
    """Draws and fits blocks of toys."""

    fitter: Fitter
    sampler: Sampler
    kind: EnsembleKind

    def __call__(self, block: Block) -> Outcomes:
        likelihood, test = self.fitter.model.likelihood, block.test
        stream = block.hypothesis, digits(max(test.hypotheses)), block.number
        random = generator(block.seed, *stream)
        data, truths = self.draw(block.truths, block.hypothesis, self.sampler.block_size, random)
        ratio = self._surprise(truths[-1], data) - self._surprise(truths[0], data)
        rows = np.arange(block.size)
        toys, copies = distinct(data.take(rows))
        start = block.truths[0]
        if self.kind == "frequentist" and not likelihood.kernel.is_multilinear:
            noise = toys.auxiliary - likelihood.asimov(truths[block.hypothesis]).auxiliary
            noise[~self.sampler.active] = 0.0
            start = following(self.fitter, start, noise)
        roots = signed_roots(self.fitter, toys, start, test.mu, SIDES[test.statistic])
        return Outcomes(roots[copies] ** 2, ratio[rows])

    def draw(
        self, truths: list[Floats], hypothesis: int, count: int, random: np.random.Generator
    ) -> tuple[Data, list[Floats]]:
        """Return toys of one hypothesis, and the parameters that each hypothesis has for them."""
        model = self.fitter.model
        if self.kind == "hybrid":
            truths = self._smeared(truths, count, random)
        data = self.sampler.draw(truths[hypothesis], count, random)
        if self.kind == "hybrid":
            # A constraint on the POI is a measurement of it, which varies as the counts do.
            others = np.arange(len(data.auxiliary)) != self.fitter.index
            data.auxiliary[others] = model.data.auxiliary[others]
        return data, truths

    def _surprise(self, theta: Floats, data: Data) -> Floats:
        """Return −ln of the probability of drawing each toy at `theta`, less a constant."""
        likelihood = self.sampler.likelihood
        rates = np.broadcast_to(likelihood.asimov(theta).counts, data.counts.shape)
        value = poisson_deviance(data.counts, rates)
        # The deviance puts a floor under the rates, which would leave such a toy some weight.
        value += IMPOSSIBLE * ((rates == 0) & (data.counts > 0)).any(axis=0)
        theta = np.broadcast_to(theta, data.auxiliary.shape)
        # Of a hybrid toy's constraints, only one on the POI differs between the hypotheses.
        for constraint in likelihood.constraints:
            own = constraint.columns
            value += constraint.terms(theta[own], data.auxiliary[own])[0]
        return value

    def _smeared(
        self, truths: list[Floats], count: int, random: np.random.Generator
    ) -> list[Floats]:
        """Draw the nuisance parameters from their constraints, within bounds and the domain."""
        model, (lower, upper) = self.fitter.model, self.fitter.bounds
        varied = np.array([[item.constraint is not None] for item in model.parameters])
        varied &= self.sampler.active[:, None]
        varied[self.fitter.index] = False
        values = np.zeros((len(varied), count))
        auxiliary = model.data.auxiliary.repeat(count, axis=1)
        again = varied.repeat(count, axis=1)
        for _ in range(1000):
            for constraint in self.sampler.likelihood.constraints:
                own = constraint.columns
                drawn = constraint.draw_parameters(auxiliary[own], random)
                values[own] = np.where(again[own], drawn, values[own])
            if (again := varied & ((values < lower) | (values > upper))).any():
                continue
            points = [np.where(varied, values, truth) for truth in truths]
            rates = np.vstack([Rates(model.likelihood.kernel, point).total for point in points])
            if not (again := varied & (rates.min(axis=0) < -NEGLIGIBLE)).any():
                return points
        raise ComputationError(
            "nearly every draw from the constraints leaves a bound or makes a rate negative; "
            "use the frequentist ensemble"
        )


def distinct_rows(fitter: Fitter, data: Data) -> tuple[Data, Ints]:
    """Return each different data set once, and the index of each original among them."""
    # The auxiliary datum of a fixed parameter enters no ratio, and would hide equal toys.
    fixed = fitter.bounds[0] == fitter.bounds[1]
    return distinct(Data(data.counts, np.where(fixed, fitter.model.data.auxiliary, data.auxiliary)))
