"""The predicted cross section at each point of a grid."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepfit.errors import InputError
from hepfit.files import PathLike
from hepfit.formats.cross_sections import CrossSections, read_cross_sections
from hepfit.results.points import Theory, Value, shown


class Predictions(NamedTuple):
    unit: str
    at: dict[tuple[Value, ...], Theory]
    notes: list[str]


def predictions(
    path: PathLike | None,
    signal: float | None,
    labels: Sequence[str],
    points: Sequence[Sequence[Value]],
) -> Predictions | None:
    """Look each point up in a table. `signal` is the cross section of μ = 1, if not the table's."""
    if path is None:
        if signal is not None:
            raise InputError("the signal's cross section needs a table of cross sections")
        return None
    if signal is not None and not 0 < signal < math.inf:
        raise InputError(f"the signal's cross section must be positive, not {signal}")
    table, found = read_cross_sections(path, labels), {}
    for values in points:
        masses = tuple(values[index] for index in table.keys)
        if not (sizes := table.rows.get(masses) or _interpolated(table, masses)):
            pairs = zip(table.keys, masses, strict=True)
            where = ", ".join(f"{labels[index]} = {shown(mass)}" for index, mass in pairs)
            raise InputError(f"{path} has no cross section for {where}; extend the table")
        value, down, up = sizes
        found[tuple(values)] = Theory(value=value, down=down, up=up, signal=signal or value)
    return Predictions(table.unit, found, table.notes)


def _interpolated(table: CrossSections, masses: tuple[Value, ...]) -> Sequence[float]:
    """Interpolate the logarithms in a table of one mass. Nothing is extrapolated."""
    if len(masses) > 1 or isinstance(mass := masses[0], str):
        return ()
    known, *columns = np.array(sorted([*key, *sizes] for key, sizes in table.rows.items())).T
    if not known[0] <= mass <= known[-1]:
        return ()
    return [math.exp(np.interp(mass, known, np.log(column))) for column in columns]
