"""Which of a grid's labels span it, and on which scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.results.points import Value

# Values that were scaled to a range of 1 depend on each other if they do so within this.
ROUNDING = 1e-9
# An axis is logarithmic only if its largest value is this many times its smallest.
LOGARITHMIC_SPAN = 50


class Axes(NamedTuple):
    """The labels that tell the points apart. There are none if that takes a label of text."""

    indices: list[int]
    logarithmic: list[bool]
    coordinates: Floats  # (points, axes), as logarithms on a logarithmic axis

    def restored(self, coordinates: Floats) -> Floats:
        """Turn coordinates back into values."""
        values = np.array(coordinates, dtype=float)
        values[..., self.logarithmic] = np.exp(values[..., self.logarithmic])
        # Rounding keeps an end on the grid's edge from lying 1e-16 beyond it.
        return np.array([float(f"{value:.12g}") for value in values.ravel()]).reshape(values.shape)


def axes_of(values: Sequence[Sequence[Value]]) -> Axes:
    """Leave out each label that is constant, or that follows from those before it."""
    kept: dict[int, Floats] = {}
    for index, cells in enumerate(zip(*values, strict=True)):
        if len(set(cells)) > 1:
            if any(isinstance(cell, str) for cell in cells):
                return Axes([], [], np.empty((len(values), 0)))
            if not _follows(column := np.array(cells, dtype=float), list(kept.values())):
                kept[index] = column
    logarithmic = [_is_logarithmic(column) for column in kept.values()]
    columns = [np.log(x) if log else x for x, log in zip(kept.values(), logarithmic, strict=True)]
    return Axes(list(kept), logarithmic, np.array(columns).reshape(-1, len(values)).T)


def _follows(column: Floats, others: list[Floats]) -> bool:
    """Whether a column rises or falls with one other, or is linear in them all."""
    for other in others:
        order = other.argsort()
        steps, rises = np.diff(other[order]), np.diff(column[order])
        if not rises[steps == 0].any() and (rises.min() >= 0 or rises.max() <= 0):
            return True
    scaled = [(item - item.mean()) / np.ptp(item) for item in (*others, column)]
    return bool(np.linalg.matrix_rank(np.array(scaled), tol=ROUNDING) < len(scaled))


def _is_logarithmic(column: Floats) -> bool:
    """Whether values span decades in steps that are more even in their logarithms."""
    values = np.unique(column)
    if values[0] <= 0 or values[-1] < LOGARITHMIC_SPAN * values[0]:
        return False
    log, linear = (np.diff(item).max() / np.ptp(item) for item in (np.log(values), values))
    return bool(log < linear)
