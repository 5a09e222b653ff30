"""The value of a parsed formula, with its exact first and second derivatives."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

Numbers = Any  # a NumPy scalar, or an array over a batch
Key = TypeVar("Key")


class Operation(NamedTuple):
    name: str
    arguments: int


Program = tuple[float | str | Operation, ...]

# Each gives its value and its two derivatives, which stay finite at the square root of 0.
FUNCTIONS: dict[str, Callable[[Numbers], tuple[Numbers, Numbers, Numbers]]] = {
    "sqrt": lambda x: (root := np.sqrt(x), 0.5 / (root + 1e-40), -0.25 / (root + 1e-40) ** 3),
    "exp": lambda x: (value := np.exp(x), value, value),
    "log": lambda x: (np.log(x), 1 / x, -1 / x**2),
    "log10": lambda x: (np.log10(x), 1 / (math.log(10) * x), -1 / (math.log(10) * x**2)),
    "abs": lambda x: (abs(x), np.sign(x), 0 * x),
    "sin": lambda x: (np.sin(x), np.cos(x), -np.sin(x)),
    "cos": lambda x: (np.cos(x), -np.sin(x), -np.cos(x)),
    "tan": lambda x: (t := np.tan(x), 1 + t * t, 2 * t * (1 + t * t)),
    "atan": lambda x: (np.arctan(x), 1 / (1 + x * x), -2 * x / (1 + x * x) ** 2),
    "tanh": lambda x: (t := np.tanh(x), 1 - t * t, -2 * t * (1 - t * t)),
}

FUNCTIONS_OF_TWO = ("pow", "min", "max")


class Jet(NamedTuple):
    """A value, and those of its derivatives that do not vanish everywhere."""

    value: Numbers
    slopes: dict[str, Numbers]
    curvatures: dict[tuple[str, str], Numbers]


def evaluate(program: Program, values: Mapping[str, Numbers]) -> Jet:
    """Evaluate a formula. It is NaN or infinite where it is not defined."""
    stack: list[Jet] = []
    with np.errstate(all="ignore"):
        for step in program:
            if isinstance(step, Operation):
                stack[-step.arguments :] = [_apply(step.name, stack[-step.arguments :])]
            elif isinstance(step, str):
                stack.append(Jet(np.asarray(values[step], dtype=float), {step: 1.0}, {}))
            else:
                stack.append(Jet(np.float64(step), {}, {}))
    return stack[0]


def _apply(name: str, arguments: list[Jet]) -> Jet:
    x, y = arguments[0].value, arguments[-1].value
    if name in ("+", "-"):
        sign = 1.0 if name == "+" else -1.0
        return _chain(arguments, x + sign * y, [1.0, sign], {})
    if name == "*":
        return _chain(arguments, x * y, [y, x], {(0, 1): 1.0, (1, 0): 1.0})
    if name == "/":
        mixed = -1 / y**2
        second = {(0, 1): mixed, (1, 0): mixed, (1, 1): 2 * x / y**3}
        return _chain(arguments, x / y, [1 / y, x * mixed], second)
    if name in ("min", "max"):
        chosen = np.minimum(x, y) if name == "min" else np.maximum(x, y)
        first = np.where(chosen == x, 1.0, 0.0)
        return _chain(arguments, chosen, [first, 1 - first], {})
    if name == "pow" and arguments[1].slopes:
        return _apply("exp", [_apply("*", [_apply("log", arguments[:1]), arguments[1]])])
    if name == "pow":
        slope = y * x ** (y - 1) if y else 0.0
        curvature = y * (y - 1) * x ** (y - 2) if y not in (0, 1) else 0.0
        return _chain(arguments[:1], x**y, [slope], {(0, 0): curvature})
    value, slope, curvature = FUNCTIONS[name](x)
    return _chain(arguments, value, [slope], {(0, 0): curvature})


def _chain(
    inner: list[Jet], value: Numbers, first: list[Numbers], second: dict[tuple[int, int], Numbers]
) -> Jet:
    """Apply the chain rule, given a function's derivatives by its arguments."""
    result = Jet(value, {}, {})
    for jet, factor in zip(inner, first, strict=True):
        for name, slope in jet.slopes.items():
            _add(result.slopes, name, factor * slope)
        for pair, curvature in jet.curvatures.items():
            _add(result.curvatures, pair, factor * curvature)
    for (left, right), factor in second.items():
        for name, slope in inner[left].slopes.items():
            for other, other_slope in inner[right].slopes.items():
                _add(result.curvatures, (name, other), factor * slope * other_slope)
    return result


def _add(sums: dict[Key, Numbers], key: Key, term: Numbers) -> None:
    if key not in sums:
        sums[key] = term
        return
    # Near x = 0 the terms of √x·√x are huge and cancel, and their rounding must not remain.
    total = sums[key] + term
    sums[key] = np.where(abs(total) < 1e-14 * abs(term), 0.0, total)
