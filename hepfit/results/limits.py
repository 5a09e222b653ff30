"""Many limits, set alike: what grids, channels and signal regions share."""

from collections.abc import Sequence
from typing import Any, Self

from msgspec import field
from msgspec.structs import replace

from hepfit.results.base import Record, Result
from hepfit.results.hypotheses import BAND_NAMES, Limit
from hepfit.results.labels import joined
from hepfit.results.sheets import Column, Sheet
from hepfit.results.tables import Table, number, percent

HEADER = ("observed", "−2σ", "−1σ", "expected", "+1σ", "+2σ")
CURVE_NAMES = ("observed", *BAND_NAMES)
NAMES_OF_CLS = {"asymptotic": "asymptotic CLs", "toys": "toy CLs", "auto": "asymptotic or toy CLs"}


class Row(Record, frozen=True, kw_only=True):
    """One set of upper limits. `expected` runs from −2σ to +2σ."""

    name: str
    observed: float | None  # None if blind, or if it does not exist
    expected: list[float | None]
    # From Monte Carlo: of the observed, then the expected limits.
    errors: list[float | None] = field(default_factory=list)
    bounds: list[str] = field(default_factory=list)  # the limits that toys only bound from above
    notes: list[str] = field(default_factory=list)  # the result gives those of all rows in brief
    method: str | None = None  # the one that set them

    @classmethod
    def of(cls, name: str, limit: Limit, **more: Any) -> Self:
        """Take the numbers of a limit by any method, and `more` fields of a subclass."""
        errors = [limit.observed_error, *(limit.expected_error or [None] * 5)]
        return cls(
            name=name,
            observed=limit.observed,
            expected=[*limit.expected],
            errors=errors if any(errors) else [],
            bounds=getattr(limit, "bounds", []),
            notes=[*map(str, limit.notes)],
            method=limit.method,
            **more,
        )

    @property
    def limits(self) -> list[float | None]:
        return [self.observed, *self.expected, *[None] * (5 - len(self.expected))]

    def bounded(self) -> str:
        """Name the numbers that are upper bounds."""
        return "; ".join(f"{name} limit" for name in self.bounds)

    def cells(self) -> list[str]:
        cells = [
            f"< {number(limit)}" if name in self.bounds else number(limit)
            for name, limit in zip(CURVE_NAMES, self.limits, strict=True)
        ]
        shares = [e / x for e, x in zip(self.errors, self.limits, strict=False) if e and x]
        return [*cells, f"{max(shares):.1%}" if shares else ""]


class Limits(Result, frozen=True, kw_only=True):
    """A result with many limits, and the method that set them: `auto` if that differs by row."""

    cl: float
    method: str
    method_name: str
    settings: dict[str, Any]  # the method's options

    def with_methods(self, rows: Sequence[Row]) -> Self:
        """Return the result with the method that `auto` chose for all of its rows, if it did."""
        if self.method not in NAMES_OF_CLS:
            return self
        used = {row.method or self.method for row in rows}
        method = used.pop() if len(used) == 1 else "auto"
        if method == self.method:
            return self
        return replace(self, method=method, method_name=NAMES_OF_CLS[method])

    def method_of(self, row: Row) -> str | None:
        """Return a row's method, if the rows differ in it."""
        return row.method if self.method == "auto" else None

    def methods_column(self, rows: Sequence[Row]) -> Column:
        return Column("method", [self.method_of(row) for row in rows])

    def title(self, quantity: str) -> str:
        injected = f", signal of {mu:g} injected" if (mu := self.settings.get("inject")) else ""
        prefit = ", pre-fit" if self.settings.get("asimov") == "prefit" else ""
        blind = ", blind" if self.origin.blind else ""
        how = f"{self.method_name}{prefit}{injected}{blind}"
        return joined(f"{percent(self.cl)} upper limits on ", quantity, f" ({how})")

    def sheets(self) -> list[Sheet]:
        """Return the numbers for export. The first sheet is the main one."""
        raise NotImplementedError

    def csv(self) -> str:
        return self.sheets()[0].csv()


class Channels(Limits, frozen=True, kw_only=True):
    """The limits from each channel, and from all together."""

    channels: list[Row]
    combined: Row
    control: list[str]  # the channels that take part in every limit

    def tables(self) -> list[Table]:
        every = *self.channels, self.combined
        rows = [[row.name, *row.cells(), self.method_of(row) or ""] for row in every]
        tables = [trimmed(self.title(self.poi), ["channel", *HEADER, "MC error", "method"], rows)]
        return tables + control_table(self.control)

    def sheets(self) -> list[Sheet]:
        rows = [*self.channels, self.combined]
        names = Column("channel", [row.name for row in rows])
        columns = [*limit_columns(rows), bounds_column(rows), self.methods_column(rows)]
        return [Sheet("channels", self.title(self.poi), [names], columns)]


def control_table(channels: Sequence[str]) -> list[Table]:
    return [Table("Control regions", [], [[name] for name in channels])] if channels else []


def trimmed(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    """Return a table without its empty columns."""
    kept = [i for i in range(len(header)) if any(row[i] not in ("", "–") for row in rows)]
    return Table(title, [header[i] for i in kept], [[row[i] for i in kept] for row in rows])


def bounds_column(rows: Sequence[Row]) -> Column:
    return Column("upper bounds", [row.bounded() or None for row in rows])


def limit_columns(
    rows: Sequence[Row], quantity: str = "limit", scales: Sequence[float] = (), unit: str = ""
) -> list[Column]:
    """Return the six limits as columns, each row's multiplied by its scale."""
    pairs = list(zip(rows, scales or [1.0] * len(rows), strict=True))

    def scaled(value: float | None, scale: float) -> float | None:
        return None if value is None else value * scale

    return [
        Column(
            f"{name} {quantity}",
            [scaled(row.limits[index], scale) for row, scale in pairs],
            unit,
            [scaled(row.errors[index], scale) if row.errors else None for row, scale in pairs],
        )
        for index, name in enumerate(CURVE_NAMES)
    ]
