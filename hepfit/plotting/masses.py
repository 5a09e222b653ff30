"""Limits against one mass."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.plotting.legends import Place, add_legend
from hepfit.plotting.limits import bands, coloured, conditions, dashes, level, process
from hepfit.plotting.rows import numbers
from hepfit.plotting.style import PLAIN, RED, literal, shortened, symbol
from hepfit.results.elsewhere import Elsewhere
from hepfit.results.grids import Grid
from hepfit.results.labels import Label
from hepfit.results.limits import Row
from hepfit.results.points import Failure, Point
from hepfit.results.styling import layout_of

PLACES: Sequence[Place] = ("upper right", "upper center", "upper left")
# With more points than this, their markers would hide the curve.
MOST_MARKED = 40


def mass_axis(ax: Axes, result: Grid | Elsewhere, number: int = 0) -> None:
    """Label and scale the horizontal axis or, as number 1, the vertical one."""
    axis = (ax.xaxis, ax.yaxis)[number]
    (ax.set_xscale, ax.set_yscale)[number]("log" if result.log_axes[number] else "linear")
    (ax.set_xlabel, ax.set_ylabel)[number](
        literal(shortened(result.key(result.axes[number]).title))
    )
    if not result.log_axes[number]:
        axis.set_major_formatter(StrMethodFormatter(PLAIN))


def draw_masses(ax: Axes, result: Grid, log: bool | None, channels: bool = True) -> None:
    """Draw the Brazil plot: on the cross section if the grid has a table, and else on μ."""
    points = result.ordered()
    x, limits = _series(result, points, points)
    handles = _curves(ax, x, limits, "black", marked=len(points) <= MOST_MARKED)
    handles += bands(ax, x, limits[1:])
    names = dict.fromkeys(row.name for point in points for row in point.channels if channels)
    for name, entry in coloured(list(names), skip=RED).items():
        absent = Row(name=name, observed=None, expected=[])
        found = [next((row for row in x.channels if row.name == name), absent) for x in points]
        _curves(ax, *_series(result, points, found), entry.get_color(), width=1.5)
        handles.append(entry)
    handles += _theory(ax, result, points)
    if failed := _masses(result, result.failed):
        style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
        handles += ax.plot(failed, [0.04] * len(failed), "kx", label="Failed", **style)
    _finish(ax, [result], handles, log, conditions(result))


def overlay_masses(ax: Axes, results: Mapping[str, Grid], log: bool | None) -> None:
    """Draw the first result's bands and theory, and the limits of all."""
    first, *others = results.values()
    scale = bool(first.points[0].theory), first.cross_section_unit
    for grid in others:
        if (bool(grid.points[0].theory), grid.cross_section_unit) != scale:
            raise InputError("these limits are on different quantities; give all or none a table")
    entries, points = coloured(list(results), ["black"], skip=RED), first.ordered()
    for name, grid in results.items():
        own = grid.ordered()
        _curves(ax, *_series(grid, own, own), entries[name].get_color())
    handles = [*entries.values(), *dashes(any(not x.origin.blind for x in results.values()))]
    x, limits = _series(first, points, points)
    handles += bands(ax, x, limits[1:])
    title = "".join(process(first)) or None
    _finish(ax, [first, *others], handles + _theory(ax, first, points), log, title)


def _masses(result: Grid, points: Sequence[Point | Failure]) -> list[float]:
    return [float(point.values[result.axes[0]]) for point in points]


def _series(
    result: Grid, points: Sequence[Point], rows: Sequence[Row]
) -> tuple[list[float], Floats]:
    """Return the masses, and the six limits (6, masses) in the unit of the plot.

    They are NaN where a point failed or a limit does not exist, so that no curve reaches across.
    """
    scales = [point.theory.signal if point.theory else 1.0 for point in points]
    limits = np.array([numbers(row.limits) for row in rows]).T * scales
    limits = np.hstack([limits, np.full((len(limits), len(result.failed)), np.nan)])
    x = _masses(result, [*points, *result.failed])
    return sorted(x), limits[:, np.argsort(x)]


def _curves(
    ax: Axes,
    x: Sequence[float],
    limits: Floats,
    colour: Any,
    marked: bool = False,
    width: float = 2.2,
) -> list[Artist]:
    lines: list[Artist] = []
    style = {"color": colour, "linewidth": width, "markersize": 5}
    if np.isfinite(limits[0]).any():
        lines += ax.plot(x, limits[0], marker="o" if marked else "", label="Observed", **style)
    if np.isfinite(limits[3]).any():
        lines += ax.plot(x, limits[3], linestyle="--", label="Expected", **style)
    return lines


def _theory(ax: Axes, result: Grid, points: Sequence[Point]) -> list[Artist]:
    if not (theories := [point.theory for point in points if point.theory]):
        ax.axhline(1, color=RED, linewidth=1.3)
        return []
    x = _masses(result, points)
    value, down, up = np.array([(item.value, item.down, item.up) for item in theories]).T
    name = literal(Label.of(layout_of(result).theory or "Theory"))
    handles: list[Artist] = [*ax.plot(x, value, color=RED, linewidth=1.6, label=name)]
    if (down < up).any():
        handles.append(ax.fill_between(x, down, up, color=RED, alpha=0.3, lw=0, label="Theory ±1σ"))
    return handles


def _quantity(result: Grid) -> str:
    if not result.points[0].theory:
        return symbol(result.poi)
    return f"σ [{literal(result.cross_section_unit)}]" if result.cross_section_unit else "σ"


def _finish(
    ax: Axes, results: Sequence[Grid], handles: list[Artist], log: bool | None, title: str | None
) -> None:
    mass_axis(ax, results[0])
    ax.set_yscale("linear" if log is False else "log")
    ax.margins(x=0)
    ax.autoscale_view()
    ax.set_ylim(0 if log is False else ax.get_ylim()[0], ax.get_ylim()[1])
    ax.set_ylabel(f"{level(results)} limit on {_quantity(results[0])}")
    add_legend(ax, handles, PLACES, title)
