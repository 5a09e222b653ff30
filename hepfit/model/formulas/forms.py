"""Reduce a formula to its *form*: what is left without its own numbers and parameters.

Formulas of one form are evaluated together. Their constant parts are worked out here, and a long
sum of terms up to second order becomes one argument of the form, since it is a matrix product.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepfit.workspace import formulas
from hepfit.workspace.calculus import Operation, Program
from hepfit.workspace.functions import OPERATIONS, Numbers
from hepfit.workspace.spec import Formula

# A sum of fewer terms is quicker term by term.
MANY_TERMS = 5

# A quadratic's coefficients, by the columns that each multiplies: none, one or two.
Terms = dict[tuple[int, ...], Numbers]


class Constant(NamedTuple):
    value: Numbers  # one number, or one for each bin


class Variable(NamedTuple):
    columns: tuple[int, ...]  # of one parameter, or of one for each bin


class Quadratic(NamedTuple):
    terms: Terms


Step = Operation | Constant | Variable | Quadratic


class Reduced(NamedTuple):
    """A form, and what its names stand for in one formula."""

    form: Program
    constants: dict[str, Numbers]
    variables: dict[str, Variable | Quadratic]


def bound(factors: Sequence[Formula], columns: Mapping[str, int]) -> list[Step]:
    """Return the steps of a product of formulas, with what each name stands for in its place."""
    steps: list[Step] = []
    for count, formula in enumerate(factors):
        meanings: dict[str, Step] = {
            name: Constant(np.array(values)) for name, values in formula.constants.items()
        }
        for name, own in formula.parameters.items():
            meanings[name] = Variable(tuple(columns[item] for item in own))
        for step in formulas.parse(formula.data, formula.name):
            if isinstance(step, Operation):
                steps.append(step)
            elif isinstance(step, str):
                steps.append(meanings.get(step) or Variable((columns[step],)))
            else:
                steps.append(Constant(np.float64(step)))
        if count:
            steps.append(Operation("*", 2))
    return steps


def reduced(steps: Sequence[Step], quadratics: bool) -> Reduced:
    """Return a formula's form. Without `quadratics`, every sum stays term by term."""
    form: list[str | Operation] = []
    constants: dict[str, Numbers] = {}
    variables: dict[str, Variable | Quadratic] = {}
    names: dict[Variable, str] = {}
    for step in _simplified(steps, quadratics):
        if isinstance(step, Operation):
            form.append(step)
        elif isinstance(step, Constant):
            form.append(name := f"constant {len(constants)}")
            constants[name] = step.value
        elif isinstance(step, Variable):
            form.append(name := names.setdefault(step, f"parameter {len(names)}"))
            variables[name] = step
        else:
            form.append(name := f"quadratic {len(variables)}")
            variables[name] = step
    return Reduced(tuple(form), constants, variables)


@dataclass
class _Part:
    """A part of a formula: its steps, and its terms if it is a quadratic."""

    steps: list[Step]
    terms: Terms | None

    @property
    def constant(self) -> Numbers | None:
        return self.terms.get(()) if self.terms and len(self.terms) == 1 else None

    def finished(self, quadratics: bool) -> list[Step]:
        if quadratics and self.terms and len(self.terms) >= MANY_TERMS:
            return [Quadratic(self.terms)]
        return self.steps


def _simplified(steps: Sequence[Step], quadratics: bool) -> list[Step]:
    stack: list[_Part] = []
    with np.errstate(all="ignore"):
        for step in steps:
            if isinstance(step, Operation):
                stack[-step.arguments :] = [_applied(step, stack[-step.arguments :], quadratics)]
            elif isinstance(step, Constant):
                stack.append(_Part([step], {(): step.value}))
            else:
                assert isinstance(step, Variable)
                stack.append(_Part([step], {step.columns: 1.0} if len(step.columns) == 1 else None))
    return stack[0].finished(quadratics)


def _applied(operation: Operation, parts: list[_Part], quadratics: bool) -> _Part:
    """Apply an operation. The first part is used up, so that a long sum takes linear time."""
    if all(part.constant is not None for part in parts):
        value = OPERATIONS[operation.name].value(*(part.constant for part in parts))
        return _Part([Constant(value)], {(): value})
    terms = _terms(operation.name, *parts) if len(parts) == 2 else None
    steps, *others = (part.steps if terms else part.finished(quadratics) for part in parts)
    for other in others:
        steps += other
    steps.append(operation)
    return _Part(steps, terms)


def _terms(operation: str, left: _Part, right: _Part) -> Terms | None:
    if left.terms is None or right.terms is None:
        return None
    if operation in ("+", "-"):
        for key, value in right.terms.items():
            left.terms[key] = OPERATIONS[operation].value(left.terms.get(key, 0.0), value)
        return left.terms
    if operation == "*":
        return _product(left.terms, right.terms)
    if operation == "/" and right.constant is not None:
        return {key: value / right.constant for key, value in left.terms.items()}
    if operation == "pow" and np.all(right.constant == 2):
        return _product(left.terms, left.terms)
    return None


def _product(left: Terms, right: Terms) -> Terms | None:
    """Two sums are not multiplied out, since that would lose all precision near their zeros."""
    if min(len(left), len(right)) > 1 or max(map(len, left)) + max(map(len, right)) > 2:
        return None
    return {tuple(sorted(one + two)): x * y for one, x in left.items() for two, y in right.items()}
