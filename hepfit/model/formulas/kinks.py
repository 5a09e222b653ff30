"""Where a formula's slope jumps: at the corners of `abs`, `min` and `max` in one parameter.

Their arguments may be any polynomials of that parameter, with other coefficients in each bin.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.model.formulas.forms import Constant, Step, Variable, bound
from hepfit.workspace.calculus import Operation
from hepfit.workspace.spec import Formula

CORNERED = ("abs", "min", "max")
# Each term of a sum multiplies its pieces. A part with more, or a higher degree, is not followed.
MOST_PIECES, HIGHEST_DEGREE = 64, 4


class _Part(NamedTuple):
    """A part of a formula that, at each value of one parameter, equals one of some polynomials."""

    column: int | None  # None for a constant
    pieces: list[Floats]  # each is (powers from 0 to HIGHEST_DEGREE, 1 or bins)


def kinks(formulas: Iterable[Formula], columns: Mapping[str, int]) -> dict[int, Floats]:
    """Return the rising values of each parameter at which a formula may have a corner."""
    found: dict[int, set[float]] = defaultdict(set)
    cornered = (item for item in formulas if any(name in item.data.lower() for name in CORNERED))
    for formula in {(item.data, repr(item.per_bin)): item for item in cornered}.values():
        with np.errstate(all="ignore"):
            for column, values in _corners(bound([formula], columns)):
                found[column].update(values[np.isfinite(values)].tolist())
    return {column: np.array(sorted(own)) for column, own in found.items() if own}


def _corners(steps: Sequence[Step]) -> Iterator[tuple[int, Floats]]:
    stack: list[_Part | None] = []
    for step in steps:
        if not isinstance(step, Operation):
            stack.append(_leaf(step))
            continue
        left, right, result = stack[-step.arguments], stack[-1], None
        if left and right and len(owners := {left.column, right.column} - {None}) <= 1:
            column = next(iter(owners), None)
            if step.name == "abs":
                right = right._replace(pieces=[-piece for piece in right.pieces])
            if step.name in CORNERED and column is not None:
                yield from ((column, _roots(x - y)) for x, y in product(left.pieces, right.pieces))
            if pieces := _combined(step.name, left, right):
                result = _Part(column, pieces)
        stack[-step.arguments :] = [result]


def _leaf(step: Step) -> _Part | None:
    powers = np.eye(HIGHEST_DEGREE + 1)
    if isinstance(step, Constant):
        return _Part(None, [np.outer(powers[0], step.value)])
    if isinstance(step, Variable) and len(step.columns) == 1:
        return _Part(step.columns[0], [powers[:, [1]]])
    return None


def _combined(operation: str, left: _Part, right: _Part) -> list[Floats]:
    """Return the polynomials that an operation makes of two parts, or none if it makes others."""
    if len(left.pieces) * len(right.pieces) > MOST_PIECES:
        return []
    pairs = list(product(left.pieces, right.pieces))
    if operation in CORNERED:
        return left.pieces + right.pieces
    if operation == "+":
        return [x + y for x, y in pairs]
    if operation == "-":
        return [x - y for x, y in pairs]
    if operation == "*" and all(_degree(x) + _degree(y) <= HIGHEST_DEGREE for x, y in pairs):
        return [_product(x, y) for x, y in pairs]
    if operation == "/" and right.column is None:
        return [x / y[0] for x, y in pairs]
    if operation == "pow" and right.column is None and all((y[0] == 2).all() for _, y in pairs):
        return _combined("*", left, left)
    return []


def _degree(polynomial: Floats) -> int:
    return int(np.flatnonzero(polynomial.any(axis=1)).max(initial=0))


def _product(x: Floats, y: Floats) -> Floats:
    """The degrees leave room for it, so what rolls round from the highest power is 0."""
    terms = [x[power] * np.roll(y, power, axis=0) for power in range(len(x))]
    return np.asarray(np.sum(terms, axis=0))


def _roots(polynomial: Floats) -> Floats:
    """Return the real zeros in all the bins."""
    if _degree(polynomial) <= 1:
        return np.asarray(-polynomial[0] / polynomial[1])
    roots = np.concatenate([np.roots(own[::-1]) for own in np.nan_to_num(polynomial.T)])
    return np.asarray(roots[roots.imag == 0].real)
