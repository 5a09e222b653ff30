"""The contours of a scan in two dimensions."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from hepfit.plotting.legends import add_legend
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, poi_axis
from hepfit.results.planes import Scan2D
from hepfit.results.tables import percent


def draw_contours(ax: Axes, result: Scan2D, log: bool | None) -> None:
    """Draw the confidence regions and the best fit."""
    x, y = result.x_values, result.y_values
    roots = np.ma.masked_invalid(np.sqrt(np.array(result.twice_delta_nll, dtype=float)))
    handles: list[Artist] = []
    handles += ax.plot(*result.best_fit, "P", color="black", markersize=10, label="Best fit")
    for contour, dashes in zip(result.contours, ("-", "--"), strict=True):
        ax.contourf(x, y, roots, [-1.0, math.sqrt(contour.level)], colors=BLUE, alpha=0.3)
        # A NaN lifts the pen between two lines.
        points = [point for line in contour.lines for point in (*line, (math.nan, math.nan))]
        label = f"{percent(contour.cl)} CL"
        handles += ax.plot(*np.reshape(points, (-1, 2)).T, dashes, color="black", label=label)
    poi_axis(ax, result.x, x[0], x[-1])
    poi_axis(ax, result.y, y[0], y[-1], vertical=True)
    add_legend(ax, handles, ["upper right", "upper left"])


PICTURES = [Picture(Scan2D, "contours", draw_contours)]
