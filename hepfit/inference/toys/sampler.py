"""Draws toys: the counts, and the auxiliary data of the parameters that take part in a fit.

A held parameter is known exactly, and an idle one moves no rate, so neither is measured again.
They use no random number, and nor does a masked bin: a model that gains one gives the same toys.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.inference.active import active_parameters
from hepfit.inference.fitter import Fitter
from hepfit.inference.settings import EnsembleName
from hepfit.inference.toys.hybrid import NuisancePrior, constrained_by
from hepfit.model.likelihood import Data, Likelihood
from hepfit.workspace.poisson import poisson_counts, poisson_deviance

# Stands for ln 0, which a store could not hold.
IMPOSSIBLE = -1e12
# A block holds about this many counts and parameters: enough to fill the minimiser's batch, and
# few enough to share among workers. Stores count toys in blocks, so these numbers are their format.
NUMBERS_IN_BLOCK = 2**15.5
SMALLEST_BLOCK, LARGEST_BLOCK = 128, 8192
# Toys with this many counts and auxiliary data in all take 128 MB.
MOST_NUMBERS = 2**24


class Hypothesis(NamedTuple):
    """What some toys are drawn from, and their `share` of a mixture.

    It may depart from the model, to make a rare outcome common.
    """

    theta: Floats  # (parameters, 1)
    share: float = 1.0
    scale: Floats | float = 1.0  # multiplies the rates
    shift: Floats | float = 0.0  # moves the values that the auxiliary data measure


@dataclass(frozen=True)
class Sampler:
    """Draws the toys of one model, and knows their probabilities.

    The frequentist ensemble draws the auxiliary data at the true parameters. The hybrid one draws
    the constrained nuisance parameters instead, from its `prior`.
    """

    fitted: Likelihood  # with the constraints of the `active` parameters alone
    likelihood: Likelihood  # with the constraints of the `measured` parameters alone
    active: Bools  # the parameters that float and move a rate
    measured: Bools  # those whose auxiliary data vary
    auxiliary: Floats  # as observed
    block_size: int
    discrete: bool  # whether toys are whole numbers throughout, and so can repeat
    prior: NuisancePrior | None

    @classmethod
    def of(cls, fitter: Fitter, ensemble: EnsembleName = "frequentist") -> Self:
        model, active = fitter.model, active_parameters(fitter)
        measured = active & [item.constraint is not None for item in model.parameters]
        prior = None
        if ensemble == "hybrid":
            # A constraint on the POI is a measurement of it, which varies as the counts do.
            is_poi = np.arange(len(active)) == fitter.index
            prior = NuisancePrior.of(fitter, measured & ~is_poi)
            measured &= is_poi
        kinds = {model.parameters[index].constraint for index in measured.nonzero()[0]}
        joint = model.likelihood.joint
        numbers = int((~model.masked).sum() + active.sum())
        size = 2 ** round(math.log2(NUMBERS_IN_BLOCK / numbers))
        return cls(
            fitted=constrained_by(model, active),
            likelihood=constrained_by(model, measured),
            active=active,
            measured=measured,
            auxiliary=model.data.auxiliary,
            block_size=min(max(size, SMALLEST_BLOCK), LARGEST_BLOCK),
            discrete=kinds <= {"poisson", "gamma"} and not (joint and joint.measured.any()),
            prior=prior,
        )

    @property
    def most_at_once(self) -> int:
        """The number of toys to hold together. Only a very large model's blocks exceed it."""
        return MOST_NUMBERS // (self.likelihood.kernel.bins + self.likelihood.kernel.size)

    def draw(self, theta: Floats, count: int, random: np.random.Generator) -> Data:
        """Return `count` toys of the ensemble whose true parameters are `theta`."""
        nuisances = self.nuisances(theta, count, random)
        return self.draw_from(Hypothesis(theta), count, nuisances, random)

    def nuisances(self, thetas: Floats, count: int, random: np.random.Generator) -> Floats | None:
        """Return a hybrid ensemble's nuisance parameters, which must suit each of `thetas`."""
        return self.prior.draw(thetas, count, random) if self.prior else None

    def draw_from(
        self,
        hypothesis: Hypothesis,
        count: int,
        nuisances: Floats | None,
        random: np.random.Generator,
    ) -> Data:
        """Return toys of a hypothesis, given the `nuisances` of each."""
        rates = hypothesis.scale * self._rates(hypothesis.theta, nuisances)
        counts = poisson_counts(np.broadcast_to(rates, (len(rates), count)), random)
        auxiliary = self.auxiliary.repeat(count, axis=1)
        theta = np.broadcast_to(hypothesis.theta + hypothesis.shift, auxiliary.shape)
        for constraint in self.likelihood.constraints:
            own = constraint.columns
            auxiliary[own] = constraint.draw_auxiliary(theta[own], random)
        if joint := self.likelihood.joint:
            auxiliary[joint.data] = joint.draw(self._with(theta, nuisances), count, random)
        return Data(counts, auxiliary)

    def log_probabilities(
        self, toys: Data, hypotheses: Sequence[Hypothesis], nuisances: Floats | None = None
    ) -> Floats:
        """Return ln P(toy | hypothesis) as (hypotheses, toys), less a constant for each toy."""
        logs = np.zeros((len(hypotheses), len(toys)))
        common = self._rates(np.hstack([hypothesis.theta for hypothesis in hypotheses]), None)
        for log, rates, hypothesis in zip(logs, common.T[..., None], hypotheses, strict=True):
            if nuisances is not None:
                rates = self._rates(hypothesis.theta, nuisances)
            rates = np.broadcast_to(hypothesis.scale * rates, toys.counts.shape)
            log -= poisson_deviance(toys.counts, rates)
            theta = np.broadcast_to(hypothesis.theta + hypothesis.shift, toys.auxiliary.shape)
            for constraint in self.likelihood.constraints:
                own = constraint.columns
                log -= constraint.terms(theta[own], toys.auxiliary[own])[0]
            if joint := self.likelihood.joint:
                log += joint.log_probability(self._with(theta, nuisances), toys.auxiliary)
            # The deviance puts a floor under the rates, which would leave such a toy some weight.
            log[((rates == 0) & (toys.counts > 0)).any(axis=0) | np.isinf(log)] = IMPOSSIBLE
        return logs

    def _with(self, theta: Floats, nuisances: Floats | None) -> Floats:
        if self.prior and nuisances is not None:
            return np.where(self.prior.varied, nuisances, theta)
        return theta

    def _rates(self, theta: Floats, nuisances: Floats | None) -> Floats:
        return self.likelihood.asimov(self._with(theta, nuisances)).counts

    def noise(self, theta: Floats, toys: Data) -> Floats:
        """Return how far the auxiliary data of toys lie from what `theta` expects."""
        expected = self.likelihood.asimov(theta).auxiliary
        return np.where(self.measured[:, None], toys.auxiliary - expected, 0.0)

    @property
    def revision(self) -> int:
        """1 for toys that hepfit 0.1 drew from other priors, so that no store mixes the two."""
        return 1 if self.prior and len(self.prior.gammas.rows) else 0


def distinct(toys: Data) -> tuple[Data, Ints]:
    """Return each different toy once, and the position of each original among them."""
    if (toys.auxiliary % 1 != toys.auxiliary[:, :1] % 1).any():  # continuous data never repeat
        return toys, np.arange(len(toys))
    numbers = np.ascontiguousarray(np.vstack([toys.counts, toys.auxiliary]).T)
    found = np.unique_all(numbers.view(f"V{numbers[0].nbytes}")[:, 0])
    return toys.take(found.indices), found.inverse_indices
