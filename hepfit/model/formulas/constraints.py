"""Gaussian constraints on formulas: −ln L gains Σ (g(θ) − a)²/2σ².

To a minimiser they are more rows of the Jacobian, after the bins. The a of a penalty is a constant.
That of a measurement is data: it has a fixed parameter of its own, whose auxiliary datum it is.
"""

from __future__ import annotations  # naming np.random would import it

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, column_dot
from hepfit.model.formulas.forms import bound
from hepfit.model.formulas.table import FormulaTable, TableAt, Use
from hepfit.workspace.formulas import names_in
from hepfit.workspace.spec import Formula, FormulaConstraint


class FormulaConstraints:
    """The n constraints of a likelihood that act on formulas of P shared parameters."""

    def __init__(self, items: Sequence[FormulaConstraint], columns: Mapping[str, int]) -> None:
        self.names = [item.name for item in items]
        self.steps = [bound([Formula(item.name, item.formula)], columns) for item in items]
        uses = [Use(steps, np.array([row])) for row, steps in enumerate(self.steps)]
        self.table = FormulaTable(uses, len(items))
        self.columns: Ints = self.table.columns
        self.width = np.array([[item.sigma] for item in items])
        self.precision = self.width**-2
        self.centre = np.array([[item.value] for item in items])
        self.measured: Bools = np.array([item.measured for item in items])
        # Where the measurements' results lie among the auxiliary data.
        self.data = np.array([columns[item.name] for item in items if item.measured], np.intp)
        used = [(columns[name], item.measured) for item in items for name in names_in(item.formula)]
        self.used_columns = sorted({column for column, _ in used})  # `columns` may have others
        self.measured_columns = sorted({column for column, measured in used if measured})

    def at(self, theta: Floats, auxiliary: Floats) -> FormulaConstraintsAt:
        formulas = self.table.at(theta)
        residual = formulas.value - self.centre
        residual[self.measured] = formulas.value[self.measured] - auxiliary[self.data]
        return FormulaConstraintsAt(self, formulas, residual)

    def expected(self, theta: Floats) -> Floats:
        """Return what the measurements expect, in the order of `data`."""
        return self.table.at(theta).value[self.measured]

    def draw(self, theta: Floats, count: int, generator: np.random.Generator) -> Floats:
        """Repeat the measurements, at one point or at one point each."""
        noise = generator.standard_normal((len(self.data), count))
        results: Floats = self.expected(theta) + self.width[self.measured] * noise
        return results

    def log_probability(self, theta: Floats, auxiliary: Floats) -> Floats:
        """Return ln p of the measurements in each data set, less a constant."""
        pulls = (self.expected(theta) - auxiliary[self.data]) / self.width[self.measured]
        return -column_dot(pulls, pulls) / 2

    @property
    def constant(self) -> float:
        """The least value of −ln p. A penalty is no density, and so is not normalised."""
        return float(np.log(self.width[self.measured] * math.sqrt(2 * math.pi)).sum())


class FormulaConstraintsAt:
    """The constraints at a batch of points."""

    def __init__(self, constraints: FormulaConstraints, formulas: TableAt, residual: Floats):
        self.columns, self.formulas, self.residual = constraints.columns, formulas, residual
        self.weight = np.broadcast_to(constraints.precision, residual.shape)  # (n, R)
        self.force = self.weight * residual  # the derivative of −ln L by each formula
        self.value: Floats = column_dot(self.force, residual) / 2

    @cached_property
    def slopes(self) -> Floats:
        """The derivatives of the formulas, as (R, n, P)."""
        return self.formulas.slopes(np.ones(self.residual.shape))

    def gradient(self) -> Floats:
        """Return that of `value`, as (P, R)."""
        gradient: Floats = (self.force.T[:, None] @ self.slopes)[:, 0].T
        return gradient

    def push_forward(self, step: Floats) -> Floats:
        """Return how a step in all the parameters changes the formulas to first order: (n, R)."""
        return (self.slopes @ step[self.columns].T[..., None])[..., 0].T

    def information(self) -> Floats:
        """Return the Hessian without the formulas' second derivatives, in a batch of one row."""
        information: Floats = self.slopes[0].T @ (self.weight * self.slopes[0])
        return information

    def hessian(self) -> Floats:
        return self.information() + self.formulas.hessian(self.force)
