"""From a formula for each bin to one formula over the bins.

The bins of a RooParametricHist have few forms, which differ in their numbers and parameters, and
in the order of their terms. Once those are sorted, each form is written once.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hepfit.formats.hs3.functions import term
from hepfit.workspace import formulas
from hepfit.workspace.calculus import Operation, Program, value_of
from hepfit.workspace.functions import CHOICE, TESTS
from hepfit.workspace.spec import Formula

Leaf = float | str
_GAP = "{}"


class _Part(NamedTuple):
    """A part of a formula: its text with a gap for each number and name, and what fills those."""

    form: str
    leaves: tuple[Leaf, ...]

    def order(self) -> tuple[str, list[str]]:
        """Numbers and names are different forms, and one name goes in one gap where it can."""
        return self.form, [leaf if isinstance(leaf, str) else "" for leaf in self.leaves]


class _Chain(NamedTuple):
    """A sum or a product that may still grow."""

    symbol: str
    parts: list[_Part]


def stacked(name: str, texts: Sequence[str], where: str) -> Formula:
    """Return the formula that has each text's value in its bin."""
    parts = [_sorted(formulas.parse(text, where)) for text in texts]
    forms = [(part.form, tuple(map(type, part.leaves))) for part in parts]
    constants: dict[tuple[Leaf, ...], str] = {}
    parameters: dict[tuple[Leaf, ...], str] = {}

    def filling(column: tuple[Leaf, ...]) -> str:
        if len(set(column)) == 1:
            return term(column[0])
        known = parameters if isinstance(column[0], str) else constants
        # No name in RooFit has a space.
        return term(known.setdefault(column, f"column {len(constants) + len(parameters)}"))

    terms = []
    for form in dict.fromkeys(forms):
        example = parts[forms.index(form)]
        rows = [part if own == form else example for part, own in zip(parts, forms, strict=True)]
        text = example.form.format(*map(filling, zip(*(row.leaves for row in rows), strict=True)))
        if len(set(forms)) > 1:  # the bins of other forms work it out too, and discard it
            text = f"{filling(tuple(float(own == form) for own in forms))}*{text}"
        terms.append(text)
    return Formula(
        name,
        "+".join(terms),
        {key: list(map(float, column)) for column, key in constants.items()},
        {key: list(map(str, column)) for column, key in parameters.items()},
    )


def _sorted(program: Program) -> _Part:
    stack: list[_Part | _Chain] = []
    for step in program:
        if isinstance(step, Operation):
            stack[-step.arguments :] = [_applied(step, stack[-step.arguments :])]
        else:
            stack.append(_Part(_GAP, (step,)))
    return _closed(stack[0])


def _applied(operation: Operation, arguments: list[_Part | _Chain]) -> _Part | _Chain:
    numbers = [x.leaves[0] for x in arguments if isinstance(x, _Part) and x.form == _GAP]
    if len(numbers) == len(arguments) and not any(isinstance(x, str) for x in numbers):
        return _Part(_GAP, (float(value_of((*numbers, operation), {})),))
    if operation.name == "-":
        return _chained("+", arguments[0], _chained("*", _Part(_GAP, (-1.0,)), arguments[1]))
    if operation.name == "/":
        return _chained("*", arguments[0], _joined("(1.0/{})", "", [_closed(arguments[1])]))
    if operation.name in ("+", "*"):
        return _chained(operation.name, *arguments)
    parts = list(map(_closed, arguments))
    if operation.name == CHOICE:
        return _joined("({})", "?", [parts[0], _joined("{}", ":", parts[1:])])
    if operation.name in TESTS:
        return _joined("({})", operation.name, parts)
    return _joined(operation.name + "({})", ",", parts)


def _chained(symbol: str, *arguments: _Part | _Chain) -> _Chain:
    first, second = (
        x.parts if isinstance(x, _Chain) and x.symbol == symbol else [_closed(x)] for x in arguments
    )
    first += second
    return _Chain(symbol, first)


def _closed(item: _Part | _Chain) -> _Part:
    if isinstance(item, _Part):
        return item
    return _joined("({})", item.symbol, sorted(item.parts, key=_Part.order))


def _joined(outer: str, symbol: str, parts: list[_Part]) -> _Part:
    form = outer.format(symbol.join(part.form for part in parts))
    return _Part(form, tuple(leaf for part in parts for leaf in part.leaves))
