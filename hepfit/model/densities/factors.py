"""The factor that spreads a sample over its bins as a density does, or one of several."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.densities.sampled import Values
from hepfit.model.densities.shares import Shares, summed
from hepfit.model.modifiers import SmoothFactorAt, nonzero
from hepfit.model.segments import Segments
from hepfit.workspace import formulas
from hepfit.workspace.calculus import Jet, Order, chain, evaluate
from hepfit.workspace.densities import alternatives, axis_of, curve_of, fractions, names_of
from hepfit.workspace.spec import Channel, Density, Envelope


class Mixture:
    """A density: the sum of its terms' shares, each times its fraction."""

    def __init__(self, density: Density, channel: Channel) -> None:
        axis, edges = axis_of(density, channel), np.array(channel.edges, dtype=float)
        self.names = names_of(density)
        self.terms = [
            Shares(curve_of(term, axis, density.name), density.variable, edges, density.centres)
            for term in density.data
        ]
        self.fractions = [formulas.parse(text, density.name) for text in fractions(density)]

    def at(self, values: Values, rows: int, order: Order) -> Jet:
        with np.errstate(all="ignore"):  # where a curve has no value, nor has the likelihood
            shares = [term.at(values, rows, order) for term in self.terms]
            if len(shares) == 1:
                return shares[0]
            parts = [
                chain("*", [evaluate(fraction, values, order=order), own], order)
                for fraction, own in zip(self.fractions, shares, strict=True)
            ]
            return summed(parts, order)


class Use(NamedTuple):
    """A density on a sample. In an envelope, it acts where the parameter `switch` is `number`."""

    mixture: Mixture
    cells: slice
    switch: str | None
    number: int


class DensityFactors:
    """The densities of all the samples, which have `size` cells."""

    def __init__(
        self,
        samples: Sequence[tuple[Density | Envelope, Channel, range]],
        columns: Mapping[str, int],
        size: int,
    ) -> None:
        self.uses = [
            Use(
                Mixture(density, channel),
                slice(cells.start, cells.stop, cells.step),
                modifier.name if isinstance(modifier, Envelope) else None,
                number,
            )
            for modifier, channel, cells in samples
            for number, density in enumerate(alternatives(modifier))
        ]
        names = {name for use in self.uses for name in use.mixture.names}
        names.update(use.switch for use in self.uses if use.switch is not None)
        self.places = {name: place for place, name in enumerate(sorted(names))}
        self.columns: Ints = np.array([columns[name] for name in self.places], dtype=np.intp)
        self.size = size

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
        for mixture, cells, index, number in self.uses:
            rows: slice | Ints = slice(None)
            if index is not None:
                rows = (self.theta[self.places[index]].round() == number).nonzero()[0]
            theta = self.theta[:, rows]
            if count := theta.shape[1]:
                values = {name: theta[self.places[name], :, None] for name in mixture.names}
                yield cells, rows, mixture.at(values, count, order)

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
