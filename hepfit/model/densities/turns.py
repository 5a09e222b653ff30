"""Which of a density's parameters can give −ln L several dips: a peak's position, and a period."""

from collections.abc import Iterator, Sequence

from hepfit.workspace import formulas
from hepfit.workspace.calculus import Operation
from hepfit.workspace.densities import alternatives, axis_of, curve_of, names_of
from hepfit.workspace.spec import Channel, Density, Envelope

_PERIODIC = ("sin", "cos", "tan")


def shape_parameters(channels: Sequence[Channel]) -> dict[str, bool]:
    """Return the densities' parameters, and whether each may have several dips."""
    found: dict[str, bool] = {}
    for channel in channels:
        modifiers = (item for sample in channel.samples for item in sample.modifiers)
        for modifier in (item for item in modifiers if isinstance(item, Density | Envelope)):
            for density in alternatives(modifier):
                found = dict.fromkeys(names_of(density), False) | found
                for term in density.data:
                    curve = curve_of(term, axis_of(density, channel), density.name)
                    found |= dict.fromkeys(_moving(curve.formula, density.variable), True)
    return found


def _moving(formula: str, variable: str) -> Iterator[str]:
    """Yield the parameters that are added to x, taken from it, divide it, or are in an angle."""
    stack: list[tuple[set[str], bool]] = []  # each part's names, and whether it is x itself
    for step in formulas.parse(formula, variable):
        if not isinstance(step, Operation):
            stack.append(({step} if isinstance(step, str) else set(), step == variable))
            continue
        parts = stack[-step.arguments :]
        names = set().union(*(own for own, _ in parts))
        shifts = step.name in ("+", "-") and any(is_x for _, is_x in parts)
        if shifts or (step.name == "/" and parts[0][1]) or step.name in _PERIODIC:
            yield from names - {variable}
        stack[-step.arguments :] = [(names, False)]
