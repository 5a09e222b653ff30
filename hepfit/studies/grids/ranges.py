"""The excluded ranges of one mass."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from hepfit.results.grids import Curve, Grid, Range
from hepfit.results.points import Failure, Point
from hepfit.studies.grids.axes import Axes


def ranges(grid: Grid, nodes: Sequence[Point | Failure], axes: Axes) -> dict[str, list[Range]]:
    """Return each curve's ranges, given the points in order."""
    return {name: _ranges(nodes, curve, axes) for name, curve in grid.curves().items()}


def _ranges(nodes: Sequence[Point | Failure], curve: Curve, axes: Axes) -> list[Range]:
    """No range reaches across a failure, or a limit that does not exist."""
    margins = [
        node.margin(curve.limit, curve.theory) if isinstance(node, Point) else math.nan
        for node in nodes
    ]
    pairs = zip(axes.coordinates[:, 0].tolist(), margins, strict=True)
    runs = (list(run) for missing, run in groupby(pairs, lambda x: math.isnan(x[1])) if not missing)
    return [item for run in runs for item in _below(run, axes)]


def _below(run: Sequence[tuple[float, float]], axes: Axes) -> list[Range]:
    """Return where the limit is below the theory, as straight lines on a logarithmic axis show."""
    x, height = np.array(run).T
    inside = height > 0
    at = np.flatnonzero(inside[:-1] != inside[1:])
    crossings = x[at] + (x[at + 1] - x[at]) * height[at] / (height[at] - height[at + 1])
    ends = np.array([*x[:1][inside[:1]], *crossings, *x[-1:][inside[-1:]]]).reshape(-1, 2)
    values = axes.restored(ends[..., None])[..., 0]
    return [
        Range(low=low, high=high, open_low=bool(first == x[0]), open_high=bool(last == x[-1]))
        for (first, last), (low, high) in zip(ends, values.tolist(), strict=True)
    ]
