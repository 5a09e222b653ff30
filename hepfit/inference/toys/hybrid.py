"""The nuisance parameters of Cousins and Highland's hybrid ensemble."""

from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.errors import ComputationError
from hepfit.inference.fitter import Fitter
from hepfit.inference.mc_priors import GammaPriors, with_gamma_priors
from hepfit.model.likelihood import Likelihood
from hepfit.model.model import Model
from hepfit.workspace.constraints import compile_constraints

# A draw that leaves a bound or makes a rate negative is repeated, at most this often.
MOST_DRAWS = 1000


def constrained_by(model: Model, kept: Bools) -> Likelihood:
    """Return a model's likelihood with the constraints of some parameters alone."""
    parameters = [
        parameter if is_kept else msgspec.structs.replace(parameter, constraint=None)
        for parameter, is_kept in zip(model.parameters, kept, strict=True)
    ]
    return replace(model.likelihood, constraints=compile_constraints(parameters))


@dataclass(frozen=True)
class NuisancePrior:
    """The constraints of the `varied` parameters, read as their density."""

    likelihood: Likelihood
    varied: Bools  # (parameters, 1)
    auxiliary: Floats
    bounds: Floats
    gammas: GammaPriors  # these replace the constraints of MC-statistics parameters

    @classmethod
    def of(cls, fitter: Fitter, varied: Bools) -> Self:
        fitter, gammas = with_gamma_priors(fitter)
        likelihood, auxiliary = constrained_by(fitter.model, varied), fitter.model.data.auxiliary
        return cls(likelihood, varied[:, None], auxiliary, gammas.supports(fitter.bounds), gammas)

    def draw(self, thetas: Floats, count: int, random: np.random.Generator) -> Floats:
        """Draw within the bounds, and where no rate is negative at any of `thetas`."""
        lower, upper = self.bounds
        values = np.zeros((len(self.varied), count))
        again = self.varied.repeat(count, axis=1)
        for _ in range(MOST_DRAWS):
            toys = np.flatnonzero(again.any(axis=0))
            values[:, toys] = np.where(
                again[:, toys], self._free(len(toys), random), values[:, toys]
            )
            if (again := self.varied & ((values < lower) | (values > upper))).any():
                continue
            points = (np.where(self.varied, values, theta[:, None]) for theta in thetas.T)
            least = [self.likelihood.asimov(point).counts.min(axis=0) for point in points]
            if not (again := self.varied & (np.min(least, axis=0) < 0)).any():
                return values
        raise ComputationError(
            "nearly every draw from the constraints leaves a bound or makes a rate negative; "
            "use the frequentist ensemble"
        )

    def _free(self, count: int, random: np.random.Generator) -> Floats:
        """Draw without regard to bounds."""
        auxiliary = self.auxiliary.repeat(count, axis=1)
        values = auxiliary.copy()
        for constraint in self.likelihood.constraints:
            own = constraint.columns
            values[own] = constraint.draw_parameters(auxiliary[own], random)
        values[self.gammas.rows] = self.gammas.draw(auxiliary, random)
        return values
