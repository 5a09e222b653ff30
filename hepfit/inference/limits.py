"""Upper limits: the signal strength at which a p-value falls to 1 − CL."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from hepfit.inference.asymptotics import CRITERIA, Criterion, check_level, deficit
from hepfit.inference.crossings import Crossing, all_profiles, solve
from hepfit.inference.expectation import Experiment
from hepfit.inference.profile import attempt
from hepfit.inference.scale import check_rising, rough_uncertainty
from hepfit.inference.settings import Settings
from hepfit.inference.validity import advised
from hepfit.minimize import LOOSE, TIGHT
from hepfit.model.model import Model
from hepfit.results.hypotheses import BAND_NAMES, BANDS, MEDIAN, Curve, Limit
from hepfit.results.notes import Note

# The curve of p-values reaches this many times the largest limit, with so many points in a span.
CURVE_MARGIN, CURVE_POINTS = 1.25, 31
# It is cut off at this many standard deviations, far below any plot, where it would need SciPy.
CURVE_CUTOFF = 30
# The search for the observed limit starts within this many expected uncertainties. From a best fit
# that has run off towards infinity, it would start where rounding decides the fits.
FARTHEST_GUESS = 1e3


def limit(model: Model, cl: float, settings: Settings, method: str) -> Limit:
    """Set the limits by one of the `CRITERIA`."""
    check_level(cl, method)
    experiment = Experiment.for_exclusion(model, settings)
    found = limit_of(experiment, method, cl, curve=True)
    return advised(found, experiment, signal_scale(found))


def signal_scale(limit: Limit) -> float:
    """Return the median expected limit, or else the largest limit that exists."""
    return limit.expected[MEDIAN] or max(x or 0.0 for x in (*limit.expected, limit.observed))


def limit_of(experiment: Experiment, method: str, cl: float, curve: bool) -> Limit:
    """Set the limits by one of the `CRITERIA`. Their `curve` takes a few more fits."""
    crossings = solved_limits(experiment, CRITERIA[method], cl)
    return limit_result(experiment, crossings, method, cl, curve)


def limit_result(
    experiment: Experiment, crossings: list[Crossing], method: str, cl: float, curve: bool
) -> Limit:
    """Describe the limits that `solved_limits` has found."""
    limits = [crossing.answer for crossing in crossings]
    missing = [crossing.name.removesuffix(" limit") for crossing in crossings if crossing.error]
    notes = [absence_note(missing, experiment.fitter.name)] if missing else []
    fields = experiment.record(method, notes)
    empty = Curve(mu=[], observed=None, expected=[])
    return Limit(
        observed=limits[len(BANDS)] if experiment.observed else None,
        expected=limits[: len(BANDS)],
        cl=float(cl),
        curve=_curve(experiment, CRITERIA[method], limits) if curve else empty,
        **fields,
    )


def absence_note(missing: list[str], poi: str) -> Note:
    """Say which limits do not exist, and why."""
    text = (
        f"these limits do not exist: {', '.join(missing)}. A nuisance parameter can absorb or "
        f"cancel any {poi} at less cost than an exclusion needs"
    )
    return Note(text, "missing")


def solved_limits(experiment: Experiment, criterion: Criterion, cl: float) -> list[Crossing]:
    """Search for the five expected limits, then the observed one if there are data.

    Those that do not exist keep their `error`. Any other failure is raised, as is having none.
    """
    check_rising(experiment.fitter, experiment.background.best.theta)
    crossings = limit_crossings(experiment, criterion, cl)
    solve(crossings)
    return checked_limits(crossings)


def checked_limits(crossings: list[Crossing]) -> list[Crossing]:
    """Return one experiment's solved crossings, or raise if any has failed or none exists."""
    for crossing in crossings:
        if crossing.error and not crossing.endless:
            raise crossing.error
    if endless := [crossing for crossing in crossings if crossing.endless]:
        _check_far_out(crossings, min(crossing.inside for crossing in endless))
    errors = [crossing.error for crossing in crossings if crossing.error]
    if len(errors) == len(crossings):
        raise errors[0]
    return crossings


def _check_far_out(crossings: list[Crossing], far: float) -> None:
    """Where the profiles level off, a p-value can rise again. A limit is the last μ allowed."""
    attempt([(profile, far) for profile in all_profiles(crossings)], TIGHT)
    for crossing in crossings:
        if not crossing.error and crossing.allows(far):
            crossing.inside = far
            crossing.give_up()


def limit_crossings(experiment: Experiment, criterion: Criterion, cl: float) -> list[Crossing]:
    """Set up the searches of `solved_limits`."""
    fitter, background = experiment.fitter, experiment.background
    sigma = rough_uncertainty(fitter, background.best.theta, background.data)

    def goal(log_p: Callable[[float, float], float]) -> Callable[[float, float], float]:
        # √(−2 ln p) is close to linear in μ, which suits Newton's method.
        target = math.sqrt(-2 * math.log1p(-cl))
        return lambda *roots: math.sqrt(max(-2 * log_p(*roots), 0.0)) - target

    crossings = []
    for band, name in zip(BANDS, BAND_NAMES, strict=True):
        needed = criterion.band(band, cl)
        guess = experiment.inject + needed * sigma
        if experiment.inject:
            function = goal(partial(_log_p, criterion, band))
            crossings.append(Crossing(f"{name} limit", experiment.injected, function, 0.0, guess))
        else:
            function = partial(_excess_separation, needed)
            crossings.append(Crossing(f"{name} limit", [background], function, 0.0, guess))
    if observed := experiment.observed:
        best = observed.best.mu
        width = rough_uncertainty(fitter, observed.best.theta, observed.data) if best else sigma
        guess = min(best + criterion.band(0, cl) * width, FARTHEST_GUESS * sigma)
        function = goal(partial(_log_p, criterion, None))
        crossings.append(
            Crossing("observed limit", [observed, background], function, 0.0, guess, reported=True)
        )
    return crossings


def _excess_separation(needed: float, separation: float) -> float:
    """Return the goal of a background-only band, whose limit lies where √q_A is `needed`."""
    return separation / needed - 1


def _log_p(criterion: Criterion, band: int | None, root: float, separation: float) -> float:
    """Return the log p-value of a band, or of the data if `band` is None."""
    if band is None:
        return criterion.log_p(deficit(max(root, 0.0), separation), separation)
    return criterion.log_p(deficit(root, separation) - band, separation)


def _curve(experiment: Experiment, criterion: Criterion, limits: list[float | None]) -> Curve:
    """Interpolate the p-values between the fits that the search made, and a few more."""
    observed, background = experiment.observed, experiment.background
    profiles = experiment.profiles()
    existing = [limit for limit in limits if limit is not None]
    # The curve runs past the limits, unless a rate would be negative there.
    for end in (CURVE_MARGIN * max(existing), max(existing)):
        requests = [(profile, mu) for profile in profiles for mu in profile.gaps(end)]
        if not (requests and attempt(requests, LOOSE)):
            break
    # The points lie closer where the bands fall, which may be far below the observed limit.
    spans = [
        (0.0, end),
        (0.0, min(CURVE_MARGIN * (limits[len(BANDS) - 1] or end), end)),
        (observed.best.mu if observed else 0.0, end),
    ]
    points = [x for span in spans for x in np.linspace(*span, CURVE_POINTS)]
    mu = np.unique_all([*points, *existing]).values

    def p_values(bands: list[int | None], *pair: list[float]) -> list[list[float]]:
        return [
            [
                math.exp(_log_p(criterion, band, root, separation)) if root < CURVE_CUTOFF else 0.0
                for root, separation in zip(*pair, strict=True)
            ]
            for band in bands
        ]

    roots = {profile: profile.interpolated(mu).tolist() for profile in profiles}
    return Curve(
        mu=mu.tolist(),
        observed=p_values([None], roots[observed], roots[background])[0] if observed else None,
        expected=p_values(list(BANDS), *(roots[profile] for profile in experiment.injected)),
    )
