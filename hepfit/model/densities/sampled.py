"""Formulas of x at fixed points. A parameter is (R, 1), and a result (R, points)."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from hepfit.arrays import Floats
from hepfit.workspace import formulas
from hepfit.workspace.calculus import Jet, Operation, Order, chain

Values = Mapping[str, Floats]
# An operation, with the places of its arguments among a formula's parts.
Applied = tuple[str, tuple[int, ...]]
Part = float | str | Applied


def mapped(jet: Jet, change: Callable[[Floats], Floats]) -> Jet:
    """Apply a linear map to a value and its derivatives."""
    return Jet(
        change(jet.value),
        {name: change(slope) for name, slope in jet.slopes.items()},
        {pair: change(curvature) for pair, curvature in jet.curvatures.items()},
    )


class _Steps:
    """Some operations in order, by their places. Only the parts that are `kept` outlive them."""

    def __init__(self, operations: Mapping[int, Applied], kept: Iterable[int]) -> None:
        self.operations = operations
        last_use = {own: place for place, (_, used) in operations.items() for own in used}
        self.last_use = last_use | dict.fromkeys(kept, -1)

    def run(self, jets: dict[int, Jet], order: Order) -> dict[int, Jet]:
        for place, (name, used) in self.operations.items():
            jets[place] = chain(name, [jets[own] for own in used], order)
            for own in used:  # a batch's arrays are large
                if self.last_use[own] == place:
                    jets.pop(own, None)
        return jets


class _OfOne:
    """The parts that depend on one parameter alone, such as the splines of a fixed mass.

    They are remembered while it has one value in all the rows.
    """

    def __init__(self, name: str, place: int, steps: _Steps, constants: dict[int, Jet]) -> None:
        self.name, self.place, self.steps, self.constants = name, place, steps, constants
        self._last: dict[Order, tuple[float, dict[int, Jet]]] = {}

    def at(self, values: Values, order: Order) -> dict[int, Jet]:
        value = values[self.name]
        if len(value) > 1 and (value != value[0]).any():
            return self._at(value, order)
        last = self._last.get(order)
        if last is None or last[0] != value.item(0):
            last = self._last[order] = value.item(0), self._at(value[:1].copy(), order)
        return last[1]

    def _at(self, value: Floats, order: Order) -> dict[int, Jet]:
        jets = self.steps.run(
            self.constants | {self.place: Jet(value, {self.name: 1.0}, {})}, order
        )
        return {place: jet for place, jet in jets.items() if place not in self.constants}


class Sampled:
    """Some formulas, in which a repeated part is worked out once, and a constant one only here."""

    def __init__(self, texts: Sequence[str], variable: str, points: Floats) -> None:
        self.size = len(points)
        places: dict[Part, int] = {variable: 0}
        self.results = [_add(text, places) for text in texts]
        constants = {0: Jet(points, {}, {})}
        names: dict[int, frozenset[str]] = {0: frozenset()}  # on which each part depends
        alone: dict[str, dict[int, Applied]] = {}
        mixed: dict[int, Applied] = {}
        for part, place in list(places.items())[1:]:
            if isinstance(part, str):
                names[place], alone[part] = frozenset([part]), {}
            elif not isinstance(part, tuple):
                names[place], constants[place] = frozenset(), Jet(np.float64(part), {}, {})
            else:
                names[place] = own = frozenset().union(*(names[used] for used in part[1]))
                if own:
                    (alone[min(own)] if len(own) == 1 else mixed)[place] = part
                else:
                    with np.errstate(all="ignore"):
                        constants[place] = chain(part[0], [constants[used] for used in part[1]], 0)

        def used_by(steps: _Steps) -> dict[int, Jet]:
            return {place: constants[place] for place in constants.keys() & steps.last_use}

        self.mixed = _Steps(mixed, self.results)
        self.constants = used_by(self.mixed)
        self.alone = []
        for name, operations in alone.items():
            steps = _Steps(operations, self.mixed.last_use)
            self.alone.append(_OfOne(name, places[name], steps, used_by(steps)))

    def at(self, values: Values, rows: int, order: Order) -> list[Jet]:
        jets = self.constants.copy()
        for parts in self.alone:
            jets |= parts.at(values, order)
        self.mixed.run(jets, order)
        shape = rows, self.size
        return [
            mapped(jets[place], lambda x: x if np.shape(x) == shape else np.broadcast_to(x, shape))
            for place in self.results
        ]


def _add(text: str, places: dict[Part, int]) -> int:
    """Give each new part of a formula the next place, and return that of the whole."""
    stack: list[int] = []
    for step in formulas.parse(text, "a density"):
        part: Part
        if isinstance(step, Operation):
            part = step.name, tuple(stack[-step.arguments :])
            del stack[-step.arguments :]
        else:
            part = step
        stack.append(places.setdefault(part, len(places)))
    return stack[0]
