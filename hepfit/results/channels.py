"""Results that compare the channels: the jackknife, and the compatibility of the POI."""

from hepfit.results.base import Record, Result
from hepfit.results.tables import (
    Table,
    decimals_for,
    degrees_of_freedom,
    fixed,
    number,
    percent,
    plus_minus,
    probability,
    signed,
)


class Omission(Record, frozen=True, kw_only=True):
    """The results without some channels. What the others cannot give is None."""

    name: str
    channels: list[str]
    best_fit: float | None
    uncertainty: float | None
    observed: float | None  # the upper limit
    expected: float | None  # its median
    method: str | None = None  # that of the limits; hepfit 0.1 saved none, and took the formulas


class Jackknife(Result, frozen=True, kw_only=True):
    """The best fit and the limit with each channel left out. Index it with a name."""

    full: Omission
    without: list[Omission]
    cl: float | None  # None if no limits were set
    minimizer: str

    def __getitem__(self, name: str) -> Omission:
        return {item.name: item for item in self.without}[name]

    def tables(self) -> list[Table]:
        full, rows = self.full, []
        has_toys = any(item.method == "toys" for item in (full, *self.without))
        for item in (full, *self.without):
            shift = None
            if item.best_fit is not None and full.best_fit is not None and full.uncertainty:
                shift = (item.best_fit - full.best_fit) / full.uncertainty
            row = [item.name, plus_minus(item.best_fit, item.uncertainty), signed(shift)]
            if self.cl:
                row += [number(item.observed), number(item.expected)]
            rows.append([*row, item.method or ""] if has_toys else row)
        header, limits = ["left out", self.poi, "shift/σ"], ""
        if self.cl:
            header += ["observed", "expected"]
            limits = f" and {percent(self.cl)} {'' if has_toys else 'asymptotic '}upper limits"
        if has_toys:
            header.append("method")
        return [Table(f"Best fit{limits} with each channel left out", header, rows)]


class Strength(Record, frozen=True, kw_only=True):
    """A best fit with its profile-likelihood interval of one standard deviation.

    All three are None if the data do not determine it, and an end is None if it is never reached.
    """

    name: str
    channels: list[str]
    best_fit: float | None
    lower: float | None
    upper: float | None

    @property
    def errors(self) -> tuple[float | None, float | None]:
        """The signed distances to the lower and the upper end."""
        lower, upper = (
            None if end is None or self.best_fit is None else end - self.best_fit
            for end in (self.lower, self.upper)
        )
        return lower, upper

    def cells(self) -> list[str]:
        """Return the value, and the errors below and above, to the same decimal place."""
        decimals = decimals_for(min((abs(error) for error in self.errors if error), default=0.0))
        return [fixed(self.best_fit, decimals), *(signed(error, decimals) for error in self.errors)]


class Compatibility(Result, frozen=True, kw_only=True):
    """One POI for each channel, against one for all. Index it with a name."""

    combined: Strength
    separate: list[Strength]
    statistic: float  # −2 ln of the ratio of the two likelihoods
    dof: int
    p_value: float
    toys: int = 0  # behind the p-value; 0 if it is that of χ²
    minimizer: str

    def __getitem__(self, name: str) -> Strength:
        return {item.name: item for item in self.separate}[name]

    def tables(self) -> list[Table]:
        title = (
            f"Compatibility of {self.poi} between channels: −2 ln λ = {self.statistic:.2f}, "
            f"{degrees_of_freedom(self.dof)}, p = {probability(self.p_value)}"
        )
        rows = [[item.name, *item.cells()] for item in (*self.separate, self.combined)]
        return [Table(title, ["channel", self.poi, "below", "above"], rows)]
