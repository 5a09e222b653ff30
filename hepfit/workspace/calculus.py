"""The value of a parsed formula, with its exact first and second derivatives."""

from collections.abc import Mapping
from itertools import product
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from hepfit.workspace.functions import BY_FIRST, CHOICE, OPERATIONS, TESTS, Numbers

# A sum this much smaller than its terms is only their rounding error.
CANCELLED = 1e-14


class Operation(NamedTuple):
    name: str
    arguments: int


Program = tuple[float | str | Operation, ...]
# The highest derivatives that are wanted.
Order = Literal[0, 1, 2]
Key = TypeVar("Key")


class Jet(NamedTuple):
    """A value, and those of its derivatives that do not vanish everywhere."""

    value: Numbers
    slopes: dict[str, Numbers]
    curvatures: dict[tuple[str, str], Numbers]


def value_of(program: Program, values: Mapping[str, Numbers]) -> Numbers:
    """Return a formula's value. It is NaN or infinite where it is not defined."""
    stack: list[Numbers] = []
    with np.errstate(all="ignore"):
        for step in program:
            if isinstance(step, Operation):
                stack[-step.arguments :] = [OPERATIONS[step.name].value(*stack[-step.arguments :])]
            else:
                stack.append(np.asarray(values[step] if isinstance(step, str) else step, float))
    return stack[0]


def evaluate(
    program: Program,
    values: Mapping[str, Numbers],
    constants: Mapping[str, Numbers] | None = None,
    mixed: bool = True,
    order: Order = 2,
) -> Jet:
    """Return a formula's value, and its derivatives by the names in `values`.

    Without `mixed`, the curvatures are only those by the same name twice.
    """
    stack: list[Jet] = []
    with np.errstate(all="ignore"):
        for step in program:
            if isinstance(step, Operation):
                inner = stack[-step.arguments :]
                stack[-step.arguments :] = [chain(step.name, inner, order, mixed)]
            elif not isinstance(step, str):
                stack.append(Jet(np.float64(step), {}, {}))
            elif constants and step in constants:
                stack.append(Jet(constants[step], {}, {}))
            else:
                stack.append(Jet(np.asarray(values[step], dtype=float), {step: 1.0}, {}))
    return stack[0]


def chain(operation: str, inner: list[Jet], order: Order, mixed: bool = True) -> Jet:
    """Apply an operation, and the chain rule."""
    function = OPERATIONS[operation]
    if operation in BY_FIRST and not inner[1].slopes:
        function = BY_FIRST[operation]
    arguments = [jet.value for jet in inner]
    result = Jet(function.value(*arguments), {}, {})
    if order == 0 or operation in TESTS or not any(jet.slopes for jet in inner):
        return result
    if operation == CHOICE:
        test, this, that = inner
        slopes = _either(test.value, this.slopes, that.slopes)
        return Jet(result.value, slopes, _either(test.value, this.curvatures, that.curvatures))
    for jet, factor in zip(inner, function.slopes(result.value, *arguments), strict=True):
        for name, slope in jet.slopes.items():
            term = _times(factor, slope)
            result.slopes[name] = result.slopes[name] + term if name in result.slopes else term
        for pair, curvature in jet.curvatures.items():
            _add(result.curvatures, pair, _times(factor, curvature))
    if order == 1:
        return result
    for (first, second), factor in function.curvatures(result.value, *arguments).items():
        left, right = inner[first].slopes, inner[second].slopes
        pairs = product(left, right) if mixed else ((name, name) for name in left if name in right)
        for name, other in pairs:
            term = _times(_times(factor, left[name]), right[other])
            if first == second:
                _add(result.curvatures, (name, other), term)
            elif name == other:
                _add(result.curvatures, (name, name), 2 * term)
            else:
                _add(result.curvatures, (name, other), term)
                _add(result.curvatures, (other, name), term)
    return result


def _either(
    test: Numbers, this: dict[Key, Numbers], that: dict[Key, Numbers]
) -> dict[Key, Numbers]:
    """Choose derivatives. The other branch may have NaN, which a factor of 0 would keep."""
    return {key: np.where(test, this.get(key, 0.0), that.get(key, 0.0)) for key in this | that}


def _times(x: Numbers, y: Numbers) -> Numbers:
    """Multiply. Most factors of the chain rule are a plain 1, which need no pass over an array."""
    if type(x) is float and x == 1:
        return y
    return x if type(y) is float and y == 1 else x * y


def _add(sums: dict[tuple[str, str], Numbers], key: tuple[str, str], term: Numbers) -> None:
    if key not in sums:
        sums[key] = term
        return
    # Near x = 0 the terms of √x·√x are huge and cancel, and their rounding must not remain.
    total = sums[key] + term
    sums[key] = np.where(abs(total) < CANCELLED * abs(term), 0.0, total)
