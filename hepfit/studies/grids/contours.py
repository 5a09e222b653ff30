"""The exclusion contours in two masses."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from hepfit.arrays import Floats
from hepfit.results.grids import Contour, Grid, Line
from hepfit.results.limits import CURVE_NAMES
from hepfit.results.points import Failure, Point
from hepfit.studies.grids.axes import Axes
from hepfit.studies.grids.mesh import cells_between, subdivided

# A vertex at which a line turns by less than this many radians is rounding, and is left out.
STRAIGHT = 1e-7


def contours(grid: Grid, nodes: Sequence[Point | Failure], axes: Axes) -> dict[str, Contour]:
    """Find where ln(theory / limit), interpolated between the points, is 0.

    It is linear along the edges of the cells, so a contour crosses a row of points where the range
    of that slice ends. A failure, or a limit that does not exist, leaves a hole.
    """

    def margins(limit: int, theory: str) -> list[float]:
        return [x.margin(limit, theory) if isinstance(x, Point) else np.nan for x in nodes]

    def lines(pieces: list[Floats]) -> list[Line]:
        kept = (_corners(piece) for piece in pieces if len(piece) > 1)
        ordered = sorted((piece for piece in kept if len(piece) > 1), key=len, reverse=True)
        return [[(x, y) for x, y in axes.restored(low + item * span).tolist()] for item in ordered]

    # On axes of equal length, the cells do not depend on the labels' units.
    low, span = axes.coordinates.min(axis=0), np.ptp(axes.coordinates, axis=0)
    places, curves = (axes.coordinates - low) / span, grid.curves()
    failed = np.array([isinstance(node, Failure) for node in nodes])
    # The expected limits shape the cells, so that the data have no say in that.
    cells = cells_between(places, np.array(margins(CURVE_NAMES.index("expected"), "value")), failed)
    heights = [margins(curve.limit, curve.theory) for curve in curves.values()]
    values, quadrilaterals = subdivided(np.column_stack([places, *heights]), cells)
    triangles = quadrilaterals[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    found, canvas = {}, Figure().add_subplot()
    for name, margin in zip(curves, values.T[2:], strict=True):
        found[name] = Contour(lines=[], area=[])
        missing = np.isnan(margin[quadrilaterals]).any(axis=1).repeat(2)
        if not missing.all():
            mesh = Triangulation(values[:, 0], values[:, 1], triangles, missing)
            levels = [0.0, np.nanmax(abs(margin)) + 1]
            edges = canvas.tricontour(mesh, margin, levels=levels[:1]).allsegs[0]
            area = canvas.tricontourf(mesh, margin, levels=levels).allsegs[0]
            found[name] = Contour(lines=lines(edges), area=lines(area))
    return found


def _corners(line: Floats) -> Floats:
    """Return a line without the vertices that repeat, or lie on a straight stretch."""
    moved = np.hypot(*np.diff(line, axis=0).T) > STRAIGHT**2
    line = line[np.r_[True, moved]]
    steps = np.diff(line[:, 0] + 1j * line[:, 1])
    turns = abs(np.angle(steps[1:] / steps[:-1])) > STRAIGHT
    return line[np.r_[True, turns, True]] if len(line) > 2 else line
