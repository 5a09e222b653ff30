"""Discrete profiling (arXiv:1408.6865): parameters that each choose one of several densities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Bools, Floats, Ints
from hepfit.errors import InputError
from hepfit.workspace.densities import names_of
from hepfit.workspace.editing import parameter_names
from hepfit.workspace.formulas import names_in
from hepfit.workspace.parameters import Parameter
from hepfit.workspace.spec import Channel, Envelope, FormulaConstraint


class Index(NamedTuple):
    """One such parameter. Its value is the number of the alternative, from 0."""

    name: str
    column: int
    names: list[str]
    penalties: Floats  # on −ln L
    acting: Bools  # (parameters, alternatives)

    def chosen(self, theta: Floats) -> Ints:
        numbers: Ints = theta[self.column].round().astype(np.intp).clip(0, len(self.names) - 1)
        return numbers

    def checked(self, parameter: Parameter) -> Parameter:
        """Return the index as the user has held or bounded it, with bounds between its values."""
        lower, upper = (parameter.nominal,) * 2 if parameter.fixed else parameter.bounds
        first, last = math.ceil(max(lower, 0)), math.floor(min(upper, len(self.names) - 1))
        if first > last:
            options = ", ".join(f"{number} for {name!r}" for number, name in enumerate(self.names))
            raise InputError(f"{self.name!r} chooses an alternative, so it must be {options}")
        init, nominal = (
            min(max(round(x), first), last) for x in (parameter.init, parameter.nominal)
        )
        bounds = first - 0.5, last + 0.5
        return replace(parameter, init=init, nominal=nominal, bounds=bounds, fixed=first == last)


@dataclass(frozen=True)
class Choices:
    """A likelihood's indices, and the free parameters that only alternatives have."""

    indices: tuple[Index, ...]
    optional: Bools

    @classmethod
    def of(
        cls,
        channels: Sequence[Channel],
        constraints: Sequence[FormulaConstraint],
        parameters: Sequence[Parameter],
    ) -> Self | None:
        envelopes: dict[str, list[Envelope]] = {}
        always = {name for item in constraints for name in names_in(item.formula)}
        for sample in (sample for channel in channels for sample in channel.samples):
            for item in sample.modifiers:
                if isinstance(item, Envelope):
                    envelopes.setdefault(item.name, []).append(item)
                else:
                    always.update(parameter_names(item))
        if not envelopes:
            return None
        indices = tuple(_index(own, parameters) for own in envelopes.values())
        free = np.array([not (item.constraint or item.name in always) for item in parameters])
        return cls(indices, free & np.hstack([index.acting for index in indices]).any(axis=1))

    def settled(self, parameters: Sequence[Parameter]) -> list[Parameter]:
        """Check the indices, and hold the parameters of the alternatives that they cannot reach."""
        result, reached = list(parameters), np.zeros(len(parameters), dtype=bool)
        for index in self.indices:
            own = result[index.column] = index.checked(parameters[index.column])
            first, stop = (math.ceil(bound) for bound in own.bounds)
            reached |= index.acting[:, first:stop].any(axis=1)
        for column in (self.optional & ~reached).nonzero()[0].tolist():
            result[column] = replace(result[column], fixed=True)
        return result

    @property
    def least_penalty(self) -> float:
        return sum(float(index.penalties.min()) for index in self.indices)

    def penalty(self, theta: Floats) -> Floats:
        """Return what each row's alternatives add to −ln L, beyond the `least_penalty`."""
        own = [index.penalties[index.chosen(theta)] for index in self.indices]
        result: Floats = np.sum(own, axis=0) - self.least_penalty
        return result

    def unused(self, theta: Floats) -> Bools:
        """Return the parameters that none of each row's alternatives has, as (parameters, R)."""
        acting = np.any([index.acting[:, index.chosen(theta)] for index in self.indices], axis=0)
        result: Bools = self.optional[:, None] & ~acting
        return result


def _index(envelopes: Sequence[Envelope], parameters: Sequence[Parameter]) -> Index:
    """Samples that share an index switch together, and a parameter that they share counts once."""
    first = envelopes[0]
    floating = np.array([not item.fixed for item in parameters])

    def acting(own: Sequence[Envelope]) -> Bools:
        names = [
            {name for envelope in own for name in names_of(envelope.data[number])}
            for number in range(len(first.data))
        ]
        return np.array([[item.name in used for used in names] for item in parameters])

    counted = acting([item for item in envelopes if item.penalties is None])[floating].sum(axis=0)
    given = np.sum([item.penalties for item in envelopes if item.penalties is not None], axis=0)
    column = [item.name for item in parameters].index(first.name)
    names = [item.name for item in first.data]
    return Index(first.name, column, names, (counted + given) / 2, acting(envelopes))
