"""The data sets of HS3, in the bins of their distributions."""

import math

import numpy as np

from hepfit.errors import InputError
from hepfit.formats.hs3 import schema


def edges_of(axis: schema.Axis, most: int) -> list[float] | None:
    """Return an axis's edges, if it has at most so many bins."""
    lower, upper = axis.range
    if axis.edges or not (0 < axis.bins <= most and math.isfinite(upper - lower)):
        return axis.edges
    return list(np.linspace(lower, upper, axis.bins + 1).tolist())


def datum(data: schema.Data) -> float:
    """Return the one number that a constraint has observed."""
    if data.type == "point" and data.value is not None:
        return data.value
    if data.type == "unbinned" and list(map(len, data.entries)) == [1] and not data.weights:
        return data.entries[0][0]
    raise InputError(f"the data {data.name!r} belong to a constraint, so they must be one number")


def counts(data: schema.Data, axes: list[schema.Axis], bins: int, name: str) -> list[float]:
    """Return a channel's counts. Axes are matched by name where they can be, or else in order."""
    names, wanted = [axis.name for axis in data.axes], [axis.name for axis in axes]
    order = list(range(len(wanted)))
    if sorted(names) == sorted(wanted):
        order = [names.index(own) for own in wanted]
    edges = [edges_of(axis, bins) or [] for axis in axes]
    try:
        if data.type == "binned" and not (names and wanted):
            return data.contents
        if data.type == "binned" and len(names) == len(wanted):
            own = [edges_of(data.axes[index], bins) for index in order]
            if all(
                not (x and y) or np.allclose(x, y, atol=0) for x, y in zip(own, edges, strict=True)
            ):
                shape = [axis.bins for axis in data.axes] if len(names) > 1 else [-1]
                return list(np.reshape(data.contents, shape).transpose(order).ravel().tolist())
        # ROOT writes data with several axes as weighted points.
        if data.type == "unbinned" and math.prod(len(item) - 1 for item in edges) == bins:
            points = np.reshape(data.entries, (len(data.entries), len(edges)))[:, order]
            return list(np.histogramdd(points, edges, weights=data.weights)[0].ravel().tolist())
    except ValueError:
        pass
    raise InputError(f"the data {data.name!r} do not fit the bins of {name!r}")
