"""The profile likelihood scan, and the interval that Wilks's theorem reads from it."""

from collections.abc import Sequence

import numpy as np

from hepfit.errors import InputError, as_list, check_count, check_loaded
from hepfit.inference.asymptotics import check_level, quantile
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.holding import with_held
from hepfit.inference.profile import Profile, evaluate, knots, verify
from hepfit.inference.ranges import ends, ranges_of
from hepfit.inference.records import fit_notes, record
from hepfit.inference.settings import Settings
from hepfit.minimize import LOOSE
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.fits import Scan
from hepfit.results.intervals import Interval
from hepfit.results.notes import Note
from hepfit.workspace.checks import LARGEST

MOST_POINTS = 10_000
# A scan covers this many standard deviations on each side, unless it is given its values.
SCAN_SIGMAS = 3.0


def wilks_interval(model: Model, cl: float, settings: Settings) -> Interval:
    """Return the values of the POI at which −2 ln λ is below the χ² quantile of `cl`."""
    check_level(cl)
    fitter = Fitter.for_intervals(model, settings.minimizer)
    return wilks_of(Profile.fitted(fitter, model.data), cl)


def wilks_of(profile: Profile, cl: float) -> Interval:
    fitter, ranges = profile.fitter, ranges_of(profile, -quantile((1 - cl) / 2))
    allowed = [(lower.found(), upper.found()) for lower, upper in ranges]
    notes = fit_notes(fitter, profile.reported_fits())
    if len(allowed) > 1:
        text = f"{len(allowed)} separate ranges are allowed; lower and upper enclose them all"
        notes.insert(0, Note(text, "profile"))
    return Interval(
        lower=allowed[0][0],
        upper=allowed[-1][1],
        best_fit=profile.best.mu,
        lower_at_bound=ranges[0][0].at_bound,
        upper_at_bound=ranges[-1][1].at_bound,
        cl=float(cl),
        method="wilks",
        ranges=allowed,
        **record(fitter, notes),
    )


def scan(
    model: Model,
    values: Sequence[float] | None = None,
    *,
    points: int = 41,
    hold: str | Sequence[str] = (),
    statistical: bool = False,
    minimizer: MinimizerName = "newton",
) -> Scan:
    """Profile the likelihood along the POI: −2 ln λ(μ) = −2 ln [L(μ, θ̂̂) / L(μ̂, θ̂)].

    Parameters
    ----------
    model
        What `load` returns.
    values
        Where to evaluate it. They may lie beyond the POI's bounds.
    points
        The number of values across ±3σ, if none are given.
    hold
        Patterns of parameters that keep their best-fit values.
    statistical
        Whether all constrained nuisance parameters do, which leaves the statistical uncertainty.
    minimizer
        "newton" for Newton steps that MIGRAD finishes, or "migrad" for MIGRAD throughout.

    Returns
    -------
    Scan
        The `values`, `twice_delta_nll` at each, and the `best_fit`.

    Raises
    ------
    InputError
        If a value is not finite, or there are over 10,000.
    ComputationError
        If a fit fails, or the likelihood is 0 at one of the values.

    Examples
    --------
    >>> model = hepfit.counting(signal=[10], background=[100], observed=[130])
    >>> [round(value, 2) for value in hepfit.scan(model, [0, 3]).twice_delta_nll]
    [8.21, 0.0]
    """
    check_loaded(model, Model)
    grid = np.zeros(0) if values is None else np.array(values, dtype=float).ravel()
    count, least = (points, 2) if values is None else (len(grid), 1)
    points = check_count("the number of points in a scan", count, least, MOST_POINTS)
    if not (abs(grid) < LARGEST).all():
        raise InputError("the values of a scan must be finite")
    fitter = Fitter.for_intervals(model, minimizer)
    # The best fit is sought over the whole scan, so that no point lies below it.
    span = grid.min(initial=fitter.lowest), grid.max(initial=fitter.highest)
    fitter = Fitter(model, minimizer, fitter.index, span)
    profile = Profile.fitted(fitter, model.data)
    if (patterns := as_list(hold)) or statistical:
        best = BestFit(fitter, profile.best.theta[:, None], known=True)
        fitter = with_held(best, [fitter.index], patterns, statistical).fitter
        profile = Profile(fitter, model.data, knots(fitter, best.minimum)[0])
    if values is None:
        grid = np.linspace(*ends(profile, SCAN_SIGMAS), points)
    mus: list[float] = grid.tolist()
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
        hold=tuple(patterns),
        statistical=bool(statistical),
        **record(fitter, fit_notes(fitter, profile.reported_fits())),
    )
