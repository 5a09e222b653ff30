"""The factor that spreads a sample over its bins as a density does, or one of several."""

import copy
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.densities.stacks import Stack, Written
from hepfit.model.modifiers import SmoothFactorAt, nonzero
from hepfit.model.segments import Segments
from hepfit.workspace.calculus import Jet, Order
from hepfit.workspace.densities import alternatives
from hepfit.workspace.spec import Channel, Density, Envelope

# A stack has at most so many bins in all, which keeps its arrays in the processor's cache.
MOST_STACKED = 2**13


class Use(NamedTuple):
    """A stack on some samples. In an envelope, it acts where the parameter `switch` is `number`."""

    stack: Stack
    cells: Sequence[slice]
    parameters: Ints  # their rows in the factor's own, as (places, G)
    switch: str | None
    number: int
    held: Collection[int] = ()  # the places that are held in all its densities


class DensityFactors:
    """The densities of all the samples, which have `size` cells."""

    def __init__(
        self,
        samples: Sequence[tuple[Density | Envelope, Channel, range]],
        columns: Mapping[str, int],
        size: int,
    ) -> None:
        alike: dict[tuple[str | None, int, object], list[tuple[Written, slice]]] = defaultdict(list)
        names: set[str] = set()
        for modifier, channel, cells in samples:
            index = modifier.name if isinstance(modifier, Envelope) else None
            for number, density in enumerate(alternatives(modifier)):
                written = Written.of(density, channel)
                own = slice(cells.start, cells.stop, cells.step)
                alike[index, number, written.form].append((written, own))
                names.update(filter(None, [index, *written.names]))
        self.places = {name: place for place, name in enumerate(sorted(names))}
        self.columns: Ints = np.array([columns[name] for name in self.places], dtype=np.intp)
        self.size = size
        self.uses = []
        for (index, number, _), members in alike.items():
            count = max(MOST_STACKED // len(members[0][0].edges), 1)
            for first in range(0, len(members), count):
                densities, targets = zip(*members[first : first + count], strict=True)
                rows = np.array([[self.places[x] for x in item.names] for item in densities], int)
                self.uses.append(Use(Stack(densities), targets, rows.T, index, number))

    def holding(self, names: Collection[str]) -> Self:
        """Return the same factor without derivatives by some parameters, such as a fixed mass."""
        is_held = np.array([name in names for name in self.places], dtype=bool)
        result = copy.copy(self)
        result.uses = [
            use._replace(held=np.flatnonzero(is_held[use.parameters].all(axis=1)).tolist())
            for use in self.uses
        ]
        return result

    def at(self, theta: Floats) -> "DensityFactorsAt":
        return DensityFactorsAt(self, theta)


class DensityFactorsAt(SmoothFactorAt):
    def __init__(self, modifier: DensityFactors, theta: Floats) -> None:
        self.columns, self.places, self.uses = modifier.columns, modifier.places, modifier.uses
        self.theta = theta[self.columns]
        self.value: Floats = np.ones((modifier.size, theta.shape[1]))
        for cells, rows, jet in self._jets(0):
            self.value[cells, rows] = np.where(np.isinf(jet.value), np.nan, nonzero(jet.value)).T

    def _jets(self, order: Order) -> Iterator[tuple[slice, slice | Ints, Jet]]:
        """Yield each density with its cells, and the rows in which it acts."""
        for stack, targets, parameters, index, number, held in self.uses:
            rows: slice | Ints = slice(None)
            if index is not None:
                rows = (self.theta[self.places[index]].round() == number).nonzero()[0]
            theta = self.theta[:, rows]
            if theta.shape[1]:
                jets = stack.at(theta[parameters], held, order)
                yield from ((cells, rows, jet) for cells, jet in zip(targets, jets, strict=True))

    @cached_property
    def _first(self) -> list[tuple[slice, slice | Ints, Jet]]:
        return list(self._jets(1))

    @cached_property
    def log_slopes(self) -> Floats:
        slopes = np.zeros((*self.value.shape[::-1], len(self.theta)))
        for cells, rows, jet in self._first:
            for name, slope in jet.slopes.items():
                slopes[rows, cells, self.places[name]] = slope / self.value[cells, rows].T
        return slopes

    def jacobian(self, cells: Floats, segments: Segments) -> Floats:
        """Each density has few of the parameters and one sample, so it goes through its own."""
        bins, samples, count = cells.shape
        result = np.zeros((len(self.theta), count, bins))
        for own, rows, jet in self._first:
            first, sample = divmod(own.start, samples)
            where = slice(first, own.stop // samples)
            others = (cells[where, sample][:, rows] / self.value[own, rows]).T
            for name, slope in jet.slopes.items():
                result[self.places[name], rows, where] += others * slope
        return result.T

    def curvature(self, weight: Floats) -> Floats:
        """A shape's parameters are so correlated that the diagonal alone would mislead a step."""
        return np.zeros(self.theta.shape)

    def hessian(self, weight: Floats) -> Floats:
        result, places = np.zeros((len(self.theta),) * 2), self.places
        for cells, _, jet in self._jets(2):
            own = (weight[cells] / self.value[cells]).T
            for (first, second), curvature in jet.curvatures.items():
                result[places[first], places[second]] += (own * curvature).sum()
        return result
