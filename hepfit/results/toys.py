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


def _cells(value: float | None, error: float | None, relation: str = "<") -> list[str]:
    """Format a value with its error, or as a bound if it has none."""
    if value is None:
        return ["none", ""]
    return [f"{relation} {value:.3g}", ""] if error is None else list(estimated(value, error))


def _beside(title: str, rows: list[list[str]], formulas: list[str] | None) -> Table:
    """Return a table of names, values and errors, and what the formulas give for each row."""
    if formulas is None:
        return Table(title, [], rows)
    rows = [[*row[:3], other, *row[3:]] for row, other in zip(rows, formulas, strict=True)]
    return Table(title, ["", "toys", "", "asymptotic", ""][: len(rows[0])], rows)


def _last_column(formulas: Result | None) -> list[str] | None:
    return None if formulas is None else [row[-1] for row in formulas.tables()[0].rows]


class ToyCLs(CLs, frozen=True, kw_only=True):
    """The test of one signal strength by toys."""

    CLs_obs_error: float | None
    CLs_exp_error: list[float | None]
    CLsb_error: float | None
    CLb_error: float | None
    bounds: list[str]  # the rows of the table that are upper bounds
    toys: Toys
    distributions: Distributions
    asymptotic: CLs | None = None  # what the formulas give

    def tables(self) -> list[Table]:
        entries = [
            ("observed", self.CLs_obs, self.CLs_obs_error),
            ("  CLs+b", self.CLsb, self.CLsb_error),
            ("  CLb", self.CLb, self.CLb_error),
            *zip(BAND_NAMES, self.CLs_exp, self.CLs_exp_error, strict=True),
        ]
        rows = [
            [name, *_cells(value, error)] for name, value, error in entries if value is not None
        ]
        title = f"CLs at {self.poi} = {self.mu:g} ({self.describe(self.toys.describe())})"
        return [_beside(title, rows, _last_column(self.asymptotic))]


class ToySignificance(Significance, frozen=True, kw_only=True):
    """The discovery significance from toys."""

    observed_error: float | None
    expected_error: float | None
    p_value_error: float | None
    bounds: list[str]  # the significances that are lower bounds
    toys: Toys
    distributions: Distributions
    asymptotic: Significance | None = None  # what the formulas give, if they give anything

    def tables(self) -> list[Table]:
        rows = [
            ["observed (σ)", *_cells(self.observed, self.observed_error, ">")],
            ["  p-value", *_cells(self.p_value, self.p_value_error)],
            ["expected (σ)", *_cells(self.expected, self.expected_error, ">")],
        ]
        title = self.title(self.toys.describe())
        rows = rows[-1:] if self.observed is None else rows
        return [_beside(title, rows, _last_column(self.asymptotic))]


class ToyLimit(Limit, frozen=True, kw_only=True):
    """Upper limits from toys. `curve_error` has the uncertainty of each point of `curve`."""

    bounds: list[str]  # the limits that lie below every μ that was tested
    criterion: str
    curve_error: Curve
    toys: Toys
    asymptotic: Limit | None = None  # what the formulas give for CLs, without a curve

    @property
    def method_name(self) -> str:
        return f"toy {'CLs' if self.criterion == 'cls' else 'CLs+b'}"

    def tables(self) -> list[Table]:
        entries = list(zip(BAND_NAMES, self.expected, self.expected_error, strict=True))
        if not self.origin.blind:
            entries.insert(0, ("observed", self.observed, self.observed_error))
        rows = [[name, *_cells(value, error)] for name, value, error in entries]
        method = self.describe(f"{self.method_name}, {self.toys.describe()}")
        title = self.title(method)
        formulas = self.asymptotic if self.criterion == "cls" else None
        return [_beside(title, rows, _last_column(formulas))]


class ToyInterval(Interval, frozen=True, kw_only=True):
    """A Feldman-Cousins interval, with the p-value against μ."""

    lower_error: float
    upper_error: float
    tested: list[float]
    p_values: list[float]
    p_value_errors: list[float]
    toys: Toys
    asymptotic: Interval | None = None  # that of Wilks

    def tables(self) -> list[Table]:
        rows = [
            ["lower", *_cells(self.lower, self.lower_error), _at_bound(self.lower_at_bound)],
            ["best fit", number(self.best_fit), "", ""],
            ["upper", *_cells(self.upper, self.upper_error), _at_bound(self.upper_at_bound)],
        ]
        wilks = self.asymptotic
        formulas = None if wilks is None else [number(wilks.lower), "", number(wilks.upper)]
        method = f"Feldman-Cousins, {self.toys.describe()}"
        return [_beside(f"{percent(self.cl)} interval on {self.poi} ({method})", rows, formulas)]


def _at_bound(is_at_bound: bool) -> str:
    return "at bound" if is_at_bound else ""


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
        rows = []
        if self.observed is not None:
            rows.append(["observed", number(self.observed), ""])
            rows.append(["  p-value", *_cells(self.p_value, self.p_value_error)])
        ordered = sorted(self.values)
        for band, name in zip(BANDS, BAND_NAMES, strict=True):
            rows.append([name, number(ordered[int(NormalDist().cdf(band) * len(ordered))]), ""])
        return [Table(f"Distribution of {self.statistic} ({self.toys.describe()})", [], rows)]
