"""The picture of a grid: limits against its one mass, or the exclusion contours in its two."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.plotting.legends import add_legend
from hepfit.plotting.limits import coloured, conditions, dashes, level, process
from hepfit.plotting.masses import PLACES, draw_masses, mass_axis, overlay_masses
from hepfit.plotting.pictures import Picture
from hepfit.plotting.rounding import Smoother
from hepfit.plotting.style import GREY, RED, YELLOW, literal
from hepfit.results.grids import Contour, Grid, Line
from hepfit.results.labels import Label
from hepfit.results.layout import Boundary, EarlierLimit
from hepfit.results.styling import layout_of

EARLIER_COLOURS = ("#c4c4c4", "#92dadd", "#b9ac70", "#94a4a2")
_DOTTED: dict[str, Any] = {"color": RED, "linestyle": ":", "linewidth": 1.6}


def draw_grid(
    ax: Axes, result: Grid, log: bool | None, points: bool | None = None, channels: bool = True
) -> None:
    """`points` marks the tested points of a plane, and `channels` adds any limits of channels."""
    if _dimensions([result]) == 1:
        return draw_masses(ax, result, log, channels)
    result = smoothed(result)
    handles = [
        *_contour(ax, result, "observed", color=RED, linewidth=2.8, label="Observed"),
        *_contour(ax, result, "observed_theory_down", label="Observed, theory ±1σ", **_DOTTED),
        *_contour(ax, result, "expected", color="black", linestyle="--", label="Expected"),
        *_band(ax, result),
    ]
    _contour(ax, result, "observed_theory_up", **_DOTTED)
    if layout_of(result).exclusion.points if points is None else points:
        handles += _points(ax, result)
    return _finish(ax, [result], handles, log, conditions(result))


def overlay_grids(ax: Axes, results: Mapping[str, Grid], log: bool | None) -> None:
    grids = list(results.values())
    if _dimensions(grids) == 1:
        return overlay_masses(ax, results, log)
    results = {name: smoothed(grid) for name, grid in results.items()}
    grids = list(results.values())
    entries = coloured(list(results), ["black"])
    for name, grid in results.items():
        _contour(ax, grid, "observed", color=entries[name].get_color())
        _contour(ax, grid, "expected", color=entries[name].get_color(), linestyle="--")
    handles = [*entries.values(), *dashes(any(not grid.origin.blind for grid in grids))]
    title = "\n".join([*process(grids[0]), f"{level(grids)} limits"])
    return _finish(ax, grids, [*handles, *_band(ax, grids[0])], log, title)


def smoothed(result: Grid) -> Grid:
    """Return a grid with smooth contours, unless its layout asks for none."""
    if not layout_of(result).exclusion.smooth:
        return result

    def on_axes(places: Any) -> Floats:
        values = np.array(places, dtype=float)
        np.log(values, out=values, where=result.log_axes)
        return values

    def restored(line: Floats) -> Line:
        values = low + line * span
        return [(x, y) for x, y in np.exp(values, out=values, where=result.log_axes).tolist()]

    tested = on_axes([[point.values[axis] for axis in result.axes] for point in result.points])
    low, span = tested.min(axis=0), np.ptp(tested, axis=0)
    if not span.all():
        return result
    smoother, contours = Smoother((tested - low) / span), {}
    for name, contour in result.contours.items():
        lines, area = (
            [(on_axes(line) - low) / span for line in own] for own in (contour.lines, contour.area)
        )
        contours[name] = Contour(
            lines=[restored(smoother.line(line)) for line in lines],
            area=[restored(smoother.outline(outline, lines)) for outline in area],
        )
    return replace(result, contours=contours)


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
    extras = layout_of(grids[0]).exclusion
    for limit, colour in zip(extras.earlier, cycle(EARLIER_COLOURS)):
        handles.append(_earlier(ax, limit, limit.color or colour))
    add_legend(ax, handles, PLACES[::-1], title)
    if extras.boundary:
        _boundary(ax, extras.boundary)


def _earlier(ax: Axes, limit: EarlierLimit, colour: str) -> Artist:
    """Shade what lies under an earlier contour, or inside it if it is closed."""
    points, bottom = limit.points, ax.get_ylim()[0]
    if points[0] != points[-1]:
        points = [(points[0][0], bottom), *points, (points[-1][0], bottom)]
    style: dict[str, Any] = {"color": colour, "alpha": 0.7, "linewidth": 0}
    ax.add_collection(PolyCollection([points], zorder=0.2, **style), autolim=False)
    return Patch(label=literal(Label.of(limit.label)), **style)


def _boundary(ax: Axes, boundary: Boundary) -> None:
    """Draw the line from the left until it meets the frame or the legend."""
    space = np.geomspace if ax.get_xscale() == "log" else np.linspace
    x = space(*ax.get_xlim(), 400)
    line = np.column_stack([x, boundary.slope * x - boundary.gap])
    line = line[(ax.get_ylim()[0] <= line[:, 1]) & (line[:, 1] <= ax.get_ylim()[1])]
    pixels = ax.transData.transform(line)
    legend = ax.get_legend()
    assert legend is not None
    box = legend.get_window_extent().padded(4)
    covered = np.array([box.contains(*place) for place in pixels], dtype=bool)
    line, pixels = (values[covered.cumsum() == 0] for values in (line, pixels))
    ax.plot(*line.T, color=GREY, linestyle="-.", linewidth=1.2, label="_boundary")
    if boundary.label and len(line) > 2:
        middle = len(line) // 2
        dx, dy = pixels[middle + 1] - pixels[middle - 1]
        ax.annotate(
            literal(Label.of(boundary.label)),
            (line[middle, 0], line[middle, 1]),
            4 * np.array([-dy, dx]) / np.hypot(dx, dy),
            textcoords="offset points",
            rotation=np.degrees(np.arctan2(dy, dx)),
            rotation_mode="anchor",
            ha="center",
            va="bottom",
            color=GREY,
            size="small",
        )


PICTURES = [Picture(Grid, "exclusion", draw_grid, overlay=overlay_grids)]
