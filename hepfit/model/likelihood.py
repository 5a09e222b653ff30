"""The likelihood of counts and auxiliary data, over a batch."""

from __future__ import annotations  # naming np.random would import it

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hepfit.arrays import NEGLIGIBLE, Batch, Floats, Ints
from hepfit.model.kernel import Hessian, Jacobian, Kernel, Rates
from hepfit.workspace.constraints import Constraint
from hepfit.workspace.poisson import (
    SMALLEST_RATE,
    poisson_constant,
    poisson_counts,
    poisson_deviance,
)

if TYPE_CHECKING:
    from hepfit.model.envelope import Choices
    from hepfit.model.formulas.constraints import FormulaConstraints


@dataclass
class Data(Batch):
    """Data sets: observed, Asimov or toys."""

    counts: Floats  # (bins, R)
    auxiliary: Floats  # (parameters, R); 0 for a parameter with no constraint


class Turn(NamedTuple):
    """How the rates follow a free parameter that is more than a plain factor or divisor."""

    # They only rise or only fall with it while these parameters are positive. None: they may turn.
    unless_positive: tuple[int, ...] | None
    quadratic: bool  # whether they are polynomials in it, of second order at most
    flat_at_zero: bool  # whether their slope may vanish at 0, where a fit would then stay
    periodic: bool  # whether it is an angle, whose range its bounds must give


@dataclass(frozen=True)
class Likelihood:
    """Poisson terms for the bins, times the constraints."""

    kernel: Kernel
    constraints: tuple[Constraint, ...]
    turns: Mapping[int, Turn] = field(default_factory=dict)  # by the parameter's position
    joint: FormulaConstraints | None = None  # the constraints on formulas
    shapes: tuple[int, ...] = ()  # the positions of the densities' free parameters
    choices: Choices | None = None  # among the alternatives of envelopes
    kinks: Mapping[int, Floats] = field(default_factory=dict)  # where a formula's slope may jump

    @property
    def is_multilinear(self) -> bool:
        """Whether the rates are sums of products of the parameters, and no constraint curves."""
        return self.kernel.is_multilinear and not self.turns

    def at(self, theta: Floats, data: Data) -> Point:
        return Point(self, theta, data.counts, data.auxiliary)

    def rates(self, theta: Floats) -> Rates:
        """Return the rates at a batch of points (parameters, R)."""
        return self.kernel.at(theta)

    def asimov(self, theta: Floats) -> Data:
        """Return the data sets that equal their expectations at `theta`."""
        auxiliary = np.zeros(theta.shape)
        for constraint in self.constraints:
            auxiliary[constraint.columns] = constraint.expected(theta[constraint.columns])
        if self.joint:
            auxiliary[self.joint.data] = self.joint.expected(theta)
        rates = self.rates(theta).total
        return Data(np.where(abs(rates) > NEGLIGIBLE, rates, 0.0), auxiliary)

    def sample(self, theta: Floats, count: int, generator: np.random.Generator) -> Data:
        """Draw `count` toys, counts and auxiliary data, at one point or at one point each."""
        rates = self.asimov(theta).counts
        counts = poisson_counts(np.broadcast_to(rates, (len(rates), count)), generator)
        auxiliary = np.zeros((len(theta), count))
        theta = np.broadcast_to(theta, auxiliary.shape)
        for constraint in self.constraints:
            own = constraint.columns
            auxiliary[own] = constraint.draw_auxiliary(theta[own], generator)
        if self.joint:
            auxiliary[self.joint.data] = self.joint.draw(theta, count, generator)
        return Data(counts, auxiliary)

    def constant(self, data: Data) -> float:
        """Return what turns `Point.value` into −ln L, for one data set."""
        constant = poisson_constant(data.counts[:, 0]) + sum(
            constraint.constant(data.auxiliary[constraint.columns, 0])
            for constraint in self.constraints
        )
        if self.choices:
            constant += self.choices.least_penalty
        return constant + self.joint.constant if self.joint else constant


class Point:
    """−ln L less its saturated value (half the deviance), at a batch of parameter points.

    The `penalty` is the constraints' part of that. Its slope and curvature, as (parameters, R), are
    those of the constraints on single parameters. That curvature is never negative, even in a heavy
    tail. The `joint` constraints are rows of the `jacobian` instead.
    """

    def __init__(
        self, likelihood: Likelihood, theta: Floats, counts: Floats, auxiliary: Floats
    ) -> None:
        self.likelihood, self.theta = likelihood, theta
        self.counts, self.auxiliary = counts, auxiliary
        self.rates = likelihood.kernel.at(theta)
        self.penalty = np.zeros(theta.shape[1])
        self.penalty_slope, self.penalty_curvature = np.zeros((2, *theta.shape))
        for constraint in likelihood.constraints:
            own = constraint.columns
            value, self.penalty_slope[own], self.penalty_curvature[own] = constraint.terms(
                theta[own], auxiliary[own]
            )
            self.penalty += value
        self.joint = likelihood.joint.at(theta, auxiliary) if likelihood.joint else None
        if self.joint:
            self.penalty += self.joint.value
        if likelihood.choices:
            self.penalty += likelihood.choices.penalty(theta)

    def value_for(self, counts: Floats) -> Floats:
        """Return the value if the bins held these counts."""
        return poisson_deviance(counts, self.rates.total) + self.penalty

    @property
    def value(self) -> Floats:
        return self.value_for(self.counts)

    @cached_property
    def positive_rates(self) -> Floats:
        return np.maximum(self.rates.total, SMALLEST_RATE)

    @cached_property
    def ratio(self) -> Floats:
        """n/ν in each bin."""
        return self.counts / self.positive_rates

    @cached_property
    def gradient(self) -> Floats:
        return self._with_constraints(self.rates.jacobian.pull_back(1 - self.ratio))

    def gradient_alone(self) -> Floats:
        """Return the `gradient`, more quickly for a caller that has no use for the Jacobian."""
        return self._with_constraints(self.rates.pull_back(1 - self.ratio))

    def _with_constraints(self, gradient: Floats) -> Floats:
        gradient += self.penalty_slope
        if self.joint:
            gradient[self.joint.columns] += self.joint.gradient()
        return gradient

    @cached_property
    def jacobian(self) -> Jacobian:
        """The derivatives of the rates, and after them those of the constraints' formulas."""
        if not self.joint:
            return self.rates.jacobian
        return self.rates.jacobian.with_rows(self.joint.columns, self.joint.slopes)

    def row_weights(self, weight: Floats) -> Floats:
        """Return a weight for each row of the `jacobian`, given those of the bins."""
        return np.concatenate([weight, self.joint.weight]) if self.joint else weight

    def solve_normal(self, weight: Floats, curvature: Floats, vector: Floats) -> Floats:
        """Solve the `jacobian`'s normal equations, given the weights of the bins."""
        return self.jacobian.solve_normal(self.row_weights(weight), curvature, vector)

    def hessian(self, weight: Floats | None = None) -> Hessian:
        """Return the exact Hessian in a batch of one row. `weight` replaces the bins' n/ν²."""
        if weight is None:
            weight = self.ratio / self.positive_rates
        curvature = self.penalty_curvature.copy()
        for constraint in self.likelihood.constraints:
            own = constraint.columns
            curvature[own] -= constraint.excess_curvature(self.theta[own], self.auxiliary[own])
        hessian = self.rates.hessian(1 - self.ratio, weight)
        hessian.add_to_diagonal(curvature[:, 0])
        return hessian.plus(self.joint.columns, self.joint.hessian()) if self.joint else hessian

    def information(self, weight: Floats) -> Hessian:
        """Return the Hessian without the rates' second derivatives. It is never negative."""
        hessian = self.rates.hessian(np.zeros_like(weight), weight)
        hessian.add_to_diagonal(self.penalty_curvature[:, 0])
        return hessian.plus(self.joint.columns, self.joint.information()) if self.joint else hessian

    def take(self, rows: Ints | list[int]) -> Point:
        """Return the point of some rows, given in rising order."""
        if len(rows) == self.theta.shape[1]:
            return self
        arrays = (self.theta, self.counts, self.auxiliary)
        return Point(self.likelihood, *(array.take(rows, axis=1) for array in arrays))
