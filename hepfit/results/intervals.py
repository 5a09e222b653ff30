"""Two-sided intervals."""

from msgspec import field

from hepfit.results.base import Result
from hepfit.results.tables import Table, measured, percent


class Interval(Result, frozen=True, kw_only=True):
    """A two-sided confidence interval on the POI."""

    lower: float
    upper: float
    best_fit: float
    lower_at_bound: bool
    upper_at_bound: bool
    cl: float
    method: str
    minimizer: str
    # Each allowed range, where the method finds them all.
    ranges: list[tuple[float, float]] = field(default_factory=list)

    def tables(self) -> list[Table]:
        half = (self.upper - self.lower) / 2
        rows = [
            [name, measured(value, half)[0], "at bound" if at_bound else ""]
            for name, value, at_bound in (
                ("lower", self.lower, self.lower_at_bound),
                ("best fit", self.best_fit, False),
                ("upper", self.upper, self.upper_at_bound),
            )
        ]
        title = f"{percent(self.cl)} interval on {self.poi} ({self.method.title()})"
        ranges = [
            [str(count), *(measured(end, (upper - lower) / 2)[0] for end in (lower, upper))]
            for count, (lower, upper) in enumerate(self.ranges, 1)
        ]
        several = [Table("Allowed ranges", ["", "from", "to"], ranges)] if len(ranges) > 1 else []
        return [Table(title, [], rows), *several]
