"""The contours of a scan in two dimensions."""

import math
from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

from hepfit.errors import InputError
from hepfit.plotting.legends import add_legend
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, GREY, PALETTE, RED, literal, poi_axis
from hepfit.results.planes import Contour, Scan2D
from hepfit.results.tables import percent

_DASHES: tuple[LineStyleType, ...] = "-", "--"  # of the 68% and the 95% contour


def draw_contours(ax: Axes, result: Scan2D, log: bool | None) -> None:
    """Draw the confidence regions and the best fit."""
    x, y = result.x_values, result.y_values
    roots = np.ma.masked_invalid(np.sqrt(np.array(result.twice_delta_nll, dtype=float)))
    handles: list[Artist] = []
    handles += ax.plot(*result.best_fit, "P", color="black", markersize=10, label="Best fit")
    for contour, dashes in zip(result.contours, _DASHES, strict=True):
        ax.contourf(x, y, roots, [-1.0, math.sqrt(contour.level)], colors=BLUE, alpha=0.3)
        handles.append(_line(ax, contour, dashes, "black", f"{percent(contour.cl)} CL"))
    _finish(ax, [result], handles)


def overlay_contours(ax: Axes, results: Mapping[str, Scan2D], log: bool | None) -> None:
    """Draw several scans of one plane, such as the observed and the expected one."""
    first = next(iter(results.values()))
    if any((result.x, result.y) != (first.x, first.y) for result in results.values()):
        raise InputError("only scans of the same two parameters, in one order, can be overlaid")
    handles: list[Artist] = []
    for (name, result), colour in zip(results.items(), cycle(("black", *PALETTE))):
        for contour, dashes in zip(result.contours, _DASHES, strict=True):
            _line(ax, contour, dashes, colour)
        handles += ax.plot(*result.best_fit, "P-", color=colour, markersize=10, label=literal(name))
    for contour, dashes in zip(first.contours, _DASHES, strict=True):
        label = f"{percent(contour.cl)} CL"
        handles.append(Line2D([], [], linestyle=dashes, color=GREY, label=label))
    _finish(ax, list(results.values()), handles)


def _line(
    ax: Axes, contour: Contour, dashes: LineStyleType, colour: str, label: str = ""
) -> Artist:
    # A NaN lifts the pen between two lines.
    points = [point for line in contour.lines for point in (*line, (math.nan, math.nan))]
    return ax.plot(*np.reshape(points, (-1, 2)).T, ls=dashes, color=colour, label=label)[0]


def _finish(ax: Axes, results: list[Scan2D], handles: list[Artist]) -> None:
    """Mark the prediction, and set axes that hold it and every scan."""
    x = [value for result in results for value in result.x_values]
    y = [value for result in results for value in result.y_values]
    if prediction := results[0].prediction:
        star = ax.plot(
            *prediction, "*", color=RED, markersize=15, label="Prediction", clip_on=False
        )
        handles = [*handles, *star]
        x, y = [*x, prediction[0]], [*y, prediction[1]]
    poi_axis(ax, results[0].x, min(x), max(x))
    poi_axis(ax, results[0].y, min(y), max(y), vertical=True)
    add_legend(ax, handles, ["upper right", "upper left"])


PICTURES = [Picture(Scan2D, "contours", draw_contours, overlay=overlay_contours)]
