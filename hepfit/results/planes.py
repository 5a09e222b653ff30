"""The profile likelihood of two parameters."""

from hepfit.results.base import Record, Result
from hepfit.results.fits import holding
from hepfit.results.tables import Table, number, percent


class Contour(Record, frozen=True, kw_only=True):
    """The edge of a confidence region. A line is open where the region leaves the scan."""

    cl: float
    level: float  # of −2 ln λ
    lines: list[list[tuple[float, float]]]


class Scan2D(Result, frozen=True, kw_only=True):
    """−2 ln λ on a grid: `twice_delta_nll[j][i]` belongs to `x_values[i]` and `y_values[j]`."""

    x: str
    y: str
    x_values: list[float]
    y_values: list[float]
    twice_delta_nll: list[list[float | None]]  # None where no fit has non-negative rates
    best_fit: tuple[float, float]
    contours: list[Contour]
    minimizer: str
    prediction: tuple[float, float] | None = None  # the pre-fit values, if both are POIs
    hold: tuple[str, ...] = ()  # the patterns of the parameters that kept their best fit
    statistical: bool = False  # whether all the constrained ones did

    def tables(self) -> list[Table]:
        rows = [["best fit", *map(number, self.best_fit)]]
        for contour in self.contours:
            axes = list(zip(*(point for line in contour.lines for point in line), strict=True))
            spans = [f"{number(min(axis))} to {number(max(axis))}" for axis in axes]
            rows.append([f"{percent(contour.cl)} contour", *(spans or ["–", "–"])])
        title = f"Profile likelihood on {len(self.x_values)} × {len(self.y_values)} points"
        title += holding(self.hold, self.statistical)
        return [Table(title, ["", self.x, self.y], rows)]

    def csv(self) -> str:
        """Return one row for each point."""
        rows = [
            [repr(x), repr(y), "" if value is None else repr(value)]
            for y, row in zip(self.y_values, self.twice_delta_nll, strict=True)
            for x, value in zip(self.x_values, row, strict=True)
        ]
        return Table("", [self.x, self.y, "twice_delta_nll"], rows).csv()
