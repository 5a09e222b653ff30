"""The profile likelihood scan, and the interval that Wilks's theorem reads from it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_count, check_loaded
from hepfit.inference.asymptotics import check_level, quantile
from hepfit.inference.crossings import Crossing, solve
from hepfit.inference.domain import within_domain
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile, evaluate, verify
from hepfit.inference.settings import Settings
from hepfit.minimize.ladder import LOOSE, MinimizerName
from hepfit.model.model import Model
from hepfit.results.fits import Scan
from hepfit.results.intervals import Interval

MOST_POINTS = 10_000


def wilks_interval(model: Model, cl: float, settings: Settings) -> Interval:
    """Return the values of the POI at which −2 ln λ is below the χ² quantile of `cl`."""
    check_level(cl)
    return within_domain(Fitter.for_intervals(model, settings.minimizer), partial(_wilks, cl))


def _wilks(cl: float, fitter: Fitter) -> Interval:
    profile = Profile.fitted(fitter, fitter.model.data)
    allowed = ranges(profile, -quantile((1 - cl) / 2))
    lower, upper = allowed[0][0], allowed[-1][1]
    notes = [f"{len(allowed)} separate ranges are allowed; lower and upper enclose them all"]
    return Interval(
        lower=lower,
        upper=upper,
        best_fit=profile.best.mu,
        lower_at_bound=lower == fitter.lowest,
        upper_at_bound=upper == fitter.highest,
        cl=float(cl),
        method="wilks",
        ranges=allowed,
        **fitter.record(notes * (len(allowed) > 1) + fitter.fit_notes(profile.best.theta[:, None])),
    )


def ends(profile: Profile, sigmas: float) -> tuple[float, float]:
    """Return the outermost values at which −2 ln λ reaches sigmas², or the POI's bounds."""
    allowed = ranges(profile, sigmas)
    return allowed[0][0], allowed[-1][1]


def ranges(profile: Profile, sigmas: float) -> list[tuple[float, float]]:
    """Return the ranges in which −2 ln λ is below sigmas². Only a formula makes several."""
    fitter, best = profile.fitter, profile.best
    if fitter.turning:
        from hepfit.inference.ranges import allowed_ranges

        return allowed_ranges(profile, sigmas)
    guess = sigmas * fitter.width(best.theta, profile.data)
    bounds = {"lower end": (-1, fitter.lowest), "upper end": (1, fitter.highest)}
    crossings = {
        name: Crossing(
            name, [profile], lambda root: abs(root) / sigmas - 1, best.mu, sign * guess, bound, True
        )
        for name, (sign, bound) in bounds.items()
        if bound != best.mu
    }
    solve(list(crossings.values()))
    if profile.best is not best:  # the search met a lower minimum
        return ranges(profile, sigmas)
    lower, upper = (crossings[name].mu if name in crossings else best.mu for name in bounds)
    return [(lower, upper)]


def scan(
    model: Model,
    values: Sequence[float] | None = None,
    *,
    points: int = 41,
    minimizer: MinimizerName = "newton",
) -> Scan:
    """Profile the likelihood at the given `values` of the POI, or at `points` across ±3σ."""
    check_loaded(model, Model)
    grid = np.zeros(0) if values is None else np.array(values, dtype=float).ravel()
    count, least = (points, 2) if values is None else (len(grid), 1)
    points = check_count("the number of points in a scan", count, least, MOST_POINTS)
    if not (abs(grid) < 1e30).all():
        raise InputError("the values of a scan must be finite")
    fitter = Fitter.for_intervals(model, minimizer)
    # The best fit is sought over the whole scan, so that no point lies below it.
    span = grid.min(initial=fitter.lowest), grid.max(initial=fitter.highest)
    return within_domain(Fitter(model, minimizer, fitter.index, span), partial(_scan, grid, points))


def _scan(grid: Floats, points: int, fitter: Fitter) -> Scan:
    profile = Profile.fitted(fitter, fitter.model.data)
    mus: list[float] = (grid if len(grid) else np.linspace(*ends(profile, 3.0), points)).tolist()
    requests = [(profile, mu) for mu in dict.fromkeys(mus)]
    evaluate(requests, LOOSE)
    # A lower branch that one point finds spreads to its neighbours in the next pass.
    for _ in requests:
        if not verify(requests):
            break
    for mu in mus:
        profile.check_possible(mu)
    return Scan(
        values=mus,
        twice_delta_nll=[profile.ratio(mu) for mu in mus],
        best_fit=profile.best.mu,
        **fitter.record(fitter.fit_notes(profile.best.theta[:, None])),
    )
