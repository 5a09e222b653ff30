"""Pick out of a report's results what a reviewer would ask about."""

from collections.abc import Iterator

from hepfit.errors import listed
from hepfit.results.goodness import Goodness
from hepfit.results.parameters import CorrelationMatrix, Pulls
from hepfit.results.report import Finding, Report
from hepfit.results.summary import Summary

# Where a reviewer begins to ask. The first two are in units of the constraint's width.
LARGE_PULL = 1.5
TIGHT_CONSTRAINT = 0.5
STRONG_CORRELATION = 0.9
SMALL_P = 0.05
# A suspect template matters if it moves its bin by this share of the Poisson error.
MATTERS = 0.1

# The section, the title, and the cases; a check without cases has passed.
Check = tuple[str, str, list[str]]


def findings(report: Report) -> list[Finding]:
    """Return what deserves attention, the gravest kinds first."""
    checks = list(_goodness(report.gof)) if report.gof else []
    if (channels := report.compatibility) and channels.p_value < SMALL_P:
        cases = [f"p = {channels.p_value:.2g} for a common {report.poi}"]
        checks.append(("compatibility", "The channels disagree", cases))
    checks += _parameters(report.pulls)
    if report.correlations:
        checks += _correlations(report.correlations)
    bare = [f"{item.channel}[{item.bin}]" for item in report.inspect.without_background]
    checks.append(("inspect", "Signal with no background", bare))
    checks += _templates(report.inspect)
    for name in ("limit", "significance"):
        if result := getattr(report, name):
            few = [note for note in result.notes if note.kind == "few-events"]
            checks.append((name, f"The {name} comes from toys", few))
    return [
        Finding(section=section, title=title, detail=listed(cases))
        for section, title, cases in checks
        if cases
    ]


def _goodness(result: Goodness) -> Iterator[Check]:
    if result.p_value is not None and result.p_value < SMALL_P:
        yield "gof", "Poor fit", [f"p = {result.p_value:.2g} against the saturated model"]
    # Among many channels some p-values are small by chance: Bonferroni's correction.
    # Toys give no p-value below one step, so that one counts too, and two steps do not.
    step = 1 / (result.toys - result.failed + 1)
    least = max(SMALL_P / len(result.channels), 1.5 * step)
    poor = sorted((item.saturated.p_value or 1.0, item.name) for item in result.channels)
    cases = [f"{name} (p = {p:.2g})" for p, name in poor if p < min(least, SMALL_P)]
    yield "gof", "Poorly described channels", cases


def _parameters(result: Pulls) -> Iterator[Check]:
    items = result.parameters
    yield "pulls", "Undetermined", [item.name for item in items if item.uncertainty is None]
    cases = [f"{item.name} = {item.value:.3g}" for item in items if item.at_bound]
    yield "pulls", "At a bound", cases
    pulls = sorted(((item.pull or 0.0, item.name) for item in items), key=lambda x: -abs(x[0]))
    cases = [f"{name} ({pull:+.1f}σ)" for pull, name in pulls if abs(pull) > LARGE_PULL]
    yield "pulls", "Large pulls", cases
    widths = sorted((item.constraint or 1.0, item.name) for item in items if not item.at_bound)
    cases = [f"{name} (to {width:.0%})" for width, name in widths if width < TIGHT_CONSTRAINT]
    yield "pulls", "Tight constraints", cases


def _correlations(result: CorrelationMatrix) -> Iterator[Check]:
    strong = [pair for pair in result.pairs() if abs(pair[2]) > STRONG_CORRELATION]
    cases = [f"{first} with {second} ({value:+.2f})" for first, second, value in strong]
    yield "correlations", "Strong correlations", cases


def _templates(summary: Summary) -> Iterator[Check]:
    for problem in ("negative", "huge", "one-sided"):
        worst: dict[str, str] = {}
        for item in summary.suspects:
            if item.problem == problem and item.weight > MATTERS:
                worst.setdefault(item.modifier, f"{item.modifier} ({item.channel}, {item.sample})")
        yield "inspect", f"Suspect templates, {problem}", list(worst.values())
