"""From the limits at each point to the excluded ranges of one mass, or contours in two."""

from collections.abc import Mapping

from msgspec.structs import replace

from hepfit.errors import InputError, check_choice
from hepfit.files import PathLike
from hepfit.results.collections import Several, by_name
from hepfit.results.grids import Grid
from hepfit.results.limits import NAMES_OF_CLS
from hepfit.results.notes import Note
from hepfit.results.points import Failure, Point, Value, rank, shown
from hepfit.studies.grids.axes import axes_of
from hepfit.studies.grids.ranges import ranges
from hepfit.studies.grids.summaries import grouped_notes, joint_origin
from hepfit.studies.grids.theory import Predictions, predictions

NO_AXES = Note(
    "no ranges or contours: one or two numbers do not tell the points apart; "
    "`hepfit exclusion --where LABEL=VALUE` takes a slice",
    "missing",
)


def exclusion(
    grids: Several,
    *,
    cross_sections: PathLike | None = None,
    signal_cross_section: float | None = None,
    where: Mapping[str, Value] | None = None,
) -> Grid:
    """Find what finished grids exclude, with no new fits.

    A point is excluded if its limit is below the theory. Ranges and contours end where
    ln(theory / limit), interpolated between the points, is 0.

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

    Returns
    -------
    Grid
        The points that were kept, with their excluded `ranges` or `contours`.

    Raises
    ------
    InputError
        If the grids differ in their labels or settings, or the table lacks a point.

    Examples
    --------
    >>> files = "workspaces/two_masses.json", "workspaces/two_masses.patchset.json"
    >>> plane = hepfit.grid(hepfit.load_grid(*files), method="asymptotic", workers=1)
    >>> row = hepfit.exclusion(plane, where={"child": 300})
    >>> len(plane.axes), len(row.axes)
    (2, 1)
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
    theory = predictions(cross_sections, signal_cross_section, grid.labels, values)
    return with_exclusion(grid, theory)


def _best(grids: Mapping[str, Grid]) -> Grid:
    """Choose by the expected limit alone, so that the choice cannot follow the data."""
    (name, first), *_ = grids.items()
    best: dict[tuple[Value, ...], Point] = {}
    for region, grid in grids.items():
        for what, mine in _conditions(grid).items():
            if mine != _conditions(first)[what]:
                raise InputError(f"the grids {name} and {region} differ in their {what}")
        if not grid.points[0].expected:
            raise InputError(f"the grid {region} has no expected limits to choose by")
        for point in grid.points:
            known = best.get(key := tuple(point.values))
            if known is None or point.sensitivity > known.sensitivity:
                best[key] = replace(point, region=point.region or region)
    notes = [(region, _notes_of_fits(grid)) for region, grid in grids.items()]
    failed = {}
    for region, item in ((key, item) for key, grid in grids.items() for item in grid.failed):
        if tuple(item.values) in best:
            left_out = Note(f"left out of the choice: {item.cause}", "missing")
            notes.append((f"{region}, {item.name}", [left_out]))
        else:
            failed[tuple(item.values)] = item
    return replace(
        first,
        origin=joint_origin([grid.origin for grid in grids.values()]),
        points=list(best.values()),
        failed=list(failed.values()),
        notes=grouped_notes(notes) + [x for x in first.notes if x in first.cross_section_notes],
    ).with_methods(list(best.values()))


def _conditions(grid: Grid) -> dict[str, object]:
    return {
        "labels": grid.labels,
        "units": grid.units,
        "confidence level": grid.cl,
        # `auto` mixes the formulas with toys, within a grid and from one to the next.
        "method": "CLs" if grid.method_name in NAMES_OF_CLS.values() else grid.method_name,
        "blinding": (grid.origin.blind, grid.origin.control_fit),
        "Asimov data": grid.settings.get("asimov"),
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


def _notes_of_fits(grid: Grid) -> list[Note]:
    """Return the notes that `with_exclusion` did not add."""
    return [note for note in grid.notes if note not in (NO_AXES, *grid.cross_section_notes)]


def with_exclusion(grid: Grid, theory: Predictions | None) -> Grid:
    """Give a grid its cross sections, and its ranges or contours."""
    grid = replace(grid, notes=[x for x in grid.notes if x != NO_AXES], ranges={}, contours={})
    if theory:
        on_table = [Note(f"cross sections: {note}", "input") for note in theory.notes]
        grid = replace(
            grid,
            points=[replace(item, theory=theory.at[tuple(item.values)]) for item in grid.points],
            cross_section_unit=theory.unit,
            cross_section_notes=[*map(str, on_table)],
            notes=_notes_of_fits(grid) + on_table,
        )
    # In this order, no triangle depends on the order in a file.
    nodes: list[Point | Failure] = [*grid.points, *grid.failed]
    nodes.sort(key=lambda node: rank(node.values))
    axes = axes_of([node.values for node in nodes])
    grid = replace(grid, axes=axes.indices, log_axes=axes.logarithmic)
    if len(axes.indices) == 1:
        return replace(grid, ranges=ranges(grid, nodes, axes))
    if len(axes.indices) == 2:
        from hepfit.studies.grids.contours import contours  # it imports matplotlib

        return replace(grid, contours=contours(grid, nodes, axes))
    return replace(grid, notes=[*grid.notes, NO_AXES]) if len(nodes) > 1 else grid
