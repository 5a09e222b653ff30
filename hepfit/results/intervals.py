"""Two-sided intervals."""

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

    def tables(self) -> list[Table]:
        half = (self.upper - self.lower) / 2
        rows = [
            [name, measured(value, half)[0], "at bound" * flag]
            for name, value, flag in (
                ("lower", self.lower, self.lower_at_bound),
                ("best fit", self.best_fit, False),
                ("upper", self.upper, self.upper_at_bound),
            )
        ]
        return [
            Table(f"{percent(self.cl)} interval on {self.poi} ({self.method.title()})", [], rows)
        ]
