"""Many signals tested against a search, and the simplified likelihood of a full model."""

from collections.abc import Sequence

from hepfit.results.base import Origin, Outcome, Result
from hepfit.results.hypotheses import BAND_NAMES, MEDIAN
from hepfit.results.sheets import Cell, Column, Sheet
from hepfit.results.tables import Table, number, percent, probability, signed

# A printed table ends after so many points. Its CSV has them all.
MOST_SHOWN = 50


class _Points(Outcome, frozen=True, kw_only=True):
    """Each list has an entry for each point, which is None where there is no such number."""

    CLs_obs: list[float | None]
    CLs_exp: list[list[float | None]]  # from −2σ to +2σ
    log_likelihood_ratio: list[float | None]  # ln L(μ = 1) − ln L(μ = 0), each at its maximum
    observed: list[float | None] | None  # the limits on μ; None if none were asked for
    expected: list[list[float | None]] | None
    cl: float
    failures: dict[int, str]  # why a point lacks some numbers
    labels: dict[str, list[str]]  # columns that describe the points, such as masses
    few_events: list[int]  # the points at which the asymptotic formulas are unreliable

    def __len__(self) -> int:
        return len(self.CLs_obs)

    def tables(self) -> list[Table]:
        header = ["point", *self.labels, "CLs", "expected CLs", "ln L(s+b)/L(b)"]
        rows = []
        for index in range(min(len(self), MOST_SHOWN)):
            row = [str(index), *(column[index] for column in self.labels.values())]
            row += [probability(self.CLs_obs[index]), probability(self.CLs_exp[index][MEDIAN])]
            row.append(signed(self.log_likelihood_ratio[index]))
            if self.observed and self.expected:
                row += [number(self.observed[index]), number(self.expected[index][MEDIAN])]
            rows.append(row)
        if self.expected:
            header += ["limit on μ", "expected limit"]
        excluded = sum(value is not None and value < 1 - self.cl for value in self.CLs_obs)
        title = f"Signals: {len(self):,}"
        if any(value is not None for value in self.CLs_obs):
            title += f", of which {excluded:,} excluded at {percent(self.cl)} CL"
        if len(self) > MOST_SHOWN:
            title += f"; the first {MOST_SHOWN} follow, and CSV and JSON have them all"
        return [Table(f"{title} (asymptotic)", header, rows)]

    def sheets(self) -> list[Sheet]:
        keys = [Column("point", range(len(self)))]
        keys += [Column(name, values) for name, values in self.labels.items()]
        columns = [Column("CLs", self.CLs_obs), *_bands("CLs", self.CLs_exp)]
        columns.append(Column("log likelihood ratio", self.log_likelihood_ratio))
        if self.observed and self.expected:
            columns += [Column("limit", self.observed), *_bands("limit", self.expected)]
        few = dict.fromkeys(self.few_events, "yes")
        columns.append(Column("few events", [few.get(index) for index in range(len(self))]))
        columns.append(Column("failure", [self.failures.get(index) for index in range(len(self))]))
        return [Sheet("points", "Asymptotic CLs of each signal", keys, columns)]

    def csv(self) -> str:
        """Return every point, in full precision."""
        return self.sheets()[0].csv()


def _bands(what: str, rows: Sequence[Sequence[Cell]]) -> list[Column]:
    pairs = zip(BAND_NAMES, zip(*rows, strict=True), strict=True)
    return [Column(f"{what} {name}", values) for name, values in pairs]


class Reinterpretation(_Points, frozen=True, kw_only=True):
    """The tests of many signals against one search."""

    origin: Origin
    asimov: str
    uncertainty: float  # the signals' own, relative
    keep_modifiers: bool


class BestSearch(_Points, frozen=True, kw_only=True):
    """For each signal, the test by the search that expects most. Its label "search" names it."""

    origins: dict[str, Origin]


class Simplified(Result, frozen=True, kw_only=True):
    """The moments of a model's background. `hepfit.load` reads the saved result as a model."""

    bins: list[str]
    observed: list[float] | None
    signal: list[float] | None
    background: list[float]
    covariance: list[list[float]]
    third_moments: list[float] | None
    # The five expected limits and the observed one, of the full model and of this.
    full_limits: list[float | None]
    simplified_limits: list[float | None]

    def tables(self) -> list[Table]:
        rows = [
            [
                name,
                number(self.observed[index] if self.observed else None),
                number(self.background[index]),
                number(self.covariance[index][index] ** 0.5),
                number(self.third_moments[index] if self.third_moments else None),
            ]
            for index, name in enumerate(self.bins)
        ]
        header = ["bin", "observed", "background", "uncertainty", "third moment"]
        tables = [Table("Simplified likelihood", header, rows)]
        limits = zip(
            [*BAND_NAMES, "observed"], self.full_limits, self.simplified_limits, strict=False
        )
        if moves := [
            [name, number(full), number(own), f"{own / full - 1:+.1%}"]
            for name, full, own in limits
            if full and own
        ]:
            title = f"95% upper limits on {self.poi} (asymptotic)"
            tables.append(Table(title, ["", "full", "simplified", "change"], moves))
        return tables
