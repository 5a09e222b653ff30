"""Everything that a review of a fit asks for."""

from hepfit.results.base import Record, Result
from hepfit.results.channels import Compatibility, Jackknife
from hepfit.results.fits import Scan
from hepfit.results.goodness import Goodness
from hepfit.results.hypotheses import Limit, Significance
from hepfit.results.impacts import Impacts
from hepfit.results.labels import joined, printable
from hepfit.results.measurements import Measurement
from hepfit.results.parameters import Components, CorrelationMatrix, Pulls
from hepfit.results.planes import Scan2D
from hepfit.results.summary import Summary
from hepfit.results.tables import Table, number, percent, with_errors
from hepfit.results.yields import Yields


class Finding(Record, frozen=True, kw_only=True):
    """Something that deserves attention, and the field of the report that shows more."""

    section: str
    title: str
    detail: str


class Report(Result, frozen=True, kw_only=True):
    """The result of each command, under its name. `missing` says why any is None."""

    attention: list[Finding]
    missing: dict[str, str]
    inspect: Summary
    pulls: Pulls
    yields: Yields
    limit: Limit | None = None
    significance: Significance | None = None
    scan: Scan | None = None
    correlations: CorrelationMatrix | None = None
    components: Components | None = None
    impacts: Impacts | None = None
    jackknife: Jackknife | None = None
    compatibility: Compatibility | None = None
    gof: Goodness | None = None
    scan2d: Scan2D | None = None
    measure: Measurement | None = None  # only of a model with several POIs
    # The signed sides of the POI's profile interval, where that is not the Hessian's parabola.
    profile_errors: tuple[float, float] | None = None

    def headlines(self) -> list[tuple[str, str]]:
        """Return the few numbers that sum the analysis up."""
        lines = []
        for item in self.pulls.parameters:
            if item.name == self.poi:
                value = ""
                if item.uncertainty is not None:
                    value = with_errors(item.value, item.uncertainty, self.profile_errors)
                state = f" ({item.state})" if value and item.state else item.state
                lines.append((joined("best fit of ", self.poi), value + state))
        if self.measure and self.measure.p_value is not None:
            title = f"prediction of all {len(self.measure.parameters)} POIs"
            lines.append((title, f"p = {self.measure.p_value:.2g}"))
        if limit := self.limit:
            title = f"{percent(limit.cl)} upper limit"
            observed = "–" if self.origin.blind else _limit(limit.observed)
            lines.append((title, _both(observed, _limit(limit.expected[2]))))
        if z := self.significance:
            observed = "–" if z.observed is None else f"{z.observed:.2f}σ"
            expected = "∞" if z.expected is None else f"{z.expected:.2f}σ"
            lines.append(("significance", _both(observed, expected)))
        if self.gof and (p_value := self.gof.p_value) is not None:
            lines.append(("goodness of fit", f"p = {p_value:.2g}"))
        return lines

    def tables(self) -> list[Table]:
        findings = [[item.title, item.detail] for item in self.attention]
        title = "Deserves attention" if findings else "Nothing stands out"
        return [Table("Summary", [], self.headlines()), Table(title, [], findings)]

    def text(self) -> str:
        """Return the summary, and the findings as sentences, which suit no column."""
        summary, findings = self.tables()
        lines = [printable(f"  {title}: {detail}") for title, detail in findings.rows]
        return "\n".join([summary.text(), "", findings.title, *lines])


def _limit(value: float | None) -> str:
    return "none" if value is None else number(value)


def _both(observed: str, expected: str) -> str:
    return f"{expected} expected" if observed == "–" else f"{observed} ({expected} expected)"
