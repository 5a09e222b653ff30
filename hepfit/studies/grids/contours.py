"""Where a quantity that is known at scattered points of a plane is positive."""

import numpy as np
from matplotlib.figure import Figure

from hepfit.arrays import Floats
from hepfit.results.grids import Contour, Line
from hepfit.studies.grids.axes import Axes
from hepfit.studies.grids.mesh import triangulate


class Surface:
    """The triangles between the tested points, on each of which a quantity is linear."""

    def __init__(self, axes: Axes, guide: Floats) -> None:
        self.axes, points = axes, axes.coordinates
        # On axes of equal length, the triangles do not depend on the labels' units.
        self.low, self.span = points.min(axis=0), np.ptp(points, axis=0)
        self.mesh = triangulate((points - self.low) / self.span, guide)
        self.canvas = Figure().add_subplot()

    def contour(self, heights: Floats) -> Contour:
        """Return where the heights cross 0, and the area where they are above it."""
        if heights.max() <= 0:
            return Contour(lines=[], area=[])
        lines = self.canvas.tricontour(self.mesh, heights, levels=[0.0])
        area = self.canvas.tricontourf(self.mesh, heights, levels=[0.0, heights.max() + 1])
        return Contour(lines=self._lines(lines.allsegs[0]), area=self._lines(area.allsegs[0]))

    def _lines(self, pieces: list[Floats]) -> list[Line]:
        lines = [self.axes.restored(self.low + piece * self.span) for piece in pieces]
        # Rounding keeps an end on the grid's edge from lying 1e-16 beyond it.
        return [
            [(float(f"{x:.12g}"), float(f"{y:.12g}")) for x, y in line.tolist()]
            for line in sorted(lines, key=len, reverse=True)
            if len(line) > 1
        ]
