"""Bayesian limits and intervals. Each `_error` is a standard deviation of the integration."""

from hepfit.results.base import Record
from hepfit.results.hypotheses import BAND_NAMES, Limit
from hepfit.results.intervals import Interval
from hepfit.results.tables import Table, estimated, number, percent

# A smaller relative error does not reach the four digits that are shown.
SHOWN_ERROR = 3e-4


class Diagnostics(Record, frozen=True, kw_only=True):
    """The checks that Markov chains passed."""

    chains: int
    draws: int  # in each chain
    ess: float  # the effective sample size of the POI
    r_hat: float  # of the POI
    worst_r_hat: float  # of any parameter
    divergences: int

    def table(self) -> Table:
        rows = [
            ["effective sample size", f"{self.ess:.0f}"],
            ["R-hat", f"{self.r_hat:.3f}"],
            ["worst R-hat of any parameter", f"{self.worst_r_hat:.3f}"],
            ["divergences", str(self.divergences)],
        ]
        return Table(f"{self.chains} chains of {self.draws} draws", [], rows)


def with_error(value: float, error: float | None) -> str:
    """Format a number, with its error if that reaches the digits shown."""
    if not error or error < SHOWN_ERROR * abs(value):
        return number(value)
    return " ".join(estimated(value, error))


class BayesLimit(Limit, frozen=True, kw_only=True):
    """Bayesian upper limits. `curve` is the posterior probability above each μ."""

    observed_error: float | None
    expected_error: list[float | None]  # like `expected`, it is empty without the bands
    prior: str
    toys: int
    failed_toys: int
    precision: float
    seed: int
    diagnostics: Diagnostics | None  # of the observed limit; None for quadrature
    other_priors: list["BayesLimit"]

    @property
    def method_name(self) -> str:
        return f"Bayesian, {self.prior} prior"

    def tables(self) -> list[Table]:
        results = [self, *self.other_priors]
        names = [] if self.observed is None else ["observed"]
        if self.expected:
            names += BAND_NAMES
        rows = list(zip(names, *(result._column() for result in results), strict=True))
        settings = ["Bayesian" if self.other_priors else self.method_name]
        if self.toys:
            settings.append(f"{self.toys:,} {self.asimov.replace('fit', '-fit')} toys")
        if self.toys and self.inject:
            settings.append(f"signal of {self.inject:g} injected")
        if self.origin.blind:
            settings.append("blind")
        title = self.title(", ".join(settings))
        header = ["prior", *(result.prior for result in results)] if self.other_priors else []
        return [Table(title, header, rows)]

    def _column(self) -> list[str]:
        pairs = [(self.observed, self.observed_error)]
        pairs += zip(self.expected, self.expected_error, strict=True)
        return [with_error(value, error) for value, error in pairs if value is not None]


class CredibleInterval(Interval, frozen=True, kw_only=True):
    """A credible interval. `best_fit` is the mode of the POI's posterior."""

    lower_error: float
    upper_error: float
    pieces: list[tuple[float, float]]  # more than one if the densest region has gaps
    credible: str
    prior: str
    precision: float
    seed: int
    diagnostics: Diagnostics | None

    def tables(self) -> list[Table]:
        def end(name: str, value: float, error: float, bound: bool) -> list[str]:
            if bound:
                return [name, number(value), "at bound"]
            return [name, with_error(value, error), ""]

        gaps = zip(self.pieces, self.pieces[1:], strict=False)
        rows = [
            end("lower", self.lower, self.lower_error, self.lower_at_bound),
            ["mode", number(self.best_fit), ""],
            end("upper", self.upper, self.upper_error, self.upper_at_bound),
            *(["without", f"{number(left[1])} to {number(right[0])}", ""] for left, right in gaps),
        ]
        title = f"{percent(self.cl)} {self.credible} credible interval on {self.poi}"
        return [Table(f"{title} ({self.prior} prior)", [], rows)]
