"""The picture of a grid: limits against its one mass, or the exclusion contours in its two."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from hepfit.errors import InputError
from hepfit.plotting.legends import add_legend
from hepfit.plotting.limits import coloured, conditions, dashes, level
from hepfit.plotting.masses import PLACES, draw_masses, mass_axis, overlay_masses
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import GREY, RED, YELLOW
from hepfit.results.grids import Contour, Grid, Line


def draw_grid(
    ax: Axes, result: Grid, log: bool | None, points: bool = True, channels: bool = True
) -> None:
    """`points` marks the tested points of a plane, and `channels` adds any limits of channels."""
    if _dimensions([result]) == 1:
        return draw_masses(ax, result, log, channels)
    handles = [
        *_contour(ax, result, "observed", color=RED, linewidth=2.8, label="Observed"),
        *_contour(ax, result, "observed_theory_down", label="Observed, theory ±1σ", **_DOTTED),
        *_contour(ax, result, "expected", color="black", linestyle="--", label="Expected"),
        *_band(ax, result),
    ]
    _contour(ax, result, "observed_theory_up", **_DOTTED)
    if points:
        handles += _points(ax, result)
    return _finish(ax, [result], handles, log, conditions(result))


def overlay_grids(ax: Axes, results: Mapping[str, Grid], log: bool | None) -> None:
    grids = list(results.values())
    if _dimensions(grids) == 1:
        return overlay_masses(ax, results, log)
    entries = coloured(list(results), ["black"])
    for name, grid in results.items():
        _contour(ax, grid, "observed", color=entries[name].get_color())
        _contour(ax, grid, "expected", color=entries[name].get_color(), linestyle="--")
    handles = [*entries.values(), *dashes(any(not grid.origin.blind for grid in grids))]
    return _finish(ax, grids, [*handles, *_band(ax, grids[0])], log, f"{level(grids)} limits")


_DOTTED: dict[str, Any] = {"color": RED, "linestyle": ":", "linewidth": 1.6}


def _dimensions(grids: Sequence[Grid]) -> int:
    first, *others = ([grid.key(axis).title for axis in grid.axes] for grid in grids)
    if len(first) not in (1, 2):
        raise InputError(
            "a picture needs points that differ in one or two numbers; "
            "`hepfit exclusion --where LABEL=VALUE` takes a slice"
        )
    if different := [other for other in others if other != first]:
        raise InputError(
            f"one grid spans {', '.join(first)} and another {', '.join(different[0])}; "
            "--axis and --unit give them the same labels"
        )
    return len(first)


def _contour(ax: Axes, result: Grid, name: str, label: str = "", **style: Any) -> list[Artist]:
    """Draw a contour if the grid has it, and return its entry for the legend."""
    if (contour := result.contours.get(name)) is None:
        return []
    for line in contour.lines:
        ax.plot(*np.array(line).T, label=f"_{name}", **style)
    if not contour.lines:
        label += ": all excluded" if contour.area else ": none excluded"
    return [Line2D([], [], label=label, **style)]


def _band(ax: Axes, result: Grid) -> list[Artist]:
    """Fill what the −1σ limit excludes, less what the +1σ limit does."""
    if "expected_minus_1" not in result.contours:
        return []
    wide = result.contours["expected_minus_1"].area
    narrow = result.contours.get("expected_plus_1", Contour(lines=[], area=[])).area
    outlines: list[Line] = [*wide, *(line[::-1] for line in narrow)]
    path = Path.make_compound_path(*(Path(line, closed=True) for line in outlines))
    ax.add_collection(PatchCollection([PathPatch(path)], color=YELLOW, lw=0, zorder=0.3), False)
    return [Patch(color=YELLOW, linewidth=0, label="Expected ±1σ")]


def _points(ax: Axes, result: Grid) -> list[Artist]:
    x, y = (np.array(result.key(axis).values) for axis in result.axes)
    marks: list[Artist] = [*ax.plot(x, y, ".", color=GREY, markersize=4, label="Tested points")]
    failed = [[item.values[axis] for axis in result.axes] for item in result.failed]
    if failed:
        marks += ax.plot(*np.array(failed, dtype=float).T, "x", color="black", label="Failed")
    return marks


def _finish(
    ax: Axes, grids: Sequence[Grid], handles: list[Artist], log: bool | None, title: str
) -> None:
    for number, limits in enumerate(("xlim", "ylim")):
        mass_axis(ax, grids[0], number)
        values = np.hstack([np.array(grid.key(grid.axes[number]).values) for grid in grids])
        if number and log is not None:
            if log and values.min() <= 0:
                raise InputError(f"a logarithmic axis cannot show {values.min():g}")
            ax.set_yscale("log" if log else "linear")
        ax.set(**{limits: (values.min(), values.max())})
    add_legend(ax, handles, PLACES[::-1], title)


PICTURES = [Picture(Grid, "exclusion", draw_grid, overlay=overlay_grids)]
