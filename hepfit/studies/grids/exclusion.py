"""From the limits at each point to the excluded ranges of one mass, or contours in two."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice
from hepfit.files import PathLike
from hepfit.inference.asymptotics import quantile
from hepfit.results.collections import Several, by_name
from hepfit.results.grids import CURVES, Curve, Grid, Range
from hepfit.results.points import Failure, Point, Value, shown
from hepfit.studies.grids.axes import Axes, axes_of
from hepfit.studies.grids.signals import grouped_notes, joint_origin
from hepfit.studies.grids.theory import Predictions, predictions

# Significances are cut off here, where a double no longer tells CLs from 1.
HIGHEST = 8.0
_ON_TABLE, _ON_AXES = "cross sections: ", "no ranges or contours: "


def exclusion(
    grids: Several,
    *,
    cross_sections: PathLike | None = None,
    signal_cross_section: float | None = None,
    where: Mapping[str, Value] | None = None,
) -> Grid:
    """Find what finished grids exclude, with no new fits.

    Parameters
    ----------
    grids
        A result of `grid`, or the path of a saved one. Of several, in a list or by name, each
        point takes the one with the lowest expected limit.
    cross_sections
        A CSV table of theory cross sections, with their uncertainties.
    signal_cross_section
        The cross section that μ = 1 stands for at every point, in the table's unit. By default
        it is the table's own.
    where
        Keep the points at which these labels have these values.
    """
    named = {}
    for name, item in by_name(grids).items():
        if not isinstance(item, Grid):
            raise InputError(f"{name} is a {type(item).__name__.lower()!r} result, not a grid")
        named[name] = item
    grid = _best(named) if len(named) > 1 else next(iter(named.values()))
    for label, value in (where or {}).items():
        grid = _slice(grid, label, value)
    values = [point.values for point in grid.points]
    return concluded(grid, predictions(cross_sections, signal_cross_section, grid.labels, values))


def _best(grids: Mapping[str, Grid]) -> Grid:
    """Choose by the expected limit alone, so that the choice cannot follow the data."""
    (name, first), *_ = grids.items()
    best: dict[tuple[Value, ...], Point] = {}
    failed: dict[tuple[Value, ...], Failure] = {}
    for region, grid in grids.items():
        for what, mine in _conditions(grid).items():
            if mine != _conditions(first)[what]:
                raise InputError(f"the grids {name} and {region} differ in their {what}")
        for point in grid.points:
            known = best.get(key := tuple(point.values))
            if known is None or _reach(point) < _reach(known):
                best[key] = replace(point, region=point.region or region)
        for item in grid.failed:
            failed[region, *item.values] = replace(item, name=f"{region}, {item.name}")
    return replace(
        first,
        origin=joint_origin([grid.origin for grid in grids.values()]),
        points=list(best.values()),
        failed=list(failed.values()),
        notes=grouped_notes([(region, _own_notes(grid)) for region, grid in grids.items()]),
    )


def _reach(point: Point) -> float:
    return point.expected[2] / point.predicted()


def _conditions(grid: Grid) -> dict[str, object]:
    return {
        "labels": grid.labels,
        "units": grid.units,
        "confidence level": grid.cl,
        "method": grid.method_name,
        "blinding": grid.origin.blind,
        "injected signal": grid.settings.get("inject"),
        "cross sections": (grid.points[0].theory is None, grid.cross_section_unit),
    }


def _slice(grid: Grid, label: str, value: Value) -> Grid:
    check_choice("label", label, grid.labels)
    index = grid.labels.index(label)

    def inside(item: Point | Failure) -> bool:
        return value in (item.values[index], shown(item.values[index]))

    if not (points := list(filter(inside, grid.points))):
        raise InputError(f"the grid has no point with {label} = {shown(value)}")
    return replace(grid, points=points, failed=list(filter(inside, grid.failed)))


def _own_notes(grid: Grid) -> list[str]:
    """Return the notes that `concluded` did not add."""
    return [note for note in grid.notes if not note.startswith((_ON_TABLE, _ON_AXES))]


def concluded(grid: Grid, theory: Predictions | None) -> Grid:
    """Give a grid its cross sections, and its ranges or contours."""
    points, notes, unit = grid.points, _own_notes(grid), grid.cross_section_unit
    if theory:
        points = [replace(point, theory=theory.at[tuple(point.values)]) for point in points]
        notes, unit = notes + [_ON_TABLE + note for note in theory.notes], theory.unit
    grid = replace(grid, points=points)
    points = grid.ordered()  # so that no triangle depends on the order in a file
    axes = axes_of([point.values for point in points])
    uncertain = any(item.theory and item.theory.down < item.theory.up for item in points)
    curves = {
        name: curve
        for name, curve in CURVES.items()
        if points[0].limits[curve.limit] is not None and (uncertain or curve.theory == "value")
    }
    ranges, contours = {}, {}
    if len(axes.indices) == 1:
        ranges = {name: _ranges(axes, points, curve) for name, curve in curves.items()}
    elif len(axes.indices) == 2:
        from hepfit.studies.grids.contours import Surface  # it imports matplotlib

        # The expected limits shape the triangles, so that the data have no say in them.
        surface = Surface(axes, np.log([_reach(point) for point in points]))
        for name, curve in curves.items():
            heights = [_significance(grid, point, curve) - quantile(grid.cl) for point in points]
            contours[name] = surface.contour(np.array(heights))
    elif len(points) > 1:
        notes.append(
            f"{_ON_AXES}one or two numbers do not tell the points apart; "
            "`hepfit exclusion --where LABEL=VALUE` takes a slice"
        )
    return replace(
        grid,
        notes=notes,
        cross_section_unit=unit,
        axes=axes.indices,
        log_axes=axes.logarithmic,
        ranges=ranges,
        contours=contours,
    )


def _ranges(axes: Axes, points: Sequence[Point], curve: Curve) -> list[Range]:
    """Return where the limit is below the theory, as straight lines on a logarithmic axis show."""
    x = axes.coordinates[:, 0]
    limits = np.array([point.limits[curve.limit] for point in points])
    heights: Floats = np.log([point.predicted(curve.theory) for point in points] / limits)
    inside = heights > 0
    at = np.flatnonzero(inside[:-1] != inside[1:])
    crossings = x[at] + (x[at + 1] - x[at]) * heights[at] / (heights[at] - heights[at + 1])
    ends = np.array([*x[:1][inside[:1]], *crossings, *x[-1:][inside[-1:]]]).reshape(-1, 2)
    return [
        Range(low=low, high=high, open_low=bool(a == x[0]), open_high=bool(b == x[-1]))
        for (a, b), (low, high) in zip(
            ends, axes.restored(ends[..., None])[..., 0].tolist(), strict=True
        )
    ]


def _significance(grid: Grid, point: Point, curve: Curve) -> float:
    """Return Φ⁻¹(1 − CLs) at the μ that the theory predicts.

    With CLs = 2Φ(−w), w is μ/σ for the median background. Away from μ = 1 it is taken as the
    power of μ that is exact there and at the limit, or else as proportional to μ.
    """
    mu, limit = point.predicted(curve.theory), point.limits[curve.limit] or math.inf
    cls = point.p_values[curve.limit] if grid.method == "asymptotic" else None
    if cls is None or mu != 1:
        at_limit, power = -quantile((1 - grid.cl) / 2), 1.0
        if cls is not None and 1e-300 < cls < 1 - 1e-15 and abs(math.log(limit)) > 1e-3:
            power = min(max(math.log(-quantile(cls / 2) / at_limit) / -math.log(limit), 0.25), 4)
        cls = math.erfc(at_limit * (mu / limit) ** power / math.sqrt(2))
    return min(-quantile(min(max(cls, 1e-300), 1 - 1e-15)), HIGHEST)
