"""Which parameters can make the rates turn back, so that −ln L has several dips along them.

A product of powers cannot, nor a ratio of sums, nor a rising function of either, as long as what
is raised to a power or divided by keeps its sign. A polynomial can.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hepfit.model.formulas.forms import Constant, Step, Variable, bound
from hepfit.model.likelihood import Turn
from hepfit.workspace.calculus import Operation
from hepfit.workspace.functions import OPERATIONS, Numbers
from hepfit.workspace.spec import Channel, Custom, Formula, Lumi, NormFactor, Sample

# These keep positive arguments positive.
_POSITIVE = ("+", "*", "/", "pow", "sqrt", "min", "max")
_PERIODIC = ("sin", "cos", "tan")


class Dependence(NamedTuple):
    """How a part of a formula depends on one parameter x, with the others held."""

    above: float = 0  # its degree in x above the fraction line, or ∞ if it is not rational
    below: float = 0
    power: float | None = 0.0  # p, if it is a multiple of x^p
    monotonic: bool = True
    signs: frozenset[int] | None = frozenset()  # as `Turn.unless_positive`
    plain: bool = True  # x is one factor or divisor, of a formula that has no other operations
    periodic: bool = False

    @property
    def is_affine(self) -> bool:
        return self.above <= 1 and self.below == 0


class _Part(NamedTuple):
    by_column: dict[int, Dependence]
    positive: bool  # whenever its parameters are
    constant: Numbers | None = None
    last_term: Iterable[int] | None = None  # the parameters of a sum's last term


_ITSELF, _ABSENT = Dependence(1, 0, 1.0), Dependence()
ANYHOW = Dependence(math.inf, math.inf, None, False, None, False)


def turns(
    channels: Sequence[Channel],
    constraints: Sequence[Mapping[int, Dependence]],
    columns: Mapping[str, int],
) -> dict[int, Turn]:
    """Return how the rates follow each parameter that is not a plain factor wherever it acts."""
    found: dict[int, list[Dependence]] = defaultdict(list)
    known: dict[str, dict[int, Dependence]] = {}
    for channel in channels:
        by_sample: dict[int, list[Dependence]] = defaultdict(list)
        for sample in channel.samples:
            for column, item in _of_sample(sample, columns, known):
                by_sample[column].append(item)
        for column, own in by_sample.items():
            # Samples that each only rise or fall may still have a sum that does both.
            powers = {item.power for item in own}
            alike = all(item.is_affine for item in own) or (len(powers) == 1 and None not in powers)
            if len(own) > 1 and not alike:
                own = [item._replace(monotonic=False, plain=False) for item in own]
            found[column] += own
    for constraint in constraints:
        for column, item in constraint.items():
            if not item.is_affine:
                found[column].append(item._replace(plain=False, above=math.inf))
    return {
        column: _turn(own)
        for column, own in sorted(found.items())
        if not all(item.plain for item in own)
    }


def _turn(own: Sequence[Dependence]) -> Turn:
    quadratic = all(item.above <= 2 and item.below == 0 for item in own)
    signs = None
    if all(item.monotonic and item.signs is not None for item in own):
        signs = tuple(sorted({column for item in own for column in item.signs or ()}))
    flat_at_zero = any(item.above > 1 for item in own)
    return Turn(signs, quadratic, flat_at_zero, any(item.periodic for item in own))


def _of_sample(
    sample: Sample, columns: Mapping[str, int], known: dict[str, dict[int, Dependence]]
) -> Iterator[tuple[int, Dependence]]:
    formulas = [item for item in sample.modifiers if type(item) is Formula]
    if (key := repr(formulas)) not in known:
        known[key] = dependences(bound(formulas, columns)) if formulas else {}
    own = dict(known[key])
    for item in sample.modifiers:
        if isinstance(item, NormFactor | Lumi):
            column = columns[item.name]
            own[column] = _product(own.get(column, _ABSENT), _ITSELF, column)
        elif isinstance(item, Custom):
            yield from ((columns[name], ANYHOW) for name in item.parameters)
    yield from own.items()


def dependences(steps: Sequence[Step]) -> dict[int, Dependence]:
    """Return how a formula depends on each of its parameters."""
    stack: list[_Part] = []
    with np.errstate(all="ignore"):
        for step in steps:
            if isinstance(step, Operation):
                stack[-step.arguments :] = [_applied(step.name, stack[-step.arguments :])]
            elif isinstance(step, Constant):
                stack.append(_constant(step.value))
            else:
                assert isinstance(step, Variable)
                stack.append(_Part(dict.fromkeys(step.columns, _ITSELF), True))
    if all(step.name in ("*", "/") for step in steps if isinstance(step, Operation)):
        return stack[0].by_column
    return {column: item._replace(plain=False) for column, item in stack[0].by_column.items()}


def _constant(value: Numbers) -> _Part:
    return _Part({}, bool((value >= 0).all()), value)


def _applied(name: str, parts: list[_Part]) -> _Part:
    if all(part.constant is not None for part in parts):
        return _constant(OPERATIONS[name].value(*(part.constant for part in parts)))
    left, right = parts[0], parts[-1]
    positive = name == "exp" or (name in _POSITIVE and all(part.positive for part in parts))
    if name in ("+", "-"):
        own = left.by_column
        # One more term changes nothing for the parameters that were in a sum already.
        for column in {*(left.last_term or own), *right.by_column}:
            own[column] = _sum(own.get(column, _ABSENT), right.by_column.get(column, _ABSENT))
        return _Part(own, positive, last_term=right.by_column)
    if name in ("*", "/"):
        own = left.by_column
        for column, item in (_raised(right, -1.0) if name == "/" else right.by_column).items():
            own[column] = _product(own.get(column, _ABSENT), item, column)
    elif name == "sqrt" or (
        name == "pow" and right.constant is not None and right.constant.size == 1
    ):
        own = _raised(left, 0.5 if name == "sqrt" else np.asarray(right.constant).item())
    else:
        own = _through_function(name, parts)
    return _Part(own, positive)


def _sum(x: Dependence, y: Dependence) -> Dependence:
    if x is _ABSENT:
        x, y = y, x
    above, below = max(x.above + y.below, y.above + x.below), x.below + y.below
    return _joined(x, y, above, below, x.power if x.power == y.power else None)


def _product(x: Dependence, y: Dependence, column: int) -> Dependence:
    if x is _ABSENT:
        return y
    power = None if x.power is None or y.power is None else x.power + y.power
    result = _joined(x, y, x.above + y.above, x.below + y.below, power)
    if power is None or result.signs is None:
        return result
    return result._replace(signs=result.signs | {column})


def _joined(
    x: Dependence, y: Dependence, above: float, below: float, power: float | None
) -> Dependence:
    is_ratio_of_lines = max(above, below) <= 1
    monotonic = is_ratio_of_lines or power is not None or (y is _ABSENT and x.monotonic)
    signs = None if x.signs is None or y.signs is None else x.signs | y.signs
    return Dependence(above, below, power, monotonic, signs, False, x.periodic or y.periodic)


def _raised(base: _Part, exponent: float) -> dict[int, Dependence]:
    result = {}
    for column, item in base.by_column.items():
        above, below = math.inf, math.inf
        if exponent and exponent % 1 == 0:
            above, below = abs(exponent) * item.above, abs(exponent) * item.below
        if exponent < 0:
            above, below = below, above
        power = None if item.power is None else item.power * exponent
        signs = item.signs
        # A root has no value beyond a change of sign, and a divisor's own sign is that of a yield.
        if not (0 < exponent <= 1 or (exponent == -1 and item.plain)):
            signs = _keeping_sign(base, column)
        result[column] = item._replace(above=above, below=below, power=power, signs=signs)
    return result


def _keeping_sign(base: _Part, column: int) -> frozenset[int] | None:
    """Return the parameters that must be positive, if `base` is not to pass through 0."""
    item = base.by_column[column]
    if item.signs is None or (item.power is None and not base.positive):
        return None
    return item.signs.union(base.by_column if item.power is None else [column])


def _through_function(name: str, parts: list[_Part]) -> dict[int, Dependence]:
    result: dict[int, Dependence] = {}
    for position, part in enumerate(parts):
        for column, item in part.by_column.items():
            is_base = name == "pow" and position == 0
            signs = _keeping_sign(part, column) if is_base else item.signs
            rises = (name == "pow" or OPERATIONS[name].monotonic) and column not in result
            periodic = name in _PERIODIC or item.periodic or result.get(column, _ABSENT).periodic
            result[column] = ANYHOW._replace(
                monotonic=rises and item.monotonic, signs=signs, periodic=periodic
            )
    return result
