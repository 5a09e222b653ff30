"""Many formulas as one array of K values, with their derivatives by P parameters."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.formulas.forms import Quadratic, Reduced, Step, Variable, reduced
from hepfit.model.formulas.quadratics import Quadratics, count, curved_columns
from hepfit.model.modifiers import ALMOST_ZERO
from hepfit.workspace.calculus import Jet, Program, evaluate, value_of
from hepfit.workspace.functions import Numbers

# Quadratics whose Hessians would hold more numbers than this are mostly zeros, and go term by term.
MOST_COEFFICIENTS = 2**23


class Use(NamedTuple):
    """A formula, and the places that take its value: one for each bin, if it differs by bin."""

    steps: Sequence[Step]
    targets: Ints


class Form(NamedTuple):
    """The n formulas of one form. Each name stands for an array over them."""

    program: Program
    targets: Ints
    constants: dict[str, Numbers]  # (n, 1), or one number that they share
    parameters: dict[str, Ints]  # among the P parameters
    quadratics: dict[str, Ints]  # among the functions of `Quadratics`


class FormulaTable:
    """The compiled formulas. A place that is no formula's target holds 1."""

    def __init__(self, uses: Sequence[Use], size: int) -> None:
        self.size = size
        variables = (step for use in uses for step in use.steps if isinstance(step, Variable))
        self.columns = _filled(sorted({column for item in variables for column in item.columns}))
        formulas = [reduced(use.steps, quadratics=True) for use in uses]
        sums = [x.terms for own in formulas for x in own.variables.values() if type(x) is Quadratic]
        if sum(map(count, sums)) * len(curved_columns(sums)) ** 2 > MOST_COEFFICIENTS:
            formulas, sums = [reduced(use.steps, quadratics=False) for use in uses], []
        self.quadratics = Quadratics(sums, self.columns) if sums else None
        rows = iter(self.quadratics.rows if self.quadratics else ())
        groups: dict[Program, list[Form]] = {}
        for formula, use in zip(formulas, uses, strict=True):
            groups.setdefault(formula.form, []).append(self._form(formula, use.targets, rows))
        self.forms = [_joined(group) for group in groups.values()]

    def entries(self) -> tuple[Ints, Ints]:
        """Return the target and the parameter of each derivative that is not through a sum."""
        pairs = [(form.targets, own) for form in self.forms for own in form.parameters.values()]
        targets, parameters = np.hstack([np.zeros((2, 0), np.intp), *pairs])
        return targets, parameters

    def _form(self, formula: Reduced, targets: Ints, rows: Iterator[Ints]) -> Form:
        # A formula over bins may serve several samples, whose targets follow one another.
        constants = {name: np.resize(x, len(targets)) for name, x in formula.constants.items()}
        form = Form(formula.form, targets, constants, {}, {})
        for name, item in formula.variables.items():
            if isinstance(item, Variable):
                own = self.columns.searchsorted(item.columns)
                form.parameters[name] = np.resize(own, len(targets))
            else:
                form.quadratics[name] = np.resize(next(rows), len(targets))
        return form

    def at(self, theta: Floats) -> "TableAt":
        """Evaluate it, given all the parameters."""
        return TableAt(self, theta[self.columns])


def _filled(columns: list[int]) -> Ints:
    """Fill small gaps, since a slice of a Jacobian is far quicker to add to than some columns."""
    if columns and columns[-1] - columns[0] < 2 * len(columns):
        return np.arange(columns[0], columns[-1] + 1)
    return np.array(columns, np.intp)


def _joined(forms: Sequence[Form]) -> Form:
    def join(tables: Sequence[dict[str, Numbers]]) -> dict[str, Numbers]:
        return {name: np.concatenate([own[name] for own in tables]) for name in tables[0]}

    constants = join([form.constants for form in forms])
    return Form(
        forms[0].program,
        np.concatenate([form.targets for form in forms]),
        {name: x[0] if (x == x[0]).all() else x[:, None] for name, x in constants.items()},
        join([form.parameters for form in forms]),
        join([form.quadratics for form in forms]),
    )


class TableAt:
    """The formulas f at a batch of points. A `weight` has the shape of their `value`, (K, R)."""

    def __init__(self, table: FormulaTable, theta: Floats) -> None:
        self.table, self.theta = table, theta
        # Just above 0, a square root has finite derivatives. A square's minimum moves by as much,
        # and must not land where `nonzero` gives 0.
        parameters = theta + 2 * ALMOST_ZERO
        sums = table.quadratics.value(theta) if table.quadratics else parameters[:0]
        self.arguments = [
            {name: parameters[own] for name, own in form.parameters.items()}
            | {name: sums[own] for name, own in form.quadratics.items()}
            for form in table.forms
        ]
        self.value: Floats = np.ones((table.size, theta.shape[1]))
        for form, arguments in zip(table.forms, self.arguments, strict=True):
            self.value[form.targets] = value_of(form.program, arguments | form.constants)

    def _jets(self, mixed: bool) -> list[tuple[Form, Jet]]:
        return [
            (form, evaluate(form.program, arguments, form.constants, mixed))
            for form, arguments in zip(self.table.forms, self.arguments, strict=True)
        ]

    @cached_property
    def _unmixed(self) -> list[tuple[Form, Jet]]:
        return self._jets(mixed=False)

    @cached_property
    def _sum_slopes(self) -> Floats:
        assert self.table.quadratics
        return self.table.quadratics.slopes(self.theta)

    def entries(self, weight: Floats) -> Floats:
        """Return weight × ∂f/∂θ for each of the table's `entries`, as (entries, R)."""
        parts = [weight[:0]]
        for form, jet in self._unmixed:
            own = weight[form.targets]
            parts += [own * jet.slopes[name] for name in form.parameters]
        return np.concatenate(parts)

    def slopes(self, weight: Floats) -> Floats:
        """Return weight × ∂f/∂θ, as (R, K, P)."""
        slopes = np.zeros((*self.value.shape[::-1], len(self.theta)))
        for form, jet in self._unmixed:
            own = weight[form.targets]
            for name, columns in form.parameters.items():
                slopes[:, form.targets, columns] += (own * jet.slopes[name]).T
            for name, rows in form.quadratics.items():
                outer = (own * jet.slopes[name]).T[..., None]
                slopes[:, form.targets] += outer * self._sum_slopes[:, rows]
        return slopes

    def curvature(self, weight: Floats) -> Floats:
        """Estimate Σ weight × ∂²f/∂θ², as (P, R), taking one argument of a form at a time."""
        result = np.zeros(self.theta.shape)
        for form, jet in self._unmixed:
            own = weight[form.targets]
            for (name, _), curvature in jet.curvatures.items():
                if name in form.parameters:
                    np.add.at(result, form.parameters[name], own * curvature)
                else:
                    inner = self._sum_slopes[:, form.quadratics[name]]
                    result += np.einsum("nr,rnp,rnp->pr", own * curvature, inner, inner)
            for name, rows in form.quadratics.items():
                assert self.table.quadratics
                result += self.table.quadratics.curvatures[rows].T @ (own * jet.slopes[name])
        return result

    def hessian(self, weight: Floats) -> Floats:
        """Return the exact Σ weight × ∂²f/∂θ∂θ′ in a batch of one row, as (P, P)."""
        result = np.zeros((len(self.theta), len(self.theta)))
        for form, jet in self._jets(mixed=True):
            own, columns = weight[form.targets], form.parameters
            for (first, second), curvature in jet.curvatures.items():
                if first in columns and second in columns:
                    np.add.at(result, (columns[first], columns[second]), (own * curvature)[:, 0])
                else:
                    left, right = (self._inner_slopes(form, name) for name in (first, second))
                    result += left.T @ (own * curvature * right)
            for name, rows in form.quadratics.items():
                assert self.table.quadratics
                self.table.quadratics.add_hessians(result, rows, (own * jet.slopes[name])[:, 0])
        return result

    def _inner_slopes(self, form: Form, name: str) -> Floats:
        """Return the derivatives of one argument of a form, as (n, P)."""
        if name in form.parameters:
            return np.eye(len(self.theta))[form.parameters[name]]
        slopes: Floats = self._sum_slopes[0, form.quadratics[name]]
        return slopes
