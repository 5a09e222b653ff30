"""Draws toys: the counts, and the auxiliary data of the parameters that take part in a fit.

A held parameter is known exactly, and an idle one moves no rate, so neither is measured again.
They use no random number, and nor does a masked bin: a model that gains one gives the same toys.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.inference.fitter import Fitter
from hepfit.model.compiler import compile_constraints
from hepfit.model.likelihood import Data, Likelihood

# A parameter is idle if no rate has a slope along it at about these distances from its pre-fit
# value: on both sides, for one-sided variations, and both inside and outside ±1σ.
PROBES = np.array([-2.6, -0.4, 0.4, 2.6])
# A block holds about this many counts and parameters: enough to fill the minimiser's batch, and
# few enough to share among workers. Stores count toys in blocks, so these numbers are their format.
NUMBERS_IN_BLOCK = 2**15.5
SMALLEST_BLOCK, LARGEST_BLOCK = 128, 8192


@dataclass(frozen=True)
class Sampler:
    """Draws the toys of one model."""

    likelihood: Likelihood  # with the constraints of the `active` parameters alone
    active: Bools  # the parameters that float and move a rate
    auxiliary: Floats  # as observed
    block_size: int

    @classmethod
    def of(cls, fitter: Fitter) -> Self:
        model, (lower, upper) = fitter.model, fitter.bounds[..., 0]
        acting = _acting(fitter)
        if model.poi:
            acting[fitter.index] = True
        active = acting & (lower < upper)
        measured = [
            parameter if is_active else msgspec.structs.replace(parameter, constraint=None)
            for parameter, is_active in zip(model.parameters, active, strict=True)
        ]
        likelihood = replace(model.likelihood, constraints=compile_constraints(measured))
        numbers = int((~model.masked).sum() + active.sum())
        size = 2 ** round(math.log2(NUMBERS_IN_BLOCK / numbers))
        size = min(max(size, SMALLEST_BLOCK), LARGEST_BLOCK)
        return cls(likelihood, active, model.data.auxiliary, size)

    def draw(self, theta: Floats, count: int, random: np.random.Generator) -> Data:
        """Return `count` toys, drawn at one point or at one point each."""
        toys = self.likelihood.sample(theta, count, random)
        toys.auxiliary[~self.active] = self.auxiliary[~self.active]
        return toys


def _acting(fitter: Fitter) -> Bools:
    """Return the parameters on which the rate of some fitted bin depends."""
    model = fitter.model
    # Uneven steps and counts, so that no two effects cancel.
    steps = np.outer(1 + np.sin(np.arange(len(model.parameters))) / 5, PROBES)
    theta = (model.nominal + steps).clip(*fitter.bounds)
    counts = np.outer(2 + np.sin(np.arange(len(model.masked))), np.ones(len(PROBES)))
    auxiliary = model.data.auxiliary.repeat(len(PROBES), axis=1)
    with np.errstate(all="ignore"):
        empty, filled = (
            model.likelihood.at(theta, Data(item, auxiliary)).gradient
            for item in (np.zeros(counts.shape), counts)
        )
    # The counts reach the gradient only through the slopes of the rates.
    return np.asarray((empty != filled).any(axis=1))


def distinct(toys: Data) -> tuple[Data, Ints]:
    """Return each different toy once, and the position of each original among them."""
    if (toys.auxiliary % 1 != toys.auxiliary[:, :1] % 1).any():  # continuous data never repeat
        return toys, np.arange(len(toys))
    numbers = np.ascontiguousarray(np.vstack([toys.counts, toys.auxiliary]).T)
    found = np.unique_all(numbers.view(f"V{numbers[0].nbytes}")[:, 0])
    return toys.take(found.indices), found.inverse_indices
