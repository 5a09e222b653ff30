"""Each kind of constraint, as half a deviance. A new kind is one class here, with `@built_in`."""

from __future__ import annotations  # naming np.random would import it

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from hepfit.arrays import Floats, Ints, column_dot
from hepfit.workspace.plugins import ConstraintPlugin
from hepfit.workspace.poisson import (
    SMALLEST_RATE,
    poisson_constant,
    poisson_counts,
    poisson_deviance,
)


class Constrained(Protocol):
    """What a constraint needs of a `Parameter`, which explains each."""

    @property
    def constraint(self) -> str | None: ...
    @property
    def auxdata(self) -> float: ...
    @property
    def width(self) -> float: ...
    @property
    def width_below(self) -> float: ...
    @property
    def plugin(self) -> ConstraintPlugin | None: ...


class Constraint(ABC):
    """The auxiliary measurements of P parameters, one each. Arrays are (P, R).

    By default each is a measurement of θ itself, with a setting's `auxdata` for its result and
    `sigmas` for its width.
    """

    def __init__(self, columns: slice | Ints, parameters: Sequence[Constrained]) -> None:
        self.columns = columns  # the positions of the parameters
        self.width: Floats = np.array([item.width for item in parameters])[:, None]

    @abstractmethod
    def terms(self, theta: Floats, auxiliary: Floats) -> tuple[Floats, Floats, Floats]:
        """Return −ln p less its least value, summed in each row, its slopes and its curvatures.

        Those must not be negative. Where the true ones are, `excess_curvature` makes up for it.
        """

    @abstractmethod
    def constant(self, auxiliary: Floats) -> float:
        """Return the least value of −ln p, summed over one data set (P,)."""

    @abstractmethod
    def draw_auxiliary(self, theta: Floats, generator: np.random.Generator) -> Floats: ...

    @abstractmethod
    def draw_parameters(self, auxiliary: Floats, generator: np.random.Generator) -> Floats:
        """Draw from the constraint, read as a density of the parameter."""

    def excess_curvature(self, theta: Floats, auxiliary: Floats) -> Floats | float:
        """Return by how much the curvatures of `terms` exceed the true ones."""
        return 0.0

    def expected(self, theta: Floats) -> Floats:
        """Return the auxiliary data whose best fit is `theta`."""
        return theta

    @staticmethod
    def centre(parameter: Constrained) -> float:
        """Return the value that a parameter's auxiliary datum measures."""
        return parameter.auxdata

    @staticmethod
    def sigma(parameter: Constrained) -> float:
        """Return the uncertainty of that measurement."""
        return parameter.width


# By the name that a setting gives. Toys draw them in this order, so a new one goes last.
CONSTRAINTS: dict[str, type[Constraint]] = {}
Kind = TypeVar("Kind", bound=type[Constraint])


def built_in(name: str) -> Callable[[Kind], Kind]:
    """Make a class the constraint of this name."""

    def register(kind: Kind) -> Kind:
        CONSTRAINTS[name] = kind
        return kind

    return register


def compile_constraints(parameters: Sequence[Constrained]) -> tuple[Constraint, ...]:
    """Return the constraints of parameters that are in the likelihood's order."""
    groups = defaultdict(list)
    for index, item in enumerate(parameters):
        groups[item.constraint, item.plugin].append(index)
    constraints = []
    for name, kind in CONSTRAINTS.items():
        for own in (own for (key, _), own in groups.items() if key == name):
            contiguous = own[-1] - own[0] == len(own) - 1
            columns = slice(own[0], own[-1] + 1) if contiguous else np.array(own)
            constraints.append(kind(columns, [parameters[index] for index in own]))
    return tuple(constraints)


@built_in("gaussian")
class Gaussian(Constraint):
    """Auxiliary data a ~ Normal(θ, width)."""

    def __init__(self, columns: slice | Ints, parameters: Sequence[Constrained]) -> None:
        super().__init__(columns, parameters)
        self.precision = self.width**-2

    def terms(self, theta: Floats, auxiliary: Floats) -> tuple[Floats, Floats, Floats]:
        return _parabola(theta - auxiliary, self.precision)

    def constant(self, auxiliary: Floats) -> float:
        return float(np.log(self.width * math.sqrt(2 * math.pi)).sum())

    def draw_auxiliary(self, theta: Floats, generator: np.random.Generator) -> Floats:
        return theta + self.width * generator.standard_normal(theta.shape)

    def draw_parameters(self, auxiliary: Floats, generator: np.random.Generator) -> Floats:
        return self.draw_auxiliary(auxiliary, generator)


def _parabola(distance: Floats, precision: Floats) -> tuple[Floats, Floats, Floats]:
    slope = distance * precision
    return column_dot(distance, slope) / 2, slope, precision


@built_in("poisson")
class Poisson(Constraint):
    """Auxiliary data a ~ Poisson(τθ), where τ is the `width`."""

    def terms(self, theta: Floats, auxiliary: Floats) -> tuple[Floats, Floats, Floats]:
        tau, positive = self.width, np.maximum(theta, SMALLEST_RATE)
        ratio = auxiliary / positive
        return poisson_deviance(auxiliary, tau * theta), tau - ratio, ratio / positive

    def constant(self, auxiliary: Floats) -> float:
        return poisson_constant(auxiliary)

    def expected(self, theta: Floats) -> Floats:
        return self.width * theta

    def draw_auxiliary(self, theta: Floats, generator: np.random.Generator) -> Floats:
        return poisson_counts(self.expected(theta), generator)

    def draw_parameters(self, auxiliary: Floats, generator: np.random.Generator) -> Floats:
        return generator.standard_gamma(auxiliary + 1) / self.width

    @staticmethod
    def centre(parameter: Constrained) -> float:
        return parameter.auxdata / parameter.width

    @staticmethod
    def sigma(parameter: Constrained) -> float:
        return math.sqrt(parameter.auxdata or 1.0) / parameter.width


@built_in("gamma")
class Gamma(Poisson):
    """ROOT's gamma constraint on an α: auxiliary data a ~ Poisson(τβ), with β = 1 + α/√τ."""

    def _beta(self, alpha: Floats) -> Floats:
        return np.maximum(1 + alpha / np.sqrt(self.width), 0.0)

    def terms(self, theta: Floats, auxiliary: Floats) -> tuple[Floats, Floats, Floats]:
        value, slope, curvature = super().terms(self._beta(theta), auxiliary)
        return value, slope / np.sqrt(self.width), curvature / self.width

    def expected(self, theta: Floats) -> Floats:
        return super().expected(self._beta(theta))

    def draw_parameters(self, auxiliary: Floats, generator: np.random.Generator) -> Floats:
        return (super().draw_parameters(auxiliary, generator) - 1) * np.sqrt(self.width)

    @staticmethod
    def centre(parameter: Constrained) -> float:
        return (parameter.auxdata - parameter.width) / math.sqrt(parameter.width)

    @staticmethod
    def sigma(parameter: Constrained) -> float:
        return 1.0


@built_in("split")
class SplitGaussian(Constraint):
    """A Gaussian of one width where θ is above the auxiliary datum, and of another below."""

    def __init__(self, columns: slice | Ints, parameters: Sequence[Constrained]) -> None:
        super().__init__(columns, parameters)
        self.below = np.array([[item.width_below] for item in parameters])

    def terms(self, theta: Floats, auxiliary: Floats) -> tuple[Floats, Floats, Floats]:
        widths = np.where(theta > auxiliary, self.width, self.below)
        return _parabola(theta - auxiliary, widths**-2)

    def constant(self, auxiliary: Floats) -> float:
        return float(np.log((self.width + self.below) / 2 * math.sqrt(2 * math.pi)).sum())

    def draw_auxiliary(self, theta: Floats, generator: np.random.Generator) -> Floats:
        return theta - self.draw_parameters(np.zeros(theta.shape), generator)

    def draw_parameters(self, auxiliary: Floats, generator: np.random.Generator) -> Floats:
        above = generator.random(auxiliary.shape) * (self.width + self.below) < self.width
        distance = abs(generator.standard_normal(auxiliary.shape))
        return auxiliary + np.where(above, self.width, -self.below) * distance

    @staticmethod
    def sigma(parameter: Constrained) -> float:
        return (parameter.width + parameter.width_below) / 2


@built_in("custom")
class Custom(Constraint):
    """A user's own constraint, on the parameters that were given the same one."""

    def __init__(self, columns: slice | Ints, parameters: Sequence[Constrained]) -> None:
        super().__init__(columns, parameters)
        assert parameters[0].plugin
        self.code = parameters[0].plugin.code

    def terms(self, theta: Floats, auxiliary: Floats) -> tuple[Floats, Floats, Floats]:
        value = (self.code.nll(theta, auxiliary) - self.code.nll(auxiliary, auxiliary)).sum(axis=0)
        slope, curvature = self.code.derivatives(theta, auxiliary)
        # In a heavy tail the curvature is negative, but the slope over the distance is not.
        distance = theta - auxiliary
        far = abs(distance) > 1e-6 * self.width
        secant = np.divide(slope, distance, out=np.zeros(distance.shape), where=far)
        return np.where(np.isnan(value), np.inf, value), slope, np.maximum(curvature, secant)

    def excess_curvature(self, theta: Floats, auxiliary: Floats) -> Floats:
        excess: Floats = (
            self.terms(theta, auxiliary)[2] - self.code.derivatives(theta, auxiliary)[1]
        )
        return excess

    def constant(self, auxiliary: Floats) -> float:
        return float(np.sum(self.code.nll(auxiliary, auxiliary)))

    def draw_auxiliary(self, theta: Floats, generator: np.random.Generator) -> Floats:
        return np.asarray(self.code.draw_auxiliary(theta, generator))

    def draw_parameters(self, auxiliary: Floats, generator: np.random.Generator) -> Floats:
        return np.asarray(self.code.draw_parameter(auxiliary, generator))
