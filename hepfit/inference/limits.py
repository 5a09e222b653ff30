"""Upper limits: the signal strength at which a p-value falls to 1 − CL."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from hepfit.inference.asymptotics import CRITERIA, Criterion, check_level, deficit
from hepfit.inference.crossings import Crossing, solve
from hepfit.inference.domain import within_domain
from hepfit.inference.expectation import Experiment
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import evaluate
from hepfit.inference.settings import Settings
from hepfit.minimize import LOOSE
from hepfit.model.model import Model
from hepfit.results.hypotheses import BAND_NAMES, BANDS, Curve, Limit


def limit(model: Model, cl: float, settings: Settings, method: str) -> Limit:
    """Set the limits by one of the `CRITERIA`."""
    check_level(cl, method)
    experiment = Experiment(model, settings.asimov, settings.inject or 0.0, settings.minimizer)
    return limit_of(experiment, method, cl, curve=True)


def limit_of(experiment: Experiment, method: str, cl: float, curve: bool) -> Limit:
    """Set the limits by one of the `CRITERIA`. Their `curve` takes a few more fits."""
    criterion = CRITERIA[method]
    limits = asymptotic_limits(experiment, criterion, cl)
    draw = partial(_curve, experiment, criterion, limits)
    empty = Curve(mu=[], observed=None, expected=[])
    return Limit(
        observed=limits[5] if experiment.observed else None,
        expected=limits[:5],
        cl=float(cl),
        curve=within_domain(experiment.fitter, draw) if curve else empty,
        **experiment.record(method, experiment.few_events(limits[2], share=0.5)),
    )


def asymptotic_limits(experiment: Experiment, criterion: Criterion, cl: float) -> list[float]:
    """Return the five expected limits, then the observed one if there are data."""
    if experiment.fitter.turning:
        from hepfit.inference.ranges import check_rising

        check_rising(experiment.fitter, experiment.background.best.theta)
    return within_domain(experiment.fitter, partial(_crossings, experiment, criterion, cl))


def _crossings(
    experiment: Experiment, criterion: Criterion, cl: float, fitter: Fitter
) -> list[float]:
    background, crossing = experiment.background, partial(Crossing, bound=fitter.highest)
    sigma = fitter.width(background.best.theta, background.data)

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
            crossings.append(crossing(f"{name} limit", experiment.injected, function, 0.0, guess))
        else:
            function = partial(lambda needed, root: root / needed - 1, needed)
            crossings.append(crossing(f"{name} limit", [background], function, 0.0, guess))
    if observed := experiment.observed:
        best = observed.best.mu
        width = fitter.width(observed.best.theta, observed.data) if best else sigma
        guess = best + criterion.band(0, cl) * width
        function = goal(partial(_log_p, criterion, None))
        crossings.append(
            crossing("observed limit", [observed, background], function, 0.0, guess, reported=True)
        )
    solve(crossings)
    return [item.mu for item in crossings]


def _log_p(criterion: Criterion, band: int | None, root: float, separation: float) -> float:
    """Return the log p-value of a band, or of the data if `band` is None."""
    if band is None:
        return criterion.log_p(deficit(max(root, 0.0), separation), separation)
    return criterion.log_p(deficit(root, separation) - band, separation)


def _curve(
    experiment: Experiment, criterion: Criterion, limits: list[float], fitter: Fitter
) -> Curve:
    """Interpolate the p-values between the fits that the search made, and a few more."""
    observed, background = experiment.observed, experiment.background
    end = min(1.25 * max(limits), fitter.highest)
    profiles = [
        item for item in dict.fromkeys([observed, background, *experiment.injected]) if item
    ]
    requests = [(profile, mu) for profile in profiles for mu in profile.gaps(end)]
    if requests:
        evaluate(requests, LOOSE)
    # The points lie closer where the bands fall, which may be far below the observed limit.
    spans = [
        (0.0, end),
        (0.0, min(1.25 * limits[4], end)),
        (observed.best.mu if observed else 0.0, end),
    ]
    mu = np.unique_all([*(x for span in spans for x in np.linspace(*span, 31)), *limits]).values

    def p_values(bands: list[int | None], *pair: list[float]) -> list[list[float]]:
        # Each curve is cut off far below any plot, where it would need SciPy's tails.
        return [
            [
                math.exp(_log_p(criterion, band, root, separation)) if root < 30 else 0.0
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
