"""Where a formula's slope jumps: at the corners of `abs`, `min` and `max` of straight lines."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.model.formulas.forms import Constant, Step, Variable, bound
from hepfit.workspace.calculus import Operation
from hepfit.workspace.spec import Formula

CORNERED = ("abs", "min", "max")
# Each term of a sum multiplies its lines. One with more is not followed any further.
MOST_LINES = 64


class _Lines(NamedTuple):
    """A part of a formula that, at each value of one parameter, equals one of some lines."""

    column: int | None  # None for a constant
    lines: Floats  # (n, 2): the value at 0, and the slope


def kinks(formulas: Iterable[Formula], columns: Mapping[str, int]) -> dict[int, Floats]:
    """Return the rising values of each parameter at which a formula may have a corner."""
    found: dict[int, set[float]] = defaultdict(set)
    for formula in {(item.data, repr(item.parameters)): item for item in formulas}.values():
        if any(name in formula.data.lower() for name in CORNERED):
            with np.errstate(all="ignore"):
                for column, values in _corners(bound([formula], columns)):
                    found[column].update(values[np.isfinite(values)].tolist())
    return {column: np.array(sorted(own)) for column, own in found.items() if own}


def _corners(steps: Sequence[Step]) -> Iterator[tuple[int, Floats]]:
    stack: list[_Lines | None] = []
    for step in steps:
        if isinstance(step, Constant) and step.value.size == 1:
            stack.append(_Lines(None, np.array([[step.value.item(), 0.0]])))
        elif isinstance(step, Variable) and len(step.columns) == 1:
            stack.append(_Lines(step.columns[0], np.array([[0.0, 1.0]])))
        elif not isinstance(step, Operation):
            stack.append(None)
        else:
            parts = stack[-step.arguments :]
            left, right, result = parts[0], parts[-1], None
            if left and right and len(owners := {left.column, right.column} - {None}) <= 1:
                column = next(iter(owners), None)
                if step.name == "abs":
                    right = right._replace(lines=-right.lines)
                if step.name in CORNERED and column is not None:
                    gaps = (left.lines[:, None] - right.lines).reshape(-1, 2)
                    yield column, -gaps[:, 0] / gaps[:, 1]
                lines = _combined(step.name, left, right)
                if lines is not None and len(lines) <= MOST_LINES:
                    result = _Lines(column, lines)
            stack[-step.arguments :] = [result]


def _combined(operation: str, left: _Lines, right: _Lines) -> Floats | None:
    """Return the lines that an operation makes of two parts, if it makes lines."""
    ours, theirs = left.lines[:, None], right.lines
    if operation in CORNERED:
        return np.concatenate([left.lines, right.lines])
    if operation == "+":
        lines = ours + theirs
    elif operation == "-":
        lines = ours - theirs
    elif operation == "*" and left.column is None:
        lines = ours[..., :1] * theirs
    elif operation == "*" and right.column is None:
        lines = ours * theirs[:, :1]
    elif operation == "/" and right.column is None:
        lines = ours / theirs[:, :1]
    else:
        return None
    return lines.reshape(-1, 2)
