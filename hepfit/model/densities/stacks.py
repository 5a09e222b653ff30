"""Densities of one form, such as the signals of many categories, evaluated as one array."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import Floats
from hepfit.model.densities.sampled import VARIABLE, Sampled, Stacked
from hepfit.model.densities.shares import Shares, summed
from hepfit.workspace import formulas
from hepfit.workspace.calculus import Jet, Operation, Order, Program, chain, value_of
from hepfit.workspace.densities import axis_of, curve_of, fractions, names_of
from hepfit.workspace.spec import Channel, Density


class Written(NamedTuple):
    """A density's formulas, in which each parameter is known by its place among the `names`."""

    names: list[str]
    terms: list[list[Program]]  # of each: its fraction, its curve, and the parts of its integral
    edges: tuple[float, ...]
    centres: bool

    @classmethod
    def of(cls, density: Density, channel: Channel) -> Self:
        names, axis, where = names_of(density), axis_of(density, channel), density.name
        new = {name: str(place) for place, name in enumerate(names)} | {density.variable: VARIABLE}

        def program(text: str) -> Program:
            steps = _folded(formulas.parse(text, where))
            return tuple(new[x] if isinstance(x, str) else x for x in steps)

        curves = [curve_of(term, axis, where) for term in density.data]
        terms = [
            [program(text) for text in (fraction, curve.formula, *curve.integral)]
            for fraction, curve in zip(fractions(density), curves, strict=True)
        ]
        return cls(names, terms, tuple(channel.edges or ()), density.centres)

    @property
    def form(self) -> object:
        """All of it but the numbers in its formulas and the names of its parameters."""
        terms = tuple(
            tuple(tuple(None if isinstance(x, float) else x for x in own) for own in term)
            for term in self.terms
        )
        return terms, self.edges, self.centres


class Stack:
    """Each density is the sum of its terms' shares, each times its fraction."""

    def __init__(self, densities: Sequence[Written]) -> None:
        first = densities[0]
        self.names = [item.names for item in densities]
        terms = [
            [_stacked(programs) for programs in zip(*own, strict=True)]
            for own in zip(*(item.terms for item in densities), strict=True)
        ]
        self.fractions = Sampled([fraction for fraction, *_ in terms], np.zeros(1))
        edges = np.array(first.edges, dtype=float)
        self.terms = [
            Shares(curve, integral, edges, first.centres) for _, curve, *integral in terms
        ]

    def at(self, theta: Floats, held: Collection[int], order: Order) -> Iterator[Jet]:
        """Yield each density's shares (R, B), given their parameters (places, G, R).

        There are no derivatives by the places that are `held`.
        """
        values = {
            str(place): Jet(own[..., None], {} if place in held else {str(place): 1.0}, {})
            for place, own in enumerate(theta)
        }
        rows = theta.shape[1], theta.shape[2]
        with np.errstate(all="ignore"):  # where a curve has no value, nor has the likelihood
            parts = [term.at(values, rows, order) for term in self.terms]
            if len(parts) > 1:
                pairs = zip(self.fractions.at(values, rows, order), parts, strict=True)
                parts = [chain("*", list(pair), order) for pair in pairs]
            value, slopes, curvatures = summed(parts, order)
        for member, names in enumerate(self.names):
            yield Jet(
                value[member],
                {names[int(place)]: own[member] for place, own in slopes.items()},
                {(names[int(i)], names[int(j)]): own[member] for (i, j), own in curvatures.items()},
            )


def _folded(program: Program) -> Program:
    """Work out the operations on plain numbers, so that −2 and 3 have the same form."""
    steps: list[float | str | Operation] = []
    for step in program:
        steps.append(step)
        if isinstance(step, Operation):
            last = steps[-step.arguments - 1 :]
            if all(isinstance(x, float) for x in last[:-1]):
                steps[-len(last) :] = [float(value_of(tuple(last), {}))]
    return tuple(steps)


def _stacked(programs: Sequence[Program]) -> Stacked:
    """Return one formula for several of one form."""
    return [steps[0] if len(set(steps)) == 1 else steps for steps in zip(*programs, strict=True)]
