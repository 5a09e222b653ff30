"""Discrete profiling (arXiv:1408.6865): parameters that each choose one of several densities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.workspace.densities import names_of
from hepfit.workspace.editing import parameter_names
from hepfit.workspace.formulas import names_in
from hepfit.workspace.parameters import Parameter
from hepfit.workspace.spec import Channel, Envelope, FormulaConstraint


class Index(NamedTuple):
    """One such parameter. Its value is the number of the alternative, from 0."""

    column: int
    names: list[str]
    penalties: Floats  # on −ln L
    acting: Bools  # (parameters, alternatives)

    def chosen(self, theta: Floats) -> Ints:
        return theta[self.column].round().astype(np.intp).clip(0, len(self.names) - 1)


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
    return Index(column, [x.name for x in first.data], (counted + given) / 2, acting(envelopes))
