"""Formulas of x at fixed points, for a *stack* of G densities that share one form.

A parameter is (G, R, 1), and a result (G, R, points).
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.workspace.calculus import Jet, Operation, Order, chain

# The parameters, by their places among each density's own. One that is held has no slope.
Values = Mapping[str, Jet]
# A formula in postfix order. A number that differs between the densities is a tuple.
Stacked = Sequence[float | tuple[float, ...] | str | Operation]
VARIABLE = "x"


def mapped(jet: Jet, change: Callable[[Floats], Floats]) -> Jet:
    """Apply a linear map to a value and its derivatives."""
    return Jet(
        change(jet.value),
        {name: change(slope) for name, slope in jet.slopes.items()},
        {pair: change(curvature) for pair, curvature in jet.curvatures.items()},
    )


def in_rows(values: Values, rows: slice | Ints) -> Values:
    """Return the parameters in some rows of the batch."""
    return {name: jet._replace(value=jet.value[:, rows]) for name, jet in values.items()}


class Sampled:
    """Some formulas, in which a repeated part is worked out once, and a constant one only here."""

    def __init__(self, programs: Sequence[Stacked], points: Floats) -> None:
        self.size = len(points)
        self.places: dict[object, int] = {VARIABLE: 0}  # of each distinct part
        self.constants = {0: Jet(points, {}, {})}
        self.parameters: dict[int, str] = {}
        self.operations: dict[int, tuple[str, list[int]]] = {}
        with np.errstate(all="ignore"):
            self.results = [self._add(program) for program in programs]
        self.last_use = {own: place for place, (_, used) in self.operations.items() for own in used}
        self.last_use |= dict.fromkeys(self.results, -1)
        self.constants = {key: jet for key, jet in self.constants.items() if key in self.last_use}

    def _add(self, program: Stacked) -> int:
        """Give each new part of a formula the next place, and return that of the whole."""
        stack: list[int] = []
        for step in program:
            used = []
            if isinstance(step, Operation):
                used = [stack.pop() for _ in range(step.arguments)][::-1]
            place = self.places.get((step, *used) if used else step)
            if place is None:
                place = self.places[(step, *used) if used else step] = len(self.places)
                if isinstance(step, str):
                    self.parameters[place] = step
                elif not isinstance(step, Operation):
                    is_one = isinstance(step, float)
                    number = np.array(step)[()] if is_one else np.reshape(step, (-1, 1, 1))
                    self.constants[place] = Jet(number, {}, {})
                elif all(own in self.constants for own in used):
                    inner = [self.constants[own] for own in used]
                    self.constants[place] = chain(step.name, inner, 0)
                else:
                    self.operations[place] = step.name, used
            stack.append(place)
        return stack[0]

    def at(self, values: Values, rows: tuple[int, int], order: Order) -> list[Jet]:
        """Return each formula's value. `rows` is (G, R)."""
        jets = self.constants | {place: values[name] for place, name in self.parameters.items()}
        for place, (name, used) in self.operations.items():
            jets[place] = chain(name, [jets[own] for own in used], order)
            for own in used:  # a batch's arrays are large
                if self.last_use[own] == place:
                    jets.pop(own, None)
        shape = *rows, self.size
        return [
            mapped(jets[place], lambda x: x if np.shape(x) == shape else np.broadcast_to(x, shape))
            for place in self.results
        ]
