"""The significance of the largest excess, before and after the look-elsewhere effect."""

from hepfit.results.base import Record, Result
from hepfit.results.labels import Label
from hepfit.results.points import Value, shown
from hepfit.results.sheets import Column, Sheet
from hepfit.results.styling import Styler
from hepfit.results.tables import Table, probability

_TITLES = {
    "bonferroni": "global, Bonferroni",
    "sidak": "global, Šidák",
    "upcrossings": "global, upcrossings",
    "toys": "global, toys",
}


class Local(Record, frozen=True, kw_only=True):
    """The test of the background at one signal point."""

    name: str
    values: list[Value]
    significance: float
    p_value: float
    expected: float | None  # the significance that this point's signal would give, if finite


class Global(Record, frozen=True, kw_only=True):
    """The chance that the background gives so large an excess at any point."""

    p_value: float
    significance: float  # 0 where the p-value is above one half
    error: float | None = None  # of the p-value, from the finite number of toys or upcrossings
    bound: bool = False  # no toy came so far: the p-value is an upper bound at 95% CL


class Elsewhere(Result, frozen=True, kw_only=True):
    """Local p-values, and the global p-value of the smallest by each method."""

    labels: list[str]
    units: list[str]
    axes: list[int]
    log_axes: list[bool]
    points: list[Local]
    largest: Local
    methods: dict[str, Global]
    upcrossings: float | None  # their mean number at `level`; None unless there is one axis
    level: float
    toys: int
    failed_toys: int
    seed: int
    minimizer: str

    def key(self, index: int) -> Column:
        """Return one label, with its values at the points."""
        values = [point.values[index] for point in self.points]
        return Column(self.labels[index], values, self.units[index])

    def tables(self) -> list[Table]:
        titles = [self.key(index).title for index in range(len(self.labels))]
        local = [
            [*map(shown, x.values), probability(x.p_value), f"{x.significance:.2f}"]
            for x in self.points
        ]
        largest = self.largest
        rows = [["local", probability(largest.p_value), "", f"{largest.significance:.2f}"]]
        rows += [
            [
                _TITLES[name],
                ("< " if item.bound else "") + probability(item.p_value),
                f"± {item.error:#.2g}" if item.error else "",
                ("> " if item.bound else "") + f"{item.significance:.2f}",
            ]
            for name, item in self.methods.items()
        ]
        pairs = zip(titles, largest.values, strict=True)
        where = ", ".join(f"{title} = {shown(value)}" for title, value in pairs)
        failed = f", of which {self.failed_toys:,} failed" if self.failed_toys else ""
        toys = f" ({self.toys:,} background toys{failed}, seed {self.seed})" if self.toys else ""
        return [
            Table(
                "Local p-values of the background (asymptotic)", [*titles, "p-value", "Z"], local
            ),
            Table(f"The largest excess, at {where}{toys}", ["", "p-value", "", "Z"], rows),
        ]

    def sheets(self) -> list[Sheet]:
        """Return the numbers for export."""
        columns = [
            Column("local p-value", [point.p_value for point in self.points]),
            Column("local significance", [point.significance for point in self.points]),
            Column("expected significance", [point.expected for point in self.points]),
        ]
        keys = [self.key(index) for index in range(len(self.labels))]
        return [Sheet("p_values", "Local p-values of the background (asymptotic)", keys, columns)]

    def csv(self) -> str:
        return self.sheets()[0].csv()

    def _labels(self, field: str, styler: Styler) -> dict[str, Label]:
        if field == "labels":
            return styler.parameters | styler.axes
        return super()._labels(field, styler)
