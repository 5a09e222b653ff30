"""The intervals of Feldman and Cousins, with the nuisance parameters profiled."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from hepfit.inference.asymptotics import check_level, quantile
from hepfit.inference.domain import within_domain
from hepfit.inference.fitter import Fitter
from hepfit.inference.intervals import ends
from hepfit.inference.profile import Profile, verify
from hepfit.inference.ranges import check_rising
from hepfit.inference.toys.crossings import Finding, Lattice, ToyCrossing, imprecise, solve
from hepfit.inference.toys.ensembles import two_sided
from hepfit.inference.toys.run import running
from hepfit.inference.toys.tails import Estimate
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.model import Model
from hepfit.results.toys import ToyInterval


def feldman_cousins(
    model: Model, cl: float, *, minimizer: MinimizerName = "newton", **settings: Any
) -> ToyInterval:
    """Return the outermost μ that t̃_μ does not reject, starting from the Wilks interval."""
    check_level(cl)
    return within_domain(Fitter.for_intervals(model, minimizer), partial(_interval, cl, settings))


def _interval(cl: float, settings: Mapping[str, Any], fitter: Fitter) -> ToyInterval:
    profile = Profile.fitted(fitter, fitter.model.data)
    if fitter.turning:
        check_rising(fitter, profile.best.theta)
    with running(fitter, profile.anchor, "postfit", settings) as run:
        run.resolve(1 - cl)

        def throw(growth: Mapping[float, float]) -> None:
            for mu in growth:
                if two_sided(mu) not in run.tails:
                    profile.anchor(mu)
                    verify([(profile, mu)], reported=profile)
            run.throw({two_sided(mu): factor for mu, factor in growth.items()})

        def p_value(mu: float) -> Estimate:
            return run.tails[two_sided(mu)].p_value(profile.ratio(mu))

        def scale(mu: float) -> float:
            """An end is measured against itself, unless that is far from the interval's size."""
            return min(max(abs(mu), half / 4), half)

        guesses = ends(profile, -quantile((1 - cl) / 2))
        best, half = profile.best.mu, (guesses[1] - guesses[0]) / 2
        # With whole counts an end lies on a jump of the p-value, so the lattice is a fine one.
        goal, width = run.settings.goal, fitter.width(profile.best.theta, profile.data)
        search = Lattice(float(f"{half:.2g}"), 0.75 * goal), goal, scale
        sides = zip(("lower", "upper"), guesses, (fitter.lowest, fitter.highest), strict=True)
        crossings = [
            ToyCrossing(f"{name} end", p_value, 1 - cl, best, guess, *search, bound, width)
            for name, guess, bound in sides
            if guess != best
        ]
        starts = [
            crossing.near(share * abs(crossing.guess - best))[1]
            for crossing in crossings
            for share in (0.75, 1.0, 1.25)
        ]
        starts += [test.mu for test in run.merged if test.statistic == "t_mu_tilde"]
        findings = solve(crossings, throw, lambda mu: run.can_grow(two_sided(mu)), starts)
    found = {item.sign: finding for item, finding in zip(crossings, findings, strict=True)}
    lower, upper = (found.get(sign, Finding(best)) for sign in (-1, 1))
    notes = imprecise(crossings, findings) if run.settings.toys is None else []
    mus = sorted(test.mu for test in run.tails)
    return ToyInterval(
        lower=max(lower.mu, fitter.lowest),
        lower_error=lower.uncertainty,
        upper=min(upper.mu, fitter.highest),
        upper_error=upper.uncertainty,
        best_fit=best,
        lower_at_bound=lower.mu <= fitter.lowest,
        upper_at_bound=upper.mu >= fitter.highest,
        cl=float(cl),
        method="feldman-cousins",
        tested=mus,
        p_values=[p_value(mu).value for mu in mus],
        p_value_errors=[p_value(mu).uncertainty for mu in mus],
        toys=run.record(),
        **fitter.record(notes + fitter.fit_notes(profile.best.theta[:, None])),
    )
