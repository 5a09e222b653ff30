"""Model-independent limits on the signal in one-bin regions."""

from hepfit.results.limits import (
    Limits,
    Row,
    bounds_column,
    control_table,
    limit_columns,
    trimmed,
)
from hepfit.results.sheets import Column, Sheet
from hepfit.results.tables import Table, probability


class Region(Row, frozen=True, kw_only=True):
    """The limits on the number of signal events in one bin, and how its data fit the background."""

    cross_section: float | None  # the observed limit over the luminosity, in fb
    CLb: float | None  # at the observed limit
    CLb_error: float | None = None
    p_value: float | None  # of the background; at most 0.5
    p_value_error: float | None = None
    p_value_is_bound: bool = False  # no toy came as far as the data
    significance: float | None

    def bounded(self) -> str:
        own = "p-value" if self.p_value_is_bound else ""
        return "; ".join(filter(None, [super().bounded(), own]))


class Visible(Limits, frozen=True, kw_only=True):
    """The table of model-independent limits."""

    regions: list[Region]
    luminosity: float | None  # in fb⁻¹
    control: list[str]

    def tables(self) -> list[Table]:
        header = ["region", "σ visible [fb]", "observed", "expected", "−1σ", "+1σ", "MC error"]
        rows = []
        for item in self.regions:
            observed, _, low, median, high, _, error = item.cells()
            below, above = ("< ", "> ") if item.p_value_is_bound else ("", "")
            rows.append(
                [
                    item.name,
                    "" if item.cross_section is None else f"{item.cross_section:#.3g}",
                    *(observed, median, low, high, error),
                    "" if item.CLb is None else f"{item.CLb:#.2g}",
                    below + probability(item.p_value),
                    "" if item.significance is None else f"{above}{item.significance:.2f}",
                    self.method_of(item) or "",
                ]
            )
        table = trimmed(
            self.title("signal events"), [*header, "CLb", "p-value", "Z", "method"], rows
        )
        return [table, *control_table(self.control)]

    def sheets(self) -> list[Sheet]:
        rows = self.regions
        columns = limit_columns(rows, "limit on events")
        if self.luminosity:
            scales = [1 / self.luminosity] * len(rows)
            columns += limit_columns(rows, "limit on the visible cross section", scales, "fb")
        columns += [
            Column("CLb", [item.CLb for item in rows], "", [item.CLb_error for item in rows]),
            Column("p-value", [x.p_value for x in rows], "", [x.p_value_error for x in rows]),
            Column("significance", [item.significance for item in rows]),
            bounds_column(rows),
            self.methods_column(rows),
        ]
        names = Column("region", [item.name for item in rows])
        return [Sheet("visible", self.title("signal events"), [names], columns)]
