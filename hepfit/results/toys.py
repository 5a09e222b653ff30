"""Results from toys. Each `_error` is a Monte Carlo standard deviation, or None for a bound."""

from statistics import NormalDist

from hepfit.results.base import Record, Result
from hepfit.results.hypotheses import BAND_NAMES, BANDS, CLs, Curve, Limit, Significance
from hepfit.results.intervals import Interval
from hepfit.results.tables import Table, estimated, number, percent


class Toys(Record, frozen=True, kw_only=True):
    """The toys behind a result."""

    ensemble: str
    seed: int
    merged_seeds: list[int]  # of the toys that came from a merged store
    each: int | None  # for each hypothesis, if that was fixed
    precision: float | None  # the goal, if it was not
    thrown: int
    failed: int  # toys with a fit that did not converge; they widen the uncertainties

    def describe(self) -> str:
        failed = f", of which {self.failed:,} failed" if self.failed else ""
        return f"{self.thrown:,} {self.ensemble} toys{failed}, seed {self.seed}"


class Distributions(Record, frozen=True, kw_only=True):
    """The share of each hypothesis's statistic in each bin, from toys and from the formulas."""

    statistic: str
    hypotheses: list[float]  # the μ of each: the tested one, then the alternative
    observed: float | None
    edges: list[float]
    toys: list[list[float]]
    asymptotic: list[list[float]]


def _rows(
    entries: list[tuple[str, float | None, float | None]], relation: str = "<"
) -> list[list[str]]:
    """Format values with their errors, and those without one as bounds."""
    rows = []
    for name, value, error in entries:
        if value is not None and error is None:
            rows.append([name, f"{relation} {value:.3g}", ""])
        elif value is not None:
            rows.append([name, *estimated(value, error or 0.0)])
    return rows


class ToyCLs(CLs, frozen=True, kw_only=True):
    """The test of one signal strength by toys."""

    CLs_obs_error: float | None
    CLs_exp_error: list[float | None]
    CLsb_error: float | None
    CLb_error: float | None
    bounds: list[str]  # the rows of the table that are upper bounds
    toys: Toys
    distributions: Distributions

    def tables(self) -> list[Table]:
        entries = [
            ("observed", self.CLs_obs, self.CLs_obs_error),
            ("  CLs+b", self.CLsb, self.CLsb_error),
            ("  CLb", self.CLb, self.CLb_error),
            *zip(BAND_NAMES, self.CLs_exp, self.CLs_exp_error, strict=True),
        ]
        method = self.describe(self.toys.describe())
        return [Table(f"CLs at {self.poi} = {self.mu:g} ({method})", [], _rows(entries))]


class ToySignificance(Significance, frozen=True, kw_only=True):
    """The discovery significance from toys."""

    observed_error: float | None
    expected_error: float | None
    p_value_error: float | None
    bounds: list[str]  # the significances that are lower bounds
    toys: Toys
    distributions: Distributions

    def tables(self) -> list[Table]:
        rows = [
            *_rows([("observed (σ)", self.observed, self.observed_error)], ">"),
            *_rows([("  p-value", self.p_value, self.p_value_error)]),
            *_rows([("expected (σ)", self.expected, self.expected_error)], ">"),
        ]
        method = self.describe(self.toys.describe())
        return [Table(f"Significance of {self.poi} > 0 ({method})", [], rows)]


class ToyLimit(Limit, frozen=True, kw_only=True):
    """Upper limits from toys. `curve_error` has the uncertainty of each point of `curve`."""

    bounds: list[str]  # the limits that lie below every μ that was tested
    criterion: str
    curve_error: Curve
    toys: Toys

    @property
    def method_name(self) -> str:
        return f"toy {'CLs' if self.criterion == 'cls' else 'CLs+b'}"

    def tables(self) -> list[Table]:
        entries = [
            ("observed", self.observed, self.observed_error),
            *zip(BAND_NAMES, self.expected, self.expected_error, strict=True),
        ]
        method = self.describe(f"{self.method_name}, {self.toys.describe()}")
        title = f"{percent(self.cl)} upper limit on {self.poi} ({method})"
        rows = [
            _rows([entry])[0] if entry[1] is not None else [entry[0], "none", ""]
            for entry in entries[1 if self.origin.blind else 0 :]
        ]
        return [Table(title, [], rows)]


class ToyInterval(Interval, frozen=True, kw_only=True):
    """A Feldman-Cousins interval, with the p-value at each μ that was tested."""

    lower_error: float
    upper_error: float
    tested: list[float]
    p_values: list[float]
    p_value_errors: list[float]
    toys: Toys

    def tables(self) -> list[Table]:
        lower, upper = _rows(
            [("lower", self.lower, self.lower_error), ("upper", self.upper, self.upper_error)]
        )
        rows = [
            [*lower, "at bound" if self.lower_at_bound else ""],
            ["best fit", number(self.best_fit), "", ""],
            [*upper, "at bound" if self.upper_at_bound else ""],
        ]
        method = f"Feldman-Cousins, {self.toys.describe()}"
        return [Table(f"{percent(self.cl)} interval on {self.poi} ({method})", [], rows)]


class ToyDistribution(Result, frozen=True, kw_only=True):
    """The distribution of a user's statistic, and where the data lie in it."""

    statistic: str  # the name of its function
    at: dict[str, float]  # the true values that were given
    values: list[float]  # of the toys that did not fail
    observed: float | None  # None if blind, or if the statistic fails on the data
    p_value: float | None  # of a value at least as large
    p_value_error: float | None
    toys: Toys
    minimizer: str

    def tables(self) -> list[Table]:
        rows = _rows([("p-value", self.p_value, self.p_value_error)])
        if self.observed is not None:
            rows.insert(0, ["observed", number(self.observed), ""])
        ordered = sorted(self.values)
        for band, name in zip(BANDS, BAND_NAMES, strict=True):
            rows.append([name, number(ordered[int(NormalDist().cdf(band) * len(ordered))]), ""])
        return [Table(f"Distribution of {self.statistic} ({self.toys.describe()})", [], rows)]
