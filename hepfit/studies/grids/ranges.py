"""The excluded ranges of one mass."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from hepfit.results.grids import Curve, Grid, Range
from hepfit.results.points import Failure, Point
from hepfit.studies.grids.axes import Axes


def ranges(grid: Grid, nodes: Sequence[Point | Failure], axes: Axes) -> dict[str, list[Range]]:
    """Return each curve's ranges, given the points in order. None reaches across a failure."""
    pairs = zip(axes.coordinates[:, 0].tolist(), nodes, strict=True)
    runs = [
        [(x, node) for x, node in run if isinstance(node, Point)]
        for _, run in groupby(pairs, lambda pair: type(pair[1]))
    ]
    return {
        name: [item for run in runs if run for item in _below(run, curve, axes)]
        for name, curve in grid.curves().items()
    }


def _below(run: Sequence[tuple[float, Point]], curve: Curve, axes: Axes) -> list[Range]:
    """Return where the limit is below the theory, as straight lines on a logarithmic axis show."""
    x, theory, limit = np.array(
        [(x, point.predicted(curve.theory), point.positive_limit(curve.limit)) for x, point in run]
    ).T
    height = np.log(theory / limit)
    inside = height > 0
    at = np.flatnonzero(inside[:-1] != inside[1:])
    crossings = x[at] + (x[at + 1] - x[at]) * height[at] / (height[at] - height[at + 1])
    ends = np.array([*x[:1][inside[:1]], *crossings, *x[-1:][inside[-1:]]]).reshape(-1, 2)
    values = axes.restored(ends[..., None])[..., 0]
    return [
        Range(low=low, high=high, open_low=bool(first == x[0]), open_high=bool(last == x[-1]))
        for (first, last), (low, high) in zip(ends, values.tolist(), strict=True)
    ]
