"""The exclusion contours in two masses."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure

from hepfit.arrays import Floats
from hepfit.inference.asymptotics import quantile
from hepfit.results.grids import Contour, Curve, Grid, Line
from hepfit.results.points import Failure, Point
from hepfit.studies.grids.axes import Axes
from hepfit.studies.grids.mesh import triangulate

# Significances are cut off here, as they are below, where a double no longer tells CLs from 1.
HIGHEST = 8.0


def contours(grid: Grid, nodes: Sequence[Point | Failure], axes: Axes) -> dict[str, Contour]:
    """Interpolate the significance on the triangles between the points. A failure leaves a hole."""

    def at_nodes(function: Callable[..., float], *arguments: object) -> Floats:
        return np.array(
            [function(x, *arguments) if isinstance(x, Point) else np.nan for x in nodes]
        )

    def lines(pieces: list[Floats]) -> list[Line]:
        ordered = sorted((piece for piece in pieces if len(piece) > 1), key=len, reverse=True)
        return [[(x, y) for x, y in axes.restored(low + item * span).tolist()] for item in ordered]

    # On axes of equal length, the triangles do not depend on the labels' units.
    low, span = axes.coordinates.min(axis=0), np.ptp(axes.coordinates, axis=0)
    # The expected limits shape them, so that the data have no say in that.
    mesh = triangulate((axes.coordinates - low) / span, at_nodes(lambda x: math.log(x.sensitivity)))
    found, canvas = {}, Figure().add_subplot()
    for name, curve in grid.curves().items():
        found[name] = Contour(lines=[], area=[])
        if mesh is not None:
            z, level = at_nodes(significance, curve, grid), quantile(grid.cl)
            edges = canvas.tricontour(mesh, z, levels=[level]).allsegs[0]
            area = canvas.tricontourf(mesh, z, levels=[level, HIGHEST + 1]).allsegs[0]
            found[name] = Contour(lines=lines(edges), area=lines(area))
    return found


def significance(point: Point, curve: Curve, grid: Grid) -> float:
    """Return Φ⁻¹(1 − CLs) at the μ that the theory predicts.

    With CLs = 2Φ(−w), w is μ/σ for the median background. Away from μ = 1 it is taken as the
    power of μ that is exact there and at the limit, or else as proportional to μ.
    """
    mu, limit = point.predicted(curve.theory), point.positive_limit(curve.limit)
    cls = point.p_values[curve.limit] if grid.method == "asymptotic" else None
    if cls is None or mu != 1:
        at_limit, power = -quantile((1 - grid.cl) / 2), 1.0
        if cls is not None and 1e-300 < cls < 1 - 1e-15 and abs(math.log(limit)) > 1e-3:
            power = min(max(math.log(-quantile(cls / 2) / at_limit) / -math.log(limit), 0.25), 4)
        cls = math.erfc(at_limit * (mu / limit) ** power / math.sqrt(2))
    return min(-quantile(min(max(cls, 1e-300), 1 - 1e-15)), HIGHEST)
