"""The limits at many signal points, and the masses that they exclude."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from msgspec import Meta, field

from hepfit.results.base import Record
from hepfit.results.labels import Label, joined
from hepfit.results.limits import (
    CURVE_NAMES,
    HEADER,
    Limits,
    bounds_column,
    limit_columns,
    trimmed,
)
from hepfit.results.points import Failure, Point, rank, shown
from hepfit.results.sheets import Column, Sheet
from hepfit.results.styling import Styler
from hepfit.results.tables import Table, number, percent

Line = list[tuple[float, float]]


class Curve(NamedTuple):
    """One edge of an exclusion: where a limit meets a cross section."""

    title: str
    limit: int  # the position in `Row.limits`
    theory: str  # the field of `Theory`


CURVES = {
    "observed": Curve("observed", 0, "value"),
    "observed_theory_down": Curve("observed, theory −1σ", 0, "down"),
    "observed_theory_up": Curve("observed, theory +1σ", 0, "up"),
    "expected": Curve("expected", 3, "value"),
    "expected_minus_1": Curve("expected −1σ", 2, "value"),
    "expected_plus_1": Curve("expected +1σ", 4, "value"),
}


class Range(Record, frozen=True, kw_only=True):
    """Excluded masses. An open end is the last point with a limit; the exclusion may go on."""

    low: float
    high: float
    open_low: bool
    open_high: bool

    def __str__(self) -> str:
        ends = (self.low, self.open_low), (self.high, self.open_high)
        return " to ".join(
            f"{end:.4g}" + (" (last point)" if is_open else "") for end, is_open in ends
        )


class Contour(Record, frozen=True, kw_only=True):
    lines: list[Line]  # they end where the tested points do
    area: list[Line]  # closed outlines of what is excluded; those of holes run clockwise


class Grid(Limits, frozen=True, kw_only=True):
    """Limits at each signal point, with the excluded `ranges` of one mass or `contours` in two."""

    labels: list[str]
    units: list[str]
    points: Annotated[list[Point], Meta(min_length=1)]
    failed: list[Failure]
    cross_section_unit: str = ""
    cross_section_notes: list[str] = field(default_factory=list)  # those that go with the table
    axes: list[int] = field(default_factory=list)  # the positions of the labels that span the grid
    log_axes: list[bool] = field(default_factory=list)
    ranges: dict[str, list[Range]] = field(default_factory=dict)
    contours: dict[str, Contour] = field(default_factory=dict)

    def ordered(self) -> list[Point]:
        """Return the points in the order of their values."""
        return sorted(self.points, key=lambda point: rank(point.values))

    def curves(self) -> dict[str, Curve]:
        """Return the edges of exclusion that these points have."""
        uncertain = any(x.theory and x.theory.down < x.theory.up for x in self.points)
        return {
            name: curve
            for name, curve in CURVES.items()
            if any(point.limits[curve.limit] is not None for point in self.points)
            and (uncertain or curve.theory == "value")
        }

    def key(self, index: int, points: Sequence[Point] = ()) -> Column:
        """Return one label, with its values at the points."""
        values = [point.values[index] for point in points or self.ordered()]
        return Column(self.labels[index], values, self.units[index])

    def tables(self) -> list[Table]:
        tables = [self._limits()]
        excluded = f"Excluded at {percent(self.cl)} CL"
        if self.ranges:
            rows = [
                [CURVES[name].title, text]
                for name, ranges in self.ranges.items()
                for text in [*map(str, ranges)] or ["nothing"]
            ]
            tables.append(Table(joined(f"{excluded}: ", self.key(self.axes[0]).title), [], rows))
        if self.contours:
            header = ["", *(joined("highest ", self.key(axis).title) for axis in self.axes)]
            tables.append(
                Table(excluded, header, [self._highest_masses(name) for name in self.contours])
            )
        if self.failed:
            tables.append(Table("Failed", [], [[f"{x.name}: {x.cause}"] for x in self.failed]))
        return tables

    def _limits(self) -> Table:
        unit = f" [{self.cross_section_unit}]" if self.cross_section_unit else ""
        header = [self.key(index).title for index in range(len(self.labels))]
        header += [*HEADER, "MC error", "CLs", "expected CLs", "theory" + unit, "region", "method"]
        rows = [
            [
                *map(shown, point.values),
                *point.cells(),
                *map(point.cls_cell, (0, 3)),
                number(point.theory.value if point.theory else None),
                point.region or "",
                self.method_of(point) or "",
            ]
            for point in self.ordered()
        ]
        return trimmed(self._points_title(), header, rows)

    def _points_title(self) -> str:
        name = "CLs" if self.method in ("asymptotic", "toys", "auto") else "asymptotic CLs"
        return joined(self.title(self.poi), f", and {name} at ", self.poi, " = 1")

    def _highest_masses(self, name: str) -> list[str]:
        corners = [corner for outline in self.contours[name].area for corner in outline]
        highest = [f"{max(values):.4g}" for values in zip(*corners, strict=True)]
        return [CURVES[name].title, *(highest or ["nothing"] * 2)]

    def sheets(self) -> list[Sheet]:
        return [self._points_sheet(), *self._channel_sheets(), *self._exclusion_sheets()]

    def _points_sheet(self) -> Sheet:
        points, unit = self.ordered(), self.cross_section_unit
        columns = limit_columns(points)
        for index, name in enumerate(CURVE_NAMES):
            errors = [item.CLs_errors[index] if item.CLs_errors else None for item in points]
            columns.append(Column(f"{name} CLs", [x.p_values[index] for x in points], "", errors))
        if theories := [item.theory for item in points if item.theory]:
            scales = [item.signal for item in theories]
            columns += limit_columns(points, "cross-section limit", scales, unit)
            columns += [
                Column(f"theory cross section{moved}", [getattr(x, side) for x in theories], unit)
                for side, moved in (("value", ""), ("down", " −1σ"), ("up", " +1σ"))
            ]
        columns += [Column("region", [item.region for item in points]), bounds_column(points)]
        columns.append(self.methods_column(points))
        keys = [self.key(index) for index in range(len(self.labels))]
        return Sheet("limits", self._points_title(), keys, columns)

    def _channel_sheets(self) -> list[Sheet]:
        if not (pairs := [(point, row) for point in self.ordered() for row in point.channels]):
            return []
        points, rows = zip(*pairs, strict=True)
        keys = [self.key(index, points) for index in range(len(self.labels))]
        keys.append(Column("channel", [row.name for row in rows]))
        columns = [*limit_columns(rows), bounds_column(rows)]
        return [Sheet("channels", self.title(self.poi), keys, columns)]

    def _exclusion_sheets(self) -> list[Sheet]:
        sheets, level = [], f"{percent(self.cl)} CL"
        axes = [self.key(axis) for axis in self.axes]
        if found := [(name, item) for name, ranges in self.ranges.items() for item in ranges]:
            columns = [
                axes[0]._replace(name=joined(f"{end} ", axes[0].name), values=values)
                for end, values in (
                    ("lowest", [item.low for _, item in found]),
                    ("highest", [item.high for _, item in found]),
                )
            ]
            names = Column("limit", [name for name, _ in found])
            sheets.append(Sheet("ranges", f"The ranges excluded at {level}", [names], columns))
        for name, contour in self.contours.items():
            for piece, line in enumerate(contour.lines, 1):
                x, y = (
                    axis._replace(values=values)
                    for axis, values in zip(axes, zip(*line, strict=True), strict=True)
                )
                title = f"The exclusion contour at {level}: {CURVES[name].title}"
                suffix = f"_piece_{piece}" if piece > 1 else ""
                sheets.append(Sheet(f"contour_{name}{suffix}", title, [x], [y]))
        return sheets

    def _labels(self, field: str, styler: Styler) -> dict[str, Label]:
        if field == "labels":
            return styler.parameters | styler.axes
        return super()._labels(field, styler)
